"""What cannot be run here is at least compiled."""

import subprocess
from pathlib import Path

import pytest

from harness import ROOT

ARM_HEADERS = Path("/usr/aarch64-linux-gnu/include")
ELF_MACHINE, AARCH64 = 18, 183


@pytest.mark.skipif(not ARM_HEADERS.exists(), reason="needs libc6-dev-arm64-cross")
@pytest.mark.parametrize("source", sorted(ROOT.glob("src/route/cpu/*.c")), ids=lambda s: s.name)
def test_route_cpu_compiles_for_arm(source, tmp_path):
    result = subprocess.run(
        ["clang", "--target=aarch64-linux-gnu", "-nostdlibinc", "-isystem", ARM_HEADERS,
         "-std=c11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Werror", "-I", ROOT / "src",
         "-c", source, "-o", tmp_path / "arm.o"],
        capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "arm.o").read_bytes()[ELF_MACHINE] == AARCH64
