"""`auto` looks at what a route and an encoder make of a test card before it takes them."""

import pytest

from harness import video
from harness.viewer import Frame

pytestmark = pytest.mark.usefixtures("no_other_drivers")


@pytest.mark.parametrize("options, wrong, cause, taken", [
    ({"cuda_idle": 1}, "upload", "the route's picture is wrong", ("cpu", "nvenc")),
    ({"nvenc_blank": 1}, "nvenc", "the decoded picture is wrong", ("upload", "cuda")),
], ids=["route", "encoder"])
def test_auto_passes_over_what_gives_wrong_pictures(standins, producer, start_daemon, options,
                                                    wrong, cause, taken):
    daemon = start_daemon(env=standins(**options).env)
    producer.send(1)
    daemon.wait_for_number(1)
    status = daemon.status()
    assert (status["route"], status["encoder"], status["engine_restarts"]) == (*taken, 0)
    assert cause in status["skipped"][wrong]


def test_a_forced_encoder_that_gives_wrong_pictures_ends_with_the_cause(standins, producer,
                                                                        start_daemon):
    daemon = start_daemon(env=standins(nvenc_blank=1).env, video={"encoder": "nvenc"})
    assert daemon.wait_for_exit() == 1
    assert "encoder = nvenc cannot work: a test card came out wrong" in daemon.log


def test_the_encoder_of_a_later_stream_is_examined_too(standins, producer, start_server, join,
                                                       desktop):
    server = start_server(env=standins(nvenc_blank=1, nvenc_codecs=1).env,
                          video={"route": "auto", "encoder": "auto"},
                          record={"path": desktop.new_path("take", ".mkv"), "codec": "hevc"})
    producer.send(1)
    server.wait_for_count("encoded", 1)
    viewer = join(server.link())
    viewer.wait_for(Frame)
    assert video.number(viewer.pictures()[0]) == 1
    streams = {stream["codec"]: stream for stream in server.status()["streams"]}
    assert (streams["hevc"]["encoder"], streams["h264"]["encoder"]) == ("software", "cuda")
    assert "the decoded picture is wrong" in streams["h264"]["skipped"]["nvenc"]
