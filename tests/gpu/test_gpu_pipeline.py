"""The shipped binary on a real GPU, from a tiled producer to a decoded recording."""

import functools
import re

import pytest

from harness import LAYER, video, wait_until
from harness.producer import arrow

pytest_plugins = ["standin.fixtures"]

UHD, HD = (3840, 2160), (1280, 720)
# Bits enough for text to come out within TOLERANCE levels. A misplaced tile is 40 and more off.
SHARP = {"bitrate": "200M"}
TOLERANCE = 8
CURSOR, HOTSPOT = arrow(48), (5, 3)


@pytest.fixture
def start_tiled(start_producer):
    return functools.partial(start_producer, memory="tiled", buffers=4)


@pytest.fixture
def nvenc(standins):
    return standins(names=["nvenc"])


def show(producer, daemon, number):
    """Sends bars with a patch of text and a cursor, and waits to see them. Returns the picture."""
    picture = producer.dump(number).copy()
    picture[100:356, 200:712] = producer.dump(0, "still", (512, 256))
    producer.send(picture, cursor=(301, 203), bitmap=CURSOR, hotspot=HOTSPOT)
    daemon.wait_for_rgb(video.with_cursor(picture, CURSOR, (301, 203), HOTSPOT), TOLERANCE)
    return picture


def move_over_the_corner(producer, daemon, picture):
    corner = (producer.size[0] - 20, producer.size[1] - 31)
    producer.move_cursor(corner, hotspot=HOTSPOT)
    daemon.wait_for_rgb(video.with_cursor(picture, CURSOR, corner, HOTSPOT), TOLERANCE)


def in_use(producer, daemon):
    status = daemon.status()
    return producer.state()["memory"], status["route"], status["encoder"]


def test_tiled_4k_goes_through_vulkan_and_cuda_to_nvenc(nvenc, start_tiled, start_daemon):
    producer = start_tiled(UHD)
    daemon = start_daemon(env={**nvenc.env, **LAYER}, video=SHARP)
    move_over_the_corner(producer, daemon, show(producer, daemon, 1))
    assert in_use(producer, daemon) == ("tiled", "vulkan", "nvenc")
    assert producer.state()["modifier"] != 0
    assert len(nvenc.calls("importDmabuf")) <= producer.state()["buffers"]


def test_a_card_without_nvenc_says_so_and_encodes_in_cuda(start_tiled, start_daemon):
    producer = start_tiled(HD)
    daemon = start_daemon(env=LAYER, video=SHARP)
    move_over_the_corner(producer, daemon, show(producer, daemon, 1))
    if daemon.status()["encoder"] == "nvenc":
        pytest.skip("this card has NVENC")
    assert in_use(producer, daemon) == ("tiled", "vulkan", "cuda")
    assert re.search("no NVENC|UNSUPPORTED_DEVICE", daemon.status()["skipped"]["nvenc"])


def test_shared_memory_is_uploaded(nvenc, start_producer, start_daemon):
    producer = start_producer(HD, format="RGBA", stride=HD[0] * 4 + 52, offset=64, mapoffset=4096)
    daemon = start_daemon(env=nvenc.env, video=SHARP)
    picture = show(producer, daemon, 1)
    picture[401:470, 33:150] = (200, 30, 90)
    producer.send(picture, damage=[(33, 401, 117, 69)])
    move_over_the_corner(producer, daemon, picture)
    assert in_use(producer, daemon) == ("memfd", "upload", "nvenc")


def test_the_ladder_ends_on_shared_memory_when_no_route_imports(nvenc, start_tiled, start_daemon):
    producer = start_tiled(HD)
    daemon = start_daemon(env=nvenc.env, video=SHARP)
    producer.start_run(rate=30)
    daemon.wait_for_picture(video.number)
    producer.stop_run()
    show(producer, daemon, 1000)
    assert in_use(producer, daemon) == ("memfd", "upload", "nvenc")
    assert daemon.status()["skipped"]["vulkan"]


def test_the_stream_follows_a_tiled_source_that_changes_size(nvenc, start_tiled, start_daemon):
    sizes = [HD, (1920, 1080), (1001, 601)]
    producer = start_tiled(sizes[0])
    daemon = start_daemon(env={**nvenc.env, **LAYER}, video=SHARP)
    for number, size in enumerate(sizes):
        if number:
            producer.offer(size=size)
        show(producer, daemon, number)
    assert in_use(producer, daemon) == ("tiled", "vulkan", "nvenc")


def test_a_lost_device_ends_in_a_recovered_stream(standins, start_tiled, start_daemon):
    lost = standins(names=["nvenc"], fail="vkQueueSubmit=-4,vkQueueSubmit2=-4", on_cue=True)
    producer = start_tiled(HD)
    daemon = start_daemon(env={**lost.env, **LAYER}, video=SHARP)
    daemon.restarts_expected = True
    show(producer, daemon, 1)
    lost.strike()
    producer.start_run(rate=30, first=2)
    daemon.wait_for(lambda status: status["engine_restarts"])
    daemon.wait_for_count("encoded", daemon.status()["frames"]["encoded"] + 2)
    producer.stop_run()
    show(producer, daemon, 1000)
    assert "DEVICE_LOST" in daemon.log
    assert in_use(producer, daemon) == ("tiled", "vulkan", "nvenc")


def test_no_frame_of_10000_is_torn_stale_or_reordered(nvenc, start_tiled, start_daemon):
    count = 10000
    producer = start_tiled(HD)
    daemon = start_daemon(env={**nvenc.env, **LAYER}, video={**SHARP, "fps": 1000})
    producer.send(0)
    daemon.wait_for_number(0)
    run = producer.run(count, rate=300, patience=5, bitmap=CURSOR)
    assert run["sent"] == count
    daemon.wait_for_count("captured", count + 1)
    # Once a keyframe has followed, the last frame is in the stream.
    keyframes = sum(video.keyframe_flags(daemon.recording))
    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: sum(video.keyframe_flags(daemon.recording)) > keyframes, "the keyframe")
    assert in_use(producer, daemon) == ("tiled", "vulkan", "nvenc")
    daemon.stop()

    # The rows that the cursor crosses show a cursor from another frame, or what one left behind.
    rows = slice(run["frames"][0].y, run["frames"][0].y + len(CURSOR))
    background = producer.dump(0)[rows]
    lane = functools.cache(lambda x: video.expected(video.with_cursor(background, CURSOR, (x, 0))))
    seen = [0]
    for picture in video.pictures(daemon.recording):
        number = video.number(picture)
        assert number is not None, f"the frame after {seen[-1]} is torn"
        assert number >= seen[-1]
        seen.append(number)
        if number:
            wanted = lane(run["frames"][number - 1].x)
            assert video.worst_block(picture.y[rows], wanted.y) < 30, f"in frame {number}"
    assert seen[-1] == count
    print(f"{len(set(seen)) - 1} of {count} frames were encoded")
    assert len(set(seen)) > count // 2, "too few frames came out to tell"
