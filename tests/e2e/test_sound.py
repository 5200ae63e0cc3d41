"""Sound from a real PipeWire, as it is heard in a recording."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

from harness import TIMEOUT, containers, sound, wait_until
from harness.processes import cpu_share
from harness.producer import Producer
from harness.sound import RATE, add_sink, play, tone
from harness.stalls import retried, spoilable
from private_desktop import JOIN, PrivateDesktop


@pytest.fixture
def desktop(bare_desktop):
    sound.keep_defaults(bare_desktop)
    bare_desktop.start_pipewire()
    return bare_desktop


class Recorder:
    """A daemon that records into Matroska."""

    def __init__(self, desktop, start_daemon, source="auto", **options):
        self.desktop, self.path = desktop, desktop.new_path("sound", ".mkv")
        self.daemon = start_daemon(record={"path": self.path}, audio={"source": source}, **options)

    def wait_for(self, words):
        """A failure shows whether the session manager had done its part."""
        try:
            return self.daemon.wait_for(lambda status: words in status["sound"])
        except AssertionError:
            print(self.desktop.run(["pw-metadata"]).stdout,
                  self.desktop.run(["pw-link", "--input", "--links"]).stdout)
            raise

    def hears(self, *pitches):
        sound.wait_for_pitches(self.path, list(pitches))

    def set_source(self, old, new):
        config = self.daemon.config
        config.write_text(config.read_text().replace(f"source = {old}\n", f"source = {new}\n"))
        assert self.daemon.command("reload").returncode == 0


def flash_times(path):
    """When the picture turns from black to white, or back."""
    result = subprocess.run(
        ["ffmpeg", "-v", "error", "-i", path, "-an", "-fps_mode", "passthrough", "-vf",
         "scale=1:1,format=gray", "-f", "rawvideo", "-"], capture_output=True, timeout=TIMEOUT)
    levels = np.frombuffer(result.stdout, np.uint8).astype(int)
    return np.array(containers.frame_times(path))[1:][np.abs(np.diff(levels)) > 200]


@pytest.fixture
def record(desktop, producer, start_cpu_daemon):
    """Starts a Recorder, and gives it a picture that then stays still."""
    def start(source="auto"):
        recorder = Recorder(desktop, start_cpu_daemon, source)
        producer.send(0)
        return recorder
    return start


def wait_for_short_cycles(desktop):
    wait_until(lambda: '"512/48000"' in desktop.run(["pw-cli", "info", "punktd-sound"]).stdout,
               "punktd to ask for short cycles")


def add_microphone(desktop, pitch):
    add_sink(desktop, "microphone", "Audio/Source/Virtual", "MONO")
    play(desktop, tone(pitch), target=0, name="voice")
    sound.link(desktop, "voice:output_MONO", "microphone:input_MONO")


def test_it_follows_the_default_sink_through_changes_and_an_engine_crash(desktop, record):
    add_sink(desktop, "speakers")
    add_sink(desktop, "cinema", channels="FL FR FC LFE RL RR")
    play(desktop, tone(1000, rate=44100), "speakers")
    play(desktop, tone(2000), "cinema")
    sound.set_default(desktop, "speakers")
    wait_until(lambda: "speakers" in desktop.run(["pw-metadata", "0", "default.audio.sink"]).stdout,
               "the default sink")
    recorder = record()
    recorder.hears(1000)
    assert 'capturing the sink "speakers"' in recorder.daemon.command("status").stdout

    recorder.daemon.restarts_expected = True
    os.kill(recorder.daemon.status()["engine_pid"], signal.SIGKILL)
    sound.set_default(desktop, "cinema")
    recorder.hears(1000, 2000)
    sound.remove_node(desktop, "cinema")
    recorder.hears(1000, 2000, 1000)


def test_a_program_plays_on_while_the_default_sink_changes(desktop, record):
    """Before PipeWire 1.4, it does not survive a cycle that grows and at once shrinks again."""
    add_sink(desktop, "speakers")
    add_sink(desktop, "cinema", channels="FL FR FC LFE RL RR")
    recorder = record()
    recorder.wait_for("capturing")
    player = play(desktop, np.stack([tone(1000)] * 2, 1), channels="FL FR")
    for sink in ["speakers", "cinema"] * 3:
        sound.set_default(desktop, sink)
        recorder.wait_for(f'capturing the sink "{sink}"')
        wait_for_short_cycles(desktop)
        assert player.poll() is None
    play(desktop, tone(2000), "cinema", name="second")
    recorder.hears((1000, 2000))


def test_without_a_sink_the_picture_goes_on_and_no_microphone_is_taken(desktop, producer, record):
    add_microphone(desktop, 3000)
    recorder = record()
    recorder.wait_for("waiting for the default sink")
    producer.run(10, rate=20)
    wait_until(lambda: len(containers.packets(recorder.path)) >= 10, "the picture")

    add_sink(desktop, "speakers")
    play(desktop, tone(1000), "speakers")
    recorder.hears(1000)
    sound.link(desktop, "microphone:capture_MONO", "punktd-sound:input_FL")
    recorder.daemon.wait_for_log("linked to another node")
    sound.remove_node(desktop, "speakers")
    recorder.wait_for("waiting for the default sink")
    recorder.daemon.stop()
    assert sound.pitches(sound.decode(recorder.path)) == [1000]


def test_a_filter_may_stand_in_for_its_sink_but_no_other_sink(desktop, record):
    """The links are those that WirePlumber 0.5 makes for a smart filter."""
    add_sink(desktop, "speakers")
    add_sink(desktop, "headset")
    desktop.spawn(["pw-loopback", "--playback-props={ node.autoconnect=false }",
                   "--capture-props={ node.name=equaliser media.class=Audio/Sink }"])
    recorder = record("speakers")
    recorder.wait_for("capturing")
    sound.link(desktop, "equaliser:monitor_FL", "punktd-sound:input_FL")
    play(desktop, tone(1000), "equaliser")
    recorder.hears(1000)
    assert "another node" not in recorder.daemon.log

    recorder.set_source("speakers", "headset")
    recorder.wait_for('capturing the sink "headset"')
    sound.link(desktop, "speakers:monitor_FL", "punktd-sound:input_FL")
    recorder.daemon.wait_for_log("linked to another node")


def test_a_name_picks_a_program_a_source_or_a_sink(desktop, record):
    add_sink(desktop, "speakers")
    add_microphone(desktop, 3000)
    play(desktop, tone(1000), "speakers")
    recorder = record("game")
    recorder.wait_for('waiting for a PipeWire audio node named "game"')
    recorder.daemon.wait_for_log("warning: .*there is no sound")
    assert '"speakers"' in recorder.daemon.log and '"microphone"' in recorder.daemon.log
    play(desktop, tone(2000), "speakers", name="game")
    recorder.hears(2000)
    recorder.set_source("game", "microphone")
    recorder.hears(2000, 3000)
    recorder.set_source("microphone", "speakers.monitor")
    recorder.hears(2000, 3000, (1000, 2000))


@pytest.mark.parametrize("meaning, spellings", [
    ("auto", "default Default yes on default.monitor @DEFAULT_MONITOR@ @DEFAULT_SINK@ "
             "@DEFAULT_SINK@.monitor @DEFAULT_AUDIO_SINK@"),
    ("none", "None off OFF no false 0 disabled"),
    ("@DEFAULT_SOURCE@", "@default_source@ @DEFAULT_AUDIO_SOURCE@"),
    ("office", "office"), (None, "@DEFAULT_SPEAKER@")], ids=lambda text: str(text)[:8])
def test_the_usual_words_mean_what_they_mean_elsewhere(bare_desktop, meaning, spellings):
    for spelling in spellings.split():
        (bare_desktop.folder / "my.conf").write_text(f"[audio]\nsource = {spelling}\n")
        result = bare_desktop.run([bare_desktop.punktd, "check", "--config", "my.conf"])
        if meaning:
            assert f"[audio]\nsource = {meaning}\n" in result.stdout, spelling
        else:
            assert result.returncode == 2 and "expected auto, none" in result.stderr


def test_the_default_microphone_is_followed_when_it_is_asked_for(desktop, record):
    add_sink(desktop, "speakers")
    recorder = record("@DEFAULT_SOURCE@")
    recorder.wait_for("waiting for the default microphone")
    add_microphone(desktop, 3000)
    add_sink(desktop, "headset", "Audio/Source/Virtual", "MONO")
    sound.set_default(desktop, "headset", kind="source")
    recorder.wait_for('capturing the source "headset"')
    sound.set_default(desktop, "microphone", kind="source")
    recorder.hears(3000)


def test_it_waits_quietly_for_pipewire_to_come_back(desktop, record):
    add_sink(desktop, "speakers")
    play(desktop, tone(1000), "speakers")
    recorder = record()
    recorder.hears(1000)
    desktop.stop_pipewire()
    recorder.wait_for("waiting for PipeWire")
    assert cpu_share(recorder.daemon.process.pid) < 0.1

    desktop.start_pipewire()
    add_sink(desktop, "speakers")
    play(desktop, tone(2000), "speakers")
    Producer(desktop).send(1)
    recorder.hears(1000, 2000)


def test_nothing_is_captured_while_nothing_takes_sound(desktop, start_cpu_daemon):
    def is_tapped():
        return "punktd-sound" in desktop.run(["pw-cli", "list-objects", "Node"]).stdout

    add_sink(desktop, "speakers")
    raw = start_cpu_daemon(arguments=["--name", "raw"])
    raw.wait_for(lambda status: status["source"] and status["sound"] == "nothing takes sound")
    recorder = Recorder(desktop, start_cpu_daemon)
    recorder.wait_for("capturing")
    assert is_tapped()
    recorder.set_source("auto", "none")
    recorder.wait_for("turned off")
    wait_until(lambda: not is_tapped(), "the stream to go")
    recorder.set_source("none", "auto")
    recorder.wait_for("capturing")


def hear_beeps(desktop, count):
    """Yields the time of each beep that the speakers begin to play."""
    ear = desktop.spawn(["pw-cat", "--record", "--target=speakers", "--format=f32",
                         "--properties={ stream.capture.sink = true }", "-"],
                        stdout=subprocess.PIPE, bufsize=0)
    quiet = 0
    while count:
        samples = np.frombuffer(ear.read_some(TIMEOUT), np.float32)
        loud = np.abs(samples).max() > 0.1
        if loud and quiet > RATE // 2:
            count -= 1
            yield time.monotonic_ns()
        quiet = 0 if loud else quiet + len(samples)
    ear.stdout.close()


def test_a_flash_is_recorded_at_the_time_of_its_click(desktop, producer, record):
    @retried
    def flash_and_compare():
        recorder = record()
        wait_for_short_cycles(desktop)
        player = play(desktop, tone(1000) * (np.arange(RATE) % (RATE // 2) < RATE // 50),
                      "speakers")
        for number, heard in enumerate(hear_beeps(desktop, 6), 1):
            producer.send(np.full((192, 320, 3), 255 * (number % 2)), pts=heard)
        recorder.daemon.stop()
        desktop.end(player)

        loud = np.flatnonzero(np.abs(sound.decode(recorder.path)) > 0.1) / RATE
        clicks = loud[np.diff(loud, prepend=-1) > 0.25]
        # The first click may be older than the recording.
        delays = [flash - earlier.max() for flash in flash_times(recorder.path)
                  if len(earlier := clicks[clicks < flash + 0.1])]
        # A busy machine makes this test late with a flash, but never early. Only one that is
        # almost as late as the next click seems so, and only such a stall loses a click.
        with spoilable(0.4):
            assert len(delays) >= 4 and min(delays) > -0.04, delays
        # Even the best is late only if the machine has held up every one of them.
        with spoilable(len(delays) * (min(delays) - 0.02), in_all=True):
            assert min(delays) < 0.04, delays

    add_sink(desktop, "speakers")
    flash_and_compare()


def test_the_headless_desktop_has_a_sink_that_programs_find(bare_desktop, start_cpu_daemon):
    PrivateDesktop(bare_desktop, "--no-x11", "--monitor", "320x240", "sleep", "600")
    recorder = Recorder(bare_desktop, start_cpu_daemon, capture={"source": None, "node": None})
    recorder.wait_for('capturing the sink "punktd-desktop"')
    play(bare_desktop, tone(1000), wrapper=JOIN)
    recorder.hears(1000)
