#!/usr/bin/env python3
"""Gets the screen from punktd as a PyTorch tensor, without its leaving the GPU.

Set `[share] cuda = yes`, and run `screen_tensor.py [SOCKET]`. docs/share.md has the protocol.
"""

import contextlib
import ctypes
import os
import select
import socket
import struct
import sys
from collections import namedtuple
from types import SimpleNamespace

import torch

HEADER = struct.Struct("=HHIQ")
FRAME = struct.Struct("=HHIQqQ4I3H2x16s64s")
Frame = namedtuple("Frame", "version type engine number time size width height pitch rows "
                            "depth chroma matrix gpu handle")
VERSION, END = 1, 2
RED_AND_BLUE = {709: (0.2126, 0.0722), 2020: (0.2627, 0.0593)}

cuda = ctypes.CDLL("libcuda.so.1")
OPEN = "cuIpcOpenMemHandle_v2" if hasattr(cuda, "cuIpcOpenMemHandle_v2") else "cuIpcOpenMemHandle"


class Handle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]


def call(name, *arguments):
    if code := getattr(cuda, name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {code}")


def find_device(uuid):
    call("cuInit", 0)
    device, found = ctypes.c_int(), ctypes.create_string_buffer(16)
    for index in range(torch.cuda.device_count()):
        call("cuDeviceGet", ctypes.byref(device), index)
        call("cuDeviceGetUuid", found, device)
        if found.raw == uuid:
            return torch.device("cuda", index)
    raise RuntimeError("punktd's GPU is hidden from this program: see CUDA_VISIBLE_DEVICES")


@contextlib.contextmanager
def mapped(frame):
    """Gives the address of a frame's buffer, and its device."""
    device, address = find_device(frame.gpu), ctypes.c_uint64()
    torch.cuda.set_device(device)
    torch.cuda.synchronize()  # makes PyTorch's context the current one
    call(OPEN, ctypes.byref(address), Handle.from_buffer_copy(frame.handle), 1)
    try:
        yield address.value, device
    finally:
        with torch.cuda.device(device):
            call("cuIpcCloseMemHandle", address)


def as_tensor(address, size, device):
    """Copies nothing."""
    memory = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=memory), device=device)


def to_rgb(data, frame):
    """Turns a frame's bytes into a new tensor of 3 x height x width, from 0 to 1."""
    if frame.depth > 8:
        samples = (data.view(-1, frame.pitch).view(torch.int16).int() & 0xFFFF) / 256
    else:
        samples = data.view(-1, frame.pitch).float()
    planes = samples[:, :frame.width].split(frame.rows)
    if frame.chroma == 444:
        y, cb, cr = (plane[:frame.height] for plane in planes)
    else:
        y, pairs = planes[0][:frame.height], planes[1][:frame.height // 2]
        cb, cr = (pairs[:, i::2].repeat_interleave(2, 0).repeat_interleave(2, 1) for i in (0, 1))
    kr, kb = RED_AND_BLUE[frame.matrix]
    y = (y - 16) / 219
    red, blue = y + (cr - 128) * (1 - kr) / 112, y + (cb - 128) * (1 - kb) / 112
    green = (y - kr * red - kb * blue) / (1 - kr - kb)
    return torch.stack([red, green, blue]).clamp_(0, 1)


def receive(connection):
    message = connection.recv(1024)
    if not message:
        raise ConnectionError("punktd has gone")
    version, kind, _, _ = HEADER.unpack_from(message)
    if version != VERSION:
        raise ConnectionError(f"punktd speaks version {version} of the protocol")
    if kind == END:
        raise ConnectionError(message[HEADER.size:].decode(errors="replace"))
    return Frame(*FRAME.unpack_from(message))


def screens(path):
    """Yields the newest Frame and its RGB tensor, each time that the screen has changed."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection, \
            contextlib.ExitStack() as mapping:
        connection.connect(path)
        buffer = None
        while True:
            frame = receive(connection)
            if buffer != (frame.engine, frame.handle):
                mapping.close()
                try:
                    address, device = mapping.enter_context(mapped(frame))
                except RuntimeError:
                    # If that is because the engine has died, the next one is about to speak.
                    if select.select([connection], [], [], 10)[0]:
                        continue
                    raise
                buffer = (frame.engine, frame.handle)
            rgb = to_rgb(as_tensor(address, frame.size, device), frame)
            torch.cuda.synchronize(device)
            yield frame, rgb
            with contextlib.suppress(BrokenPipeError):  # the next message says why
                connection.send(HEADER.pack(*frame[:4]))


def main():
    folder = os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    path = sys.argv[1] if len(sys.argv) > 1 else f"{folder}/punktd/default.cuda"
    try:
        for frame, rgb in screens(path):
            red, green, blue = rgb.mean(dim=(1, 2)).tolist()  # your model goes here
            print(f"frame {frame.number}: {frame.width}x{frame.height} on {rgb.device}, "
                  f"mean colour {red:.3f} {green:.3f} {blue:.3f}", flush=True)
    except FileNotFoundError:
        sys.exit(f"{path} is missing: set [share] cuda = yes, and see `punktd status --json`")
    except ConnectionError as error:
        sys.exit(f"{path}: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
