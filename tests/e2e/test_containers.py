"""Recordings in Matroska, MP4 and MPEG-TS."""

import os
import signal
import socket
import time

import pytest

from harness import containers, sound, video, wait_until
from harness.processes import held
from harness.stalls import retried, spoilable

each_container = pytest.mark.parametrize("ending", [".mkv", ".mp4", ".ts"])


@pytest.fixture
def record(desktop, start_cpu_daemon):
    """Starts a daemon whose `recording` has this ending."""
    def start(ending, **options):
        path = desktop.new_path("take", ending)
        daemon = start_cpu_daemon(record={"path": path}, **options)
        daemon.recording = path
        return daemon
    return start


def written(status):
    return status["outputs"][0]["written"]


def show(producer, daemon, number):
    """Returns two times, between which the frame was captured and encoded."""
    before = time.monotonic()
    daemon.send_over_new_link(producer, number)
    containers.wait_for_number(daemon.status()["recording"], number)
    return before, time.monotonic()


def seek_second_keyframe(path, pictures):
    """Checks that FFmpeg can start there, and returns the time."""
    keyframe = containers.frame_times(path, keyframes_only=True)[1]
    # In MPEG-TS, which has no index, it goes on to the next keyframe rather than back to the last.
    start = keyframe + (-0.001 if path.suffix == ".ts" else 0.01)
    assert 0 < len(containers.decode(path, start=start)) < len(pictures)
    return keyframe


@each_container
def test_after_sigterm_it_lacks_nothing_and_can_be_sought(producer, record, ending):
    daemon = record(ending)
    producer.start_run(rate=20, patience=10)
    daemon.wait_for(lambda status: written(status) > 10)
    if ending != ".mkv":  # waiting for the periodic one once is enough
        daemon.command("keyframe")
    wait_until(lambda: len(containers.frame_times(daemon.recording, keyframes_only=True)) > 1,
               "a second keyframe")
    last = producer.stop_run()["frames"][-1].number
    containers.wait_for_number(daemon.recording, last)
    daemon.send_over_new_link(producer, last + 1)
    encoded = daemon.status()["frames"]["encoded"]
    daemon.stop()

    pictures = containers.decode(daemon.recording)
    assert len(pictures) >= encoded and video.number(pictures[-1]) == last + 1
    keyframe = seek_second_keyframe(daemon.recording, pictures)
    found = containers.probe(daemon.recording)
    assert (found["video"]["color_space"], found["video"]["color_range"]) == ("bt709", "tv")
    assert (found["audio"]["codec_name"], found["audio"]["channels"]) == (
        "aac" if ending == ".mp4" else "opus", 2)
    for kind in ("video", "audio"):
        times = [packet["dts"] for packet in found["packets"] if packet["codec_type"] == kind]
        assert times == sorted(set(times))
    samples = sound.decode(daemon.recording)
    assert len(samples) > keyframe * sound.RATE and abs(samples).max() < 1e-4
    assert "warning" not in daemon.log and "error" not in daemon.log


@each_container
@retried
def test_after_sigkill_it_lacks_half_a_second_at_most_and_can_be_sought(producer, record, ending):
    def note_moment(status):
        moments.append((status["frames"]["encoded"], daemon.recording.stat().st_size))
        return moments[-1][0] > moments[0][0] + 100

    daemon = record(ending, video={"fps": 50})
    producer.start_run(rate=50, scene="motion")
    daemon.wait_for_count("encoded", 20)
    daemon.command("keyframe")
    # One kill might come just after a write, so this notes what a kill would have left at others.
    moments = []
    daemon.wait_for(note_moment)
    os.killpg(daemon.process.pid, signal.SIGKILL)
    daemon.wait_for_exit()
    producer.stop_run()

    # From the last frame that was encoded: a busy machine may keep later ones from the daemon.
    frames = containers.packets(daemon.recording)
    ends = [int(frame["pos"]) + int(frame["size"]) for frame in frames]
    lacking = max(encoded - sum(end <= size for end in ends) for encoded, size in moments)
    with spoilable(0.1):  # what is left of the half second when punktd is at its slowest
        assert lacking <= 0.5 * 50
        pictures = containers.decode(daemon.recording)
        assert len(pictures) >= moments[-1][0] - 0.5 * 50
    seek_second_keyframe(daemon.recording, pictures)


@each_container
def test_a_still_screen_keeps_its_length_even_with_no_sound(producer, record, ending):
    daemon = record(ending, audio={"source": "none"})
    earliest, latest = show(producer, daemon, 1)
    wait_until(lambda: containers.frame_times(daemon.recording)[-1] > 1, "the file to grow")
    stopping = time.monotonic()
    daemon.stop()
    found = containers.probe(daemon.recording)
    assert "audio" not in found
    slack = 0.5 if ending == ".ts" else 0.01  # MPEG-TS cannot say how long its last frame lasts
    assert stopping - latest - slack < float(found["format"]["duration"]) < (
        time.monotonic() - earliest)
    if ending != ".mp4":  # whose rate is constant
        assert len(containers.frame_times(daemon.recording, keyframes_only=True)) == 1


@each_container
def test_it_goes_on_with_a_new_engine_and_a_new_size_starts_a_new_file(producer, record, ending):
    daemon = record(ending)
    daemon.restarts_expected = True
    first = show(producer, daemon, 1)
    os.kill(daemon.status()["engine_pid"], signal.SIGKILL)
    daemon.wait_for(lambda status: status["engine_restarts"])
    second = show(producer, daemon, 2)

    taken, following = (daemon.recording.with_stem(f"{daemon.recording.stem}-{n}") for n in (1, 2))
    taken.write_text("precious")
    producer.offer(size=(256, 128))
    daemon.send_over_new_link(producer, 3)
    daemon.wait_for(lambda status: status["recording"] == str(following))
    daemon.stop()

    numbers = [video.number(picture) for picture in containers.decode(daemon.recording)]
    assert sorted(set(numbers)) == [1, 2]
    delay = containers.frame_times(daemon.recording)[numbers.index(2)]
    assert second[0] - first[1] < delay < second[1] - first[0]
    pictures = containers.decode(following)
    assert (pictures[0].size, video.numbers(pictures)) == ((256, 128), [3])
    assert taken.read_text() == "precious"


@each_container
def test_a_header_never_outlives_its_encoder(standins, desktop, producer, record, ending):
    daemon = record(ending, env=standins(names=["cuda"]).env, video={"fps": 5})
    show(producer, daemon, 1)
    assert daemon.reload(record={"path": daemon.recording},
                         video={"encoder": "cuda", "fps": 5}).returncode == 0
    daemon.wait_for(lambda status: producer.send(1) and status["encoder"] == "cuda")
    following = daemon.recording.with_stem(daemon.recording.stem + "-1" * (ending != ".ts"))
    daemon.wait_for(lambda status: producer.send(1) and status["recording"] == str(following))
    containers.wait_for_number(following, 1)
    wait_until(lambda: producer.send(2) and video.numbers(
        containers.decode(following, strict=False)) == [1, 2], "the second frame")
    daemon.stop()
    if ending != ".ts":  # which has no header
        # As in Apple's players, only the header's parameter sets are used.
        bare = desktop.new_path("bare", ending)
        desktop.run(["ffmpeg", "-i", following, "-c", "copy",
                     "-bsf:v", "filter_units=remove_types=7|8", bare])
        assert video.numbers(containers.decode(bare)) == [1, 2]


@pytest.mark.parametrize("ending, codec, chroma, depth, hdr", [
    (".mkv", "h264", 444, 10, False), (".mp4", "h264", 444, 8, False),
    (".mkv", "hevc", 420, 10, True), (".mp4", "hevc", 444, 10, False),
    (".mkv", "av1", 444, 8, False), (".mp4", "av1", 420, 10, True),
    (".ts", "hevc", 420, 10, True), (".hevc", "hevc", 420, 8, False)])
def test_each_codec_is_carried_with_its_tags(start_producer, record, ending, codec, chroma, depth,
                                             hdr):
    producer = start_producer(format="xRGB_210LE", hdr=hdr)
    daemon = record(ending, video={"codec": codec, "chroma": chroma, "depth": depth})
    daemon.send_over_new_link(producer, 1)
    daemon.wait_for(written)
    daemon.command("keyframe")
    daemon.send_over_new_link(producer, 2)
    daemon.stop()
    assert video.numbers(containers.decode(daemon.recording)) == [1, 2]
    found = containers.probe(daemon.recording)["video"]
    assert found["codec_name"] == codec
    assert found["pix_fmt"] == f"yuv{chroma}p" + "10le" * (depth > 8)
    if ending in (".mkv", ".mp4"):  # whose headers have to say it themselves
        found = containers.probe(daemon.recording, "-nofind_stream_info")["video"]
        assert found["extradata_size"] > 4
    assert [found[f"color_{tag}"] for tag in ("primaries", "transfer", "space")] == (
        ["bt2020", "smpte2084", "bt2020nc"] if hdr else ["bt709"] * 3)


def test_a_new_codec_starts_a_new_file_and_a_reload_alone_does_not(producer, record):
    daemon = record(".mp4")
    show(producer, daemon, 1)
    assert daemon.command("reload").returncode == 0
    show(producer, daemon, 2)
    daemon.config.write_text(daemon.config.read_text().replace("[video]", "[video]\ncodec = hevc"))
    assert daemon.command("reload").returncode == 0
    following = daemon.recording.with_stem(daemon.recording.stem + "-1")
    daemon.wait_for(lambda status: producer.send(2) and status["recording"] == str(following))
    daemon.stop()
    assert video.numbers(containers.decode(daemon.recording)) == [1, 2]
    assert containers.probe(following)["video"]["codec_name"] == "hevc"


def test_an_mp4_has_one_rate(producer, record):
    daemon = record(".mp4", video={"fps": 5})
    show(producer, daemon, 1)
    daemon.config.write_text(daemon.config.read_text().replace("fps = 5", "fps = 10"))
    assert daemon.command("reload").returncode == 0
    daemon.wait_for(lambda status: status["recording"].endswith("-1.mp4"))


def test_a_reload_to_another_path_and_size_makes_one_new_file(desktop, producer, record):
    # Below the source's rate, an engine has one more frame to encode as it leaves.
    daemon = record(".mkv", video={"fps": 5})
    daemon.restarts_expected = True  # on a slow machine, it is stopped for too long
    producer.start_run(rate=100)
    engine = daemon.wait_for(lambda status: written(status) > 1)["engine_pid"]
    with held(engine):
        daemon.command("keyframe")
        assert daemon.reload(record={"path": "small.mkv"}, video={
            "route": "cpu", "encoder": "software", "size": "160x96"}).returncode == 0
    daemon.wait_for(lambda status: status["width"] == 160)
    daemon.wait_for(written)
    daemon.stop()
    assert containers.probe(desktop.folder / "small.mkv")["video"]["width"] == 160
    assert not list(desktop.folder.glob("*-1.mkv"))


def test_a_reload_that_is_refused_leaves_the_recording_alone(producer, record):
    daemon = record(".mkv")
    show(producer, daemon, 1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert daemon.reload(record={"path": "other.mkv"}, video={
            "route": "cpu", "encoder": "software"}, web={
            "listen": "127.0.0.1:%d" % taken.getsockname()[1]}).returncode != 0
    assert daemon.status()["recording"] == str(daemon.recording)


def test_a_file_that_got_no_picture_is_removed(record):
    daemon = record(".mp4")
    assert daemon.status()["outputs"] == [
        {"kind": "record", "name": str(daemon.recording), "state": "starting", "error": None,
         "written": 0, "dropped": 0, "failures": 0, "id": "record"}]
    daemon.stop()
    assert not daemon.recording.exists()
