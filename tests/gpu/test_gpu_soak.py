"""The soak on a GPU, whose memory has to stay flat too. A daemon for each route shares the card, as
in a fleet. They have no viewers."""

import contextlib
import ctypes
import functools
import importlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop
from soak import EVENTS
from soak.scripted import ScriptedSoak

from .test_gpu_pipeline import LAYERS

SOURCE_MEMORY = {"direct": "tiled", "vulkan": "tiled", "upload": "memfd"}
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


def start_soak(stack, route):
    desktop = stack.enter_context(contextlib.closing(Desktop()))
    desktop.start_bus()
    desktop.start_pipewire()
    stack.push(lambda failure, *_: failure and print(desktop.logs()))

    def start_daemon(**sections):
        daemon = Daemon(desktop, LAYERS.get(route, {}), **sections)
        return stack.enter_context(contextlib.closing(daemon))

    start_source = functools.partial(Producer, desktop, memory=SOURCE_MEMORY[route], buffers=4)
    return ScriptedSoak(start_source, SIZES, start_daemon,
                        video={"gpu": 0, "route": route, "encoder": "cuda"})


@pytest.mark.alone
def test_nothing_grows(set_timeout):
    set_timeout(30)
    count = EVENTS // 10 or 30
    with contextlib.ExitStack() as stack:
        soaks = [start_soak(stack, route) for route in SOURCE_MEMORY]
        with ThreadPoolExecutor(len(soaks)) as pool:
            list(pool.map(lambda soak: soak.warm_up(count), soaks))
            before = gpu_memory()
            list(pool.map(lambda soak: soak.endure(count), soaks))
        wait_until(lambda: gpu_memory() <= before + GPU_GROWTH_MAX,
                   lambda: f"GPU memory to return to {before} from {gpu_memory()}")
        print(f"GPU memory: {before} before, {gpu_memory()} after")
