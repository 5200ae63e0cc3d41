"""A viewer's microphone: its packets, and what the desktop hears of it."""

import ctypes
import json

import numpy as np

from . import sound, wait_until

NODE = "punktd-microphone"
KIND = b"\x08"
PACKET = 960


def packets(samples):
    """As a viewer sends them, 20 ms each."""
    opus = ctypes.CDLL("libopus.so.0")
    encoder = ctypes.create_string_buffer(opus.opus_encoder_get_size(1))
    audio = 2049
    assert opus.opus_encoder_init(encoder, sound.RATE, 1, audio) == 0
    packet, encoded = ctypes.create_string_buffer(1275), []
    for part in samples.astype(np.float32).reshape(-1, PACKET):
        size = opus.opus_encode_float(encoder, part.tobytes(), PACKET, packet, len(packet))
        encoded.append(KIND + packet.raw[:size])
    return encoded


def sources(desktop):
    """The names of PipeWire's sources."""
    # What changes while it runs follows as further documents.
    found, _ = json.JSONDecoder().raw_decode(desktop.run(["pw-dump"]).stdout)
    properties = [(each.get("info") or {}).get("props", {}) for each in found]
    return [each["node.name"] for each in properties if each.get("media.class") == "Audio/Source"]


def wait_for_sources(desktop, *names):
    wait_until(lambda: sources(desktop) == list(names), lambda: f"{names}, not {sources(desktop)}")


class Recorder:
    """A program that records from a source, or from the default one."""

    def __init__(self, desktop, source="auto"):
        self._path = desktop.new_path("heard", ".wav")
        self.process = desktop.spawn(["pw-cat", "--record", "--channels=1", "--format=s16",
                                      f"--rate={sound.RATE}", f"--target={source}", self._path])

    def samples(self):
        heard = self._path.read_bytes()[44:] if self._path.exists() else b""
        return np.frombuffer(heard[:len(heard) // 2 * 2], "<i2") / 32768
