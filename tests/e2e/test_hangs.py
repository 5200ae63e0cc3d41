"""An engine that is seen to hang is replaced before its time limit, and a slow one never is.

`make bench-recovery` has the times.
"""

import contextlib
import os
import signal
import time

import pytest

from harness import wait_until
from harness.daemon import Daemon
from harness.processes import freeze, is_alive
from harness.stalls import retried, spoilable

pytest_plugins = ["standin.fixtures"]

LIMIT = 3  # seconds for an encode, and for the capture thread's silence
CALLS = {"nvenc": "nvEncLockBitstream", "upload": "cuLaunchKernel"}


@pytest.fixture
def streaming(desktop, producer, standins):
    """Gives the stand-ins, a daemon over them that has shown a picture, and its engine."""
    @contextlib.contextmanager
    def start(**options):
        drivers = standins(**options)
        with contextlib.closing(Daemon(desktop, drivers.env)) as daemon:
            daemon.restarts_expected = True
            for number in [1, 2]:
                show(producer, daemon, number)
            yield drivers, daemon, daemon.status()["engine_pid"]
    return start


def show(producer, daemon, number):
    daemon.send_over_new_link(producer, number)
    daemon.wait_for_number(number)


def reason_for_replacing(producer, daemon):
    reason = daemon.wait_for_log("replacing the engine: (.*)")[1]
    daemon.wait_for_detail("first picture")
    show(producer, daemon, 9)
    return reason


def assert_it_goes_on(daemon, engine):
    assert is_alive(engine), daemon.log
    daemon.wait_for_number(3)
    assert daemon.status()["engine_pid"] == engine


@pytest.mark.parametrize("culprit", CALLS)
@retried
def test_a_frame_that_a_test_card_overtakes_has_hung(producer, streaming, culprit):
    with streaming(fail=f"{CALLS[culprit]}=hang", on_cue=True) as (drivers, daemon, _):
        drivers.strike()
        producer.send(3)
        reason = reason_for_replacing(producer, daemon)
    with spoilable(LIMIT / 3, in_all=True):
        assert reason.startswith(f"{culprit}: hung: a frame is overdue")


@pytest.mark.parametrize("culprit", CALLS)
@retried
def test_a_gpu_that_a_game_fills_costs_no_engine(producer, streaming, culprit):
    with streaming(fail=f"{CALLS[culprit]}=sleep") as (drivers, daemon, engine):
        with drivers.busy():
            producer.send(3)
            wait_until(lambda: drivers.held_up() - {engine} or not is_alive(engine), "a witness")
            time.sleep(0.2)  # for several more reports that the frame is overdue
        with spoilable(LIMIT / 3, in_all=True):
            assert_it_goes_on(daemon, engine)


def test_a_gpu_that_serves_nobody_meets_the_limit(producer, streaming):
    for culprit, words in [("nvenc", "hung: a frame was not encoded within"),
                           ("upload", "it hung and stopped answering")]:
        with streaming(fail=f"{CALLS[culprit]}=sleep") as (drivers, daemon, engine):
            with drivers.busy():
                producer.send(3)
                daemon.wait_for_log("replacing")
            assert reason_for_replacing(producer, daemon).startswith(f"{culprit}: {words}")


@retried
def test_time_without_a_processor_does_not_count(desktop, producer, streaming):
    with streaming(fail="cuLaunchKernel=spin") as (drivers, daemon, engine):
        hogs = [desktop.spawn(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
        for pid in [engine, *(hog.pid for hog in hogs)]:
            os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])
        with drivers.busy():
            producer.send(3)
            wait_until(drivers.held_up, "the route to work")
            time.sleep(LIMIT + 0.5)
        for hog in hogs:
            desktop.end(hog)
        with spoilable(LIMIT):
            assert_it_goes_on(daemon, engine)


@retried
def test_a_stopped_engine_is_known_as_such(producer, streaming):
    with streaming() as (_, daemon, engine):
        freeze(engine)
        reason = reason_for_replacing(producer, daemon)
    with spoilable(0.05):
        assert reason == "it was stopped by a signal"


@retried
def test_after_ctrl_z_the_daemon_may_wake_first(producer, streaming):
    with streaming(fail="nvEncLockBitstream=sleep") as (drivers, daemon, engine):
        with drivers.busy():
            producer.send(3)
            wait_until(drivers.held_up, "the encode to begin")
            os.killpg(daemon.process.pid, signal.SIGSTOP)
            time.sleep(LIMIT + 0.2)
        daemon.process.send_signal(signal.SIGCONT)
        time.sleep(0.6)
        os.killpg(daemon.process.pid, signal.SIGCONT)
        with spoilable(LIMIT / 3):
            assert_it_goes_on(daemon, engine)
