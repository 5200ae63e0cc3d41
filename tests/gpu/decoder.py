"""Decodes H.264 where there is no ffmpeg program, with the libavcodec that OpenCV brings along.

OpenCV's own reader would convert to RGB, with a matrix that depends on its version.
"""

import functools
import importlib
import re
from contextlib import ExitStack
from ctypes import (CDLL, POINTER, Structure, addressof, byref, c_char_p, c_int, c_int64, c_uint8,
                    c_void_p, create_string_buffer)
from errno import EAGAIN
from pathlib import Path

import numpy as np

from harness.video import Picture, access_units

INPUT_PADDING = 64
END_OF_FILE = -int.from_bytes(b"EOF ", "little")


# The first members of AVPacket and AVFrame, which are the same from FFmpeg 3 on.
class Packet(Structure):
    _fields_ = [("buffer", c_void_p), ("pts", c_int64), ("dts", c_int64), ("data", c_void_p),
                ("size", c_int)]


class Frame(Structure):
    _fields_ = [("planes", POINTER(c_uint8) * 8), ("strides", c_int * 8), ("extended", c_void_p),
                ("width", c_int), ("height", c_int), ("samples", c_int), ("format", c_int)]


class Opaque(Structure):
    pass


@functools.cache
def library():
    importlib.import_module("cv2")
    loaded = re.search(r"/\S*/libavcodec\S*", Path("/proc/self/maps").read_text())
    assert loaded, "decoding needs an OpenCV that has FFmpeg"
    av = CDLL(loaded[0])
    av.av_get_pix_fmt_name.restype = c_char_p
    av.av_packet_alloc.restype = POINTER(Packet)
    av.av_frame_alloc.restype = POINTER(Frame)
    for function in (av.avcodec_find_decoder_by_name, av.avcodec_alloc_context3):
        function.restype = POINTER(Opaque)
    return av


def _plane(frame, index, shift, wide):
    rows = np.ctypeslib.as_array(frame.planes[index], (frame.height >> shift, frame.strides[index]))
    return (rows.view("<i2") if wide else rows)[:, :frame.width >> shift].copy()


def _picture(frame):
    name = library().av_get_pix_fmt_name(frame.format).decode()
    chroma, wide = re.fullmatch("yuv(420|444)p(10le)?", name).groups()
    return Picture(*(_plane(frame, i, i > 0 and chroma == "420", wide) for i in range(3)))


def pictures(stream, strict=True):
    """Does what harness.video.pictures does."""
    av = library()
    codec = av.avcodec_find_decoder_by_name(b"h264")
    context = av.avcodec_alloc_context3(codec)
    packet, frame = av.av_packet_alloc(), av.av_frame_alloc()
    with ExitStack() as stack:
        stack.callback(av.avcodec_free_context, byref(context))
        stack.callback(av.av_packet_free, byref(packet))
        stack.callback(av.av_frame_free, byref(frame))
        assert av.av_opt_set(context, b"err_detect", b"explode", 0) == 0
        assert av.avcodec_open2(context, codec, None) == 0
        for unit in [*access_units(stream), b""]:
            padded = create_string_buffer(unit, len(unit) + INPUT_PADDING)
            packet.contents.data, packet.contents.size = addressof(padded), len(unit)
            sent = av.avcodec_send_packet(context, packet if unit else None)
            while (result := av.avcodec_receive_frame(context, frame)) == 0:
                yield _picture(frame.contents)
            assert not strict or (sent == 0 and result in (-EAGAIN, END_OF_FILE)), "bad stream"
