"""The microphone and surround sound in recordings, replays and pushes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import TIMEOUT, containers, sound, wait_until
from harness.sound import RATE, add_sink, play, tone
from harness.stalls import retried, spoilable
from harness.viewer import Frame, Sound, free_port
from test_sound import add_microphone, flash_times, hear_beeps

# One for each channel. Codecs keep only low ones in the LFE.
PITCHES = [500, 1000, 1500, 100, 2000, 2500, 3000, 3500]


@pytest.fixture
def desktop(bare_desktop):
    sound.keep_defaults(bare_desktop)
    bare_desktop.start_pipewire()
    return bare_desktop


@pytest.fixture
def start(start_cpu_daemon):
    """A daemon that listens, and records only what it is told to."""
    def start_daemon(audio, record=(), **options):
        return start_cpu_daemon(audio=audio, record={"path": None, **dict(record)},
                                web={"listen": "127.0.0.1:0"}, **options)
    return start_daemon


def channels_of(path):
    """A column for each, in FFmpeg's order: FL FR FC LFE RL RR SL SR."""
    count = containers.probe(path).get("audio", {}).get("channels") or 1
    result = subprocess.run(
        ["ffmpeg", "-v", "error", "-copyts", "-i", path, "-map", "0:a", "-af",
         f"aresample={RATE}:async=1:min_hard_comp=0.005:first_pts=0", "-f", "f32le", "-"],
        stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT)
    return np.frombuffer(result.stdout, np.float32).reshape(-1, count)


def steady_peak(path, pitch):
    """Of tones that are multiples of `pitch`. It leaves out the 60 ms around each break: a player
    on a busy machine drops samples, and a lossy codec rings at such an edge."""
    samples, length = channels_of(path), RATE // 50
    samples = samples[:len(samples) // length * length]
    peaks, changes = (np.abs(each).reshape(len(samples) // length, -1).max(axis=1)
                      for each in (samples, samples - np.roll(samples, RATE // pitch, axis=0)))
    return peaks[np.convolve(changes > 0.1, [1, 1, 1], "same") == 0].max()


def tones_by_channel(path):
    """Which of PITCHES each channel holds at some time."""
    samples, length = channels_of(path), RATE // 10
    windows = samples[:len(samples) // length * length].reshape(-1, length, samples.shape[1])
    levels = np.abs(np.fft.rfft(windows * np.hanning(length)[:, None], axis=1)) * 4 / length
    return [[pitch for pitch in PITCHES if channel[pitch // 10] > 0.03]
            for channel in levels.max(axis=0, initial=0).T]


def test_the_microphone_goes_to_files_alone_with_or_without_a_sink(desktop, producer, start, join):
    def set_microphone(old, new):
        daemon.config.write_text(
            daemon.config.read_text().replace(f"microphone = {old}\n", f"microphone = {new}\n"))
        assert daemon.command("reload").returncode == 0

    add_microphone(desktop, 3000)
    daemon = start(audio={"source": "auto", "microphone": "Default"}, record={"replay": "30s"})
    producer.start_run(rate=10)
    viewer = join(daemon.link(), sound=True)
    viewer.wait_for(Frame)
    path = daemon.file_from("record", "start")
    sound.wait_for_pitches(path, [3000])
    assert 'microphone: capturing the source "microphone"' in daemon.status()["sound"]

    add_sink(desktop, "speakers")
    viewer.wait_for(Sound)
    heard = [viewer.wait_for(Sound) for _ in range(30)]
    assert max(len(packet.data) for packet in heard) <= 3, "anything but silence"
    play(desktop, tone(1000) * 3, "speakers")
    sound.wait_for_pitches(path, [(1000, 3000)])
    replay = daemon.file_from("replay")
    assert sound.pitches(sound.decode(replay)) == [(1000, 3000)]

    set_microphone("Default", "off")
    wait_until(lambda: sound.pitches(sound.decode(path)[-RATE // 2:]) == [1000], "no microphone")
    assert "microphone" not in daemon.status()["sound"]
    set_microphone("off", "headset")
    daemon.wait_for_log(r'there is no microphone. \[audio\] microphone can now be .*"microphone"')
    daemon.file_from("record", "stop")
    assert 0.85 < steady_peak(path, 1000) < 1


def test_the_microphone_and_the_desktop_are_in_step_with_the_picture(desktop, producer, start):
    """The same beeps go to the right speaker and to the microphone, which is in both channels."""
    @retried
    def flash_and_compare():
        with ThreadPoolExecutor() as pool:
            started = pool.submit(daemon.file_from, "record", "start")
            wait_until(lambda: producer.send(np.zeros((192, 320, 3))) and started.done(), "a start")
        path = started.result()
        daemon.wait_for(lambda status: status["sound"].count("capturing") == 2)
        for number, heard in enumerate(hear_beeps(desktop, 6), 1):
            producer.send(np.full((192, 320, 3), 255 * (number % 2)), pts=heard)
        daemon.file_from("record", "stop")
        left, right = channels_of(path).T
        for samples in left, right - left:
            loud = np.flatnonzero(np.abs(samples) > 0.15) / RATE
            clicks = loud[np.diff(loud, prepend=-1) > 0.25]
            delays = [flash - earlier.max() for flash in flash_times(path)
                      if len(earlier := clicks[clicks < flash + 0.1])]
            # The reasons are those of the test for the desktop's sound alone.
            with spoilable(0.4):
                assert len(delays) >= 4 and min(delays) > -0.04, delays
            with spoilable(len(delays) * (min(delays) - 0.03), in_all=True):
                assert min(delays) < 0.04, delays

    add_sink(desktop, "speakers")
    add_sink(desktop, "microphone", "Audio/Source/Virtual", "MONO")
    # WirePlumber 0.5 ranks a source with no priority no higher than the speakers' monitor.
    sound.set_default(desktop, "microphone", kind="source")
    play(desktop, tone(1000) * (np.arange(RATE) % (RATE // 2) < RATE // 50), target=0)
    sound.link(desktop, "player:output_MONO", "speakers:playback_FR")
    sound.link(desktop, "player:output_MONO", "microphone:input_MONO")
    daemon = start(audio={"source": "auto", "microphone": "auto"})
    daemon.wait_for(lambda status: status["source"])
    flash_and_compare()


@pytest.mark.parametrize("speakers", ["FL FR FC LFE SL SR", "FL FR FC LFE RL RR SL SR"],
                         ids=["5.1", "7.1"])
def test_surround_keeps_its_channels_but_for_rtmp(desktop, producer, start, speakers):
    def holds(path, expected):
        wait_until(lambda: tones_by_channel(path) == expected,
                   lambda: f"{expected} in {path.name}, not {tones_by_channel(path)}")

    pitches = PITCHES[:len(speakers.split())]
    add_sink(desktop, "cinema", channels=speakers)
    play(desktop, np.stack([tone(pitch) / 2 for pitch in pitches], 1), "cinema", channels=speakers)
    url, pushed = f"rtmp://127.0.0.1:{free_port()}/live/key", desktop.folder / "pushed.flv"
    desktop.spawn(["ffmpeg", "-v", "error", "-probesize", "32", "-listen", "1", "-i", url, "-c",
                   "copy", "-flush_packets", "1", pushed], stdin=subprocess.DEVNULL)
    daemon = start(audio={"source": "auto"}, push={"url": url, "bitrate": "500k"},
                   record={"path": "all.ts", "replay": "30s"})
    producer.start_run(rate=10)
    daemon.wait_for(lambda status: status["replay"]["seconds"] > 1)
    aac = daemon.file_from("record", "start", "take.mp4")
    apart = [[pitch] for pitch in pitches]
    for path in aac, desktop.folder / "all.ts":
        holds(path, apart)
    for path in (daemon.file_from("record", "stop"), daemon.file_from("replay", "a.mkv"),
                 daemon.file_from("replay", "a.mp4")):
        assert tones_by_channel(path) == apart, path
    wait_until(lambda: pushed.exists() and pushed.stat().st_size > 50000, "the push")
    holds(pushed, [[500, 1500, 100, *pitches[4::2]], [1000, 1500, 100, *pitches[5::2]]])
