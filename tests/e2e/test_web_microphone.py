"""A viewer's microphone, between the WebSocket and a real PipeWire."""

import contextlib
import itertools
import time

import numpy as np
import pytest

from harness import sound, wait_until
from harness.microphone import KIND, NODE, PACKET, Recorder, packets, sources, wait_for_sources
from harness.viewer import Viewer

SECTIONS = {"record": {"path": None}, "video": {"route": "cpu", "encoder": "software"}}
# With a USB microphone's priority.
ROOM = ("{ factory.name = support.null-audio-sink object.linger = true audio.position = [ MONO ] "
        "media.class = Audio/Source/Virtual node.name = room priority.session = 2109 }")


@pytest.fixture
def host(bare_desktop, start_daemon):
    sound.keep_defaults(bare_desktop)
    bare_desktop.start_bus()
    bare_desktop.start_pipewire()
    return start_daemon(web={"listen": "127.0.0.1:0"}, **SECTIONS)


def default_source(desktop):
    return desktop.run(["pw-metadata", "0", "default.audio.source"]).stdout


def speak_until(viewer, pitch, condition, what):
    """Speaks as much as the time since the start calls for."""
    def speak():
        nonlocal spoken
        while spoken < time.monotonic():
            viewer.socket.send_binary(next(speech))
            spoken += PACKET / sound.RATE
        return condition()

    speech, spoken = itertools.cycle(packets(sound.tone(pitch))), time.monotonic()
    wait_until(speak, what)


def first_pitch(samples):
    """That of the first 20 ms which are not silent."""
    start = np.flatnonzero(np.abs(samples) > 0.1)[0]
    peak = np.abs(np.fft.rfft(samples[start:start + PACKET], sound.RATE)).argmax()
    return round(peak / sound.PITCH_STEP) * sound.PITCH_STEP


def check_heard(desktop, viewer, pitch):
    """And nothing that was spoken into an earlier source."""
    speak_until(viewer, pitch, lambda: NODE in sources(desktop), "the source")
    recorder = Recorder(desktop)
    speak_until(viewer, pitch, lambda: pitch in sound.pitches(recorder.samples()), "the tone")
    assert sound.pitches(recorder.samples()) == [pitch]
    assert first_pitch(recorder.samples()) == pitch
    viewer.sync()
    desktop.end(recorder.process)


def test_it_is_the_default_source_for_as_long_as_it_is_on(host):
    desktop = host.desktop
    desktop.run(["pw-cli", "create-node", "adapter", ROOM])
    wait_until(lambda: "room" in default_source(desktop), "the machine's own microphone")
    with contextlib.closing(Viewer(host.link(), sound=True)) as viewer:
        viewer.wait_for_state(microphone=True)
        viewer.socket.send_binary(KIND + b"\xff" * 3000)  # no Opus
        speak_until(viewer, 1000, lambda: NODE in default_source(desktop), "it to be the default")
        check_heard(desktop, viewer, 1000)
        viewer.socket.send_binary(KIND)
        wait_for_sources(desktop)

        desktop.stop_pipewire()
        viewer.socket.send_binary(packets(sound.tone(500))[0])
        assert "PipeWire cannot be reached" in viewer.wait_for("microphone")["trouble"]
        for pitch in [1500, 2000]:
            desktop.stop_pipewire()
            desktop.start_pipewire()
            check_heard(desktop, viewer, pitch)
    wait_for_sources(desktop)


@pytest.mark.parametrize("key", ["microphone", "input"])
def test_it_needs_control_and_the_configs_consent(host, key):
    def is_refused(viewer):
        viewer.wait_for_state(microphone=False)
        viewer.socket.send_binary(packet)
        viewer.sync()
        return host.status() and sources(host.desktop) == []

    packet = packets(sound.tone(500))[0]
    with contextlib.closing(Viewer(host.link("--view-only"))) as guest:
        assert is_refused(guest)
    with contextlib.closing(Viewer(host.link())) as viewer:
        speak_until(viewer, 500, lambda: sources(host.desktop) == [NODE], "the source")
        web = {"listen": "127.0.0.1:0", key: "no"}
        assert host.reload(web=web, **SECTIONS).returncode == 0
        wait_for_sources(host.desktop)
        assert is_refused(viewer)
