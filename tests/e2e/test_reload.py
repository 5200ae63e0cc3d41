"""A changed config takes effect, and a wrong one does not."""

import re
import signal

import pytest

from harness import video, wait_until


def change(daemon, pattern, replacement):
    text, count = re.subn(pattern, replacement, daemon.config.read_text(), count=1)
    assert count == 1
    daemon.config.write_text(text)


def set_video(daemon, line):
    change(daemon, r"\Z", f"{line}\n")


def reload(daemon):
    result = daemon.command("reload")
    assert result.returncode == 0, result.stderr


@pytest.fixture
def engine(producer, daemon):
    """The process that has recorded frame 1."""
    producer.send(1)
    daemon.wait_for_number(1)
    return daemon.status()["engine_pid"]


def assert_undisturbed(producer, daemon, engine):
    producer.send(2)
    daemon.wait_for_number(2)
    assert daemon.status()["engine_pid"] == engine
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2]
    assert sum(video.keyframe_flags(daemon.recording)) == 1


def test_sighup_changes_the_bitrate_without_a_break(producer, daemon, engine):
    set_video(daemon, "bitrate = 3M")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(lambda status: status["bitrate"] == 3_000_000)
    assert_undisturbed(producer, daemon, engine)


def test_a_new_size_goes_on_in_the_same_file(producer, daemon, engine):
    set_video(daemon, "size = 160x96")
    reload(daemon)
    assert video.number(daemon.wait_for_picture(lambda picture: picture.size == (160, 96))) == 1
    status = daemon.status()
    assert (status["recording"], status["engine_pid"]) == (str(daemon.recording), engine)
    daemon.stop()
    assert video.decode(daemon.recording)[0].size == producer.size


def test_a_new_source_goes_on_in_the_same_file(producer, start_producer, daemon, engine):
    other = start_producer(name="other")
    change(daemon, "node = screen", "node = other")
    reload(daemon)
    other.send(2)
    daemon.wait_for_number(2)
    wait_until(lambda: not producer.state()["streaming"], "the old node's release")
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2]


@pytest.mark.parametrize("pattern, replacement, words", [
    (r"\Z", "fsp = 30\n", r"\.conf:\d+: fsp.*fps"),
    ("route = cpu", "route = vulkan", "route = vulkan cannot work"),
    ("path = /", "path = /dev/null/", "Not a directory"),
], ids=["misspelt", "cannot work", "cannot record"])
def test_a_wrong_file_changes_nothing(producer, daemon, engine, pattern, replacement, words):
    good = daemon.config.read_text()
    set_video(daemon, "bitrate = 3M")
    change(daemon, pattern, replacement)
    result = daemon.command("reload")
    assert result.returncode == 2
    status = daemon.status()
    shown = daemon.command("status").stdout
    for text in [result.stderr, daemon.log, status["reload_error"], shown]:
        assert re.search(words, text)
    assert status["bitrate"] == 20_000_000

    daemon.config.write_text(good)
    reload(daemon)
    assert daemon.status()["reload_error"] is None
    assert_undisturbed(producer, daemon, engine)


def test_a_new_path_begins_with_the_picture_that_is_there(producer, daemon, engine):
    old, daemon.recording = daemon.recording, daemon.recording.with_name("new.h264")
    change(daemon, old.name, "new.h264")
    reload(daemon)
    daemon.wait_for_number(1)
    assert_undisturbed(producer, daemon, engine)
    assert video.numbers(video.decode(old)) == [1]


def test_a_recording_can_be_stopped_and_started(producer, daemon, engine):
    change(daemon, "path", "#path")
    reload(daemon)
    status = daemon.wait_for(lambda status: status["state"] == "idle")
    assert (status["engine_pid"], status["recording"]) == (None, None)

    change(daemon, "#path", "path")
    reload(daemon)
    daemon.recording = daemon.recording.with_stem(daemon.recording.stem + "-1")
    daemon.wait_for_detail("first picture")
    daemon.send_over_new_link(producer, 2)
    daemon.wait_for_number(2)


def test_the_command_lines_path_outlasts_a_reload(desktop, start_cpu_daemon):
    daemon = start_cpu_daemon(arguments=["--record", "given.h264"])
    before = daemon.status()["recording"]
    reload(daemon)
    assert daemon.status()["recording"] == before == "given.h264"
