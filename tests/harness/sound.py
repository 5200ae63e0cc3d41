"""Makes sound on a private desktop, and says what can be heard in a recording."""

import json
import subprocess
import time
import wave

import numpy as np

from . import TIMEOUT, wait_until

RATE = 48000
PITCH_STEP = 500


def keep_defaults(desktop):
    """Before PipeWire starts: makes WirePlumber 0.4 choose a default sink, as later ones do."""
    folder = desktop.folder / ".config/wireplumber/policy.lua.d"
    folder.mkdir(parents=True)
    (folder / "95-defaults.lua").write_text('load_module("metadata")\nload_module("default-nodes")')


def _check(desktop, *command):
    result = desktop.run(command)
    assert result.returncode == 0, result.stderr


def add_sink(desktop, name, media_class="Audio/Sink", channels="FL FR"):
    """A node with no hardware behind it. It lasts until remove_node()."""
    _check(desktop, "pw-cli", "create-node", "adapter",
           f"{{ factory.name = support.null-audio-sink object.linger = true audio.position = "
           f"[ {channels} ] media.class = {media_class} node.name = {json.dumps(name)} }}")


def remove_node(desktop, name):
    _check(desktop, "pw-cli", "destroy", name)


def set_default(desktop, name, kind="sink"):
    _check(desktop, "pw-metadata", "0", f"default.configured.audio.{kind}",
           json.dumps({"name": name}), "Spa:String:JSON")


def link(desktop, output, into):
    """Links two ports, each NODE:PORT, once both are there."""
    wait_until(lambda: desktop.run(["pw-link", output, into]).returncode == 0,
               f"a link from {output} to {into}")


def tone(pitch, rate=RATE):
    """One second of it. `pitch` is a multiple of PITCH_STEP."""
    return 0.3 * np.sin(2 * np.pi * pitch * np.arange(rate) / rate)


def play(desktop, second, target=None, name="player", wrapper=(), channels=None):
    """Plays one second's samples over and over, for longer than a test waits. Returns the process.

    `target` is a sink's name, None to follow the default one, or 0 to link nothing. With
    `channels`, such as "FL FR", the samples have a column for each.
    """
    path = desktop.new_path("sound", ".wav")
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels.split()) if channels else 1, 2, len(second), 0, "NONE", ""))
        file.writeframes((second * 32767).astype("<i2").tobytes() * int(4 * TIMEOUT))
    aim = [] if target is None else [f"--target={target}"]
    stays = "" if target is None else "node.dont-reconnect=true"
    aim += [f"--channel-map={channels.replace(' ', ',')}"] if channels else []
    return desktop.spawn([*wrapper, "pw-cat", "--playback", *aim,
                          f"--properties={{ node.name={name} {stays} }}", path])


def decode(path):
    """The left channel of a recording, which may be unfinished. Sample 0 is at its time 0."""
    result = subprocess.run(
        ["ffmpeg", "-v", "error", "-copyts", "-i", path, "-map", "0:a", "-af",
         f"aresample={RATE}:async=1:min_hard_comp=0.005:first_pts=0,pan=mono|c0=c0", "-f", "f32le",
         "-"], stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT)
    return np.frombuffer(result.stdout, np.float32)


def _without_repeats(chords):
    """Leaves out each chord that has no tone but those of the last one kept."""
    kept = []
    for chord in chords:
        if not kept or not set(chord) <= set(kept[-1]):
            kept.append(chord)
    return kept


def pitches(samples):
    """The tones that are heard, in their order. Those that sound together make a tuple."""
    length = RATE // 10
    windows = samples[:len(samples) // length * length].reshape(-1, length)
    levels = np.abs(np.fft.rfft(windows * np.hanning(length))) * 4 / length
    chords = [sorted({int(round(each * 10 / PITCH_STEP)) * PITCH_STEP
                      for each in np.flatnonzero(level > 0.1)}) for level in levels]
    heard = [tuple(chord) for chord in chords if chord]
    # Where one tone gives way to another, a single window may hold both.
    lasting = [each for each, following in zip(heard, heard[1:]) if each == following]
    # A player may drop out on a busy machine, so a part of a chord counts as the chord beside it.
    distinct = _without_repeats(_without_repeats(lasting)[::-1])[::-1]
    return [chord[0] if len(chord) == 1 else chord for chord in distinct]


def wait_for_pitches(path, expected):
    def heard():
        time.sleep(0.1)
        return pitches(decode(path))

    wait_until(lambda: heard() == expected, lambda: f"the tones {expected}, not {heard()}")
