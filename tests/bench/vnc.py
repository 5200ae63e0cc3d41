"""A VNC client that asks for each change at once, and decodes only afterwards (RFC 6143)."""

import io
import socket
import struct
import threading
import time
import zlib

import numpy as np
import PIL.Image

from harness import video, wait_until

TIGHT, JPEG_QUALITY_0 = 7, -32
FILL, JPEG = 8, 9  # Tight's kinds of rectangle; the lower ones are zlib streams
LIMITED_LUMA = (*(share * 219 / 255 for share in (0.2126, 0.7152, 0.0722)), 16)


class VncReader(threading.Thread):
    """As cpu_measure's Reader. `quality` is JPEG's, from 0 to 9; None is lossless."""

    def __init__(self, path, quality):
        super().__init__(daemon=True)
        self._socket = socket.socket(socket.AF_UNIX)
        wait_until(lambda: self._socket.connect_ex(str(path)) == 0, "the VNC server")
        self._input, self._count, self._updates = self._socket.makefile("rb"), 0, []
        self._socket.sendall(self._read(12))
        self._read(self._read(1)[0])
        self._socket.sendall(b"\1")  # no authentication
        self._read(4)
        self._socket.sendall(b"\1")
        *self._size, name_length = struct.unpack(">HH16xI", self._read(24))
        self._read(name_length)
        encodings = [TIGHT] + ([] if quality is None else [JPEG_QUALITY_0 + quality])
        self._socket.sendall(struct.pack(f">BxH{len(encodings)}i", 2, len(encodings), *encodings))
        self.start()

    def _read(self, size):
        data = self._input.read(size)
        if len(data) < size:
            raise EOFError
        self._count += size
        return data

    def _read_rectangle(self):
        *place, encoding, control = struct.unpack(">4HiB", self._read(13))
        assert encoding == TIGHT and control >> 4 in (0, 1, 2, 3, FILL, JPEG)
        length = 0
        for shift in (0, 7, 14) if control >> 4 != FILL else ():
            byte, = self._read(1)
            length |= (byte if shift == 14 else byte & 127) << shift
            if byte < 128:
                break
        return place, control >> 4, self._read(length or 3)

    def _ask(self, only_changes):
        self._socket.sendall(struct.pack(">BB4H", 3, only_changes, 0, 0, *self._size))

    def run(self):
        try:
            self._ask(False)
            while True:
                start = self._count
                kind, count = struct.unpack(">BxH", self._read(4))
                assert kind == 0
                self._ask(True)
                rectangles = [self._read_rectangle() for _ in range(count)]
                self._updates.append((self._count - start, time.monotonic_ns(), rectangles))
        except (EOFError, OSError):
            pass

    def frames(self):
        wait_until(lambda: self._updates and time.monotonic_ns() - self._updates[-1][1] > 5e8,
                   "silence")
        screen = np.zeros((*self._size[::-1], 3), np.uint8)
        streams = [zlib.decompressobj() for _ in range(4)]
        for length, arrival, rectangles in self._updates:
            for (x, y, width, height), kind, data in rectangles:
                if kind == JPEG:
                    pixels = np.asarray(PIL.Image.open(io.BytesIO(data)))
                elif kind == FILL:
                    pixels = list(data)
                else:
                    pixels = np.frombuffer(streams[kind].decompress(data), np.uint8)
                    pixels = pixels.reshape(height, width, 3)
                screen[y:y + height, x:x + width] = pixels
            luma = PIL.Image.fromarray(screen).convert("L", LIMITED_LUMA)
            yield length, arrival, video.Picture(np.asarray(luma), None, None)
