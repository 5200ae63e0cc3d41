"""The recording, and the stream on standard output."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import ROOT, TIMEOUT, containers, video, wait_until
from harness.stalls import retried, spoilable


def test_an_existing_file_is_never_overwritten(desktop, producer, start_cpu_daemon):
    taken = [desktop.folder / name for name in ["a.h264", "a-1.h264"]]
    for path in taken:
        path.write_text("precious")
    daemon = start_cpu_daemon(record={"path": taken[0]})
    daemon.recording = desktop.folder / "a-2.h264"
    producer.send(1)
    daemon.wait_for_number(1)
    assert daemon.status()["recording"] == str(daemon.recording)
    assert "a-2.h264" in daemon.log
    assert [path.read_text() for path in taken] == ["precious"] * 2


def test_record_overrides_the_config_and_expands(desktop, producer, start_cpu_daemon):
    daemon = start_cpu_daemon(arguments=["--record", "~/my screen %Y-%m-%d.h264"])
    producer.send(1)
    configured, daemon.recording = daemon.recording, Path(daemon.status()["recording"])
    daemon.wait_for_number(1)
    assert daemon.recording.parent == desktop.folder
    assert re.fullmatch(r"my screen \d{4}-\d\d-\d\d\.h264", daemon.recording.name)
    assert not configured.exists()


def test_missing_folders_are_made_for_the_user_alone(desktop, producer, start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "~/rec/%Y/%m/take.h264"})
    producer.send(1)
    daemon.recording = Path(daemon.status()["recording"])
    daemon.wait_for_number(1)
    assert re.fullmatch(rf"{desktop.folder}/rec/\d{{4}}/\d\d/take.h264", str(daemon.recording))
    assert {folder.stat().st_mode & 0o777 for folder in daemon.recording.parents[:3]} == {0o700}


def test_a_folder_that_cannot_be_made_fails_at_start(start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "/dev/null/videos/a.h264"})
    assert daemon.wait_for_exit() == 1
    assert "cannot record to /dev/null/videos/a.h264: Not a directory" in daemon.log


@pytest.mark.parametrize("ending", [".h264", ".mkv", ".mp4", ".ts"])
def test_a_fifo_gets_the_stream_once_it_has_a_reader(desktop, producer, start_cpu_daemon, ending):
    fifo, copy = desktop.folder / f"take{ending}", desktop.folder / f"copy{ending}"
    os.mkfifo(fifo)
    daemon = start_cpu_daemon(record={"path": fifo}, video={"fps": 10})
    daemon.send_over_new_link(producer, 1)
    daemon.wait_for(lambda status: status["outputs"][0]["state"] == "connecting")
    with copy.open("wb") as file:
        reader = desktop.spawn(["cat", fifo], stdout=file)
    containers.wait_for_number(copy, 1)
    producer.send(2)
    containers.wait_for_number(copy, 2)
    daemon.stop()
    assert reader.wait(TIMEOUT) == 0 and video.numbers(containers.decode(copy)) == [1, 2]
    assert list(desktop.folder.glob("take*")) == [fifo] and fifo.is_fifo()


def test_a_fifo_that_its_reader_closes_is_a_normal_end(desktop, producer, start_cpu_daemon):
    os.mkfifo(desktop.folder / "take.h264")
    daemon = start_cpu_daemon(record={"path": "take.h264"})
    producer.start_run()
    assert desktop.spawn(["head", "-c", 4, "take.h264"]).wait(TIMEOUT) == 0
    assert daemon.wait_for_exit() == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_fifo_is_refused(bare_desktop, start_cpu_daemon):
    fifo = bare_desktop.folder / "take.h264"
    os.mkfifo(fifo)
    os.chown(fifo, 12345, 12345)
    daemon = start_cpu_daemon(record={"path": fifo})
    assert daemon.wait_for_exit() == 1 and "another user's" in daemon.log


def test_a_full_disk_is_a_failure_with_its_reason(producer, start_cpu_daemon):
    with open("/dev/full", "wb") as full:
        daemon = start_cpu_daemon(record={"path": "-"}, stdout=full)
    producer.send(1)
    assert daemon.wait_for_exit() == 1
    assert "No space left" in daemon.log


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_a_signal_in_mid_stream_leaves_a_whole_file(producer, daemon, how):
    producer.start_run(scene="motion")
    daemon.wait_for_count("encoded", 10)
    # A terminal and systemd both signal the engine too.
    os.killpg(daemon.process.pid, how)
    assert daemon.wait_for_exit() == 0
    assert len(video.decode(daemon.recording)) >= 10
    assert not re.search("warning|error", daemon.log, re.IGNORECASE)


def test_standard_output_carries_the_stream_alone(desktop, producer, start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "-"}, stdout=subprocess.PIPE)
    with daemon.recording.open("wb") as file:
        reader = desktop.spawn(["cat"], stdin=daemon.process.stdout, stdout=file)
    for number in [1, 2]:
        producer.send(number)
        daemon.wait_for_number(number)
    daemon.stop()
    wait_until(lambda: reader.poll() == 0, "the end of the pipe")
    assert daemon.recorded().startswith(b"\0\0\0\1")
    assert video.numbers(video.decode(daemon.recording)) == [1, 2]


def test_a_closed_pipe_is_a_normal_end(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "-"}, stdout=subprocess.PIPE)
    producer.start_run()
    assert daemon.process.stdout.read(100)
    daemon.process.stdout.close()
    assert daemon.wait_for_exit() == 0


def test_a_closed_pipe_is_noticed_with_nothing_to_write(start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "-"}, stdout=subprocess.PIPE)
    daemon.wait_for(lambda status: status["state"] == "waiting")
    daemon.process.stdout.close()
    assert daemon.wait_for_exit() == 0


def test_the_manuals_options_for_a_player_keep_the_first_keyframe(desktop, producer, daemon):
    options = re.search(r"\| ffplay (.*) -\n", (ROOT / "docs/recording.md").read_text())[1]
    for number in [1, 2]:
        producer.send(number)
        daemon.wait_for_number(number)
    daemon.stop()
    reading = options.split(" -vf ")[0].split()
    decoded = desktop.run(["ffmpeg", *reading, "-i", daemon.recording, "-f", "framecrc", "-"])
    assert len(re.findall(r"(?m)^0,", decoded.stdout)) >= 2, decoded.stderr


@pytest.fixture
def stalled(producer, start_cpu_daemon):
    """A daemon that drops packets because nobody reads its output."""
    def counted_twice(status):
        # The output drops frames that were also counted as encoded.
        frames = status["frames"]
        return frames["encoded"] + frames["dropped"] - frames["captured"] > 50

    daemon = start_cpu_daemon(record={"path": "-"}, stdout=subprocess.PIPE,
                              video={"bitrate": "500M", "fps": 1000})
    producer.start_run(scene="motion", rate=500, patience=30)
    daemon.wait_for(counted_twice)
    return daemon


def test_a_stalled_reader_stops_neither_capture_nor_sigterm(stalled):
    stalled.wait_for_count("captured", stalled.status()["frames"]["captured"] + 20)
    stalled.process.terminate()
    assert stalled.wait_for_exit() == 1 and "does not take the rest" in stalled.log


@retried
def test_the_exit_waits_for_a_reader_that_is_only_slow(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "-"}, stdout=subprocess.PIPE)
    producer.start_run(scene="motion")
    # By then it holds several times what the pipe does, which is more than is read slowly.
    encoded = daemon.wait_for(lambda status: 0 < 5 * status["outputs"][0]["written"] < status[
        "frames"]["encoded"])["frames"]["encoded"]
    daemon.process.terminate()
    stream = b""
    for _ in range(12):
        stream += daemon.process.stdout.read(8 << 10)
        time.sleep(0.25)
    with spoilable(1):
        assert daemon.process.poll() is None
        stream += daemon.process.stdout.read()
        assert daemon.wait_for_exit() == 0
    assert len(video.decode(stream)) >= encoded


@pytest.mark.parametrize("screen", ["still", "moving"])
def test_a_reader_that_wakes_up_goes_on_from_a_keyframe(desktop, producer, stalled, screen):
    daemon = stalled
    run = producer.stop_run() if screen == "still" else None
    with daemon.recording.open("wb") as file:
        reader = desktop.spawn(["cat"], stdin=daemon.process.stdout, stdout=file)
    wait_until(lambda: video.keyframe_flags(daemon.recording).count(True) > 1, "a keyframe")
    last = (run or producer.stop_run())["frames"][-1].number
    daemon.wait_for_number(last, "motion")
    daemon.stop()
    wait_until(lambda: reader.poll() == 0, "the end of the pipe")
    numbers = video.numbers(video.pictures(daemon.recording), "motion")
    assert numbers == sorted(numbers)
