"""Lets the host use objects that live in the guest. main() is the guest's end.

The tests stay on the host, where decoding is fast. Only their desktop and its processes are in the
guest, with the files in a folder that has the same path on both sides.
"""

import glob
import pickle
import struct
import uuid
from pathlib import Path

from harness.services import Desktop, Process

LENGTH = struct.Struct("I")


class Reference(int):
    """Stands for an object of the guest in a message."""


def send(channel, message):
    data = pickle.dumps(message)
    channel.write(LENGTH.pack(len(data)) + data)
    channel.flush()


def receive(channel):
    head = channel.read(LENGTH.size)
    if not head:
        raise EOFError("the guest has ended")
    return pickle.loads(channel.read(*LENGTH.unpack(head)))


class Remote:
    """On the host: forwards attributes and calls to an object of the guest."""

    def __init__(self, channel, reference):
        self._channel = channel
        self._reference = Reference(reference)

    def __getattr__(self, name):
        return self._ask(name, (), {})

    def __call__(self, *arguments, **options):
        arguments = [each._reference if isinstance(each, Remote) else each for each in arguments]
        return self._ask(None, arguments, options)

    def _ask(self, name, arguments, options):
        send(self._channel, (self._reference, name, arguments, options))
        result = receive(self._channel)
        if isinstance(result, Exception):
            raise result
        return Remote(self._channel, result) if isinstance(result, Reference) else result


def new_desktop():
    # Sockets need a file system of the guest's own.
    return Desktop(runtime=Path("/run") / uuid.uuid4().hex)


def serve(requests, replies):
    objects = [new_desktop]
    while True:
        reference, name, arguments, options = receive(requests)
        arguments = [objects[each] if isinstance(each, Reference) else each for each in arguments]
        try:
            target = objects[reference]
            result = getattr(target, name) if name else target(*arguments, **options)
        except Exception as error:
            result = error
        if callable(result) or isinstance(result, (Desktop, Process)):
            objects.append(result)
            result = Reference(len(objects) - 1)
        send(replies, result)


def main():
    with open(*glob.glob("/dev/vport*"), "rb+", buffering=0) as port:
        serve(open(port.fileno(), "rb"), open(port.fileno(), "wb"))
