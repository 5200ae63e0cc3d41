"""Runs the example of 0.1.0 on the stand-in for libcuda, with bytes in the place of PyTorch's
tensors. It prints each frame's size and its first sample of luma."""

import contextlib
import ctypes
import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

cuda = ctypes.CDLL("libcuda.so.1")


def set_device(index):
    device = ctypes.c_int()
    assert cuda.cuDeviceGet(ctypes.byref(device), index) == 0
    assert cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, device) == 0


def copy_to_host(address, size, device):
    data = ctypes.create_string_buffer(size)
    assert cuda.cuMemcpyDtoH_v2(data, ctypes.c_uint64(address), ctypes.c_size_t(size)) == 0
    return data.raw


sys.modules["torch"] = SimpleNamespace(device=lambda kind, index: index, cuda=SimpleNamespace(
    device_count=lambda: 1, set_device=set_device, synchronize=lambda *device: None,
    device=contextlib.nullcontext))
sys.path.insert(0, str(Path(__file__).parent / "0.1.0"))
example = importlib.import_module("screen_tensor")
example.as_tensor, example.to_rgb = copy_to_host, lambda data, frame: data[0]
try:
    for frame, luma in example.screens(sys.argv[1]):
        print(f"{frame.width}x{frame.height} {luma}", flush=True)
except ConnectionError as reason:
    print(reason)
