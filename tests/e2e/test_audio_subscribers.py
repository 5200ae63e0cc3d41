"""Subscribers with different layouts on one capture of a real PipeWire, judged by decoding."""

import collections
import ctypes
import itertools
import re
import subprocess

import numpy as np
import pytest

from harness import TIMEOUT, TOOLS, sound, wait_until
from harness.sound import RATE, add_sink, play, tone
from private_desktop import JOIN, PrivateDesktop

SURROUND = "FL FR FC LFE RL RR SL SR".split()
PITCHES = {name: 500 * number for number, name in enumerate(SURROUND, 1)}

# `coupled` is what a Moonlight client's decoder expects of the layout.
Params = collections.namedtuple("Params", "channels ms constant bitrate coupled")
LAYOUTS = [Params(2, 10, False, 128000, 1), Params(2, 5, True, 96000, 1),
           Params(6, 5, True, 256000, 2), Params(6, 20, False, 1536000, 0),
           Params(8, 10, True, 450000, 3), Params(8, 5, True, 2048000, 0)]


@pytest.fixture
def desktop(bare_desktop):
    sound.keep_defaults(bare_desktop)
    bare_desktop.start_pipewire()
    return bare_desktop


def is_tapped(desktop):
    return "punktd-sound" in desktop.run(["pw-cli", "list-objects", "Node"]).stdout


def command(layouts, ms):
    return [TOOLS / "audio/subscriber", "auto", *(
        f"{each.channels},{each.ms},{each.constant:d},{each.bitrate},{not each.coupled:d},"
        f"{ms // each.ms}" for each in layouts)]


def listen(desktop, layouts, ms=400):
    """For each layout, that much sound as a list of (time, opus, samples)."""
    process = desktop.spawn(command(layouts, ms), stdout=subprocess.PIPE, bufsize=0)
    text, missing = bytearray(), sum(ms // each.ms for each in layouts)
    while missing > 0:
        part = process.read_some(TIMEOUT)
        assert part, "the subscriber has ended"
        text += part
        missing -= part.count(b"\n")
    wait_until(lambda: not is_tapped(desktop), "the capture to end with its last subscriber")
    assert process.poll() is None
    process.stdout.close()
    assert process.log.read_text().count("capturing") == 1
    found = [[] for _ in layouts]
    for number, time, opus, samples in map(str.split, text.decode().splitlines()):
        found[int(number)].append(
            (int(time), bytes.fromhex(opus), np.frombuffer(bytes.fromhex(samples), np.float32)))
    assert [len(packets) for packets in found] == [ms // each.ms for each in layouts]
    return found


def decode(params, packets):
    opus = ctypes.CDLL("libopus.so.0")
    opus.opus_multistream_decoder_create.restype = ctypes.c_void_p
    decoder = ctypes.c_void_p(opus.opus_multistream_decoder_create(
        RATE, params.channels, params.channels - params.coupled, params.coupled, bytes(range(8)),
        None))
    frames = params.ms * RATE // 1000
    decoded = np.zeros((len(packets), frames, params.channels), np.float32)
    for (_, data, _), into in zip(packets, decoded):
        assert opus.opus_multistream_decode_float(
            decoder, data, len(data), ctypes.c_void_p(into.ctypes.data), frames, 0) == frames
    opus.opus_multistream_decoder_destroy(decoder)
    return decoded.reshape(-1, params.channels)


def raw(params, packets):
    return np.concatenate([samples for _, _, samples in packets]).reshape(-1, params.channels)


def levels(samples):
    """How loud each of PITCHES is in each channel. A player that drops out moves no median."""
    length = RATE // 125
    windows = samples[:len(samples) // length * length].reshape(-1, length, samples.shape[1])
    spectra = np.abs(np.fft.rfft(windows, axis=1)) * 2 / length
    return np.median(spectra[:, [pitch // 125 for pitch in PITCHES.values()]], axis=0)


def expected_gains(sink, channels):
    """ITU-R BS.775's downmix, with LFE at half of the centre's gain."""
    gains = np.zeros((8, channels))
    for name in sink:
        row = SURROUND.index(name)
        if row < channels:
            gains[row, row] = 1
        elif channels == 6:
            gains[row, row - 2] = 1
        elif name in ("FC", "LFE"):
            gains[row] = 0.707 if name == "FC" else 0.354
        else:
            gains[row, row % 2] = 0.707
    return gains


@pytest.mark.parametrize("sink", ["FL FR", "FL FR RL RR FC LFE", "FL FR FC LFE SL SR",
                                  "FL FR FC LFE RL RR SL SR"])
def test_each_subscriber_hears_each_speaker_in_its_place(desktop, sink):
    add_sink(desktop, "speakers", channels=sink)
    play(desktop, np.stack([tone(PITCHES[name]) / 2 for name in sink.split()], 1), "speakers",
         channels=sink)
    for params, packets in zip(LAYOUTS, listen(desktop, LAYOUTS)):
        expected = expected_gains(sink.split(), params.channels)
        assert np.abs(levels(raw(params, packets)) / 0.15 - expected).max() < 0.02, params
        # Within a coupled pair, Opus itself leaks up to 0.15 at these bitrates.
        assert np.abs(levels(decode(params, packets)) / 0.15 - expected).max() < 0.25, params
        if params.constant:
            assert {len(opus) for _, opus, _ in packets} == {params.bitrate * params.ms // 8000}


@pytest.mark.parametrize("sink, expected", [
    ("MONO", [[1, 1, 0, 0, 0, 0]]),
    ("AUX0 AUX1 AUX2 AUX3", [[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0] * 6, [0] * 6])],
    ids=["mono", "numbered"])
def test_channels_with_no_place_go_to_the_front_pair(desktop, sink, expected):
    add_sink(desktop, "card", channels=sink)
    play(desktop, np.stack([tone(pitch) for pitch in PITCHES.values()][:len(expected)], 1), 0,
         channels=" ".join(SURROUND[:len(expected)]))
    for ours, theirs in zip(SURROUND, sink.split()):
        sound.link(desktop, f"player:output_{ours}", f"card:playback_{theirs}")
    packets, = listen(desktop, LAYOUTS[2:3])
    assert np.abs(levels(raw(LAYOUTS[2], packets))[:len(expected)] / 0.3 - expected).max() < 0.02


def test_a_loud_surround_sink_does_not_clip(desktop):
    sink = "FL FR FC LFE RL RR"
    add_sink(desktop, "cinema", channels=sink)
    play(desktop, np.stack([3.3 * tone(1000)] * 6, 1), "cinema", channels=sink)
    packets, = listen(desktop, LAYOUTS[:1])
    assert np.abs(raw(LAYOUTS[0], packets)).max() <= 1
    heard = levels(decode(LAYOUTS[0], packets))
    assert np.all((0.8 < heard[1]) & (heard[1] < 1))
    assert np.delete(heard, 1, 0).max() < 0.01  # clipping makes overtones


def test_the_loop_goes_on_when_the_sound_comes_faster_than_it_is_dealt_with(desktop):
    """Its output is read at a quarter of the sound's pace."""
    add_sink(desktop, "speakers")
    play(desktop, tone(1000), target="speakers")
    process = desktop.spawn(command(LAYOUTS[:1], 1_000_000), stdout=subprocess.PIPE, bufsize=0)
    pieces = itertools.count()
    wait_until(lambda: process.stdout.read(4096) and next(pieces) > 20, "a backlog")
    process.terminate()
    wait_until(lambda: not process.stdout.read(4096), "the loop to see the signal")
    assert process.wait(TIMEOUT) == 0


def test_equal_parameters_share_an_encoder(desktop):
    add_sink(desktop, "speakers")
    play(desktop, tone(1000), "speakers")
    stereo = LAYOUTS[0]
    first, other, late = ({time: opus for time, opus, _ in packets} for packets in listen(
        desktop, [stereo, stereo._replace(bitrate=64000), stereo]))
    # A second encoder, which had not heard the first packet, would make other bytes.
    assert min(late) > min(first) and min(late) in first
    assert all(first[time] == late[time] for time in first.keys() & late.keys())
    assert not set(other.values()) & set(first.values())


@pytest.mark.parametrize("change, words", [
    ({"channels": 4}, "2, 6 or 8"), ({"ms": 40}, "5, 10 or 20"), ({"bitrate": 0}, "8000 to")])
def test_parameters_out_of_range_are_refused(bare_desktop, change, words):
    result = bare_desktop.run(command([LAYOUTS[0]._replace(**change)], 400), timeout=TIMEOUT)
    assert result.returncode == 1 and words in result.stderr


def test_the_headless_sink_follows_the_layout_while_a_program_plays(bare_desktop):
    def sinks():
        nodes = bare_desktop.run([*JOIN, "pw-cli", "list-objects", "Node"]).stdout
        return set(re.findall(r'node.name = "(punktd-desktop.*)"', nodes))

    def subscribe(params):
        return bare_desktop.spawn([*JOIN, "timeout", 4 * TIMEOUT, *command([params], 10 ** 6)],
                                  stdout=subprocess.PIPE)

    def is_heard(params, process):
        """Whether the next tenth of a second has each tone in its place."""
        lines = [process.stdout.readline().split() for _ in range(100 // params.ms)]
        samples = np.frombuffer(bytes.fromhex(b"".join(each[3] for each in lines).decode()),
                                np.float32).reshape(-1, params.channels)
        heard, wanted = levels(samples) > 0.02, expected_gains(SURROUND, params.channels) > 0
        heard[SURROUND.index("LFE")] |= params.channels == 2  # a downmix may leave it out
        return np.array_equal(heard, wanted)

    PrivateDesktop(bare_desktop, "--no-x11", "sleep", "600")
    player = play(bare_desktop,
                  np.stack([tone(PITCHES[name], 12000) / 2 for name in SURROUND], axis=1),
                  wrapper=JOIN, channels=" ".join(SURROUND))
    for params, name in [(LAYOUTS[4], "-7.1"), (LAYOUTS[2], "-5.1"), (LAYOUTS[0], "")]:
        process = subscribe(params)
        wait_until(lambda: is_heard(params, process), f"{params.channels} channels")
        assert sinks() == {"punktd-desktop", f"punktd-desktop{name}"}
        bare_desktop.end(process)
        process.stdout.close()
        wait_until(lambda: sinks() == {"punktd-desktop"}, "the sink to go")

    # A stereo subscriber is there before a surround one, and goes on hearing after it.
    output = bare_desktop.spawn([*JOIN, TOOLS / "audio/subscriber", "auto",
                                 "2,20,0,128000,0,100000", "8,20,0,450000,0,50"],
                                stdout=subprocess.PIPE, bufsize=0)
    text = bytearray()
    while text.count(b"\n1 ") < 50:
        text += output.read_some(TIMEOUT)
    assert "punktd-desktop-7.1" in output.log.read_text()
    wait_until(lambda: output.read_some(TIMEOUT) and sinks() == {"punktd-desktop"}, "the sink")
    text = bytearray()
    while text.count(b"\n0 ") < 50:
        text += output.read_some(TIMEOUT)
    assert player.poll() is None
