"""`punktd record` and `punktd replay`."""

import os
import resource
import time

import pytest

from harness import containers, sound, video, wait_until
from harness.processes import open_files, threads, threads_named
from harness.viewer import Frame, Viewer

CYCLES = int(os.environ.get("PUNKTD_TEST_CYCLES", 8))


def numbers_in(path):
    return video.numbers(containers.decode(path))


@pytest.fixture
def start(producer, start_server):
    """A daemon that records nothing by itself, on a screen that moves."""
    def start_daemon(env=None, **record):
        daemon = start_server(env=env, record=record)
        producer.start_run(rate=20)
        daemon.wait_for(lambda status: status["source"])
        return daemon
    return start_daemon


def test_a_recording_goes_to_the_videos_folder_and_has_sound(desktop, start):
    (desktop.folder / ".config").mkdir(exist_ok=True)
    (desktop.folder / ".config/user-dirs.dirs").write_text('XDG_VIDEOS_DIR="$HOME/100%d Filme"\n')
    sound.keep_defaults(desktop)
    sound.add_sink(desktop, "speakers")
    sound.play(desktop, sound.tone(1000), target="speakers")
    daemon = start(env={"PUNKTD_AUDIO_SOURCE": "speakers"})
    path = daemon.file_from("record", "start")
    assert path.parent == desktop.folder / "100%d Filme"
    assert f"already recording to {path}" in daemon.refusal("record", "start")
    assert daemon.command("reload").returncode == 0
    assert daemon.status()["recording"] == str(path)
    sound.wait_for_pitches(path, [1000])
    assert daemon.file_from("record", "stop") == path
    assert float(containers.probe(path)["format"]["duration"]) > 0 and None not in numbers_in(path)
    assert "nothing is being recorded" in daemon.refusal("record", "stop")


def test_cycles_leave_whole_files_and_cost_a_viewer_nothing(desktop, start, join):
    def cycle(number):
        name = f"take.{('mkv', 'mp4')[number % 2]}"
        path = daemon.file_from("record", "start", name)
        viewer.sync()
        viewer.wait_for(Frame)
        assert daemon.file_from("record", "stop") == path
        return path

    def usage():
        return open_files(daemon.process.pid), threads(daemon.process.pid)

    daemon = start()
    viewer = join(daemon.link(), sound=True)
    viewer.wait_for(Frame)
    paths = [cycle(0), cycle(1)]
    before = usage()
    paths += [cycle(number) for number in range(CYCLES)]
    wait_until(lambda: all(now <= then for now, then in zip(usage(), before)), "no leak")
    assert [path.name for path in paths[:4]] == ["take.mkv", "take.mp4", "take-1.mkv", "take-1.mp4"]
    assert sum(frame.keyframe for frame in viewer.frames) == 1
    assert daemon.status()["viewers"][0]["skipped"] == 0
    recorded = [number for path in paths for number in numbers_in(path)]
    assert len(recorded) >= len(paths) and recorded == sorted(recorded)


def test_stop_also_ends_the_configs_recording(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": "all.mkv"})
    producer.send(7)
    containers.wait_for_number(daemon.desktop.folder / "all.mkv", 7)
    path = daemon.file_from("record", "stop")
    assert path == daemon.desktop.folder / "all.mkv" and set(numbers_in(path)) == {7}
    daemon.wait_for(lambda status: status["state"] == "idle" and not status["recording"])


def test_what_cannot_be_recorded_is_refused_with_its_cause(desktop, start):
    daemon = start()
    (desktop.folder / "file").touch()
    assert "Not a directory" in daemon.refusal("record", "start", "file/take.mkv")
    assert "cannot hold codec = h264" in daemon.refusal("record", "start", "take.hevc")
    os.mkfifo(desktop.folder / "live.ts")
    assert "nothing reads the FIFO" in daemon.refusal("record", "start", "live.ts")
    said = daemon.refusal("record", "start", "take.avi", code=2)
    assert "a name that ends in one of: .mkv .mp4" in said
    assert "a file or a folder" in daemon.refusal("record", "start", "-", code=2)
    assert "record stop" in daemon.refusal("record", "pause", code=2)
    assert "[record] replay" in daemon.refusal("replay")
    assert daemon.file_from("record", "start", ".").parent == desktop.folder


def test_with_no_desktop_nothing_is_started(start_daemon):
    daemon = start_daemon(config="")
    daemon.wait_for_detail("waiting for a desktop")
    assert "waiting for a desktop" in daemon.refusal("record", "start")


@pytest.mark.parametrize("ending", ["mkv", "mp4"])
def test_a_replay_has_the_last_seconds_from_a_keyframe_with_sound(desktop, start, ending):
    sound.add_sink(desktop, "speakers")
    sound.play(desktop, sound.tone(1000), target="speakers")
    daemon = start(env={"PUNKTD_AUDIO_SOURCE": "speakers"}, replay="1s")
    daemon.wait_for(lambda status: status["replay"]["seconds"] > 1)

    def is_past_the_start():
        time.sleep(0.5)
        path = daemon.file_from("replay", f"kept.{ending}")
        return numbers_in(path)[0] > first and sound.pitches(sound.decode(path)) == [1000] and path

    first = numbers_in(daemon.file_from("replay"))[0]
    path = wait_until(is_past_the_start, "the oldest packets to go")
    keyframes, last = containers.frame_times(path, True), containers.frame_times(path)[-1]
    assert keyframes[0] == 0 and last >= 0.95 and all(last - each < 1.05 for each in keyframes[1:])
    assert containers.probe(path)["audio"]["codec_name"] == "opus"
    assert len(list((desktop.folder / "Videos").glob("replay-*.mkv"))) == 1


def test_a_replay_does_not_go_on_waiting_for_a_fifos_reader(desktop, start):
    daemon = start(replay="30s")
    daemon.wait_for(lambda status: status["replay"]["bytes"])
    os.mkfifo(desktop.folder / "a.mkv")
    assert "nothing reads the FIFO" in daemon.refusal("replay", "a.mkv")
    wait_until(lambda: not threads_named(daemon.process.pid, "output"), "the end of its thread")


def test_a_replay_that_did_not_fit_the_disk_can_be_saved_again(start):
    daemon = start(replay="30s")
    daemon.wait_for(lambda status: status["replay"]["bytes"] > 8000)
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2000, limit[1]))
    assert "File too large" in daemon.refusal("replay", "a.mkv")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
    assert None not in numbers_in(daemon.file_from("replay", "a.mkv"))


@pytest.mark.parametrize("ending", ["mkv", "mp4"])
def test_a_full_disk_refuses_a_start_and_is_named_at_a_stop(desktop, start, ending):
    def limit_files_to(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, limit[1]))

    daemon = start()
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    viewer = Viewer(daemon.link())  # so that no engine has to start under the limit
    viewer.wait_for(Frame)
    limit_files_to(0)
    assert "File too large" in daemon.refusal("record", "start", f"a.{ending}")
    limit_files_to(limit[0])
    path = daemon.file_from("record", "start", f"a.{ending}")
    assert path.name == f"a.{ending}"
    wait_until(lambda: containers.packets(path), "a frame in the file")
    limit_files_to(0)
    daemon.wait_for(lambda status: "cannot go on" in (status["outputs"][0]["error"] or ""))
    assert f"{path}: File too large" in daemon.refusal("record", "stop")
    limit_files_to(limit[0])
    assert numbers_in(path)
    viewer.close()
