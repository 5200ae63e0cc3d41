"""Runs each cmocka case as a test of its own, with the drivers that it can have here."""

import os
import re
import subprocess

import pytest

from harness import BUILD, EGL_LAYER, HAS_NVIDIA, LAYER, ROOT, TOOLS

PROGRAMS = BUILD / "tests" / "unit"
NEW_MESA = TOOLS / "guest" / "usr"


def run_case(program, case, **env):
    result = subprocess.run([PROGRAMS / program, case], capture_output=True, text=True, timeout=600,
                            env={**os.environ, **{key: str(value) for key, value in env.items()}})
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    assert "Validation" not in output and "VUID" not in output, output
    if "[  SKIPPED ]" in output:
        pytest.skip(re.search(r"\[ RUN +\] \w+\n(.*)", result.stdout)[1])
    assert "[  PASSED  ] 1 test" in output, output


def plain_cases():
    return [(source.stem, case) for source in sorted((ROOT / "tests" / "unit").glob("test_*.c"))
            for case in re.findall(r"(?m)^TEST\((\w+)\)", source.read_text())]


@pytest.mark.parametrize("program, case", plain_cases())
def test_unit(program, case):
    run_case(program, case)


def test_route_cpu_matches_the_reference():
    run_case("test_routes", "cpu_to_host", TEST_ROUNDS=96)


def test_the_cuda_kernels_match_the_reference_on_the_stand_in():
    run_case("test_routes", "upload_to_cuda", TEST_ROUNDS=48,
             LD_LIBRARY_PATH=TOOLS / "standin" / "cuda")


@pytest.mark.parametrize("case", ["vulkan_to_host", "egl_to_host", "vulkan_refuses_a_short_dmabuf",
                                  "software_egl_refuses_dmabuf_slots"])
def test_the_shader_matches_the_reference_on_mesa_and_validation_is_silent(case):
    if not NEW_MESA.exists():
        pytest.skip("needs the Mesa that `make guest` unpacks")
    run_case("test_routes", case, TEST_ROUNDS=32, TEST_DMABUFS="memfd",
             LD_LIBRARY_PATH=NEW_MESA / "lib" / "x86_64-linux-gnu",
             LD_PRELOAD=TOOLS / "unit" / "fake_udmabuf.so",
             ASAN_OPTIONS="verify_asan_link_order=0:detect_leaks=0",
             VK_DRIVER_FILES=next(NEW_MESA.glob("share/vulkan/icd.d/lvp_*")),
             VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation",
             VK_LAYER_ENABLES="VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")


@pytest.mark.skipif(not HAS_NVIDIA, reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("case", ["upload_to_cuda", "direct_to_cuda", "vulkan_to_cuda",
                                  "vulkan_to_host", "egl_to_cuda", "egl_to_host",
                                  "cuda_sees_each_drawing_in_an_egl_image"])
def test_the_routes_match_the_reference_on_the_gpu(case):
    run_case("test_routes", case, TEST_ROUNDS=64, TEST_DMABUFS="nvidia", STANDIN_SYNC_FILES=1,
             **(EGL_LAYER if "direct" in case else LAYER))
