"""NVENC and VAAPI over this machine's own drivers. Each is skipped where there is none.

With a stand-in's variables in pytest's environment, that counts as the machine's driver.
"""

import contextlib
import re
from collections import namedtuple

import pytest

import test_encoder_promises as promises
from harness import video, wait_until
from harness.producer import arrow
from harness.services import Desktop
from patterns import tiles

pytest_plugins = ["standin.fixtures"]
pytestmark = promises.pytestmark

# The doctor's words for a card or a driver that is not there. Any other refusal is a failure.
ABSENT = re.compile("libcuda.so.1: cannot open|libnvidia-encode.so.1: cannot open|no device|"
                    "has no NVENC|no render node|is an NVIDIA card|no VA driver loads|"
                    "has no H.264 encoder|join the render group")

# `codecs` counts those that it has, in the order h264, hevc, av1, up to the first that it lacks.
Driver = namedtuple("Driver", "name codecs env")


def find_driver(doctor_says, name):
    refusal = re.search(rf"(?m)^  no   {name}   +(.*)", doctor_says)
    if refusal and ABSENT.search(refusal[1]):
        pytest.skip(f"needs {name}: {refusal[1]}")
    assert not refusal, refusal[1]
    codecs = re.search(rf"{name} +8-bit 4:2:0: (h264(?: hevc(?: av1)?)?)", doctor_says)[1]
    return Driver(name, len(codecs.split()), {"TEST_REAL_DRIVER": 1})


def ask_doctor(desktop, env=None):
    return desktop.run([desktop.punktd, "doctor"], env, 600).stdout


@pytest.fixture(scope="module")
def doctor_says():
    with contextlib.closing(Desktop()) as desktop:
        return ask_doctor(desktop)


@pytest.fixture(params=["nvenc", "vaapi"])
def driver(request, doctor_says):
    return find_driver(doctor_says, request.param)


def test_no_route_gives_it_a_wrong_picture_or_a_crash(driver, doctor_says):
    refusals = re.findall(rf"(?m)^  no   {driver.name} from .*", doctor_says)
    assert [line for line in refusals if re.search("is wrong|crashed|hung", line)] == []


@pytest.mark.parametrize("case", [promises.TAGS, promises.SLICES, promises.LOSS, promises.LONG_LOSS,
                                  promises.SEVERAL])
def test_it_keeps_its_promise(driver, bare_desktop, case):
    if (driver.name, case) == ("vaapi", promises.LOSS):
        pytest.skip("VAAPI mends a loss with a keyframe")
    promises.run_case(bare_desktop, driver, driver.name, case, driver.codecs)


def test_a_stream_outlasts_a_keyframe_a_new_bitrate_and_a_new_size(driver, producer, start_daemon):
    def keyframes():
        return sum(video.keyframe_flags(daemon.recorded()))

    daemon = start_daemon(video={"encoder": driver.name})
    producer.wait_for_consumer()
    for seed, size in enumerate([(640, 360), (322, 194)]):
        picture = tiles(seed, size)
        producer.offer(size=size)
        producer.send(picture, cursor=(101, 37), bitmap=arrow())
        daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (101, 37)))
        assert daemon.command("bitrate", f"{8 + seed}M").returncode == 0
        before = keyframes()
        assert daemon.command("keyframe").returncode == 0
        wait_until(lambda: keyframes() > before, "a keyframe")
        daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (101, 37)))


@pytest.mark.parametrize("code, outcome", [(2, pytest.skip.Exception), (20, AssertionError)],
                         ids=["absent", "broken"])
def test_only_an_absent_driver_is_skipped(bare_desktop, no_other_drivers, standins, code, outcome):
    said = ask_doctor(bare_desktop, standins(fail=f"nvEncOpenEncodeSessionEx={code}").env)
    with pytest.raises((pytest.skip.Exception, AssertionError)) as raised:
        find_driver(said, "nvenc")
    assert raised.type is outcome
