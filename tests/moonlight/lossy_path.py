"""A way to the host on which packets are lost, for a client that cannot lose any itself."""

import contextlib
import functools
import random
import selectors
import socket
import threading


class LossyPath:
    """Stands at the host's ports on another address, and leaves out some packets of video."""

    def __init__(self, host):
        self.address = "127.0.0.%d" % random.SystemRandom().randrange(10, 250), host.address[1]
        self.loses = lambda frame, index: False
        self._host, self._selector = host.address[0], selectors.DefaultSelector()
        self._count, self._is_open = 0, True
        for offset in (0, -5, 21):
            self._watch(socket.create_server((self.address[0], self.address[1] + offset)),
                        self._accept)
        for offset in (9, 10, 11):
            front, back = socket.socket(type=socket.SOCK_DGRAM), socket.socket(
                type=socket.SOCK_DGRAM)
            for end in front, back:  # an error that made one readable may have been taken since
                end.setblocking(False)
            front.bind((self.address[0], self.address[1] + offset))
            back.connect((self._host, self.address[1] + offset))
            self._watch(front, functools.partial(self._forward, back))
            self._watch(back, functools.partial(self._return, front, offset == 9))
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _watch(self, end, callback):
        self._selector.register(end, selectors.EVENT_READ, callback)

    def _accept(self, listener):
        ends = listener.accept()[0], socket.create_connection(
            (self._host, listener.getsockname()[1]))
        for end, other in ends, ends[::-1]:
            self._watch(end, functools.partial(self._copy, other))

    def _copy(self, other, end):
        if data := end.recv(65536):
            return other.sendall(data)
        for each in end, other:
            self._selector.unregister(each)
            each.close()

    def _forward(self, back, front):
        datagram, client = front.recvfrom(65536)
        front.connect(client)
        back.send(datagram)

    def _return(self, front, is_video, back):
        datagram = back.recv(65536)
        self._count += is_video
        if not (is_video and self.loses(int.from_bytes(datagram[12:16], "little"), self._count)):
            front.send(datagram)

    def _run(self):
        while self._is_open:
            for key, _ in self._selector.select(0.05):
                with contextlib.suppress(OSError):
                    key.data(key.fileobj)

    def close(self):
        self._is_open = False
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
