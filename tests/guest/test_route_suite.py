"""The unit tests of the routes, on real dmabufs."""

import pytest

from .machine import BUILD, GUEST_TIMEOUT


@pytest.mark.parametrize("case", ["vulkan_to_host", "vulkan_to_dmabuf", "egl_to_host"])
def test_a_route_matches_the_reference_on_real_dmabufs(bare_desktop, case):
    program = BUILD / "tests" / "unit" / "test_routes"
    result = bare_desktop.run([program, case], timeout=GUEST_TIMEOUT)
    output = result.stdout + result.stderr
    assert result.returncode == 0 and "[  PASSED  ] 1 test" in output, output
