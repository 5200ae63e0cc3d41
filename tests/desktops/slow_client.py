"""Holds up one client of a real compositor, so that another gets ahead of it."""

import contextlib
import os
import socket
import threading
import time

DELAY = 0.1  # seconds, for each write


def _carry(source, sink, delay):
    with source, sink, contextlib.suppress(OSError):
        while (received := socket.recv_fds(source, 4096, 28))[0]:
            time.sleep(delay)
            socket.send_fds(sink, [received[0]], received[1])
            for fd in received[1]:
                os.close(fd)
        sink.shutdown(socket.SHUT_WR)


def _serve(listener, compositor, slow_pid):
    with contextlib.suppress(OSError):
        while True:
            client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
            server.connect(compositor)
            is_slow = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED) == slow_pid
            for ends in [(client.dup(), server.dup(), DELAY * is_slow), (server, client, 0)]:
                threading.Thread(target=_carry, args=ends, daemon=True).start()


@contextlib.contextmanager
def relay_at(path):
    """Takes the place of the link to the compositor's socket. Clients wait until the function that
    it yields is called, with the id of the process to hold up."""
    compositor = str(path.resolve())
    path.unlink()
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        yield lambda pid: threading.Thread(target=_serve, args=[listener, compositor, pid],
                                           daemon=True).start()
        listener.shutdown(socket.SHUT_RDWR)
