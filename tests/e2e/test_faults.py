"""Each call that a stream makes to a stand-in driver fails in turn.

A clean run says which calls there are. Each fails the first time that it is made, or with
PUNKTD_FAULT_DEPTH=N also the second and so on up to the Nth, in a run of its own.
"""

import contextlib
import os
import re
from collections import Counter

import pytest

from harness import video, wait_until
from harness.daemon import STOP_LIMIT, Daemon
from harness.producer import arrow
from harness.stalls import retried, spoilable
from standin.vaapi import DRIVERS, with_gpus

DEPTH = int(os.environ.get("PUNKTD_FAULT_DEPTH", 1))
FRAMES = DEPTH + 5


def nvidia(standins, **options):
    made = standins(**options)
    made.env.update(LIBVA_DRIVER_NAME="none", VK_ICD_FILENAMES="/dev/null")
    return made


def amd(standins, **options):
    return with_gpus(standins, "amd", **options)


def stream(producer, drivers):
    """Runs a daemon until it has recorded some frames. Returns it, stopped, and its last status."""
    def has_recorded_enough():
        assert daemon.process.poll() is None, daemon.log
        return len(video.keyframe_flags(daemon.recorded())) >= FRAMES

    with contextlib.closing(Daemon(producer.desktop, drivers.env, video={"fps": 200})) as daemon:
        daemon.restarts_expected = True
        producer.start_run(rate=100, bitmap=arrow(8))
        wait_until(has_recorded_enough, lambda: f"frames, after:\n{daemon.log}")
        producer.stop_run()
        status = daemon.status()
    return daemon, status


def assert_nothing_is_left(drivers, status):
    """A stand-in finds leaks when a context goes. A failed engine leaves that to the kernel."""
    calls = [call for call in drivers.calls() if call.pid == status["engine_pid"]]
    made = [call for call in calls
            if call.name in ("cuCtxCreate", "vaInitialize") and "fault" not in call.notes]
    ended = [call for call in calls if call.name in ("cuCtxDestroy", "vaTerminate")]
    assert len(ended) >= len(made) or "fault" in calls[-1].notes


def assert_it_is_explained(call, usual, daemon, status):
    left = [usual[part] for part in ("encoder", "route") if status[part] != usual[part]]
    reasons = re.findall("replacing the engine: (.*)", daemon.log)
    reasons += [status["skipped"][name] for name in left[:1]]
    # NVENC's stand-in makes CUDA calls of its own, and libavcodec has its own words for VAAPI's.
    words = "(?i)fail|error" if call.startswith("va") else f"{call}|a CUDA call failed"
    for reason in reasons:
        assert re.search(words, reason) and reason in daemon.log
    if not reasons:
        numbers = video.numbers(video.decode(daemon.recording))
        assert None not in numbers and numbers == sorted(numbers) and len(numbers) > 1


@pytest.mark.parametrize("make, encoder, calls, code", [
    pytest.param(nvidia, "nvenc", "cu.*", 2, id="cuda"),
    pytest.param(nvidia, "nvenc", "[nN]vEnc.*", 20, id="nvenc"),
    pytest.param(amd, "vaapi", "va.*", 1, id="vaapi",
                 marks=pytest.mark.skipif(not DRIVERS.exists(), reason="needs FFmpeg")),
])
def test_a_failure_is_harmless_or_explained(standins, start_producer, make, encoder, calls, code):
    producer = start_producer((192, 128))
    clean = make(standins)
    _, usual = stream(producer, clean)
    made = Counter(call.name for call in clean.calls(calls))
    assert usual["encoder"] == encoder and len(made) > 10

    @retried
    def strikes(name, nth):
        print(f"call {nth} of {name} fails")
        drivers = make(standins, fail=f"{name}={code}@{nth}", on_cue=True)
        drivers.strike()
        daemon, status = stream(producer, drivers)
        assert drivers.violations() == []
        assert_it_is_explained(name, usual, daemon, status)
        with spoilable(STOP_LIMIT / 2):
            assert_nothing_is_left(drivers, status)
        return any("fault" in call.notes for call in drivers.calls(name))

    struck = sum(strikes(name, nth) for name, count in made.items()
                 for nth in range(1, min(count, DEPTH) + 1))
    assert struck >= len(made) - 1  # whether the rate is changed depends on the machine's pace
