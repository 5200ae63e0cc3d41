"""Streams in any codec, chroma and depth: what they should hold, and what FFmpeg finds in them."""

import json
import subprocess
from collections import namedtuple

import numpy as np

from . import wait_until
from .video import Picture, worst_block

# The weights of red, green and blue in luma, and FFmpeg's names of matrix, primaries and transfer.
Colours = namedtuple("Colours", "weights tags")
BT709 = Colours((0.2126, 0.7152, 0.0722), ("bt709", "bt709", "bt709"))
BT2020_PQ = Colours((0.2627, 0.6780, 0.0593), ("bt2020nc", "bt2020", "smpte2084"))


class Coding(namedtuple("Coding", "codec chroma depth")):
    """The three keys of [video]."""

    def __str__(self):
        return "%s-%d-%d" % self

    @property
    def title(self):
        """As punktd's messages spell it."""
        codec = {"h264": "H.264", "hevc": "HEVC", "av1": "AV1"}[self.codec]
        return f"{self.depth}-bit {':'.join(str(self.chroma))} {codec}"

    @property
    def pixel_format(self):
        return f"yuv{self.chroma}p{'10le' if self.depth > 8 else ''}"

    @property
    def demuxer(self):
        return "obu" if self.codec == "av1" else self.codec


CODINGS = [Coding(codec, chroma, depth) for codec in ("h264", "hevc", "av1")
           for chroma in (420, 444) for depth in (8, 10)]


def expected(rgb, coding, colours=BT709):
    """The limited-range planes of an RGB array whose values go from 0 to 1."""
    luma = rgb @ colours.weights
    chroma = [(rgb[..., i] - luma) / (2 - 2 * colours.weights[i]) for i in (2, 0)]
    if coding.chroma == 420:
        chroma = [plane.reshape(len(plane) // 2, 2, -1, 2).mean(axis=(1, 3)) for plane in chroma]
    planes = (16 + 219 * luma, *(128 + 224 * plane for plane in chroma))
    return Picture(*(np.rint(plane * 2 ** (coding.depth - 8)).astype(np.int16) for plane in planes))


def distance(picture, rgb, coding, colours=BT709):
    """Of the worst block, in levels of 8 bits."""
    return worst_block(picture, expected(rgb, coding, colours)) / 2 ** (coding.depth - 8)


def decode(stream, coding, size):
    """The pictures of a raw stream of one size, which may still be growing."""
    # With new filters, FFmpeg 7 would convert each picture to the colour matrix of the first.
    command = (f"ffmpeg -v quiet -threads 1 -reinit_filter 0 -f {coding.demuxer} -i - "
               "-vsync 0 -f rawvideo -")
    data = subprocess.run(command.split(), input=stream, capture_output=True).stdout
    samples = np.frombuffer(data, "<i2" if coding.depth > 8 else np.uint8)
    width, height = size
    small = (height, width) if coding.chroma == 444 else (height // 2, width // 2)
    length = width * height + 2 * small[0] * small[1]
    frames = samples[:len(samples) // length * length].reshape(-1, length)
    return [Picture(frame[:width * height].reshape(height, width),
                    *frame[width * height:].reshape(2, *small)) for frame in frames]


def probe(stream, coding):
    """ffprobe's `streams` and `frames`. Any complaint of the decoder fails the test."""
    command = f"ffprobe -v error -of json -show_streams -show_frames -f {coding.demuxer} -"
    result = subprocess.run(command.split(), input=stream, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    return json.loads(result.stdout)


def tags_of(report):
    return tuple(report.get(key) for key in ("color_space", "color_primaries", "color_transfer"))


class Recording:
    """A daemon that writes this coding to standard output, the one place for any raw stream."""

    def __init__(self, desktop, start_daemon, coding, env=None, **video):
        self.coding = coding
        self.path = desktop.new_path("stream", ".raw")
        with self.path.open("wb") as stream:
            self.daemon = start_daemon(env=env, stdout=stream, record={"path": "-"},
                                       video={**coding._asdict(), **video})

    def pictures(self, size):
        return decode(self.path.read_bytes(), self.coding, size)

    def wait_for(self, rgb, colours=BT709, tolerance=6):
        """Returns the newest picture, once it is near enough to `rgb`."""
        length, off, newest = 0, None, None

        def arrived():
            nonlocal length, off, newest
            assert self.daemon.process.poll() is None, self.daemon.log
            if length == (length := self.path.stat().st_size):
                return False
            for newest in self.pictures(rgb.shape[1::-1])[-1:]:
                off = distance(newest, rgb, self.coding, colours)
            return off is not None and off <= tolerance

        wait_until(arrived, lambda: f"another picture than one that is {off} levels off")
        return newest

    def finish(self):
        """Stops the daemon, checks the stream's format, and returns ffprobe's `frames`."""
        self.daemon.stop()
        report = probe(self.path.read_bytes(), self.coding)
        stream, = report["streams"]
        assert [stream.get(key) for key in ("codec_name", "pix_fmt", "color_range", "has_b_frames")
                ] == [self.coding.codec, self.coding.pixel_format, "tv", 0]
        return report["frames"]
