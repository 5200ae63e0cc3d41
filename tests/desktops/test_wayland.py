"""What is special to `source = wayland`, on a headless sway with two monitors."""

import json
import os
import signal
import subprocess

import pytest

from desktops.screen import Screen, distance
from desktops.sessions import Session
from desktops.slow_client import relay_at
from desktops.test_desktops import QUARTERS, corners
from harness import TIMEOUT, wait_until
from harness.keys import KEY_CAPS_LOCK, KEY_RIGHT_CONTROL, KEY_SHIFT, KEY_Y
from harness.viewer import CLIP, Clip, Frame

SIZE = (320, 240)
IMAGE_HEADER = bytes([CLIP, 1, 0, 0])


class Scene:
    def __init__(self, session):
        self.session = session
        self.daemon = session.start_daemon(capture={"size": "320x240"})
        self.viewer = session.join(self.daemon, width=SIZE[0], height=SIZE[1])
        self.screen = Screen(self.viewer)
        self.viewer.wait_for("format", width=SIZE[0], height=SIZE[1])
        self.viewer.wait_for_state(state="streaming", input=True)
        self.sway("focus", "output", "HEADLESS-1")
        self.window = session.open_window()
        self.wait_for_window(*SIZE)

    def sway(self, *command):
        assert self.session.run(["swaymsg", "--", *command]).returncode == 0

    def outputs(self):
        return json.loads(self.session.run(["swaymsg", "--type", "get_outputs"]).stdout)

    def wait_for_window(self, width, height):
        """Until it is shown upright, and a click has hit it in the right place."""
        def is_hit():
            self.screen.click(*place)
            clicks = self.window.events("button")
            return clicks and distance((clicks[-1]["x"], clicks[-1]["y"]), place) == 0

        place = (width // 8, height // 4)
        self.screen.point(*place)
        self.screen.wait_for(lambda picture: picture.size == (width, height)
                             and distance(corners(picture), [QUARTERS] * 2) <= 24, corners)
        wait_until(is_hit, lambda: f"a click at {place}: {self.window.events('button')[-1:]}")
        self.typed()

    def typed(self):
        """Since the last call."""
        self.viewer.tap(KEY_RIGHT_CONTROL)
        self.window.wait_for("key", code=KEY_RIGHT_CONTROL)
        text = "".join(key["text"] for key in self.window.events("key"))
        self.window.forget()
        return text


@pytest.fixture(scope="module")
def shared_scene(tmp_path_factory):
    settings = tmp_path_factory.mktemp("settings")
    (settings / "punktd-desktop").mkdir()
    (settings / "punktd-desktop/sway.conf").write_text(
        "input * repeat_rate 0\noutput HEADLESS-1 position 50 100\n"
        "output HEADLESS-2 position 370 0\n")
    with Session("sway", ["--no-x11", "--keyboard", "de", "--monitor", "320x240", "--monitor",
                          "160x120"], {"XDG_CONFIG_HOME": settings}) as session:
        yield Scene(session)


@pytest.fixture
def scene(shared_scene):
    yield shared_scene
    print(shared_scene.session.desktop.logs())  # shown if the test has failed


def test_keys_by_place_follow_the_desktops_layout(scene):
    scene.viewer.tap(KEY_Y)
    assert scene.typed() == "z"


def test_an_image_crosses_the_clipboard_both_ways(scene):
    # More than a pipe holds.
    sent, copied = (b"\x89PNG\r\n\x1a\n" + os.urandom(200_000) for _ in range(2))
    scene.viewer.send("focus")
    scene.viewer.socket.send_binary(IMAGE_HEADER + sent)
    scene.typed()
    paste = scene.session.spawn(["wl-paste", "--type", "image/png"], stdout=subprocess.PIPE)
    assert paste.communicate(timeout=TIMEOUT)[0] == sent
    copy = scene.session.spawn(["wl-copy", "--foreground", "--type", "image/png"],
                               stdin=subprocess.PIPE)
    with copy.stdin:
        copy.stdin.write(copied)
    assert scene.viewer.wait_for(Clip) == (True, copied)


def test_any_text_is_typed_whatever_is_held(scene):
    # More than the keymap has room for at once.
    text = "aZ@ß€ñ Ж🙂\t" + "".join(map(chr, range(0x4e00, 0x4e00 + 60))) + "ñz"
    scene.viewer.send("lock", code=KEY_CAPS_LOCK, down=True)
    scene.viewer.tap(KEY_Y)
    scene.viewer.send("key", code=KEY_SHIFT, down=True)
    scene.viewer.send("text", text=text)
    scene.viewer.tap(KEY_Y)
    scene.viewer.send("key", code=KEY_SHIFT, down=False)
    scene.viewer.tap(KEY_Y)
    scene.viewer.send("lock", code=KEY_CAPS_LOCK, down=False)
    assert scene.typed() == f"Z{text}zZ"


def test_a_turned_monitor_is_shown_upright_and_hit(scene):
    for transform, size in [("90", SIZE[::-1]), ("flipped-180", SIZE), ("flipped-270", SIZE[::-1]),
                            ("normal", SIZE)]:
        scene.sway("output", "HEADLESS-1", "transform", transform)
        scene.wait_for_window(*size)


def test_the_next_monitor_makes_room(scene):
    def places():
        return sorted(tuple(each["rect"][key] for key in ["x", "y", "width"])
                      for each in scene.outputs())

    for width in [400, SIZE[0]]:
        scene.viewer.send("resize", width=width, height=SIZE[1], scale=1)
        wait_until(lambda: places() == [(50, 100, width), (50 + width, 0, 160)],
                   lambda: f"other places than {places()}")
    scene.wait_for_window(*SIZE)


def test_a_compositor_that_hangs_costs_neither_the_connection_nor_a_release(scene):
    scene.viewer.send("key", code=KEY_SHIFT, down=True)
    scene.window.wait_for("key", code=KEY_SHIFT)
    os.kill(scene.session.pid, signal.SIGSTOP)
    try:
        for _ in range(1000):  # a socket takes some 300 writes
            scene.viewer.send("motion", dx=0, dy=0.01)
        scene.viewer.send("key", code=KEY_SHIFT, down=False)
        scene.viewer.tap(KEY_Y)
        scene.viewer.sync()
    finally:
        os.kill(scene.session.pid, signal.SIGCONT)
    assert scene.typed() == "z"


def test_the_first_picture_has_the_configured_size():
    with Session("sway") as session, \
            relay_at(session.desktop.runtime / "punktd-desktop-default/wayland-0") as hold_up:
        daemon = session.start_daemon(capture={"size": "320x240"})
        viewer = session.join(daemon)
        viewer.wait_for("state")
        hold_up(daemon.process.pid)
        viewer.wait_for(Frame)
        assert viewer.pictures()[0].size == SIZE
