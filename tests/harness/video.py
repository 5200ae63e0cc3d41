"""Decodes H.264 to its own planes, and says what they should hold."""

import re
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np
from PIL import Image

START_CODE = b"\0\0\1"
SLICE, KEY_SLICE, SPS = 1, 5, 7
FRAME_OPENERS = (6, SPS, 8, 9)  # with SEI, picture parameters and the delimiter
STRIPE_BITS = 16
BT709_LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)


class Picture(namedtuple("Picture", "y u v")):
    """The planes of a 4:2:0 picture."""

    @property
    def size(self):
        return self.y.shape[::-1]

    def at(self, x, y):
        return int(self.y[y, x]), int(self.u[y // 2, x // 2]), int(self.v[y // 2, x // 2])

    def part(self, x, y, width, height):
        """A rectangle, whose numbers must be even."""
        half = np.s_[y // 2:(y + height) // 2, x // 2:(x + width) // 2]
        return Picture(self.y[y:y + height, x:x + width], self.u[half], self.v[half])

    def __repr__(self):
        return "<%dx%d picture>" % self.size


def _bytes(stream):
    return stream if isinstance(stream, bytes) else Path(stream).read_bytes()


def _cut(data, starts):
    return [data[start:end] for start, end in zip(starts, starts[1:] + [None])]


def _units(data):
    """Yields the offset and type of each NAL unit, and the byte after its header."""
    for match in re.finditer(START_CODE + b"(..)", data, re.DOTALL):
        yield match.start(), match[1][0] & 31, match[1][1]


def keyframe_flags(stream):
    """For each frame of a stream (a path or bytes), whether it is a keyframe. Decodes nothing."""
    # A frame's first slice starts at macroblock 0, which is coded as one set bit.
    return [kind == KEY_SLICE for _, kind, first in _units(_bytes(stream))
            if kind in (SLICE, KEY_SLICE) and first & 0x80]


def access_units(stream):
    """Cuts a stream into the bytes of each frame."""
    data = _bytes(stream)
    starts, after_slice = [0], False
    for offset, kind, first in _units(data):
        is_slice = kind in (SLICE, KEY_SLICE)
        if after_slice and (first & 0x80 if is_slice else kind in FRAME_OPENERS):
            starts.append(offset)
        after_slice = is_slice
    return _cut(data, starts) if data else []


def segments(stream):
    """Cuts a stream where its sequence parameters, and so perhaps its size, change."""
    data = _bytes(stream)
    starts, current = [], None
    for offset, kind, _ in _units(data):
        if kind == SPS:
            parameters = data[offset:data.find(START_CODE, offset + 3)].rstrip(b"\0")
            if parameters != current:
                starts.append(offset if starts else 0)
            current = parameters
    return _cut(data, starts)


def _read_y4m(pipe):
    header = re.match(rb"YUV4MPEG2 W(\d+) H(\d+) .* C420[a-z]", pipe.readline())
    while header and pipe.readline():
        width, height = int(header[1]), int(header[2])
        planes = np.frombuffer(pipe.read(width * height * 3 // 2), np.uint8)
        yield Picture(planes[:width * height].reshape(height, width),
                      *planes[width * height:].reshape(2, height // 2, width // 2))


def read_pictures(reading, source=subprocess.DEVNULL, strict=True):
    """Yields each picture that FFmpeg gets from these arguments for its input."""
    command = ["ffmpeg", "-v", "error", *reading, "-vsync", "passthrough", "-enc_time_base", "-1",
               "-f", "yuv4mpegpipe", "-"]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE,
                              stderr=errors) as ffmpeg:
            yield from _read_y4m(ffmpeg.stdout)
        errors.seek(0)
        complaint = errors.read().decode()
        assert not strict or not (complaint or ffmpeg.returncode), f"ffmpeg: {complaint}"


def pictures(stream, strict=True):
    """Yields each picture of a stream. Unless it is still being written, errors fail the test."""
    for segment in segments(stream):
        with tempfile.TemporaryFile() as source:
            source.write(segment)
            source.seek(0)
            yield from read_pictures(["-f", "h264", "-i", "-"], source, strict)


def decode(stream, strict=True):
    return list(pictures(stream, strict))


def read_png(path):
    with Image.open(path, formats=["PNG"]) as image:
        return np.asarray(image)


def _stripe(row):
    cells = row[(np.arange(STRIPE_BITS) * 2 + 1) * len(row) // (2 * STRIPE_BITS)]
    if np.any((cells > 80) & (cells < 170)):
        return None
    return sum(1 << bit for bit in range(STRIPE_BITS) if cells[bit] > 128)


def number(picture, scene="numbered"):
    """The number that the producer painted. None when it is unreadable or the frame is torn."""
    width, height = picture.size
    if scene == "desktop":
        left, top = max(0, (width - 400) // 2), max(0, (height - 240) // 2)
        return _stripe(picture.y[top + 2, left:left + 400])
    rows = (2, height // 2, height - 3) if scene == "numbered" else (2,)
    found = {_stripe(picture.y[row]) for row in rows}
    return found.pop() if len(found) == 1 else None


def numbers(decoded, scene="numbered"):
    """The numbers of some pictures, without immediate repeats."""
    found = [number(picture, scene) for picture in decoded]
    return [n for i, n in enumerate(found) if i == 0 or n != found[i - 1]]


def expected(rgb):
    """An RGB array as BT.709 limited range, with chroma averaged over 2x2 pixels."""
    height, width = rgb.shape[0] // 2, rgb.shape[1] // 2
    rgb = rgb[:height * 2, :width * 2].astype(np.float32) / 255
    mean = (rgb[::2, ::2] + rgb[::2, 1::2] + rgb[1::2, ::2] + rgb[1::2, 1::2]) / 4
    blue, red = ((mean[..., i] - mean @ BT709_LUMA) / (2 - 2 * BT709_LUMA[i]) for i in (2, 0))
    planes = (16 + 219 * (rgb @ BT709_LUMA), 128 + 224 * blue, 128 + 224 * red)
    return Picture(*(np.rint(plane).astype(np.uint8) for plane in planes))


def with_cursor(rgb, bitmap, position, hotspot=(0, 0)):
    """A copy of an RGB array with a premultiplied RGBA cursor over it."""
    left, top = position[0] - hotspot[0], position[1] - hotspot[1]
    rows, columns = np.mgrid[:bitmap.shape[0], :bitmap.shape[1]]
    rows, columns = rows + top, columns + left
    inside = (rows >= 0) & (rows < rgb.shape[0]) & (columns >= 0) & (columns < rgb.shape[1])
    where, over = (rows[inside], columns[inside]), bitmap[inside].astype(np.float32)
    result = rgb.copy()
    result[where] = np.rint(over[:, :3] + rgb[where] * (1 - over[:, 3:] / 255)).clip(0, 255)
    return result


def psnr(a, b):
    """Of two planes, or the lowest among the planes of two pictures. 0 when the sizes differ."""
    if isinstance(a, Picture):
        return min(psnr(*planes) for planes in zip(a, b))
    if a.shape != b.shape:
        return 0.0
    error = np.mean(np.square(a.astype(np.float32) - b))
    return float(10 * np.log10(255 ** 2 / error)) if error else float("inf")


def worst_block(a, b, side=8):
    """The largest mean difference in any block of two planes or pictures. It finds the small
    fault, such as a misplaced cursor, that PSNR averages away."""
    if isinstance(a, Picture):
        return max(worst_block(*planes, side) for planes in zip(a, b))
    if a.shape != b.shape:
        return float("inf")
    difference = np.abs(a.astype(np.int16) - b)
    difference = np.pad(difference, [(0, -length % side) for length in a.shape])
    blocks = difference.reshape(-1, side, difference.shape[1] // side, side)
    return float(blocks.mean(axis=(1, 3)).max())
