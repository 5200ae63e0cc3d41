"""What viewers are sent, and how they move the encoder."""

import re
import statistics
import subprocess
from urllib.parse import urlsplit

import pytest

from harness import sound, video, wait_until
from harness.formats import Coding
from harness.proxy import Proxy
from harness.viewer import Closed, Frame, Sound

H264 = {"codec": "h264", "depth": 8, "chroma": 420}


def wait_for_number(viewer, number):
    """Reads frames until the newest shows this number."""
    while not viewer.frames or video.number(viewer.pictures()[-1]) != number:
        viewer.wait_for(Frame)


def test_a_viewer_gets_the_picture_with_its_format_and_times(producer, server, join):
    viewer = join(server.link())
    producer.start_run(rate=30)
    told = viewer.wait_for("format")
    frames = [viewer.wait_for(Frame) for _ in range(10)]

    parameters = frames[0].data[frames[0].data.index(b"\0\0\1\x67") + 4:][:3]
    assert told == {"type": "format", "codec": f"avc1.{parameters.hex().upper()}", "name": "h264",
                    "width": 320, "height": 192, "depth": 8, "chroma": 420, "hdr": False,
                    "decodable": True}
    assert [frame.seq for frame in frames] == list(range(1, 11))
    assert frames[0].keyframe and not all(frame.keyframe for frame in frames)
    numbers = video.numbers(viewer.pictures())
    assert len(numbers) > 3 and numbers == sorted(numbers)
    timed = [frame for frame in frames if frame.arrived]
    assert timed
    for frame in timed:
        stages = [frame.drawn, frame.arrived, frame.painted, frame.taken, frame.encoded, frame.sent,
                  frame.received]
        assert stages == sorted(stages)
    state = viewer.wait_for_state(state="streaming")
    assert (state["route"], state["encoder"], state["role"]) == ("cpu", "software", "control")
    assert not state["input"] and not state["clipboard"] and not state["resize"]
    assert frames[-1].received <= viewer.sync()["host"]
    assert viewer.wait_for("stats")["bitrate"] > 0
    assert server.status()["latency"]["send"]["p50"] > 0


def test_a_frame_that_repeats_the_picture_has_no_times(producer, server, join):
    viewer = join(server.link())
    server.send_over_new_link(producer, 1)
    viewer.wait_for(Frame)
    server.command("keyframe")
    frame = viewer.wait_for(Frame)
    assert not any([frame.drawn, frame.arrived, frame.painted, frame.taken, frame.encoded])


def traced_fields(keyframe, coding):
    """The first value of each field in the headers, as FFmpeg reads them."""
    command = f"ffmpeg -f {coding.demuxer} -i - -c copy -bsf:v trace_headers -f null -"
    trace = subprocess.run(command.split(), input=keyframe, capture_output=True).stderr.decode()
    return {name: int(value) for name, value in re.findall(r"(\S+) +[01]+ = (\d+)", trace)[::-1]}


@pytest.mark.parametrize("coding, pattern", [
    (Coding("hevc", 420, 8), "hev1.1.6.{tier}{general_level_idc}.90"),
    (Coding("hevc", 444, 10), "hev1.4.10.{tier}{general_level_idc}.9C.08"),
    (Coding("av1", 420, 8), "av01.0.{level:02}M.08"),
    (Coding("av1", 444, 10), "av01.1.{level:02}M.10")],
    ids=["hevc", "hevc-444", "av1", "av1-444"])
def test_the_codec_string_is_the_streams_own(producer, start_server, join, coding, pattern):
    viewer = join(start_server(video=coding._asdict()).link())
    producer.start_run(rate=10)
    told = viewer.wait_for("format")["codec"]
    fields = traced_fields(viewer.wait_for(Frame).data, coding)
    assert told == pattern.format(**fields, level=fields.get("seq_level_idx[0]"),
                                  tier="H" if fields.get("general_tier_flag") else "L")


def test_the_first_frame_is_small_and_the_next_waits_for_its_ack(start_producer, server, join):
    start_producer(size=(1280, 720)).start_run(scene="motion", rate=30)
    viewer = join(server.link(), acks=False)
    assert len(viewer.wait_for(Frame).data) < 125_000  # a second of 1 Mbit/s
    server.wait_for_count("captured", server.status()["frames"]["captured"] + 10)
    viewer.sync()
    assert all(frame.keyframe for frame in viewer.frames)
    viewer.acks = True
    viewer.send("ack", seq=viewer.frames[-1].seq)
    # A keyframe that was asked for as the viewer joined may come first.
    wait_until(lambda: not viewer.wait_for(Frame).keyframe, "a frame that is no keyframe")


def test_a_new_viewer_sees_a_still_screen_and_hears_of_a_new_size(producer, server, join):
    first = join(server.link())
    server.send_over_new_link(producer, 7)
    wait_for_number(first, 7)
    second = join(server.link("--view-only"))
    assert second.wait_for(Frame).keyframe
    assert video.number(second.pictures()[0]) == 7

    producer.offer(size=(256, 128))
    producer.start_run(rate=30)
    second.wait_for("format", width=256, height=128)
    assert second.wait_for(Frame).keyframe


def test_viewers_that_come_and_go_cause_five_keyframes_a_second_at_most(producer, server, join):
    link = server.link()
    stayer = join(link)
    producer.start_run(rate=60)
    while stayer.wait_for(Frame).keyframe:
        pass
    first = stayer.frames[-1]
    for _ in range(20):
        newcomer = join(link)
        for _ in range(2):
            stayer.wait_for(Frame)
        newcomer.close()
    keyframes = sum(frame.keyframe for frame in stayer.frames[first.seq:])
    # One more a second may be for the one that stays, should it fall behind.
    assert 0 < keyframes <= 3 + 6 * (stayer.frames[-1].sent - first.sent) / 1000


def test_the_engine_runs_only_while_there_is_a_viewer(producer, server, join):
    producer.start_run(rate=30)
    for _ in range(2):
        server.wait_for(lambda status: status["state"] == "idle" and not status["engine_pid"])
        viewer = join(server.link())
        assert viewer.wait_for(Frame).keyframe
        viewer.close()


def test_frames_are_not_encoded_for_a_viewer_that_is_behind(producer, server, join):
    viewer = join(server.link())
    producer.start_run(rate=60)
    viewer.wait_for(Frame)
    viewer.acks = False

    def is_held():
        before = server.status()["frames"]
        after = server.wait_for_count("captured", before["captured"] + 30)["frames"]
        return after["encoded"] == before["encoded"]

    wait_until(is_held, "the encoder to rest")
    viewer.sync()
    held_at = len(viewer.frames)
    viewer.acks = True
    viewer.send("ack", seq=viewer.frames[-1].seq)
    viewer.wait_for(Frame)
    numbers = [video.number(picture) for picture in viewer.pictures()]
    assert numbers[held_at] >= numbers[held_at - 1] + 15


def test_a_slow_guest_skips_to_a_keyframe_and_the_others_lose_nothing(
        producer, start_server, join, desktop):
    recording = desktop.new_path("beside", ".h264")
    server = start_server(record={"path": recording})
    link = server.link("--view-only")
    slow, fast = join(link, acks=False), join(link)
    producer.start_run(rate=30)
    wait_until(lambda: fast.wait_for(Frame) and server.status()["viewers"][0]["skipped"] >= 10,
               "frames to be skipped")
    slow.sync()
    stalled_at = len(slow.frames)
    slow.acks = True
    slow.send("ack", seq=slow.frames[-1].seq)
    assert slow.wait_for(Frame).keyframe
    slow.wait_for(Frame)
    fast.sync()
    server.stop()

    numbers = [video.number(picture) for picture in slow.pictures()]
    missed = set(range(numbers[stalled_at - 1] + 1, numbers[stalled_at]))
    assert len(missed & set(video.numbers(video.decode(recording)))) >= 8
    assert len(missed & set(video.numbers(fast.pictures()))) >= 8


def test_a_stalled_viewer_does_not_hold_up_another(producer, server, join):
    stalled, other = join(server.link(), acks=False), join(server.link())
    producer.start_run(rate=60)
    for _ in range(90):
        other.wait_for(Frame)
    stalled.sync()
    assert len(stalled.frames) < 60
    assert len(other.pictures()) == 90


def test_a_paused_viewer_gets_nothing_and_resumes_with_a_keyframe(producer, server, join):
    paused, other = join(server.link()), join(server.link())
    producer.start_run(rate=60)
    paused.wait_for(Frame)
    paused.send("pause", paused=True)
    paused.sync()
    count = len(paused.frames)
    since = other.sync()["host"]
    while other.wait_for(Frame).sent < since + 200:
        pass
    paused.sync()
    assert len(paused.frames) == count
    paused.send("pause", paused=False)
    assert paused.wait_for(Frame).keyframe


def test_a_picture_that_has_waited_on_hold_is_of_when_it_is_encoded(producer, server, join):
    viewer = join(server.link())
    server.send_over_new_link(producer, 1)
    wait_for_number(viewer, 1)
    viewer.send("pause", paused=True)
    viewer.sync()
    server.send_over_new_link(producer, 2)
    drawn = viewer.sync()["host"]
    resumed = wait_until(lambda: (now := viewer.sync()["host"]) > drawn + 1000 and now, "a second")
    viewer.send("pause", paused=False)
    assert viewer.wait_for(Frame).time >= resumed


def test_a_viewer_whose_decoder_failed_gets_a_keyframe(producer, server, join):
    viewer = join(server.link())
    server.send_over_new_link(producer, 3)
    wait_for_number(viewer, 3)
    viewer.sync()
    viewer.send("keyframe")
    while not viewer.wait_for(Frame).keyframe:
        pass  # sharpening that was under way
    assert video.number(viewer.pictures()[-1]) == 3


def test_a_viewer_is_told_that_it_cannot_decode_the_stream(producer, server, join):
    viewer = join(server.link(), decodes=[{"codec": "av1"}, {"codec": "vp8"}])
    producer.start_run(rate=30)
    viewer.wait_for("format", name="h264", decodable=False)
    server.wait_for_count("captured", server.status()["frames"]["captured"] + 5)
    viewer.sync()
    assert not viewer.frames


@pytest.mark.parametrize("recording", [False, True])
def test_the_format_gives_way_to_a_viewer_also_beside_a_recording(
        producer, start_server, join, desktop, recording):
    path = desktop.new_path("beside", ".h264") if recording else None
    server = start_server(video={"chroma": 444}, record={"path": path})
    viewer = join(server.link(), decodes=[H264])
    producer.start_run(rate=30)
    viewer.wait_for("format", chroma=420, decodable=True)
    viewer.wait_for(Frame)
    assert viewer.pictures()[0].size == (320, 192)
    assert [stream["chroma"] for stream in server.status()["streams"]] == [444] * recording + [420]


def test_the_bitrate_follows_a_slow_link_down_and_up(start_producer, start_server, join):
    producer = start_producer(size=(640, 360))
    link = start_server(video={"bitrate": "1M"}).link()
    proxy = Proxy(urlsplit(link).port, 200_000)
    viewer = join(link, port=proxy.port)
    producer.start_run(scene="motion", rate=60)
    while (stats := viewer.wait_for("stats"))["bitrate"] > 200_000:
        assert len(viewer.frames) < 2000, stats
    proxy.speed = 100_000_000
    while viewer.wait_for("stats")["bitrate"] < 250_000:
        assert len(viewer.frames) < 4000
    assert len(viewer.pictures()) == len(viewer.frames)


def test_sound_goes_to_those_who_ask_for_it(producer, server, join, desktop):
    sound.add_sink(desktop, "speakers")
    sound.play(desktop, sound.tone(1000), target="speakers")
    deaf, hearing = join(server.link()), join(server.link(), sound=True)
    producer.start_run(rate=30)
    packets = [hearing.wait_for(Sound) for _ in range(20)]
    steps = [round(after.time - before.time) for before, after in zip(packets, packets[1:])]
    assert statistics.median(steps) == 10
    assert all(packet.data[0] >> 3 & 3 == 2 for packet in packets)  # Opus's code for 10 ms of CELT
    deaf.sync()
    assert not deaf.sounds
    deaf.send("sound", on=True)
    deaf.wait_for(Sound)


def test_viewers_are_told_that_the_daemon_stops(server, join):
    viewer = join(server.link())
    server.stop()
    assert viewer.wait_for(Closed).code == 1001
