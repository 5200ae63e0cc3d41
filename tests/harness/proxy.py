"""A slow link on this machine."""

import contextlib
import socket
import threading
import time

PACKET = 1460


class Proxy:
    """Passes one connection on to a port, and what comes back at `speed` bits a second.

    What waits does so in the sockets' buffers, which hold seconds of it, as a bad router's do.
    """

    def __init__(self, target, speed):
        self.speed = speed
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, args=[target], daemon=True).start()

    def _serve(self, target):
        with self._listener, self._listener.accept()[0] as client, \
                socket.create_connection(("127.0.0.1", target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            threading.Thread(target=self._carry, args=[client, server, False], daemon=True).start()
            self._carry(server, client, True)

    def _carry(self, source, sink, is_slow):
        free_at = 0
        with contextlib.suppress(OSError):
            while data := source.recv(4 * PACKET):
                if is_slow:
                    # It may make up for 2 ms of oversleeping, but not for having been idle.
                    free_at = max(free_at, time.monotonic() - 0.002) + 8 * len(data) / self.speed
                    time.sleep(max(free_at - time.monotonic(), 0))
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
