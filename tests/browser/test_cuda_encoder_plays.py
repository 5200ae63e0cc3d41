"""Browsers play what the `cuda` encoder's kernels make."""

import numpy as np

import h264
from harness import video

from . import pictures


def test_the_viewer_shows_it(standins, check_picture):
    check_picture(video={"encoder": "cuda"}, env=standins(names=["cuda"]).env)


def test_scrolling_text_in_slices_comes_out_as_ffmpeg_has_it(browser):
    page = h264.planes(h264.text, np.random.default_rng(2), 200, 300)
    page[0], page[1:] = 16 + page[0] // 2, 128
    shots = [h264.Shot(h264.to_nv12(page[:, 7 * i:7 * i + 120]), 26, i == 5) for i in range(10)]
    coded, = h264.code([h264.Clip(shots, 3)], h264.ON_THE_CPU)
    stream = b"".join(frame.packet for frame in coded)
    shown, wanted = pictures.decode(browser, stream), video.decode(stream)
    assert len(shown) == len(wanted) == len(shots)
    for rgb, picture in zip(shown, wanted):
        assert video.psnr(video.expected(rgb).y, picture.y) > 40
