"""TLS in front of a server on this machine that has none."""

import contextlib
import select
import socket
import ssl
import threading


def make_certificate(desktop, name):
    """A file with a self-signed certificate for this host name, and its key."""
    pem = desktop.new_path("certificate", ".pem")
    assert desktop.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}",
                        "-keyout", pem, "-out", pem]).returncode == 0
    return pem


class TlsProxy:
    """`pem` holds the certificate and its key. `received` counts the bytes that clients have sent
    through it."""

    def __init__(self, pem, target):
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(pem)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.received = self._listener.getsockname()[1], 0
        threading.Thread(target=self._serve, args=[target], daemon=True).start()

    def _serve(self, target):
        while True:
            caller = self._listener.accept()[0]
            threading.Thread(target=self._answer, args=[caller, target], daemon=True).start()

    def _answer(self, caller, target):
        with contextlib.suppress(OSError, EOFError), caller, \
                self._context.wrap_socket(caller, server_side=True) as client:
            first = self._read(client)
            self.received += len(first)
            with socket.create_connection(("127.0.0.1", target)) as server:
                server.sendall(first)
                self._carry(client, server)

    @staticmethod
    def _read(end):
        data = end.recv(1 << 16)  # more than a TLS record, so that none stays half read
        if not data:
            raise EOFError
        return data

    def _carry(self, client, server):
        while True:
            for end in select.select([client, server], [], [])[0]:
                (server if end is client else client).sendall(self._read(end))
