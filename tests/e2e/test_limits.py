"""Each stated limit works just inside and is refused just past, under caps on memory and time."""

import contextlib
import os

import numpy as np
import pytest

from harness import PUNKTD, video
from harness.processes import is_sanitized
from patterns import SIZE, tiles

MIB = 1 << 20
PATH_MAX = 4096  # with its NUL


def capped(memory=128 * MIB, seconds=10):
    """Caps each process's private memory and processor time, which a busy machine does not add to.
    A sanitizer needs far more of both."""
    return [] if is_sanitized(PUNKTD) else ["prlimit", f"--data={memory}", f"--cpu={seconds}"]


@pytest.fixture
def check(bare_desktop):
    def run(text=None, path="my.conf"):
        if text is not None:
            (bare_desktop.folder / path).write_text(text)
        return bare_desktop.run([*capped(16 * MIB, 1), PUNKTD, "check", "--config", path])
    return run


def assert_refused(result, *words):
    assert (result.returncode, result.stdout) == (2, "")
    assert all(word in result.stderr for word in words), result.stderr


SIZES = (["16x16", "8192x8192"], ["15x16", "16x15", "8193x8192", "8192x8193", "0x0",
                                  "4294967312x16", f"16x{'9' * 5000}"], "16x16 to 8192x8192")


@pytest.mark.parametrize("section, key, inside, past, limit", [
    ("capture", "size", *SIZES),
    ("video", "size", *SIZES),
    ("video", "fps", ["1", "1000"], ["0.999", "1000.001", "1000/1001", "1000001/1000", "0", "1/0",
                                     "4294967356", "9" * 5000], "1 to 1000"),
    ("video", "bitrate", ["100k", "1000M"], ["99999", "1000000001", "0", "4314967296", "9" * 5000],
     "100k to 1000M"),
    ("record", "path", ["a" * (PATH_MAX - 6) + ".h264"], ["a" * (PATH_MAX - 5) + ".h264"], "4095"),
], ids=["monitor", "size", "fps", "bitrate", "path"])
def test_a_key_takes_its_range_and_no_more(check, section, key, inside, past, limit):
    for value in inside:
        assert f"\n{key} = {value}\n" in check(f"[{section}]\n{key} = {value}").stdout
    for value in past:
        assert_refused(check(f"[{section}]\n{key} = {value}"), f"my.conf:2: {key}", limit)


@pytest.mark.parametrize("filler", ["#", "\n", "\n[video]", "\nfps=1"], ids=repr)
def test_a_config_is_read_to_the_end_of_64_kib(check, filler):
    start, end = "[video]\n#", "\nfps = 25"
    room = 65536 - len(start + end)
    text = start + (filler * (room // len(filler))).rjust(room) + end
    assert "fps = 25\n" in check(text).stdout
    assert_refused(check(text + "\n"), "my.conf", "64 KiB")


def test_an_endless_config_is_not_read(check):
    assert_refused(check(path="/dev/zero"), "64 KiB")


def test_the_longest_path_is_recorded_to(desktop, producer, start_cpu_daemon):
    folder = desktop.folder
    while len(str(folder)) < PATH_MAX - 250:
        folder /= "d" * 200
    os.makedirs(folder)
    path = folder / ".h264".rjust(PATH_MAX - 2 - len(str(folder)), "f")
    daemon = start_cpu_daemon(record={"path": path}, wrapper=capped())
    daemon.recording = path
    producer.send(1)
    daemon.wait_for_number(1)
    assert daemon.status()["recording"] == str(path)


@pytest.mark.parametrize("fps", [1, 1000])
@pytest.mark.parametrize("bitrate", ["100k", "1000M"])
def test_the_extreme_rates_stream(producer, start_cpu_daemon, fps, bitrate):
    daemon = start_cpu_daemon(video={"fps": fps, "bitrate": bitrate}, wrapper=capped())
    producer.run(3, patience=30)
    daemon.wait_for_number(3)


@pytest.mark.parametrize("size", [(16, 16), (8192, 16), (16, 8192)], ids=str)
def test_the_extreme_sides_stream(start_producer, start_cpu_daemon, size):
    daemon = start_cpu_daemon(wrapper=capped())
    start_producer(size=size).send(tiles(size=size))
    daemon.wait_for_rgb(tiles(size=size))


@pytest.mark.parametrize("size", [(15, 16), (16, 15), (8193, 16), (16, 8193), (32768, 16)], ids=str)
def test_a_source_past_them_is_explained_and_outlived(start_producer, start_cpu_daemon, size):
    daemon = start_cpu_daemon(wrapper=capped())
    producer = start_producer(size=size)
    producer.send(tiles(size=size))
    words = "%dx%d, and must be from 16x16 to 8192x8192" % size
    daemon.wait_for(lambda status: status["state"] == "waiting" and words in status["detail"])
    producer.offer(size=SIZE)
    producer.send(tiles())
    daemon.wait_for_rgb(tiles())


def test_the_largest_source_is_scaled(start_producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"size": "512x512"}, wrapper=capped(512 * MIB))
    producer = start_producer(size=(8192, 8192), buffers=2)
    producer.send(7)
    bars = (0, 384, 512, 64)  # below the middle, and clear of the stripes with the number
    wanted = video.expected(producer.dump(7, size=(512, 512))).part(*bars)
    daemon.wait_for_picture(lambda picture: video.worst_block(picture.part(*bars), wanted) <= 4)


def test_the_largest_picture_of_the_levels_streams(start_producer, start_cpu_daemon):
    daemon = start_cpu_daemon(wrapper=capped(2048 * MIB, 30))
    start_producer(size=(8192, 4352), buffers=2).send(7)
    daemon.wait_for_count("encoded", 1)
    daemon.stop()
    picture = next(video.pictures(daemon.recording))
    assert (picture.size, video.number(picture)) == ((8192, 4352), 7)


def test_a_picture_past_the_levels_is_explained(start_producer, start_cpu_daemon):
    daemon = start_cpu_daemon(wrapper=capped())
    start_producer(size=(8192, 4354), buffers=2).send(7)
    daemon.wait_for_log(r"8192x4354 is beyond H.264's levels, .*8192x4352: set \[video\] size")
    assert daemon.wait_for_exit() == 1


def test_the_largest_cursor_is_drawn_and_a_larger_one_named(start_producer, start_cpu_daemon):
    daemon = start_cpu_daemon(wrapper=capped())
    producer = start_producer(cursor_meta=1024)
    place = {"cursor": (100, 50), "hotspot": (1000, 1000)}
    bitmap = np.dstack([tiles(1, (1024, 1024)) // 2, np.full((1024, 1024), 128, np.uint8)])
    producer.send(tiles(), bitmap=bitmap, **place)
    for count, shape in enumerate([(1, 1025, 4), (1025, 1, 4)], 1):
        producer.send(tiles(count), bitmap=np.full(shape, 255, np.uint8), **place)
        daemon.wait_for_count("refused", count)
    daemon.wait_for_log("a cursor larger than 1024x1024")
    daemon.wait_for_rgb(video.with_cursor(tiles(2), bitmap, *place.values()))


def test_32_viewers_may_each_paste_4_mib_and_no_more(start_cpu_daemon, join):
    daemon = start_cpu_daemon(web={"listen": "127.0.0.1:0"}, wrapper=capped(192 * MIB))
    link = daemon.link()
    viewers = [join(link) for _ in range(32)]
    code, reason = join(link, admitted=False).receive()
    assert code == 4003 and "no room" in reason
    for viewer in viewers:
        viewer.paste("x" * 4 * MIB)
        viewer.sync()
    with contextlib.suppress(ConnectionError):
        viewers[0].paste("x" * (4 * MIB + 1))
    daemon.wait_for_log("viewer 1 .* a message is too large")
    daemon.wait_for(lambda status: len(status["viewers"]) == 31)
