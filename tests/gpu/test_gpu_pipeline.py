"""The shipped binary on a real GPU, from a tiled producer to a decoded recording."""

import contextlib
import functools
import re

import pytest

from harness import EGL_LAYER, LAYER, video, wait_until
from harness.producer import arrow

UHD, HD = (3840, 2160), (1280, 720)
# Bits enough for text to come out within TOLERANCE levels. A misplaced tile is 40 and more off.
SHARP = {"bitrate": "200M"}
TOLERANCE = 8
CURSOR, HOTSPOT = arrow(48), (5, 3)

# Without EGL's stand-in this card's EGL imports nothing, so `auto` passes over route direct.
LAYERS = {"direct": EGL_LAYER, "vulkan": LAYER}
both_routes = pytest.mark.parametrize("route", LAYERS)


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


@both_routes
def test_tiled_4k_goes_to_nvenc_with_one_import_a_buffer(nvenc, start_tiled, start_daemon, route):
    producer = start_tiled(UHD)
    daemon = start_daemon(env={**nvenc.env, **LAYERS[route]}, video=SHARP)
    picture = show(producer, daemon, 1)
    move_over_the_corner(producer, daemon, picture)
    assert (daemon.screenshot() == picture).all()
    assert in_use(producer, daemon) == ("tiled", route, "nvenc")
    assert producer.state()["modifier"] != 0

    def driver_work_until(last):
        producer.run(20, first=last - 19, rate=60, patience=5)
        daemon.wait_for_number(last)
        # Route direct gives Vulkan nothing to do for a frame.
        submissions = nvenc.calls("vkQueueSubmit") if route == "direct" else []
        return len(nvenc.calls("importDmabuf|eglCreateImage") + submissions)

    assert driver_work_until(30) == driver_work_until(50)


@both_routes
def test_a_second_stream_adds_no_import_and_no_submission(nvenc, start_tiled, start_daemon, route):
    pytest.importorskip("websocket")
    from harness.viewer import Frame, Viewer
    producer = start_tiled(HD)
    daemon = start_daemon(env={**nvenc.env, **LAYERS[route]}, web={"listen": "127.0.0.1:0"},
                          video={**SHARP, "size": "640x360"}, record={"size": "1280x720"})
    producer.run(8, rate=30, patience=5)
    daemon.wait_for_number(8)
    imports = len(nvenc.calls("importDmabuf|eglCreateImage"))
    with contextlib.closing(Viewer(daemon.link())) as viewer:
        viewer.wait_for(Frame)  # of a still screen
        first = viewer.pictures()[0]
        assert (first.size, video.number(first)) == ((640, 360), 8)

        before = len(nvenc.calls("vkQueueSubmit"))
        producer.start_run(first=9, rate=60, patience=5)
        for _ in range(60):
            viewer.wait_for(Frame)
        sent = producer.stop_run()["sent"]
        daemon.wait_for_number(8 + sent)
        submissions = len(nvenc.calls("vkQueueSubmit")) - before
    # Checks of the damage add one for every fourth frame at most, and a few at the end.
    assert submissions <= (0 if route == "direct" else sent * 5 // 4 + 8)
    assert len(nvenc.calls("importDmabuf|eglCreateImage")) == imports
    assert in_use(producer, daemon)[1] == route


# The first image tries the modifier, and two more are the test cards.
@pytest.mark.parametrize("options, cause", [
    ({"fail": "eglCreateImage=1@4+"}, "eglCreateImage"),
    ({"egl_misread": 4}, "otherwise than Vulkan"),
    ({"egl_misread": 5}, "otherwise than Vulkan"),
    ({"egl_misread": 2}, "otherwise than Vulkan"),
], ids=["refused", "misread", "misread later", "test cards too"])
def test_vulkan_takes_over_from_direct_and_no_frame_is_lost(standins, start_tiled, start_daemon,
                                                            options, cause):
    producer = start_tiled(HD)
    drivers = standins(names=["nvenc"], **options)
    daemon = start_daemon(env={**drivers.env, **EGL_LAYER}, video=SHARP)
    for number in range(1, 7):
        producer.send(number)
        daemon.wait_for_number(number)
    assert in_use(producer, daemon) == ("tiled", "vulkan", "nvenc")
    assert cause in daemon.status()["skipped"]["direct"]
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == list(range(1, 7))


@pytest.mark.parametrize("route", [*LAYERS, "upload"])
def test_wrong_damage_leaves_no_stale_pixels(start_producer, start_daemon, route):
    producer = start_producer(HD, memory="memfd" if route == "upload" else "tiled", buffers=4)
    daemon = start_daemon(env=LAYERS.get(route, {}), video={**SHARP, "route": route})
    picture = producer.dump(1).copy()
    producer.send(picture)
    daemon.wait_for_rgb(picture, TOLERANCE)
    producer.send(picture)
    picture[360:600, 640:1040] = (200, 30, 90)
    producer.send(picture, damage=[(320, 180, 200, 120)])
    daemon.wait_for_rgb(picture, TOLERANCE)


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
    daemon.send_over_new_link(producer, 999)  # the start may have held the whole pool
    show(producer, daemon, 1000)
    assert in_use(producer, daemon) == ("memfd", "upload", "nvenc")
    assert daemon.status()["skipped"]["vulkan"]


@both_routes
def test_the_stream_follows_a_tiled_source_that_changes_size(nvenc, start_tiled, start_daemon,
                                                             route):
    sizes = [HD, (1920, 1080), (1001, 601)]
    producer = start_tiled(sizes[0])
    daemon = start_daemon(env={**nvenc.env, **LAYERS[route]}, video=SHARP)
    for number, size in enumerate(sizes):
        if number:
            producer.offer(size=size)
        show(producer, daemon, number)
    assert in_use(producer, daemon) == ("tiled", route, "nvenc")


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
    daemon.send_over_new_link(producer, 999)  # the start may have held the whole pool
    show(producer, daemon, 1000)
    assert "DEVICE_LOST" in daemon.log
    assert in_use(producer, daemon) == ("tiled", "vulkan", "nvenc")


@pytest.mark.alone
@both_routes
def test_no_frame_of_10000_is_torn_stale_or_reordered(nvenc, start_tiled, start_daemon, route):
    count = 10000
    producer = start_tiled(HD)
    daemon = start_daemon(env={**nvenc.env, **LAYERS[route]}, video={**SHARP, "fps": 1000})
    producer.send(0)
    daemon.wait_for_number(0)
    run = producer.run(count, rate=300, patience=5, bitmap=CURSOR)
    assert run["sent"] == count
    daemon.wait_for_count("captured", count + 1)
    # Once a keyframe has followed, the last frame is in the stream.
    keyframes = sum(video.keyframe_flags(daemon.recording))
    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: sum(video.keyframe_flags(daemon.recording)) > keyframes, "the keyframe")
    assert in_use(producer, daemon) == ("tiled", route, "nvenc")
    dropped = daemon.status()["frames"]["dropped"]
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
    assert len(set(seen)) - 1 >= count - dropped, "frames are missing that were not counted"
    assert len(set(seen)) > 0.9 * count, "too few frames came out to tell"
