"""4:4:4, 10 bits and HDR on a real GPU. tests/unit holds the same kernels to the reference."""

import numpy as np
import pytest

from harness import formats, wait_until
from harness.formats import BT709, BT2020_PQ, Coding

from . import decoder
from .test_gpu_pipeline import LAYER, LAYERS

SIZE = (1280, 720)


def deep_picture():
    """Ten-bit tiles, with a patch of one-pixel red and blue stripes."""
    levels = np.random.default_rng(0).integers(0, 1024, (45, 80, 3)).repeat(16, 0).repeat(16, 1)
    levels[64:128, 64:256] = (1023, 0, 0)
    levels[64:128, 65:256:2] = (0, 0, 1023)
    return levels


@pytest.mark.parametrize("route, encoder, coding, colours", [
    ("vulkan", "nvenc", Coding("h264", 444, 8), BT709),
    ("direct", "nvenc", Coding("h264", 444, 8), BT709),
    ("direct", "software", Coding("h264", 420, 10), BT2020_PQ),
    ("upload", "nvenc", Coding("h264", 444, 8), BT709),
    ("vulkan", "software", Coding("h264", 420, 10), BT2020_PQ),
    ("upload", "software", Coding("h264", 444, 10), BT2020_PQ),
], ids=lambda value: value.tags[0] if hasattr(value, "tags") else str(value))
def test_the_stream_decodes_to_the_right_colours(standins, start_producer, start_daemon, route,
                                                 encoder, coding, colours):
    producer = start_producer(SIZE, format="xBGR_210LE", hdr=colours is BT2020_PQ, buffers=4,
                              memory="tiled" if route in LAYERS else "memfd")
    daemon = start_daemon(env={**standins(names=["nvenc"]).env, **LAYERS.get(route, {})}, video={
        "route": route, "encoder": encoder, "bitrate": "200M", **coding._asdict()})
    levels = deep_picture()
    producer.send(levels[..., 2] << 20 | levels[..., 1] << 10 | levels[..., 0])

    def distance():
        pictures = list(decoder.pictures(daemon.recorded(), strict=False))
        return formats.distance(pictures[-1], levels / 1023, coding, colours) if pictures else 255

    wait_until(lambda: distance() <= 3, lambda: f"a picture less than {distance()} levels off")


@pytest.mark.parametrize("chroma, depth", [(444, 8), (420, 10), (444, 10)])
def test_doctor_finds_the_right_samples_in_nvenc_s_input(standins, bare_desktop, chroma, depth):
    config = bare_desktop.new_path("host", ".conf")
    config.write_text(f"[video]\ncodec = hevc\nchroma = {chroma}\ndepth = {depth}\n")
    report = bare_desktop.run([bare_desktop.punktd, "--config", config, "doctor"],
                              {**standins(names=["nvenc"]).env, **LAYER}, timeout=120).stdout
    for route in ("vulkan", "upload"):
        assert f"ok   nvenc from {route}" in report, report
