"""The soak on a GPU, whose memory has to stay flat too. It has no viewers."""

import ctypes
import functools
import importlib

import pytest

from soak import EVENTS
from soak.scripted import ScriptedSoak

from .test_gpu_pipeline import LAYERS

SIZES = [(1280, 720), (960, 540), (1920, 1080)]
# The driver hands memory out in steps of 2 MiB.
GPU_GROWTH_MAX = 4 << 20


@functools.cache
def driver():
    cuda = importlib.import_module("harness.reader_cuda")
    cuda.call("cuInit", 0)
    cuda.call("cuCtxCreate_v2", ctypes.byref(ctypes.c_void_p()), 0, 0)
    return cuda


def gpu_memory():
    """What all processes use of the first card."""
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    driver().call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return total.value - free.value


class GpuSoak(ScriptedSoak):
    def usage(self):
        return {**super().usage(), "GPU memory": gpu_memory()}

    def excess(self, before, after):
        allowed = {**before, "GPU memory": before["GPU memory"] + GPU_GROWTH_MAX}
        return super().excess(allowed, after)


@pytest.mark.parametrize("memory, route", [("tiled", "direct"), ("tiled", "vulkan"),
                                           ("memfd", "upload")])
def test_nothing_grows(start_producer, start_daemon, set_timeout, memory, route):
    set_timeout(30)
    soak = GpuSoak(functools.partial(start_producer, memory=memory, buffers=4), SIZES,
                   functools.partial(start_daemon, env=LAYERS.get(route, {})),
                   video={"gpu": 0, "route": route, "encoder": "cuda"})
    soak.run(EVENTS // 10 or 30)
