"""A distant link on this machine, which can stall and break."""

import contextlib
import queue
import socket
import threading
import time

ROUND_TRIP = 0.2
# The least time after which TCP sends a lost packet again.
RETRANSMISSION = 0.2


class SlowLink:
    """Passes connections on to a port, with half of the round trip each way. Data for which
    `loses()` is true comes late, and holds up what follows."""

    def __init__(self, target, round_trip=ROUND_TRIP, loses=lambda: False):
        self._round_trip, self._loses = round_trip, loses
        self._target, self._sockets = target, []
        self._flows, self._accepts = threading.Event(), threading.Event()
        self._flows.set()
        self._accepts.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._start(self._serve)

    @staticmethod
    def _start(function, *arguments):
        def run():
            with contextlib.suppress(OSError):
                function(*arguments)
        threading.Thread(target=run, daemon=True).start()

    def _serve(self):
        while True:
            client = self._listener.accept()[0]
            self._accepts.wait()
            ends = [client, socket.create_connection(("127.0.0.1", self._target))]
            self._sockets += ends
            for source, sink in [ends, ends[::-1]]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                under_way = queue.SimpleQueue()
                self._start(self._take, source, under_way)
                self._start(self._give, sink, under_way)

    def _take(self, source, under_way):
        try:
            while data := source.recv(1 << 20):
                delay = self._round_trip / 2 + RETRANSMISSION * self._loses()
                under_way.put((time.monotonic() + delay, self._flows.is_set(), data))
        finally:
            under_way.put(None)

    def _give(self, sink, under_way):
        for due, has_passed, data in iter(under_way.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            if not has_passed:
                self._flows.wait()
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    @contextlib.contextmanager
    def stalled(self):
        """What is sent meanwhile arrives at the end, all at once."""
        self._flows.clear()
        try:
            yield
        finally:
            self._flows.set()

    @contextlib.contextmanager
    def broken(self):
        """Ends all connections. New ones wait meanwhile."""
        self._accepts.clear()
        self._end(self._sockets)
        try:
            yield
        finally:
            self._accepts.set()

    @staticmethod
    def _end(sockets):
        while sockets:
            with sockets.pop() as each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._end([self._listener, *self._sockets])
