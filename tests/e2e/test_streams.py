"""One capture, many streams: each subscriber gets what it asks for, and disturbs no other."""

import json
import os
import signal
import time

import numpy as np
import pytest

from harness import TOOLS, containers, video, wait_until
from harness.processes import crash_thread, freeze, threads_named
from harness.viewer import Closed, Frame, fetch, token_of
from patterns import plain
from web_fixtures import sections

H264 = {"codec": "h264", "depth": 8, "chroma": 420}


def stream_of(status, name):
    return next((stream for stream in status["streams"] if name in stream["subscribers"]), {})


def wait_for_stream(daemon, name, **fields):
    """The stream of this subscriber, once it has packets and these fields."""
    return stream_of(daemon.wait_for(
        lambda status: (stream := stream_of(status, name)).get("encoded")
        and fields.items() <= stream.items()), name)


def read_until(viewer, condition):
    """Keeps the viewer acknowledging meanwhile."""
    return wait_until(lambda: viewer.wait_for(Frame) and condition(), "a change beside a viewer")


def settle(viewer):
    """Reads past the keyframes of its own joining. Returns how many frames it has had."""
    while viewer.wait_for(Frame).keyframe:
        pass
    return len(viewer.frames)


def test_a_recording_and_a_viewer_each_have_their_own_format(producer, start_server, join, desktop):
    path = desktop.new_path("take", ".mkv")
    server = start_server(video={"codec": "hevc", "size": "256x144"}, record={
        "path": path, "size": "160x96", "fps": 10, "bitrate": "30M"})
    viewer = join(server.link(), decodes=[H264])
    producer.start_run(rate=30)
    viewer.wait_for("format", name="h264", width=256, height=144, decodable=True)
    read_until(viewer, lambda: stream_of(server.status(), "record").get("encoded", 0) > 5)

    status = server.status()
    fields = ("codec", "width", "height", "fps")
    assert [stream_of(status, "record")[name] for name in (*fields, "bitrate")] == [
        "hevc", 160, 96, 10, 30_000_000]
    assert [stream_of(status, "viewer 1")[name] for name in fields] == ["h264", 256, 144, 60]
    assert (status["width"], status["viewers"][0]["protocol"]) == (256, "web")
    assert "hevc 160x96" in server.command("status").stdout
    server.stop()
    assert {picture.size for picture in containers.decode(path)} == {(160, 96)}
    assert {picture.size for picture in viewer.pictures()} == {(256, 144)}


def test_a_recording_that_comes_and_goes_costs_the_viewer_no_keyframe(
        producer, server, join, desktop):
    viewer = join(server.link())
    producer.start_run(rate=30)
    before, engine = settle(viewer), server.status()["engine_pid"]
    config = server.config.read_text()
    for name in ("first", "second"):
        path = desktop.new_path(name, ".mkv")
        server.config.write_text(config.replace(
            "[record]", f"[record]\npath = {path}\ncodec = hevc\nfps = 90"))
        server.process.send_signal(signal.SIGHUP)
        read_until(viewer, lambda: stream_of(server.status(), "record").get("encoded", 0) > 3)
        server.config.write_text(config)
        server.process.send_signal(signal.SIGHUP)
        read_until(viewer, lambda: len(server.status()["streams"]) == 1)
    for _ in range(5):
        viewer.wait_for(Frame)
    assert not any(frame.keyframe for frame in viewer.frames[before:])
    assert server.status()["engine_pid"] == engine


def test_a_new_stream_has_a_still_screen_with_no_new_frame(producer, server, join, desktop):
    owner = join(server.link())
    server.send_over_new_link(producer, 7)
    owner.wait_for(Frame)
    captured = server.status()["frames"]["captured"]
    path = desktop.new_path("still", ".h264")
    assert server.reload(**sections(record={"path": path, "size": "640x384"})).returncode == 0
    server.recording = path
    assert server.wait_for_number(7).size == (640, 384)
    assert server.status()["frames"]["captured"] == captured


def test_guests_share_one_encoder_and_leave_the_owner_alone(producer, server, join):
    owner = join(server.link())
    producer.start_run(rate=30)
    before, link = settle(owner), server.link("--view-only")
    guests = []
    for number in range(16):
        guests.append(join(link, acks=number > 0))  # the first has stalled
        owner.wait_for(Frame)
    for guest in guests:
        assert guest.wait_for(Frame).keyframe
        owner.wait_for(Frame)

    status = server.status()
    assert [len(stream["subscribers"]) for stream in status["streams"]] == [1, 16]
    niceness = {os.getpriority(os.PRIO_PROCESS, thread)
                for thread in threads_named(status["engine_pid"], "encode")}
    assert max(niceness) == min(min(niceness) + 5, 19)
    assert not any(frame.keyframe for frame in owner.frames[before:])
    assert status["viewers"][0]["skipped"] == 0


def test_the_owner_that_is_behind_is_waited_for_beside_a_guest_and_a_recording(
        producer, start_server, join, desktop):
    server = start_server(record={"path": desktop.new_path("beside", ".h264")})
    owner, guest = join(server.link()), join(server.link("--view-only"))
    producer.start_run(rate=60)
    before = settle(owner)
    owner.acks = False
    recorded = stream_of(server.status(), "record")["encoded"]
    read_until(guest, lambda: stream_of(server.status(), "record")["encoded"] > recorded + 60)
    owner.sync()
    owner.acks = True
    owner.send("ack", seq=owner.frames[-1].seq)
    owner.wait_for(Frame)
    assert len(owner.frames) < before + 40
    assert not any(frame.keyframe for frame in owner.frames[before:])
    assert server.status()["viewers"][0]["skipped"] == 0


def test_guests_cannot_lock_the_owner_out(server, join):
    link = server.link("--view-only")
    guests = [join(link) for _ in range(32)]
    assert join(link, admitted=False).receive().code == 4003
    assert join(server.link()).wait_for_state(viewers=32)["role"] == "control"
    assert guests[-1].wait_for(Closed).code == 4003
    guests[0].sync()


def test_a_guest_reads_no_address_and_no_path(start_server, join, desktop):
    server = start_server(record={"path": desktop.new_path("secret", ".mkv")})
    link, guest = server.link(), server.link("--view-only")
    join(link)
    assert server.reload(**sections(record={"path": "/proc/secret/take.mkv"})).returncode == 2
    whole = fetch(link, "/api/status", token_of(link)).body
    assert b"secret" in whole and b'"address":"127.0.0.1"' in whole
    for path in ("/api/status", "/metrics"):
        response = fetch(link, path, token_of(guest))
        assert response.status == 200
        assert b"secret" not in response.body and b"127.0.0.1" not in response.body
    status = json.loads(fetch(link, "/api/status", token_of(guest)).body)
    assert status.keys() == json.loads(whole).keys() and status["viewers"][0]["role"] == "control"


@pytest.fixture
def start_with_one_session(standins, no_other_drivers, start_server, desktop):
    """A daemon whose recording has the only session that NVENC gives."""
    def start(producer, encoder):
        drivers = standins(nvenc_sessions=1)
        path = desktop.new_path("take", ".h264")
        server = start_server(env=drivers.env, record={"path": path},
                              video={"route": "auto", "encoder": encoder})
        server.drivers, server.recording = drivers, path
        producer.start_run(rate=10)
        wait_for_stream(server, "record", encoder="nvenc")
        return server
    return start


def test_past_the_session_limit_a_stream_falls_back(start_producer, start_with_one_session, join):
    producer = start_producer(size=(192, 128))
    server = start_with_one_session(producer, "auto")
    wait_until(lambda: len(server.drivers.calls("cuMemHostRegister"))
               - len(server.drivers.calls("cuMemHostUnregister")) == 8, "every buffer")
    producer.stop_run()  # or a slow start of the encoder could hold the pool, and cost a new link
    set_up = len(server.drivers.calls("cuCtxCreate|cuMemHostRegister"))
    viewer = join(server.link())
    viewer.wait_for(Frame)
    stream = wait_for_stream(server, "viewer 1", encoder="cuda")
    assert "session" in stream["skipped"]["nvenc"]
    assert stream_of(server.status(), "record")["encoder"] == "nvenc"
    assert video.number(viewer.pictures()[0]) is not None
    producer.send(999)
    server.wait_for_number(999)
    assert sum(video.keyframe_flags(server.recorded())) == 1
    assert len(server.drivers.calls("cuCtxCreate|cuMemHostRegister")) == set_up


def test_past_the_session_limit_of_a_forced_encoder_a_stream_is_shared(
        producer, start_with_one_session, join):
    server = start_with_one_session(producer, "nvenc")
    viewer = join(server.link())
    assert viewer.wait_for(Frame).keyframe
    stream = wait_for_stream(server, "record", subscribers=["record", "viewer 1"])
    assert "viewer 1 has no stream of its own" in stream["refused"]
    assert "session" in stream["refused"] and stream["bitrate"] == 20_000_000

    server.config.write_text(server.config.read_text().replace("path", "#path"))
    server.process.send_signal(signal.SIGHUP)
    read_until(viewer, lambda: (stream := stream_of(server.status(), "viewer 1"))["encoded"]
               and (stream["subscribers"], stream["refused"]) == (["viewer 1"], None))
    assert None not in video.numbers(viewer.pictures())


def test_a_change_of_codec_keeps_the_engine_and_what_it_knows_of_crashes(
        producer, standins, no_other_drivers, start_server, join):
    def crash():
        crash_thread(server.status()["engine_pid"], "encode")

    auto = {"route": "auto", "encoder": "auto"}
    server = start_server(env=standins().env, video=auto)
    server.restarts_expected = True
    viewer = join(server.link())
    producer.start_run(rate=10)
    for restarts in (1, 2):
        settle(viewer)
        crash()
        server.wait_for(lambda status: status["engine_restarts"] == restarts)
        while not viewer.wait_for(Frame).keyframe:
            pass
    engine = server.status()["engine_pid"]
    assert server.reload(**sections(video={**auto, "codec": "hevc"})).returncode == 0
    viewer.wait_for("format", name="hevc")
    settle(viewer)
    assert (server.status()["engine_pid"], server.status()["encoder"]) == (engine, "nvenc")
    crash()
    server.wait_for(lambda status: "3 times in a row" in status["skipped"].get("nvenc", ""))


@pytest.mark.parametrize("references, keyframes", [(8, 1), (0, 2)])
def test_a_decoder_that_has_lost_frames_gets_exact_ones_again(
        desktop, producer, start_cpu_daemon, references, keyframes):
    def count():
        return len(video.keyframe_flags(desktop.folder / "all.h264"))

    desktop.punktd = TOOLS / "subscriber/lossy"
    # At this rate no sharpening comes between the frames.
    daemon = start_cpu_daemon(env={"LOSSY": f"{references} 3 5"}, record={"path": None},
                              video={"fps": 2})
    daemon.wait_for_detail("first picture")
    daemon.send_over_new_link(producer, 1)
    while (before := count()) < 9:
        producer.send(before + 2)
        wait_until(lambda: count() > before, "a packet")
    daemon.stop()

    sent, received = (desktop.folder / name for name in ("all.h264", "received.h264"))
    numbers = [int(line) for line in (desktop.folder / "numbers.txt").read_text().split()]
    assert numbers[:6] == [0, 1, 2, 6, 7, 8]
    assert sum(video.keyframe_flags(sent)) == keyframes
    whole, lossy = video.decode(sent), video.decode(received, strict=False)
    assert len(lossy) >= len(numbers)
    for a, b in zip(lossy[::-1], whole[:5:-1]):
        assert np.array_equal(a.y, b.y) and video.psnr(a, b) > 90


def test_a_subscriber_gets_slices_bt601_and_full_range(desktop, producer, start_cpu_daemon):
    desktop.punktd = TOOLS / "subscriber/lossy"
    daemon = start_cpu_daemon(env={"LOSSY": "0 9999 9999"}, record={"path": None})
    daemon.recording = desktop.folder / "all.h264"
    producer.send(plain((255, 0, 0)))
    daemon.wait_for_count("encoded", 1)
    daemon.stop()
    keyframe = video.access_units(daemon.recording)[0]
    assert keyframe.count(video.START_CODE + b"\x65") >= 4
    tags = desktop.run(["ffprobe", "-show_streams", daemon.recording]).stdout.split()
    assert {"color_space=smpte170m", "color_range=pc"} <= set(tags)
    planes = desktop.folder / "red.yuv"
    desktop.run(["ffmpeg", "-i", daemon.recording, "-frames", "1", planes])
    samples = np.fromfile(planes, np.uint8)
    luma = len(samples) * 2 // 3
    assert samples[[luma // 2, luma + luma // 8, -1]] == pytest.approx((76, 85, 255), abs=2)


def test_stopping_the_daemon_costs_no_engine_and_sends_nothing_stale(
        producer, start_server, join, desktop):
    server = start_server(record={"path": desktop.new_path("take", ".h264")})
    viewer = join(server.link())
    producer.start_run(rate=30)
    settle(viewer)
    daemon, engine = server.process.pid, server.status()["engine_pid"]
    for stopped, seconds in [([daemon, engine], 3.5), ([daemon], 2)]:
        for pid in stopped:
            freeze(pid)
        time.sleep(seconds)  # longer than an engine may be silent, or a packet may wait
        resumed = time.monotonic() * 1000
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
        while viewer.wait_for(Frame).encoded < resumed + 300:
            pass
    assert not [frame for frame in viewer.frames if frame.encoded
                and frame.encoded + 1500 < resumed < frame.sent][4:]
    assert server.status()["engine_pid"] == engine and "hung" not in server.log
