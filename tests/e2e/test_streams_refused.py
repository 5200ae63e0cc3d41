"""Streams that an encoder has no session for, in awkward orders."""

import signal
import socket

import pytest

from harness.viewer import Frame, free_port
from test_streams import H264, read_until, stream_of, wait_for_stream
from web_fixtures import sections


@pytest.fixture
def start_with_one_session(producer, standins, no_other_drivers, start_server, desktop):
    def start(record=(), **video):
        server = start_server(env=standins(nvenc_sessions=1).env, record=record,
                              video={"route": "auto", "encoder": "nvenc", **video})
        producer.start_run(rate=10)
        return server
    return start


def rewrite(server, old, new):
    server.config.write_text(server.config.read_text().replace(old, new))
    server.process.send_signal(signal.SIGHUP)


def test_of_two_streams_that_start_together_the_refused_one_shares(
        start_with_one_session, join, desktop):
    server = start_with_one_session({"path": desktop.new_path("take", ".h264")}, fps=50,
                                    size="1280x720")
    wait_for_stream(server, "record")
    join(server.link()).wait_for(Frame)
    for old, new in [(50, 40), (40, 30), (30, 20)]:
        rewrite(server, f"fps = {old}", f"fps = {new}")
        for name in ("record", "viewer 1"):
            wait_for_stream(server, name, fps=new)


def test_a_recording_with_no_stream_says_so(start_with_one_session, join, desktop):
    server = start_with_one_session({"codec": "hevc"})
    viewer = join(server.link())
    viewer.wait_for(Frame)
    rewrite(server, "[record]", f"[record]\npath = {desktop.new_path('take', '.mkv')}")
    read_until(viewer, lambda: "there is no stream for record" in server.log)
    status = server.status()
    assert status["recording"] is None
    assert status["outputs"][0]["state"] == "failed" and "session" in status["outputs"][0]["error"]
    assert status["outputs"][0]["failures"] == 1
    server.process.terminate()
    assert server.wait_for_exit() == 1 and "lacks frames" in server.log


def test_a_refused_viewer_gets_its_own_format_once_there_is_room(
        start_with_one_session, join, desktop):
    server = start_with_one_session(codec="hevc")
    guest = join(server.link("--view-only"))
    guest.wait_for(Frame)
    viewer = join(server.link(), decodes=[H264])
    server.wait_for(lambda status: stream_of(status, "viewer 2")["refused"])
    guest.close()
    assert viewer.wait_for("format")["name"] == "h264"
    viewer.wait_for(Frame)


def test_a_recording_that_has_to_share_leaves_the_owner_its_bitrate(
        start_with_one_session, join, desktop):
    server = start_with_one_session({"bitrate": "50M"}, bitrate="2M")
    viewer = join(server.link())
    viewer.wait_for(Frame)
    rewrite(server, "[record]", f"[record]\npath = {desktop.new_path('take', '.mkv')}")
    read_until(viewer, lambda: "record" in stream_of(server.status(), "viewer 1")["subscribers"])
    assert stream_of(server.status(), "viewer 1")["bitrate"] <= 2_000_000

    viewer.send("pause", paused=True)
    viewer.sync()
    written = server.status()["outputs"][0]["written"]
    server.wait_for(lambda status: status["outputs"][0]["written"] > written + 5)


def test_a_push_that_never_connects_takes_no_session(
        producer, standins, no_other_drivers, start_daemon, join):
    server = start_daemon(env=standins(nvenc_sessions=1).env,
                          push={"url": f"rtmp://127.0.0.1:{free_port()}/a/b", "size": "160x96",
                                "bitrate": "300k"},
                          **sections(video={"route": "auto", "encoder": "nvenc"}))
    producer.start_run(rate=10)
    server.wait_for_count("encoded", 1)
    join(server.link()).wait_for(Frame)
    stream = stream_of(server.status(), "viewer 1")
    assert (stream["subscribers"], stream["refused"]) == (["viewer 1"], None), stream


def test_a_guest_does_not_keep_the_last_session_from_the_owner(start_with_one_session, join):
    server = start_with_one_session(encoder="auto")
    join(server.link("--view-only")).wait_for(Frame)
    owner = join(server.link())
    owner.wait_for(Frame)
    assert stream_of(server.status(), "viewer 2")["encoder"] == "nvenc"


def test_an_output_whose_bitrate_changes_leaves_the_other_its_stream_and_comes_back(
        producer, start_cpu_daemon, desktop):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        daemon = start_cpu_daemon(push={"url": f"udp://127.0.0.1:{server.getsockname()[1]}"})
        producer.start_run(rate=10)
        shared = wait_for_stream(daemon, "push", subscribers=["record", "push"])["id"]
        rewrite(daemon, "[record]", "[record]\nbitrate = 3M")
        assert wait_for_stream(daemon, "record", bitrate=3_000_000)["id"] != shared
        assert stream_of(daemon.status(), "push")["id"] == shared
        rewrite(daemon, "bitrate = 3M", "")
        wait_for_stream(daemon, "record", id=shared)
