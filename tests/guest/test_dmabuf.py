"""Real dmabufs, fences and timelines, through a real PipeWire stream into both GPU routes."""

import pytest

from harness import TOOLS, video, wait_until
from harness.producer import arrow

# One size and one format: for each other one, Mesa may compile the shader again.
SIZE = (250, 120)
# The guest's seconds for which a frame stays unready: time for a hasty route to read junk, and
# well under the 2 s after which punktd gives up.
LATE = 0.4

both_routes = pytest.mark.parametrize("route", ["vulkan", "egl"])


@pytest.fixture
def start(start_producer, start_daemon):
    """Returns a producer of udmabufs and a daemon."""
    def start_both(route, env=None, memory="udmabuf", **offer):
        producer = start_producer(SIZE, memory=memory, buffers=4, cursor_meta=64, **offer)
        # The guest's only device is a software one, which `auto` takes when it is named.
        # With both set there is no test card, whose size would have the shader compiled again.
        return producer, start_daemon(env=env,
                                      video={"route": route, "encoder": "software", "gpu": 0})
    return start_both


def show(producer, daemon, number):
    producer.send(number)
    daemon.wait_for_number(number)


def show_late(producer, daemon, number, hold):
    producer.send(number, hold=hold)
    producer.desktop.run(["sleep", LATE])
    owed = producer.state()["unreleased"]
    assert producer.complete() == 1
    daemon.wait_for_number(number)
    return owed


def run_until_seen(producer, daemon, first):
    """For a stream that is renegotiated or restarted on the way, and so loses frames."""
    producer.start_run(first=first, rate=2)
    daemon.wait_for_picture(lambda picture: (video.number(picture) or 0) >= first)
    producer.stop_run()


def wait_until_released(producer):
    wait_until(lambda: producer.state()["unreleased"] == 0, "every release point")


def numbers(daemon):
    daemon.stop()
    return video.numbers(video.decode(daemon.recording))


@both_routes
def test_a_padded_dmabuf_and_its_cursor_come_out_right(start, route):
    producer, daemon = start(route, stride=1280, offset=4096)
    picture = producer.dump(1)
    producer.send(picture, cursor=(101, 37), hotspot=(3, 2), bitmap=arrow())
    daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (101, 37), (3, 2)))
    producer.move_cursor((240, 115), hotspot=(3, 2))
    daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (240, 115), (3, 2)))
    assert producer.state()["memory"] == "udmabuf"
    assert daemon.status()["route"] == route


@both_routes
def test_a_late_implicit_fence_is_waited_for(start, route):
    producer, daemon = start(route, stride=1024)
    show(producer, daemon, 1)
    for number in (2, 3):
        show_late(producer, daemon, number, "fence")
    assert numbers(daemon) == [1, 2, 3]


@both_routes
def test_explicit_sync_waits_to_acquire_and_releases_every_buffer(start, route):
    producer, daemon = start(route, stride=1024, explicit_sync=True)
    show(producer, daemon, 1)
    assert producer.state()["explicit_sync"]
    for number, hold in ((2, "fence"), (3, "point")):
        wait_until_released(producer)
        assert show_late(producer, daemon, number, hold) == 1, "released before it was read"

    # A buffer whose point is missed never comes back, and stops the producer.
    producer.move_cursor((50, 20), bitmap=arrow())
    producer.move_cursor((60, 20), empty="corrupted")
    producer.send(4, chunk_stride=4)
    assert producer.run(12, rate=1000, first=5, patience=5)["sent"] == 12
    daemon.wait_for_number(16)
    wait_until_released(producer)
    assert daemon.status()["frames"]["refused"] == 1
    seen = numbers(daemon)
    assert seen[:3] == [1, 2, 3] and set(seen[3:]) <= set(range(5, 17))


@pytest.mark.parametrize("route, explicit, hold", [
    ("vulkan", False, "fence"), ("vulkan", True, "point"), ("egl", True, "fence")])
def test_a_fence_that_never_signals_is_logged_and_the_stream_recovers(start, route, explicit, hold):
    producer, daemon = start(route, stride=1024, explicit_sync=explicit)
    daemon.restarts_expected = True
    show(producer, daemon, 1)
    before = len(daemon.log)
    producer.send(2, hold=hold)
    daemon.wait_for(lambda status: status["engine_restarts"])
    assert "fence" in daemon.log[before:]
    run_until_seen(producer, daemon, 100)
    assert daemon.status()["route"] == route
    first, *rest = numbers(daemon)
    assert first == 1 and all(number and number >= 100 for number in rest)


def test_auto_takes_egl_when_vulkan_is_missing(start):
    producer, daemon = start("auto", env={"VK_DRIVER_FILES": "/dev/null"}, stride=1024)
    show(producer, daemon, 1)
    status = daemon.status()
    assert (producer.state()["memory"], status["route"]) == ("udmabuf", "egl")
    assert status["skipped"]["vulkan"]


def test_auto_takes_egl_when_vulkan_refuses_the_buffer(start):
    refusing = {"VK_LAYER_PATH": TOOLS / "standin" / "layer",
                "VK_INSTANCE_LAYERS": "VK_LAYER_PUNKTD_opaque_dmabuf",
                "STANDIN_FAIL": "importDmabuf=-1000072003"}
    producer, daemon = start("auto", env=refusing, stride=1024)
    run_until_seen(producer, daemon, 1)
    status = daemon.status()
    assert (producer.state()["memory"], status["route"]) == ("udmabuf", "egl")
    assert "VK_ERROR_INVALID_EXTERNAL_HANDLE" in status["skipped"]["vulkan"]


def test_auto_renegotiates_down_to_shared_memory_when_the_import_fails(start):
    # Mesa's software EGL would take the descriptor, and crash when it reads.
    no_egl = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/dev/null"}
    producer, daemon = start("auto", env=no_egl, memory="unimportable", stride=1024)
    assert producer.wait_for_consumer()["memory"] == "unimportable"
    run_until_seen(producer, daemon, 1)
    status = daemon.status()
    assert (producer.state()["memory"], status["route"]) == ("memfd", "cpu")
    assert "cannot import" in status["skipped"]["vulkan"]
    assert None not in numbers(daemon)
