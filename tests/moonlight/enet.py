"""As much of ENet as a client of one host needs, and mishaps on a second channel."""

import os
import struct
import time

ACKNOWLEDGE, CONNECT, VERIFY, DISCONNECT, PING = 1, 2, 3, 4, 5
RELIABLE, UNRELIABLE, FRAGMENT, UNSEQUENCED = 6, 7, 8, 9
# Of what follows a command's header. The last two are news of bandwidth and throttle.
SIZES = {ACKNOWLEDGE: 4, VERIFY: 40, DISCONNECT: 4, PING: 0, RELIABLE: 2, 10: 8, 11: 12}
WANTS_ACKNOWLEDGEMENT, OUT_OF_ORDER, HAS_TIME, PROTOCOL_CHANNEL = 0x80, 0x40, 0x8000, 0xff
RESEND_AFTER = 0.05
SECOND_CHANNEL = 1


def with_length(packet):
    return struct.pack(">H", len(packet)) + packet


class Peer:
    """`send` takes a datagram. `received` gets each packet, in order."""

    def __init__(self, send, received, connect_number):
        self._send, self._received = send, received
        self.is_connected = False
        self._id = 0xfff
        self._sent = {0: 0, SECOND_CHANNEL: 0, PROTOCOL_CHANNEL: 0}
        self._unsequenced = self._delivered = 0
        self._unacknowledged, self._early = {}, {}
        self._send_reliably(CONNECT, PROTOCOL_CHANNEL, struct.pack(
            ">HBB8I4sI", 0, 0xff, 0xff, 900, 65536, 48, 0, 0, 5000, 2, 2, os.urandom(4),
            connect_number))

    def _transmit(self, command):
        now = int(time.monotonic() * 1000) & 0xffff
        self._send(struct.pack(">HH", HAS_TIME | self._id, now) + command)

    def _send_reliably(self, kind, channel, rest):
        self._sent[channel] = self._sent[channel] + 1 & 0xffff
        self._send_numbered(kind, channel, self._sent[channel], rest)

    def _send_numbered(self, kind, channel, number, rest):
        command = struct.pack(">BBH", kind | WANTS_ACKNOWLEDGEMENT, channel, number) + rest
        self._unacknowledged[channel, number] = command, time.monotonic()
        self._transmit(command)

    def send(self, packet, reliably=True):
        if reliably:
            return self._send_reliably(RELIABLE, 0, with_length(packet))
        self._unsequenced = self._unsequenced + 1 & 0xffff
        self._transmit(struct.pack(">BBHHH", UNSEQUENCED | OUT_OF_ORDER, 0, 0, self._unsequenced,
                                   len(packet)) + packet)

    def send_overtaking(self, first, unreliable, last):
        """The first packet is late, so the host drops the unreliable ones that waited for it."""
        number = self._sent[SECOND_CHANNEL] + 1
        self._sent[SECOND_CHANNEL] += 2
        self._send_numbered(RELIABLE, SECOND_CHANNEL, number + 1, with_length(last))
        for count, packet in enumerate(unreliable, 1):
            self._transmit(struct.pack(">BBHH", UNRELIABLE, SECOND_CHANNEL, number, count)
                           + with_length(packet))
        self._send_numbered(RELIABLE, SECOND_CHANNEL, number, with_length(first))

    def send_fragment(self, count, size):
        """The first of `count`, of a packet of this size that never comes whole."""
        number = self._sent[SECOND_CHANNEL] + 1
        self._send_reliably(FRAGMENT, SECOND_CHANNEL,
                            struct.pack(">HH4Ix", number, 1, count, 0, size, 0))

    def has_all_arrived(self):
        return not self._unacknowledged

    def disconnect(self):
        self._transmit(struct.pack(">BBHI", DISCONNECT | OUT_OF_ORDER, PROTOCOL_CHANNEL, 0, 0))

    def tend(self):
        for key, (command, sent) in list(self._unacknowledged.items()):
            if time.monotonic() - sent > RESEND_AFTER:
                self._unacknowledged[key] = command, time.monotonic()
                self._transmit(command)

    def receive(self, datagram):
        sent_time, at = datagram[2:4], 4 if datagram[0] << 8 & HAS_TIME else 2
        while at < len(datagram):
            flags, channel, number = struct.unpack_from(">BBH", datagram, at)
            kind, start = flags & 15, at + 4
            at = start + SIZES[kind]
            first = int.from_bytes(datagram[start:start + 2], "big")
            if kind == ACKNOWLEDGE:
                self._unacknowledged.pop((channel, first), None)
            elif kind == VERIFY:
                self._id, self.is_connected = first | datagram[start + 3] << 12, True
                self._unacknowledged.pop((PROTOCOL_CHANNEL, 1), None)
            elif kind == RELIABLE:
                self._early[number] = datagram[at:at + first]
                at += first
            if flags & WANTS_ACKNOWLEDGEMENT:
                self._transmit(struct.pack(">BBHH", ACKNOWLEDGE, channel, number, number)
                               + sent_time)
        while self._delivered + 1 in self._early:
            self._delivered += 1
            self._received(self._early.pop(self._delivered))
