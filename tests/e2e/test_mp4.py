"""An .mp4 that was ended in order is an ordinary one, as editors and phones want it."""

import re
import struct
import time

import pytest

from harness import containers, video
from harness.processes import held
from harness.stalls import retried, spoilable

CATCH_UP = 1  # seconds for which missed turns are made up, as in pacer.c


def boxes(data):
    """[(type, body)], which have to fill the data exactly."""
    found = []
    while data:
        size, kind = struct.unpack_from(">I4s", data)
        start, size = (16, struct.unpack_from(">Q", data, 8)[0]) if size == 1 else (8, size)
        assert start <= size <= len(data)
        found.append((kind.decode(), data[start:size]))
        data = data[size:]
    return found


def record_a_mostly_still_take(desktop, producer, start_cpu_daemon, ending, fps, **settings):
    path = desktop.new_path("take", ending)
    daemon = start_cpu_daemon(record={"path": path}, video={"fps": fps, **settings})
    for number in [1, 2]:
        daemon.send_over_new_link(producer, number)
        count = 1.2 * number * (fps if ending == ".mp4" else 5)
        daemon.wait_for(lambda status: status["outputs"][0]["written"] > count)
    daemon.stop()
    return path


@pytest.mark.parametrize("codec, tag", [("h264", "avc1"), ("hevc", "hvc1"), ("av1", "av01")])
def test_its_header_has_the_length_and_lists_every_sample(desktop, producer, start_cpu_daemon,
                                                          codec, tag):
    path = record_a_mostly_still_take(desktop, producer, start_cpu_daemon, ".mp4", 5, codec=codec)
    top = boxes(path.read_bytes())
    assert [kind for kind, _ in top] == ["ftyp", "mdat", "moov"]
    movie = dict(boxes(dict(top)["moov"]))
    assert movie.keys() == {"mvhd", "trak"}
    timescale, duration = struct.unpack_from(">II", movie["mvhd"], 12)
    assert duration / timescale == pytest.approx(containers.frame_times(path)[-1] + 0.2, abs=1)

    found = containers.probe(path)
    assert (found["video"]["codec_tag_string"], found["audio"]["codec_name"]) == (tag, "aac")
    pictures = containers.decode(path)
    assert video.numbers(pictures) == [1, 2] and int(found["video"]["nb_frames"]) == len(pictures)


def rate_in_an_editor(desktop, path):
    project = desktop.run(["melt", path, "-consumer", "xml"]).stdout
    frames, seconds = re.search(r'frame_rate_num="(\d+)" frame_rate_den="(\d+)"', project).groups()
    length = int(re.search(r'name="length">(\d+)<', project)[1])
    rate = int(frames) / int(seconds)
    duration = float(containers.probe(path)["format"]["duration"])
    assert length == pytest.approx(duration * rate, abs=1)
    return rate


@pytest.mark.parametrize("ending, fps", [(".mp4", 29.97), (".mkv", 60)])
@retried
def test_an_editor_reads_the_rate_as_fps(desktop, producer, start_cpu_daemon, ending, fps):
    path = record_a_mostly_still_take(desktop, producer, start_cpu_daemon, ending, fps)
    with spoilable(CATCH_UP / 2, in_all=True):
        assert rate_in_an_editor(desktop, path) == pytest.approx(fps, rel=1e-4)


@pytest.mark.parametrize("codec, fps", [("h264", 60), ("hevc", 15)])
@retried
def test_an_engine_that_was_held_up_leaves_no_frame_out(desktop, start_producer, start_cpu_daemon,
                                                        codec, fps):
    def wait_for_frames(count):
        before = daemon.status()["outputs"][0]["written"]
        daemon.wait_for(lambda status: status["outputs"][0]["written"] > before + count)

    producer, path = start_producer(size=(128, 64)), desktop.new_path("take", ".mp4")
    daemon = start_cpu_daemon(record={"path": path}, video={"fps": fps, "codec": codec})
    daemon.send_over_new_link(producer, 1)
    for number in [2, 3]:
        wait_for_frames(fps)
        engine = daemon.status()["engine_pid"]
        with held(engine):
            time.sleep(CATCH_UP / 2)
        if codec == "h264":  # its repeats need no picture, so they can go before a new one
            producer.send(number)
    wait_for_frames(fps)
    daemon.stop()
    producer.stop()
    times = containers.frame_times(path)
    assert len(containers.decode(path)) == len(times)
    with spoilable(CATCH_UP / 2, in_all=True):
        assert max(b - a for a, b in zip(times, times[1:])) < 1.5 / fps
        assert rate_in_an_editor(desktop, path) == fps
