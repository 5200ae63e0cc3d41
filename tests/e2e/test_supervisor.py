"""Who is blamed when engines fail, and the way back to the best route and encoder."""

import os
import signal

import pytest

from harness import TOOLS, video, wait_until
from harness.daemon import STOP_LIMIT
from harness.processes import crash_thread, open_files
from harness.stalls import retried, spoilable

FOLDER = TOOLS / "standin"


def show(producer, daemon, number, **fields):
    daemon.wait_for_detail("first picture", **fields)
    daemon.send_over_new_link(producer, number)
    daemon.wait_for_number(number)
    return daemon.status()


def crash_encoder(status):
    crash_thread(status["engine_pid"], "encode")


@pytest.fixture
def start_auto(standins, start_daemon):
    """Starts a daemon that chooses for itself, over the stand-ins, which become its `drivers`."""
    def start(env=(), **options):
        drivers = standins(**options)
        daemon = start_daemon(env={**drivers.env, **dict(env)})
        daemon.drivers = drivers
        daemon.restarts_expected = True
        return daemon
    return start


def test_an_encoder_that_keeps_crashing_is_left_and_tried_again(producer, start_auto):
    daemon = start_auto()
    for number in [1, 2, 3]:
        crash_encoder(show(producer, daemon, number, encoder="nvenc", engine_restarts=number - 1))
    status = show(producer, daemon, 4, encoder="cuda")
    assert "3 times in a row: it died of signal 6" in status["skipped"]["nvenc"]

    # A reload spares the wait for the next try. One more crash is then enough.
    daemon.command("reload")
    crash_encoder(show(producer, daemon, 5, encoder="nvenc"))
    show(producer, daemon, 6, encoder="cuda", engine_restarts=4)
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2, 3, 4, 5, 6]


def test_a_route_that_keeps_hanging_is_left(producer, start_auto):
    daemon = start_auto(fail="cuLaunchKernel=hang", on_cue=True)
    for number in [1, 2, 3]:
        assert show(producer, daemon, number, engine_restarts=number - 1)["route"] == "upload"
        daemon.drivers.strike()
        producer.send(9)
    status = show(producer, daemon, 4, engine_restarts=3)
    assert (status["route"], status["encoder"]) == ("cpu", "nvenc")
    assert "hung" in status["skipped"]["upload"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_nothing_is_blamed_for_what_others_do_to_the_engine(producer, start_auto, how):
    daemon = start_auto()
    for number in [1, 2, 3]:
        os.kill(show(producer, daemon, number, engine_restarts=number - 1)["engine_pid"], how)
    status = show(producer, daemon, 4, engine_restarts=3)
    assert (status["route"], status["encoder"]) == ("upload", "nvenc")


def test_a_driver_that_comes_late_is_taken_up_unasked(desktop, producer, start_auto):
    late = desktop.folder / "late"
    daemon = start_auto(env={"LD_LIBRARY_PATH": f"{FOLDER}/cuda:{late}"})
    assert "nvenc" in show(producer, daemon, 1, encoder="cuda")["skipped"]
    late.symlink_to(FOLDER / "nvenc")
    status = show(producer, daemon, 2, encoder="nvenc")
    assert "nvenc" not in status["skipped"] and status["engine_restarts"] == 0
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2]


@pytest.mark.parametrize("options", [
    {"fail": "nvEncOpenEncodeSessionEx=2"},
    # It passes every probe, whose test frame is smaller.
    {"nvenc_max_size": 400},
], ids=["still broken", "defeated by real frames"])
def test_a_try_that_brings_nothing_leaves_the_stream_alone(start_producer, start_auto, options):
    producer = start_producer(size=(480, 192))
    daemon = start_auto(**options)
    before = show(producer, daemon, 1)
    assert before["encoder"] == "cuda"
    daemon.command("reload")
    probe = wait_until(lambda: {call.pid for call in daemon.drivers.calls()}
                       - {before["engine_pid"]}, "a probe").pop()
    wait_until(lambda: not os.path.exists(f"/proc/{probe}"), "the probe's end")
    producer.send(2)
    daemon.wait_for_number(2)
    assert daemon.status()["engine_pid"] == before["engine_pid"]


def test_probes_that_are_given_up_leave_nothing_behind(producer, start_auto):
    daemon = start_auto(fail="cuInit=hang", on_cue=True)
    daemon.wait_for_detail("first picture")
    before = open_files(daemon.process.pid)
    running = daemon.config.read_text()
    daemon.config.write_text(running + "[video]\nfps = 30\n")
    for _ in range(5):
        daemon.drivers.strike()
        daemon.process.send_signal(signal.SIGHUP)
        daemon.drivers.wait_until_struck()
    daemon.config.write_text(running)
    assert daemon.command("reload").returncode == 0
    wait_until(lambda: open_files(daemon.process.pid) <= before, "the probes' descriptors to close")


@retried
def test_sigterm_for_every_process_costs_no_frame(producer, start_cpu_daemon):
    # The rate cap holds the last frame back.
    daemon = start_cpu_daemon(video={"fps": 1})
    producer.run(4, patience=30)
    daemon.wait_for_count("captured", 4)
    daemon.stop(engine_too=True)
    assert "replacing" not in daemon.log
    with spoilable(STOP_LIMIT / 2):
        assert video.numbers(video.decode(daemon.recording))[-1] == 4
