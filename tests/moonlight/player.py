"""A client's side of a stream. It repairs frames by their parity, and reports losses as
Moonlight does."""

import contextlib
import itertools
import re
import select
import socket
import struct
import threading
import time
import urllib.parse
from collections import namedtuple

from harness import TIMEOUT, wait_until

from . import wire
from .enet import Peer

VIDEO = "x-nv-video[0]."
SO_RCVBUFFORCE = 33

# `time` is the host's, at 90 kHz; `began` and `arrived` are time.monotonic().
Frame = namedtuple("Frame", "number mark time host_delay began arrived data")


def attributes(size=(320, 192), fps=60, bitrate=5_000_000, codec="h264", packet_size=1360,
               channels=2, invalidates=True, **more):
    """Those of ANNOUNCE. A value of None in `more` leaves one out."""
    return {VIDEO + "clientViewportWd": size[0], VIDEO + "clientViewportHt": size[1],
            VIDEO + "maxFPS": round(fps), VIDEO + "clientRefreshRateX100": round(fps * 100),
            VIDEO + "packetSize": packet_size, VIDEO + "encoderCscMode": 2,
            VIDEO + "maxNumReferenceFrames": 0 if invalidates else 1,
            "x-ml-video.configuredBitrateKbps": bitrate // 1000,
            "x-nv-vqos[0].bitStreamFormat": ["h264", "hevc", "av1"].index(codec),
            "x-ss-general.encryptionEnabled": 7, "x-nv-audio.surround.numChannels": channels,
            "x-nv-aqos.packetDuration": 5, **more}


class Player:
    """Keyword arguments are those of attributes(). `loses(VideoPacket)` may be set at any time.

    It gathers `frames` that can be decoded, `sound` as {sequence number: Opus}, and the host's
    `messages` as types and bodies. `nonces` has each that the host has used.
    """

    def __init__(self, url, key, loses=None, **wishes):
        parts = urllib.parse.urlsplit(url)
        assert parts.scheme == "rtspenc"
        self.host, self.port, self.key = parts.hostname, parts.port, key
        self.loses, self.attributes = loses or (lambda packet: False), attributes(**wishes)
        self.frames, self.messages, self.nonces, self.sound = [], [], [], {}
        self.repaired = self.sound_blocks = self.bytes = 0
        self.is_silent = False
        self.sockets, self.pings, self.peer = {}, {}, None
        self._requests, self.counters = itertools.count(1), itertools.count()
        self._lock, self._thread, self._failure = threading.RLock(), None, None
        self._payloads = {}
        # The frame that is coming in, and the first of those that cannot be decoded.
        self._number, self._began, self._blocks, self._block, self._lost_from = 0, 0, [], {}, 1
        self._is_done = True

    def exchange(self, message):
        with socket.create_connection((self.host, self.port), TIMEOUT) as connection:
            connection.sendall(message)
            return b"".join(iter(lambda: connection.recv(65536), b""))

    def rtsp(self, start, body=""):
        number = next(self._requests)
        self.last_request = self.key.seal_rtsp(
            number, f"{start} RTSP/1.0\r\nCSeq: {number}\r\n\r\n{body}".encode())
        counter, text = self.key.open_rtsp(self.exchange(self.last_request))
        self.nonces.append(("rtsp", counter))
        assert f"\r\nCSeq: {number}\r\n" in text
        return text

    def set_up(self):
        self.description = self.rtsp("DESCRIBE rtsp://0.0.0.0")
        for name in ("audio", "video", "control"):
            reply = self.rtsp(f"SETUP streamid={name}/0/0")
            self.pings[name] = re.search(r"X-SS-[\w-]+: (\w+)\r\n", reply)[1]
            self.sockets[name] = self.open_socket(int(re.search(r"server_port=(\d+)", reply)[1]))

    def open_socket(self, port):
        """It takes only what comes from the address that it has reached."""
        udp = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET,
                            socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
        with contextlib.suppress(PermissionError):
            udp.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20)
        udp.connect((self.host, port))
        udp.setblocking(False)
        return udp

    def announce(self):
        lines = [f"a={name}:{value} \r\n" for name, value in self.attributes.items()
                 if value is not None]
        return self.rtsp("ANNOUNCE streamid=control/13/0", "v=0\r\n" + "".join(lines)).startswith(
            "RTSP/1.0 200 OK")

    def connect(self):
        self.peer = Peer(lambda datagram: self._transmit("control", datagram), self._take_message,
                         int(self.pings["control"]))
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self.wait(lambda: self.peer.is_connected, "the control channel")

    def start(self):
        self.set_up()
        assert self.announce() and self.rtsp("PLAY /").startswith("RTSP/1.0 200 OK")
        self.connect()
        self.send(wire.WANT_KEYFRAME, bytes(2))
        return self

    def close(self):
        thread, self._thread = self._thread, None
        if thread:
            thread.join()
            self.peer.disconnect()
        for each in self.sockets.values():
            each.close()
        if self._failure:
            raise self._failure

    def send_packet(self, packet, reliably=True):
        with self._lock:
            self.peer.send(packet, reliably)

    def send(self, kind, body, reliably=True):
        """Returns the packet."""
        packet = self.key.seal_control(next(self.counters), kind, body)
        self.send_packet(packet, reliably)
        return packet

    def send_input(self, kind, layout, *fields):
        return self.send(wire.INPUT, wire.input_body(kind, struct.pack(layout, *fields)))

    def tap(self, key, modifiers=0):
        return [self.send(wire.INPUT, wire.key_body(key, down, modifiers))
                for down in (True, False)]

    def wait(self, condition, what):
        value = wait_until(lambda: self._failure or condition(), what)
        if self._failure:
            raise self._failure
        return value

    def wait_for_frames(self, count=1):
        """That many more."""
        count += len(self.frames)
        self.wait(lambda: len(self.frames) >= count, "frames")

    def wait_for_message(self, kind):
        return self.wait(lambda: dict(self.messages).get(kind), f"a message of type {kind:#x}")

    def wait_for_end(self):
        return int.from_bytes(self.wait_for_message(wire.TERMINATION), "big")

    def stream(self):
        return b"".join(frame.data for frame in self.frames)

    def _transmit(self, name, datagram):
        with contextlib.suppress(ConnectionRefusedError, BlockingIOError):
            if not self.is_silent:
                self.sockets[name].send(datagram)

    def _run(self):
        readers = {self.sockets["video"]: self._take_video, self.sockets["audio"]: self._take_sound,
                   self.sockets["control"]: self.peer.receive}
        next_tick = 0
        try:
            while self._thread:
                ready = select.select(list(readers), [], [], 0.02)[0]
                with self._lock:
                    for udp in ready:
                        with contextlib.suppress(BlockingIOError, ConnectionRefusedError):
                            for _ in range(64):
                                readers[udp](udp.recv(65536))
                    self.peer.tend()
                    if time.monotonic() > next_tick:
                        next_tick = time.monotonic() + 0.1
                        self._tick()
        except Exception as failure:
            self._failure = failure

    def _tick(self):
        for name in ("audio", "video"):
            self._transmit(name, self.pings[name].encode() + bytes([0, 0, 0, 1]))
        if self.peer.is_connected:
            self.send(wire.KEEP_ALIVE, bytes(8))

    def _take_message(self, packet):
        counter, kind, body = self.key.open_control(packet)
        self.nonces.append(("control", counter))
        self.messages.append((kind, body))

    def _take_sound(self, datagram):
        assert len(datagram) <= 1400
        kind, sequence, milliseconds = struct.unpack_from(">xBHI", datagram)
        if kind == 97:
            assert milliseconds % 5 == 0 and milliseconds // 5 % 65536 == sequence
            self._payloads[sequence % 64] = sequence, datagram[12:]
            self.sound[sequence] = self.key.open_sound(sequence, datagram[12:])
            return
        row, first = struct.unpack_from(">BxH", datagram, 12)
        numbers, payloads = zip(*(self._payloads.get((first + each) % 64, (None, None))
                                  for each in range(4)))
        if numbers == tuple(range(first, first + 4)):
            assert (kind, sequence) == (127, (first + 4 + row) % 65536)
            assert wire.combine(wire.SOUND_MATRIX[row], payloads).tobytes() == datagram[24:]
            self.sound_blocks += row

    def _report(self):
        packet = next(iter(self._block.values()))
        data = sum(position < packet.data for position in self._block)
        if data < packet.data:
            self.send(wire.BLOCK_REPORT, wire.block_report(
                packet.frame, packet.data, wire.parity_count(packet), data,
                len(self._block) - data, packet.percentage, packet.block, packet.blocks), False)
        return packet.data - data

    def _ask_for_repair(self, last):
        if self.frames and self.attributes[VIDEO + "maxNumReferenceFrames"] == 0:
            self.send(wire.FRAMES_LOST, struct.pack("<QQ8x", self._lost_from, last))
        else:
            self.send(wire.WANT_KEYFRAME, bytes(2))

    def _begin_frame(self, number):
        if self._block:
            self._report()
        first_lost = self._number + self._is_done
        if first_lost < number:
            self._lost_from = self._lost_from or first_lost
            self._ask_for_repair(number - 1)
        self._number, self._began, self._is_done = number, time.monotonic(), False
        self._blocks, self._block = [], {}

    def _take_video(self, datagram):
        packet = wire.read_video(self.key.open_video(datagram))
        assert len(packet.bytes) == self.attributes[VIDEO + "packetSize"] + 16
        if self.loses(packet):
            return
        self.bytes += len(datagram)
        if packet.frame > self._number:
            self.nonces.append(("video", datagram[:12]))
            self._begin_frame(packet.frame)
        if (packet.frame, packet.block) != (self._number, len(self._blocks)):
            return
        self._block[packet.position] = packet
        if len(self._block) == packet.data:
            self.repaired += self._report()
            self._blocks.append(wire.repair(self._block))
            self._block = {}
            if len(self._blocks) == packet.blocks:
                self._take_frame(packet)

    def _take_frame(self, packet):
        mark, delay, data = wire.read_frame(list(itertools.chain(*self._blocks)))
        self._is_done = True
        if mark == wire.KEYFRAME or (mark == wire.AFTER_LOSS and self.frames):
            self._lost_from = None
        if self._lost_from:
            self._ask_for_repair(packet.frame)
        else:
            self.frames.append(Frame(packet.frame, mark, packet.time, delay, self._began,
                                     time.monotonic(), data))
