"""A Wayland compositor with the habits of those that no Debian has: niri, Hyprland and KWin 6.7.

It writes the wire format itself, so it also checks the numbers of punktd's messages. A request that
the real one would refuse ends that client, and fails the test.
"""

import contextlib
import itertools
import mmap
import os
import selectors
import socket
import struct
import threading
import time

XRGB8888 = 1
REFRESH = 60
FIRST_SERVER_ID = 0xff000000


def encode(value):
    if isinstance(value, int):
        return struct.pack("I", value)
    text = value.encode() + b"\0"
    return encode(len(text)) + text + bytes(-len(text) % 4)


class Client:
    """`objects` has a function for each id, which takes the opcode and the arguments as words."""

    def __init__(self, connection):
        self.connection = connection
        self.objects, self.registries, self.fds, self.unread = {}, [], [], b""
        self.new_ids = itertools.count(FIRST_SERVER_ID)

    def send(self, target, opcode, *values):
        body = b"".join(map(encode, values))
        with contextlib.suppress(ConnectionError):
            self.connection.sendall(struct.pack("IHH", target, opcode, 8 + len(body)) + body)

    def read(self):
        """Returns false once it has gone."""
        try:
            data, fds, _, _ = socket.recv_fds(self.connection, 4096, 28)
        except ConnectionError:
            return False
        self.fds += fds
        self.unread += data
        while len(self.unread) >= 8:
            target, opcode, size = struct.unpack_from("IHH", self.unread)
            if len(self.unread) < size:
                break
            words, self.unread = memoryview(self.unread[8:size]).cast("I"), self.unread[size:]
            self.objects[target](opcode, *words)
        return bool(data)


def ignore(*_):
    pass


class Compositor:
    """Serves on a thread until it is closed. The functions in `globals` bind an interface."""

    def __init__(self, path):
        self.path, self.clients, self.faults = path, [], []
        self.globals, self.names, self.outputs = {}, itertools.count(1), {}
        self.lock = threading.RLock()
        self.add_global("zxdg_output_manager_v1", 2, self.bind_xdg_outputs)
        self.listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self.is_open = True
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def close(self):
        self.is_open = False
        self.thread.join()
        for each in [self.listener, *(client.connection for client in self.clients)]:
            each.close()
        assert not self.faults

    def serve(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self.listener, selectors.EVENT_READ)
            while self.is_open:
                for key, _ in selector.select(0.05):
                    with self.lock:
                        if key.data is None:
                            client = self.accept()
                            selector.register(client.connection, selectors.EVENT_READ, client)
                        elif not self.read_from(key.data):
                            selector.unregister(key.fileobj)
                            key.fileobj.shutdown(socket.SHUT_RDWR)

    def read_from(self, client):
        try:
            return client.read()
        except Exception as fault:
            self.faults.append(fault)
            return False

    def accept(self):
        def on_display(opcode, new):
            if opcode == 0:  # sync
                client.send(new, 0, 0)
                client.send(1, 1, new)
                return
            client.objects[new] = on_registry
            client.registries.append(new)
            for name, (interface, version, _) in self.globals.items():
                client.send(new, 0, name, interface, version)

        def on_registry(_, name, *words):
            _, offered, bind = self.globals[name]
            version, new = words[-2:]
            assert version <= offered
            client.objects[new] = bind(client, new, version) or ignore

        client = Client(self.listener.accept()[0])
        client.objects[1] = on_display
        self.clients.append(client)
        return client

    def tell_registries(self, opcode, *values):
        for client in self.clients:
            for registry in client.registries:
                client.send(registry, opcode, *values)

    def add_global(self, interface, version, bind=ignore):
        name = next(self.names)
        self.globals[name] = interface, version, bind
        self.tell_registries(0, name, interface, version)
        return name

    def add_output(self, name, width, height, x=0):
        def bind(client, new, _):
            self.outputs[client, new] = name, width, height, x
            client.send(new, 1, 1, width, height, 1000 * REFRESH)  # the current mode
            client.send(new, 2)

        return self.add_global("wl_output", 3, bind)

    def bind_xdg_outputs(self, client, *_):
        def describe(_, new, output):
            name, width, height, x = self.outputs[client, output]
            client.objects[new] = ignore
            for event in [(0, x, 0), (1, width, height), (3, name), (2,)]:
                client.send(new, *event)

        return describe


class Screencopy(Compositor):
    """Has one output, all in one grey. Like niri, it takes only a pool of the picture's size. Like
    Hyprland, it waits for the next drawing, and keeps no account of those that nobody waited for.
    """

    def __init__(self, path, width, height):
        super().__init__(path)
        self.size, self.grey = (width, height), 0
        self.buffers, self.waiting, self.first_copies = {}, {}, 0
        self.add_output("DP-1", width, height)
        self.add_global("wl_shm", 1, self.bind_shm)
        self.add_global("zwlr_screencopy_manager_v1", 3, self.bind_screencopy)

    def bind_shm(self, client, *_):
        def create_pool(_, pool, size):
            def on_pool(opcode, new=None, *layout):
                if opcode == 0:
                    assert layout == (0, width, height, 4 * width, XRGB8888)
                    client.objects[new] = ignore
                    self.buffers[client, new] = memory

            width, height = self.size
            fd = client.fds.pop(0)
            memory = mmap.mmap(fd, size)
            os.close(fd)
            assert size == 4 * width * height, "the pool has another size than the picture"
            client.objects[pool] = on_pool

        return create_pool

    def bind_screencopy(self, client, *_):
        def on_manager(opcode, frame=None, *_):
            def on_frame(opcode, buffer=None):
                if opcode == 0:  # copy
                    self.first_copies += 1
                    self.copy(client, frame, buffer)
                elif opcode == 2:  # copy_with_damage
                    self.waiting[client, frame] = buffer
                else:
                    self.waiting.pop((client, frame), None)

            if opcode == 0:
                client.objects[frame] = on_frame
                client.send(frame, 0, XRGB8888, *self.size, 4 * self.size[0])
                client.send(frame, 6)

        return on_manager

    def copy(self, client, frame, buffer):
        """The picture is a refresh old, so that the next may have come before it is asked for."""
        memory = self.buffers[client, buffer]
        memory[:] = bytes([self.grey]) * len(memory)
        client.send(frame, 2, 0, *divmod(time.monotonic_ns() - 10**9 // REFRESH, 10**9))

    def draw(self, *greys):
        """One after the other, too quickly for a client."""
        with self.lock:
            for self.grey in greys:
                while self.waiting:
                    (client, frame), buffer = self.waiting.popitem()
                    self.copy(client, frame, buffer)


class KWin(Compositor):
    """Adds virtual outputs, to the right of what it has, and casts each as the same node.
    `applied` gets each change as (output, scale, x, y), and `released` the outputs that were."""

    # An output device's events between its name and its removal, with a letter for each argument.
    DETAILS = "u u u u s uuu iii u u u u u s u u uu u u u u u".split()
    NAME = 14

    def __init__(self, path, node):
        super().__init__(path)
        self.node, self.right = node, 0
        self.lists, self.devices, self.applied, self.released = [], {}, [], []
        self.add_global("zkde_screencast_unstable_v1", 6, self.bind_screencast)
        self.add_global("kde_output_device_registry_v2", 23, self.bind_list)
        self.add_global("kde_output_management_v2", 21, self.bind_management)

    def bind_list(self, client, new, version):
        assert version == 21, "KWin takes no older one, and this has no later events"
        self.lists.append((client, new))

    def add_device(self, client, device_list, name):
        device, mode = next(client.new_ids), next(client.new_ids)
        self.devices[client, device] = name
        client.objects[device] = lambda _: self.released.append(name)
        client.send(device_list, 1, device)
        client.send(device, 2, mode)
        client.send(mode, 4, 0)  # flags
        client.send(device, 1, mode)
        client.send(device, self.NAME, name)
        for opcode, letters in enumerate(self.DETAILS, self.NAME + 1):
            client.send(device, opcode, *("" if letter == "s" else 0 for letter in letters))
        client.send(device, 3)

    def bind_screencast(self, client, *_):
        def add_virtual(opcode, stream, length, *words):
            def close(_):
                self.tell_registries(1, output)
                for (owner, device), its_name in self.devices.items():
                    if its_name == name:
                        owner.send(device, self.NAME + len(self.DETAILS) + 1)

            assert opcode == 3
            name = "Virtual-" + b"".join(map(encode, words))[:length - 1].decode()
            width, height = words[-4:-2]
            output = self.add_output(name, width, height, self.right)
            self.right += width
            for each in self.lists:
                self.add_device(*each, name)
            client.objects[stream] = close
            client.send(stream, 1, self.node)

        return add_virtual

    def bind_management(self, client, *_):
        def create_configuration(_, new):
            def on_change(opcode, *words):
                if opcode == 5:  # apply
                    (device, scale), (_, x, y) = changes[4], changes[3]
                    self.applied.append((self.devices[client, device], scale / 256, x, y))
                changes[opcode] = words

            changes = {}
            client.objects[new] = on_change

        return create_configuration
