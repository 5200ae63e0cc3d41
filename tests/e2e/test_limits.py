"""Each stated limit works just inside and is refused just past, under caps on memory and time."""

import contextlib
import json
import os
import shutil
import socket
import struct

import numpy as np
import pytest

from desktops.sessions import Session
from harness import PUNKTD, TIMEOUT, video, wait_until
from harness.processes import is_sanitized
from harness.viewer import CLIP, Clip, Frame
from moonlight.host import Host
from patterns import SIZE, tiles
from standin.uinput import stand_in_for_uinput
from test_streams import stream_of, wait_for_stream
from test_web_files import next_report
from web_fixtures import sections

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
    ("record", "replay", ["1s", "600s"], ["0.9s", "600.1s", "4294967326s", "9" * 5000],
     "1s to 10min"),
], ids=["monitor", "size", "fps", "bitrate", "path", "replay"])
def test_a_key_takes_its_range_and_no_more(check, section, key, inside, past, limit):
    for value in inside:
        assert f"\n{key} = {value}\n" in check(f"[{section}]\n{key} = {value}").stdout
    for value in past:
        assert_refused(check(f"[{section}]\n{key} = {value}"), f"my.conf:2: {key}", limit)


@pytest.mark.parametrize("first, section, most, limit", [
    ("", "[push {}]\nurl = udp://127.0.0.1:9", 8, "8 pushes"),
    ("[push]\nurl = udp://127.0.0.1:9", "[push {}]\nurl = udp://127.0.0.1:9", 7, "8 pushes"),
    ("", "[app {}]", 64, "64 apps")], ids=["named pushes", "pushes", "apps"])
def test_so_many_sections_are_taken_and_no_more(check, first, section, most, limit):
    lines = [first, *map(section.format, range(most + 1))]
    assert lines[most] in check("\n".join(lines[:-1])).stdout
    assert_refused(check("\n".join(lines)), limit)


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


def test_8_pushes_have_a_stream_each_and_a_ninth_stream_waits(producer, start_daemon, join):
    with contextlib.ExitStack() as stack:
        ends = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(8)]
        for end in ends:
            end.bind(("127.0.0.1", 0))
            end.settimeout(TIMEOUT)
        pushes = {f"push {index}": {"url": "udp://%s:%d" % end.getsockname(), "fps": 2,
                                    "size": f"{64 + 16 * index}x64", "bitrate": "100k"}
                  for index, end in enumerate(ends)}
        daemon = start_daemon(wrapper=capped(384 * MIB), **sections(), **pushes)
        producer.start_run(rate=5)
        assert all(end.recv(2048) for end in ends)
        assert sorted(each["width"] for each in daemon.status()["streams"]) == [*range(64, 192, 16)]

        viewer = join(daemon.link())
        daemon.wait_for(lambda status: "8 streams already" in (
            stream_of(status, "viewer 1").get("refused") or ""))
        viewer.wait_for(Frame)
        assert len(daemon.status()["streams"]) == 8
        del pushes["push 7"]
        assert daemon.reload(**sections(), **pushes).returncode == 0
        wait_for_stream(daemon, "viewer 1", subscribers=["viewer 1"], width=SIZE[0])


def test_the_256th_link_works_and_the_next_needs_room(bare_desktop, start_daemon, join):
    stored = bare_desktop.folder / ".local/state/punktd/default.devices"
    stored.parent.mkdir(parents=True)
    stored.write_text(json.dumps([{"name": f"{number:043}", "token": f"{number:048}",
                                   "last_seen": 1, "expires": 1 << 32} for number in range(255)]))
    server = start_daemon(wrapper=capped(), **sections())
    join(server.link("--for", "n" * 43, "--expires", "3650d"))
    assert len(json.loads(server.command("clients", "--json").stdout)) == 256
    assert "256 devices and links" in server.refusal("link", "--for", "next")
    assert server.command("revoke", "n" * 43).returncode == 0
    assert "3650d" in server.command("link", "--for", "next", "--expires", "3650d 1s").stderr
    join(server.link("--for", "next"))


@pytest.fixture
def session():
    with Session("sway") as session:
        yield session


def join_with_input(session, daemon):
    viewer = session.join(daemon)
    viewer.wait_for_state(input=True, clipboard=True, state="streaming")
    return viewer


def test_16_gamepads_are_plugged_in_and_the_next_needs_room(session):
    def plug(viewer, codes, down=True):
        for code in codes:
            viewer.send("gamepad", code=code, down=down)
        viewer.sync()
        return len(os.listdir(devices))

    devices = session.desktop.folder / "devices"
    daemon = session.start_daemon(env=stand_in_for_uinput(devices), wrapper=capped())
    one, two = join_with_input(session, daemon), join_with_input(session, daemon)
    assert plug(one, range(16)) == plug(two, [0]) == 16
    daemon.wait_for_log("a gamepad is left out: 16 are plugged in")
    assert (plug(one, [15], down=False), plug(two, [1])) == (15, 16)


def test_a_32_mib_image_is_pasted_and_no_more(session):
    def paste(size):
        """In a WebSocket frame with a mask of zeros: Python takes seconds to apply another."""
        image = b"\x89PNG\r\n\x1a\n".ljust(size, b"x")
        header = struct.pack(">BBQ4x4B", 0x82, 0xff, 4 + size, CLIP, 1, 0, 0)
        one.socket.sock.sendall(header + image)
        return image

    daemon = session.start_daemon(wrapper=capped(192 * MIB))
    one, two = join_with_input(session, daemon), join_with_input(session, daemon)
    image = paste(32 * MIB)
    one.wait_for("pasted")
    two.send("focus")
    two.send("peek")
    assert two.wait_for(Clip) == (True, image)
    with contextlib.suppress(ConnectionError):
        paste(32 * MIB + 1)
    daemon.wait_for_log("viewer 1 .* a message is too large")


def test_16_files_are_under_way_and_each_must_fit_the_disk(bare_desktop, start_daemon, join):
    def begin(viewer, size):
        viewer.send("upload", id=1, name="file", size=size)
        return next_report(viewer)

    server = start_daemon(wrapper=capped(256 * MIB), **sections())
    free, link = shutil.disk_usage(bare_desktop.folder).free, server.link()
    assert "free" in begin(join(link), free * 2)["detail"]
    wait_until(lambda: not os.listdir(bare_desktop.folder / "Downloads"), "nothing to be left")
    viewers = [join(link) for _ in range(17)]
    assert [begin(viewer, free // 2)["state"] for viewer in viewers[:16]] == ["running"] * 16
    assert "16 files" in begin(viewers[16], 1)["detail"]
    viewers[0].close()
    wait_until(lambda: begin(viewers[16], 1)["state"] == "running", "room for a file")


def test_a_cover_of_8_mib_is_served_and_no_more(bare_desktop, start_daemon):
    cover = bare_desktop.folder / "cover.png"
    host = Host(start_daemon, None, wrapper=capped(), **{"app A": {"cover": cover}})
    device = host.device()
    cover.write_bytes(bytes(8 * MIB))
    assert device.fetch("/appasset", appid=device.apps()["A"]) == bytes(8 * MIB)
    cover.write_bytes(bytes(8 * MIB + 1))
    assert device.ask("/appasset", appid=device.apps()["A"])["status_code"] == "404"
    host.daemon.wait_for_log("at most 8 MiB")
