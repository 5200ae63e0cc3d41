"""What is special to `source = x11`. test_desktops.py has the rest."""

import os
import re
import signal
import struct
import subprocess
import sys

import numpy as np
import pytest

from desktops.screen import Screen, colour, distance
from desktops.sessions import SIZE, Session
from harness import TIMEOUT, processes, wait_until
from harness.keys import KEY_A, KEY_CAPS_LOCK, KEY_RIGHT_CONTROL, KEY_SHIFT, KEY_Y
from harness.stalls import retried, spoilable
from harness.viewer import Clipboard

CLIP, IMAGE = 4, 1
SPARE_KEPT = 1  # seconds, as in keyboard.c
XLIB = """
import ctypes, signal, sys
x11 = ctypes.CDLL("libX11.so.6")
x11.XOpenDisplay.restype = ctypes.c_void_p
display, long = ctypes.c_void_p(x11.XOpenDisplay(None)), ctypes.c_ulong
"""
RED_PATCH = XLIB + """
root, place = long(x11.XDefaultRootWindow(display)), map(int, sys.argv[1:])
window = x11.XCreateSimpleWindow(display, root, *place, 0, long(0), long(0xff0000))
x11.XMapWindow(display, long(window))
x11.XSync(display, 0)
print(flush=True)
signal.pause()
"""
KEYS_DOWN = XLIB + """
keys = ctypes.create_string_buffer(32)
x11.XQueryKeymap(display, keys)
print(*(code - 8 for code in range(256) if keys.raw[code // 8] >> code % 8 & 1))
"""


def check(session, *command):
    result = session.run(command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def keys_down(session):
    return [int(code) for code in check(session, sys.executable, "-ISc", KEYS_DOWN).split()]


def show_patch(session, *place):
    patch = session.spawn([sys.executable, "-ISc", RED_PATCH, *place], stdout=subprocess.PIPE,
                          bufsize=0)
    assert patch.read_line(TIMEOUT)
    return patch


def layout(session):
    return re.findall(r"^keycode +(\d+) = (\S+)", check(session, "xmodmap", "-pke"), re.M)


def control(session, **options):
    daemon = session.start_daemon(**options)
    viewer = session.join(daemon, width=SIZE[0], height=SIZE[1])
    viewer.wait_for("format", width=SIZE[0], height=SIZE[1])
    viewer.wait_for_state(state="streaming", input=True, clipboard=True)
    return daemon, viewer


def open_window(session, screen):
    """With no window manager, the keys go to the window under the pointer."""
    def is_hit():
        screen.click(10, 10)
        screen.viewer.sync()
        return window.events("button")

    window = session.open_window()
    wait_until(is_hit, "a click in the window")
    return window


@pytest.fixture
def session():
    with Session("x11") as running:
        yield running
        print(running.desktop.logs())  # shown if the test has failed


@retried
def test_any_text_arrives_whatever_the_layout_and_what_is_held():
    def typed(text):
        window.forget()
        viewer.send("text", text=text)
        viewer.tap(KEY_RIGHT_CONTROL)
        window.wait_for("key", code=KEY_RIGHT_CONTROL)
        return [key for key in window.events("key") if key["text"]]

    def check_text(text):
        with spoilable(SPARE_KEPT / 4, in_all=True):
            assert "".join(key["text"] for key in typed(text)) == text

    def key_a():
        window.forget()
        viewer.tap(KEY_A)
        return window.wait_for("key", code=KEY_A)["text"]

    with Session("x11") as session:
        daemon, viewer = control(session)
        window = open_window(session, Screen(viewer))
        # There are fewer spare keys than this, so some are used twice.
        check_text("zy@é€É🙂" + "".join(chr(0x4e00 + index) for index in range(40)) + "é")
        check(session, "setxkbmap", "de")
        before = layout(session)
        assert [key["code"] for key in typed("zy@ü")] == [21, 44, 16, 26]
        viewer.send("key", code=KEY_SHIFT, down=True)
        check_text("a1@éÉ日")
        assert key_a() == "A"
        viewer.send("key", code=KEY_SHIFT, down=False)
        viewer.send("lock", code=KEY_CAPS_LOCK, down=True)
        check_text("aA1éÉßя")
        assert key_a() == "A"
        assert layout(session) != before
        daemon.stop()
        assert layout(session) == before


def test_a_key_is_held_if_it_types_what_the_viewer_sees(session):
    def wait_until_held(character):
        def is_held():
            viewer.send("press", code=KEY_Y, text=character)
            viewer.sync()
            down = keys_down(session)
            viewer.send("key", code=KEY_Y, down=False)
            return down == [KEY_Y]

        wait_until(is_held, f"the key to be held for {character}")
        wait_until(lambda: not keys_down(session), "its release")

    _, viewer = control(session)
    wait_until_held("y")
    check(session, "setxkbmap", "de")
    wait_until_held("z")
    viewer.send("lock", code=KEY_CAPS_LOCK, down=True)
    wait_until_held("Z")


def test_what_a_killed_daemon_has_left_is_tidied_up_by_the_next(session):
    before = layout(session)
    daemon, viewer = control(session)
    viewer.send("text", text="日本語")
    viewer.send("key", code=KEY_SHIFT, down=True)
    wait_until(lambda: viewer.sync() and keys_down(session) == [KEY_SHIFT], "Shift")
    daemon.process.kill()
    daemon.wait_for_exit()
    assert layout(session) != before
    daemon, viewer = control(session)
    wait_until(lambda: keys_down(session) == [], "Shift to be released")
    viewer.send("key", code=KEY_SHIFT, down=True)
    wait_until(lambda: viewer.sync() and keys_down(session) == [KEY_SHIFT], "Shift again")
    daemon.stop()
    assert (layout(session), keys_down(session)) == (before, [])


def copy(session, content, *arguments):
    path = session.desktop.new_path("copied", "")
    path.write_bytes(content)
    return session.spawn(["xclip", "-quiet", "-selection", "clipboard", *arguments, path])


def paste(session, *arguments):
    return subprocess.run(["xclip", "-o", "-selection", "clipboard", *arguments], timeout=TIMEOUT,
                          env=session.desktop.environment(), capture_output=True).stdout


def test_long_text_and_images_go_in_increments_both_ways(session):
    _, viewer = control(session)
    text = "".join(f"{line} é\r\n" for line in range(300000))
    viewer.paste(text)
    wait_until(lambda: paste(session) == text.encode(), "the viewer's text")
    copy(session, text[::-1].encode())
    assert viewer.wait_for(Clipboard).text == text[::-1]
    # Too much is refused, and the next is not held up by it.
    copy(session, b"x" * (5 << 20))
    assert viewer.wait_for(Clipboard).text == ""
    copy(session, b"short")
    assert viewer.wait_for(Clipboard).text == "short"

    image = b"\x89PNG\r\n\x1a\n" + np.random.default_rng(1).bytes(6 << 20)
    viewer.send("focus")
    viewer.socket.send_binary(bytes([CLIP, IMAGE, 0, 0]) + image)
    wait_until(lambda: paste(session, "-t", "image/png") == image, "the viewer's image")
    assert paste(session) == b""
    copy(session, image[:-1], "-t", "image/png")
    wait_until(lambda: viewer.socket.recv_data()[1][4:] == image[:-1], "the desktop's image")


def test_a_stopped_server_holds_up_nothing_else(session):
    daemon, viewer = control(session)
    screen = Screen(viewer)
    viewer.send("key", code=KEY_SHIFT, down=True)
    wait_until(lambda: viewer.sync() and keys_down(session) == [KEY_SHIFT], "Shift")
    processes.freeze(session.pid)
    # More than the socket holds.
    for _ in range(3):
        viewer.paste("x" * (1 << 20))
    for step in range(1000):
        screen.point(step % 600, 100)
        viewer.send("wheel", dx=0, dy=12000)
    viewer.sync()
    assert daemon.reload(capture={"source": "x11", "node": None, "size": "640x480"},
                         video={"route": "cpu", "encoder": "software"}, record={"path": None},
                         web={"listen": "127.0.0.1:0"}).returncode == 0
    daemon.wait_for_detail("does not answer")
    os.kill(session.pid, signal.SIGCONT)
    wait_until(lambda: keys_down(session) == [], "Shift to be released")
    check(session, "xsetroot", "-solid", "red")
    screen.wait_for(lambda picture: distance(picture.at(9, 9), colour(255, 0, 0)) <= 3)
    processes.freeze(session.pid)
    daemon.stop()


def test_monitors_are_told_apart_and_a_still_one_costs_no_frame(session):
    check(session, "xrandr", "--setmonitor", "left", "320/85x240/64+0+0", "screen")
    check(session, "xrandr", "--setmonitor", "right", "400/106x300/80+330+100", "none")
    check(session, "xsetroot", "-solid", "blue")
    daemon = session.start_daemon(capture={"monitor": "right"})
    viewer = session.join(daemon, width=SIZE[0], height=SIZE[1])
    screen = Screen(viewer)
    viewer.wait_for_state(state="streaming", input=True, resize=False)
    screen.wait_for(lambda picture: picture.size == (400, 300)
                    and distance(picture.at(9, 9), colour(0, 0, 255)) <= 3)
    screen.point(390, 10)

    def wait_for_red(area):
        screen.wait_for(lambda picture: np.array_equal(picture.y[:, :350] > 48, area[:, :350]))

    # Only its rows are fetched.
    patch, area = show_patch(session, 430, 200, 100, 60), np.zeros((300, 400), bool)
    area[100:160, 100:200] = True
    wait_for_red(area)
    session.desktop.end(patch)
    wait_for_red(np.zeros_like(area))

    captured = daemon.status()["frames"]["captured"]
    show_patch(session, 10, 110, 100, 60)  # on the other monitor
    assert processes.cpu_share(daemon.process.pid) <= 0.03
    assert daemon.status()["frames"]["captured"] == captured

    window = open_window(session, screen)
    screen.click(20, 30)
    window.wait_for("button", x=350, y=130)
    check(session, "xrandr", "--delmonitor", "right")
    daemon.wait_for_detail("waiting for monitor right")


def write_authority(path, cookie):
    """For any host and any display."""
    fields = [b"", b"", b"MIT-MAGIC-COOKIE-1", cookie]
    path.write_bytes(b"\xff\xff" + b"".join(struct.pack(">H", len(each)) + each for each in fields))


def test_the_cookie_is_shown_and_a_refusal_is_explained(bare_desktop, start_daemon):
    ours, servers = (bare_desktop.new_path("authority", "") for _ in range(2))
    write_authority(servers, b"0123456789abcdef")
    write_authority(ours, b"fedcba9876543210")
    server = bare_desktop.spawn(["Xvfb", "-displayfd", 1, "-noreset", "-nolisten", "tcp", "-auth",
                                 servers, "-screen", 0, "320x240x30"],
                                stdout=subprocess.PIPE, bufsize=0)
    bare_desktop.env.update(DISPLAY=f":{int(server.read_line(TIMEOUT))}", XAUTHORITY=str(ours))
    daemon = start_daemon(capture={"source": "x11", "node": None},
                          video={"route": "cpu", "encoder": "software"})
    daemon.wait_for_detail("has refused the connection: does XAUTHORITY name its file?")
    write_authority(ours, b"0123456789abcdef")
    assert bare_desktop.run(["xsetroot", "-solid", "red"]).returncode == 0
    daemon.wait_for_picture(lambda picture: distance(picture.at(9, 9), colour(255, 0, 0)) <= 3)


def test_xwayland_is_not_taken_for_a_desktop(bare_desktop, start_daemon):
    """The daemon is told of nothing but DISPLAY."""
    with Session("mutter", ["--monitor", "320x240"]) as session:
        told = dict(line.split("=", 1) for line in check(session, "env").splitlines())
        daemon = start_daemon(env={name: told[name] for name in ["DISPLAY", "XAUTHORITY"]},
                              capture={"source": None, "node": None})
        daemon.wait_for_detail("is Xwayland", state="waiting")
