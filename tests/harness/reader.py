"""A reader of shared frames, written from docs/share.md."""

import select
import socket
import struct
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np

from . import TIMEOUT, video

HEADER = struct.Struct("=HHIQ")
FRAME = struct.Struct("=HHIQqQ4I3H2x16s64s")
Frame = namedtuple("Frame", "version type engine number time size width height pitch rows "
                            "depth chroma matrix gpu handle")
END = 2


class Reader:
    """Connects at once. `frame` is the last one received. `env` says which libcuda maps it."""

    def __init__(self, daemon, env=None):
        self.desktop = daemon.desktop
        self.frame = None
        self._has_lease = False
        self._env = {**(env or {}), "STANDIN_FAIL": None}
        self._mapper = None
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect(daemon.status()["share"]["socket"])

    def has_message(self, timeout=0):
        return bool(select.select([self.socket], [], [], timeout)[0])

    def _message(self):
        assert self.has_message(TIMEOUT), f"no message came after {self.frame}"
        message = self.socket.recv(1024)
        assert message, "punktd hung up and gave no reason"
        return HEADER.unpack_from(message)[1], message

    def receive(self):
        kind, message = self._message()
        assert kind != END, f"punktd sent the reader away: {message[HEADER.size:].decode()}"
        self.frame = Frame(*FRAME.unpack(message))
        self._has_lease = True
        assert self.frame[:2] == (1, 1)
        return self.frame

    def release(self, frame=None):
        self.socket.send(HEADER.pack(*(frame or self.frame)[:4]))
        self._has_lease = False

    def end(self):
        """Waits to be sent away, and returns the reason."""
        kind, message = self._message()
        assert kind == END, "a frame came"
        assert self.socket.recv(1024) == b""
        return message[HEADER.size:].decode()

    def _bytes(self):
        if not self._mapper:
            self._mapper = self.desktop.spawn(
                [sys.executable, Path(__file__).with_name("reader_cuda.py")], self._env, bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        frame, path = self.frame, self.desktop.folder / "leased"
        self._mapper.write_line(f"{frame.gpu.hex()} {frame.handle.hex()} {frame.size} {path}")
        answer = self._mapper.read_line(TIMEOUT)
        assert answer == "ok\n", f"cannot read {frame}: {answer or 'the process ended'}"
        return path.read_bytes()

    def picture(self):
        """What is in the leased buffer now, in levels of 8 bits. Chroma has its own size."""
        frame, data = self.frame, self._bytes()
        kind = np.dtype(np.uint16 if frame.depth > 8 else np.uint8)
        rows = np.frombuffer(data, kind).reshape(-1, frame.pitch // kind.itemsize)[:, :frame.width]
        rows = np.rint(rows / 256).astype(np.uint8) if frame.depth > 8 else rows
        if frame.chroma == 444:
            return video.Picture(*(rows[i * frame.rows:][:frame.height] for i in range(3)))
        pairs = rows[frame.rows:][:frame.height // 2]
        return video.Picture(rows[:frame.height], pairs[:, 0::2], pairs[:, 1::2])

    def next_picture(self):
        """Gives back the frame that it has, if any."""
        if self._has_lease:
            self.release()
        self.receive()
        return self.picture()

    def read_until(self, number):
        """Returns the numbers painted in the frames up to that one, which it keeps leased."""
        seen = []
        while seen[-1:] != [number]:
            seen.append(video.number(self.next_picture()))
            assert seen[-1] is not None, f"the frame after {seen[:-1][-3:]} is torn"
        return seen

    def close(self):
        if self._mapper:
            self.desktop.end(self._mapper)
            self._mapper = None
        self.socket.close()
