"""Colours, the tags that describe them, and the layouts in which pixels arrive."""

import json

import numpy as np
import pytest

from harness import video
from patterns import SIZE, plain, tiles

BT709_LIMITED = {
    (255, 0, 0): (63, 102, 240),
    (0, 255, 0): (173, 42, 26),
    (0, 0, 255): (32, 240, 118),
    (255, 255, 255): (235, 128, 128),
    (0, 0, 0): (16, 128, 128),
}


def test_colours_are_bt709_limited_range(producer, daemon):
    producer.send(np.hstack([plain(colour, (64, SIZE[1])) for colour in BT709_LIMITED]))
    picture = daemon.wait_for_picture(lambda picture: picture.size == SIZE)
    found = [picture.at(32 + 64 * bar, 96) for bar in range(5)]
    assert np.abs(np.subtract(found, list(BT709_LIMITED.values()))).max() <= 1, found


def test_the_stream_says_what_it_holds(desktop, producer, daemon):
    producer.run(10, patience=30)
    daemon.wait_for_number(10)
    daemon.stop()
    probe = desktop.run(["ffprobe", "-of", "json", "-show_streams", "-show_frames",
                         daemon.recording])
    report = json.loads(probe.stdout)
    wanted = {"codec_name": "h264", "pix_fmt": "yuv420p", "color_range": "tv", "has_b_frames": 0,
              "color_space": "bt709", "color_primaries": "bt709", "color_transfer": "bt709"}
    assert {key: report["streams"][0].get(key) for key in wanted} == wanted
    assert {frame["pict_type"] for frame in report["frames"]} == {"I", "P"}


@pytest.mark.parametrize("formats", [
    ["BGRx", "RGBx", "BGRA", "RGBA"],
    ["xRGB_210LE", "xBGR_210LE", "ARGB_210LE", "ABGR_210LE"],
], ids=["8 bits", "10 bits"])
def test_every_channel_order_gives_the_same_colours(start_producer, daemon, formats):
    producer = start_producer(size=None)
    for seed, name in enumerate(formats):
        producer.offer(size=SIZE, format=name)
        producer.send(tiles(seed))
        daemon.wait_for_rgb(tiles(seed))


@pytest.mark.parametrize("layout", [
    {"stride": 320 * 4 + 4},
    {"stride": 4096, "offset": 52},
    {"mapoffset": 8192},
    {"mapoffset": 100, "offset": 12, "stride": 1400},
    {"memory": "memptr", "offset": 64, "stride": 1344},
], ids=str)
def test_stride_and_offsets_are_honoured(start_producer, daemon, layout):
    start_producer(**layout).send(tiles())
    daemon.wait_for_rgb(tiles())


def test_a_source_without_any_metadata_is_recorded(start_producer, daemon):
    producer = start_producer(header_meta=False, damage_meta=False, crop_meta=False,
                              transform_meta=False, cursor_meta=0)
    for seed in range(2):
        producer.send(tiles(seed))
        daemon.wait_for_rgb(tiles(seed))


def test_chroma_is_the_mean_of_its_four_pixels(producer, daemon):
    stripes = plain((255, 0, 0))
    stripes[::2, 1::2] = stripes[1::2] = (0, 0, 255)
    producer.send(stripes)
    picture = daemon.wait_for_picture(lambda picture: picture.size == SIZE)
    wanted = video.expected(stripes)
    assert max(video.worst_block(picture.u, wanted.u), video.worst_block(picture.v, wanted.v)) <= 2
