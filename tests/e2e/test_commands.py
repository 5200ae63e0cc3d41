"""The command line, and the commands that reach a running daemon."""

import os
import signal

import pytest

from harness import PUNKTD, video, wait_until
from harness.processes import descendants, is_alive
from harness.producer import arrow
from patterns import SIZE

# Commands fall back to folders that a real daemon of this user may be in.
UNUSED_NAME = f"test-{os.getpid()}"


@pytest.mark.parametrize("words", ["--frobnicate", "frobnicate", "--config", "check extra",
                                   "bitrate", "--record a.avi", "--name a/b"])
def test_bad_usage_exits_2(bare_desktop, words):
    result = bare_desktop.run([PUNKTD, *words.split()])
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


@pytest.mark.parametrize("words", [
    "reload --record x.mkv", "reload --config x.conf", "status -c x.conf", "bench --record x.mkv",
    "doctor --record x.mkv", "check --json", "--json", "forget --rotate", "status --view-only"])
def test_an_option_that_would_be_ignored_is_refused(bare_desktop, words):
    result = bare_desktop.run([PUNKTD, *words.split(), "--name", UNUSED_NAME])
    assert (result.returncode, result.stdout) == (2, "")
    assert "has no effect on this command; it goes with: punktd" in result.stderr


def test_the_list_of_all_daemons_takes_no_name(bare_desktop):
    result = bare_desktop.run([PUNKTD, "list", "--name", UNUSED_NAME])
    assert (result.returncode, result.stdout) == (2, "")
    assert "--name has no effect" in result.stderr


@pytest.mark.parametrize("typed, advice", [("stauts", "did you mean status?"),
                                           ("stop", '"stop": see punktd --help')])
def test_only_a_near_command_is_suggested(bare_desktop, typed, advice):
    assert advice in bare_desktop.run([PUNKTD, typed]).stderr


def test_help_names_the_commands(bare_desktop):
    result = bare_desktop.run([PUNKTD, "--help"])
    assert result.returncode == 0
    for command in ["check", "status", "keyframe", "bitrate", "doctor", "bench"]:
        assert command in result.stdout


def test_status_fails_when_no_daemon_runs(bare_desktop):
    result = bare_desktop.run([PUNKTD, "status", "--json", "--name", UNUSED_NAME])
    assert (result.returncode, result.stdout) == (1, "")
    assert "running" in result.stderr


def test_status_describes_the_stream(producer, daemon):
    producer.run(10, patience=30)
    producer.move_cursor((5, 40), bitmap=arrow())
    status = daemon.wait_for_count("captured", 11)
    wanted = {"state": "streaming", "route": "cpu", "encoder": "software", "width": SIZE[0],
              "height": SIZE[1], "bitrate": 20000000, "recording": str(daemon.recording)}
    assert {key: status[key] for key in wanted} == wanted
    assert (status["frames"]["captured"], status["frames"]["refused"]) == (11, 0)
    assert descendants(daemon.process.pid) == [status["engine_pid"]]
    assert set(status["latency"]) == {"capture", "convert", "queue", "encode", "total"}
    assert all(0 <= stage["p50"] <= stage["p99"] for stage in status["latency"].values())
    assert status["latency"]["total"]["p50"] >= status["latency"]["encode"]["p50"] > 0
    daemon.wait_for(lambda status: status["frames"]["encoded"]
                    == len(video.keyframe_flags(daemon.recording)))
    for word in ["streaming", "cpu", "software", "320x192"]:
        assert word in daemon.command("status").stdout


def test_status_has_the_same_fields_while_it_waits(start_producer, daemon):
    waiting = daemon.wait_for(lambda status: status["state"] == "waiting")
    assert set(waiting["frames"].values()) == {0}
    start_producer().send(1)
    assert daemon.wait_for_count("encoded", 1).keys() == waiting.keys()


def test_status_works_without_xdg_runtime_dir(desktop, producer, start_cpu_daemon):
    env = {"XDG_RUNTIME_DIR": None, "PIPEWIRE_RUNTIME_DIR": desktop.runtime}
    daemon = start_cpu_daemon(arguments=["--name", UNUSED_NAME], env=env)
    producer.send(1)
    daemon.wait_for_count("encoded", 1)
    assert desktop.run([PUNKTD, "status", "--name", UNUSED_NAME]).returncode == 0


def test_a_keyframe_of_a_still_screen_can_start_a_stream(producer, daemon):
    producer.run(5, patience=30)
    daemon.wait_for_number(5)
    before = len(daemon.recorded())
    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: True in video.keyframe_flags(daemon.recorded()[before:]), "a keyframe")
    daemon.stop()
    stream = daemon.recorded()
    parameter_sets = stream.index(video.START_CODE + b"\x67", before)
    assert video.numbers(video.decode(stream[parameter_sets:])) == [5]
    assert video.keyframe_flags(daemon.recording).count(True) == 2


@pytest.mark.parametrize("rate", ["fast", "99k", "1001M"])
def test_a_bad_bitrate_changes_nothing(daemon, rate):
    before = daemon.status()["bitrate"]
    result = daemon.command("bitrate", rate)
    assert result.returncode == 2 and "100k" in result.stderr
    assert daemon.status()["bitrate"] == before


def test_a_name_belongs_to_one_daemon_at_a_time(producer, daemon, start_cpu_daemon):
    daemon.status()
    twin = start_cpu_daemon()
    assert twin.wait_for_exit() == 1
    assert "already running" in twin.log and not twin.recording.exists()

    other = start_cpu_daemon(arguments=["--name", UNUSED_NAME])
    assert other.status()["recording"] == str(other.recording)
    assert daemon.status()["recording"] == str(daemon.recording)


def test_the_socket_of_a_killed_daemon_is_taken_over(start_cpu_daemon):
    first = start_cpu_daemon(arguments=["--name", UNUSED_NAME])
    first.status()
    first.process.send_signal(signal.SIGKILL)
    first.wait_for_exit()
    second = start_cpu_daemon(arguments=["--name", UNUSED_NAME])
    assert second.status()["recording"] == str(second.recording)


def test_without_an_output_it_goes_idle_and_has_no_engine(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(record={"path": None})
    producer.send(1)
    status = daemon.wait_for(lambda status: status["state"] == "idle" and not status["engine_pid"])
    assert (status["encoder"], status["recording"]) == ("software", None)
    wait_until(lambda: not any(map(is_alive, descendants(daemon.process.pid))), "the engine's end")
    wait_until(lambda: not producer.state()["streaming"], "the source to be let go")
