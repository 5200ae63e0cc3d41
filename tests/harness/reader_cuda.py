"""The CUDA half of a Reader, as a process of its own, for the driver and the stand-in alike.

Each line in is GPU HANDLE SIZE FILE: it maps that buffer in place of the last, and copies it to the
file. Each line out is "ok" or what failed.
"""

import ctypes
import sys
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")


class Handle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]


def call(name, *arguments):
    if code := getattr(cuda, name)(*arguments):
        text = ctypes.c_char_p()
        cuda.cuGetErrorName(code, ctypes.byref(text))
        raise RuntimeError(f"{name}: {text.value} ({code})")


def enter(gpu):
    count, device, uuid = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    for index in range(count.value):
        call("cuDeviceGet", ctypes.byref(device), index)
        call("cuDeviceGetUuid", uuid, device)
        if uuid.raw.hex() == gpu:
            return call("cuCtxCreate_v2", ctypes.byref(ctypes.c_void_p()), 0, device)
    raise RuntimeError(f"no device has the UUID {gpu}")


class Mapper:
    gpu = handle = None
    address = ctypes.c_uint64()

    def read(self, gpu, handle, size, path):
        if gpu != self.gpu:
            enter(gpu)
            self.gpu = gpu
        if handle != self.handle:
            if self.handle:
                self.handle = None
                call("cuIpcCloseMemHandle", self.address)
            call("cuIpcOpenMemHandle_v2", ctypes.byref(self.address),
                 Handle.from_buffer_copy(bytes.fromhex(handle)), 1)
            self.handle = handle
        data = ctypes.create_string_buffer(int(size))
        call("cuMemcpyDtoH_v2", data, self.address, ctypes.c_size_t(len(data)))
        Path(path).write_bytes(data.raw)


if __name__ == "__main__":
    mapper = Mapper()
    for line in sys.stdin:
        try:
            mapper.read(*line.split())
            print("ok", flush=True)
        except RuntimeError as error:
            print(error, flush=True)
