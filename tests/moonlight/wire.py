"""The protocol's formats as a client has them. Nothing here touches a socket."""

import functools
import hashlib
import struct
from collections import namedtuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEYFRAME, AFTER_LOSS = 2, 5
INPUT, KEEP_ALIVE, FRAMES_LOST, WANT_KEYFRAME, BLOCK_REPORT = 0x206, 0x200, 0x301, 0x302, 0x5502
TERMINATION, HDR = 0x109, 0x10e
ENDED_WELL = 0x80030023
SOUND_MATRIX = [[0x77, 0x40, 0x38, 0x0e], [0xc7, 0xa7, 0x0d, 0x6c]]

VideoPacket = namedtuple("VideoPacket", "time frame block blocks data position percentage bytes")


def pin_cipher(salt, pin):
    return Cipher(algorithms.AES(hashlib.sha256(salt + pin.encode()).digest()[:16]), modes.ECB())


def pairing_hash(challenge, certificate, secret):
    return hashlib.sha256(challenge + certificate.signature + secret).digest()


class Key:
    """That of one launch. GCM's tag comes before the text here."""

    def __init__(self, key, key_id):
        self.key, self.id, self._gcm = key, key_id, AESGCM(key)

    def _seal(self, counter, letters, plain):
        sealed = self._gcm.encrypt(struct.pack("<I6x", counter) + letters, plain, None)
        return sealed[-16:] + sealed[:-16]

    def _open(self, iv, sealed):
        return self._gcm.decrypt(iv, sealed[16:] + sealed[:16], None)

    def seal_rtsp(self, counter, text):
        return struct.pack(">II", 1 << 31 | len(text), counter) + self._seal(counter, b"CR", text)

    def open_rtsp(self, message):
        """The counter and the text."""
        length, counter = struct.unpack_from(">II", message)
        assert length == 1 << 31 | len(message) - 24
        return counter, self._open(struct.pack("<I6x", counter) + b"HR", message[8:]).decode()

    def seal_control(self, counter, kind, body):
        sealed = self._seal(counter, b"CC", struct.pack("<HH", kind, len(body)) + body)
        return struct.pack("<HHI", 1, len(sealed) + 4, counter) + sealed

    def open_control(self, packet):
        """The counter, the type and the body."""
        one, length, counter = struct.unpack_from("<HHI", packet)
        plain = self._open(struct.pack("<I6x", counter) + b"HC", packet[8:])
        kind, size = struct.unpack_from("<HH", plain)
        assert (one, length, size) == (1, len(packet) - 4, len(plain) - 4)
        return counter, kind, plain[4:]

    def open_video(self, datagram):
        plain = self._open(datagram[:12], datagram[16:])
        assert datagram[12:16] == plain[20:24]
        return plain

    def open_sound(self, sequence, payload):
        iv = struct.pack(">I12x", (self.id + sequence) % 2**32)
        padded = Cipher(algorithms.AES(self.key), modes.CBC(iv)).decryptor().update(payload)
        assert padded.endswith(padded[-1:] * padded[-1])
        return padded[:-padded[-1]]


def input_body(kind, fields):
    return struct.pack(">I", 4 + len(fields)) + struct.pack("<I", kind) + fields


def key_body(key, down, modifiers=0):
    return input_body(3 if down else 4, struct.pack("<BHB2x", 0, 0x8000 | key, modifiers))


def block_report(frame, data, parity, data_received, parity_received, percentage, block, blocks):
    return struct.pack(">I6x4H3B", frame, data, parity, data_received, parity_received, percentage,
                       block, blocks)


@functools.cache
def _field():
    """The tables of products and of inverses in GF(256), modulo 0x11d."""
    powers = [1]
    for _ in range(509):
        powers.append(powers[-1] << 1 ^ (0x11d if powers[-1] & 0x80 else 0))
    logs = np.zeros(256, int)
    logs[powers[:255]] = range(255)
    products = np.array(powers, np.uint8)[logs[:, None] + logs]
    products[0, :] = products[:, 0] = 0
    return products, [powers[255 - log] for log in logs]


def combine(factors, packets):
    products, total = _field()[0], np.zeros(len(packets[0]), np.uint8)
    for factor, packet in zip(factors, packets):
        total ^= products[factor].take(np.frombuffer(packet, np.uint8))
    return total


def video_row(data, parity, index):
    return [_field()[1][(parity + column) ^ index] for column in range(data)]


def parity_count(packet):
    return -(-packet.data * packet.percentage // 100)


def read_video(plain):
    assert plain[0] == 0x90
    time, (frame, blocks, place) = int.from_bytes(plain[4:8], "big"), struct.unpack_from(
        "<I3xBI", plain, 20)
    return VideoPacket(time, frame, blocks >> 4 & 3, (blocks >> 6) + 1, place >> 22,
                       place >> 12 & 1023, place >> 4 & 255, plain)


def repair(packets):
    """The bytes of a block's data packets, from {position: VideoPacket} of as many of any kind."""
    (products, inverses), any_one = _field(), next(iter(packets.values()))
    data, parity = any_one.data, parity_count(any_one)
    whole = {position: each.bytes for position, each in packets.items() if position < data}
    missing = [position for position in range(data) if position not in whole]
    equations = []
    for position in sorted(packets.keys() - whole.keys())[:len(missing)]:
        row = video_row(data, parity, position - data)
        rest = combine([1, *(row[each] for each in whole)],
                       [packets[position].bytes, *whole.values()])
        equations.append(np.concatenate([np.uint8([row[each] for each in missing]), rest]))
    for index in range(len(missing)):  # no minor of a Cauchy matrix is 0, and so no pivot
        pivot = equations[index] = products[inverses[equations[index][index]]][equations[index]]
        equations = [each if each is pivot else each ^ products[each[index]][pivot]
                     for each in equations]
    whole.update((position, each[len(missing):].tobytes())
                 for position, each in zip(missing, equations))
    for position in range(data):
        assert whole[position][24] == 1 | 4 * (position == 0) | 2 * (position == data - 1)
    return [whole[position] for position in range(data)]


def read_frame(packets):
    """The mark, the host's delay in seconds and the encoder's bytes, from its data packets."""
    pieces = [packet[32:] for packet in packets]
    one, delay, mark, last = struct.unpack_from("<BHBH", pieces[0])
    assert one == 1 and 0 < last <= len(pieces[-1]) and not any(pieces[-1][last:])
    return mark, delay / 1e4, b"".join([*pieces[:-1], pieces[-1][:last]])[8:]
