"""The route suite under NVIDIA's checker, and `doctor` on a real card."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, EGL_LAYER, LAYER


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("route", ["upload", "direct", "vulkan", "egl"])
def test_compute_sanitizer_finds_nothing(route):
    layer, case = EGL_LAYER if route == "direct" else LAYER, f"{route}_to_cuda"
    env = {**os.environ, **layer, "TEST_DMABUFS": "nvidia", "TEST_ROUNDS": "24"}
    result = subprocess.run(["compute-sanitizer", "--leak-check", "full",
                             BUILD / "tests" / "unit" / "test_routes", case],
                            env=env, capture_output=True, text=True, timeout=120)
    output = result.stdout + result.stderr
    assert "[  PASSED  ] 1 test" in output and "ERROR SUMMARY: 0 errors" in output, output


def test_doctor_gets_a_frame_through_each_route(standins, desktop, start_producer, start_daemon):
    producer, daemon = start_producer(memory="tiled"), start_daemon(env=EGL_LAYER)
    producer.send(1)
    daemon.wait_for(lambda status: status["route"] == "direct")
    env = {**standins(names=["nvenc"]).env, **EGL_LAYER}
    report = desktop.run([desktop.punktd, "doctor"], env, timeout=120).stdout
    assert re.search("ok +desktop +sends dmabufs", report), report
    for encoder in ("nvenc", "cuda", "software"):
        for route in ("direct", "vulkan", "upload", "cpu"):
            assert f"ok   {encoder} from {route}" in report, report
