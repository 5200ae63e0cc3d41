"""What is special to KWin. KWin 5 sends no frames here, but takes input, through fake input."""

import copy
import re
import shutil

import pytest

from desktops.kwin import KWinSession, kwin_casts
from desktops.screen import LEFT, Screen, colour, distance
from desktops.sessions import Session
from harness import wait_until
from harness.keys import KEY_A, KEY_CAPS_LOCK, KEY_RIGHT_CONTROL, KEY_SHIFT
from harness.stalls import retried, spoilable
from harness.viewer import Clipboard
from remote_desktop import REPEAT_DELAY

SAMPLE = "naïve 日本 🙂"
USES_LIBEI = "input goes through libei"
DEBUG = {"PUNKTD_DEBUG": 1}


class Scene:
    """The window and the viewer are on the second of two monitors."""

    def __init__(self, session):
        self.session = session
        self.daemon = session.start_daemon(capture={"monitor": "Virtual-1"}, env=DEBUG)
        self.viewer = session.join(self.daemon)
        if kwin_casts():
            self.viewer.wait_for("format", width=320, height=240)
        self.viewer.wait_for_state(input=True, clipboard=True, resize=False)
        # A window opens where the last click was.
        self.click(0.5, 0.5)
        self.viewer.sync()
        self.window = session.open_window()
        wait_until(self._is_hit, "a click in the window")
        self.catch_up()

    def _is_hit(self):
        self.click(0.25, 0.125)
        self.viewer.sync()
        return [(each["x"], each["y"]) for each in self.window.events("button")][-1:] == [(80, 30)]

    def click(self, x, y):
        self.viewer.send("pointer", x=x, y=y)
        for down in [True, False]:
            self.viewer.send("button", code=LEFT, down=down)

    def catch_up(self, kind="key"):
        """Returns the window's events of that kind so far, and forgets all."""
        self.viewer.tap(KEY_RIGHT_CONTROL)
        self.window.wait_for("key", code=KEY_RIGHT_CONTROL)
        events = self.window.events(kind)
        self.window.forget()
        return events

    def type(self, text):
        for character in text:
            for down in [True, False]:
                self.viewer.send("keysym", code=0x1000000 + ord(character), down=down)
        return self.typed()

    def typed(self):
        return "".join(key["text"] for key in self.catch_up())

    def set_layout(self, number):
        assert self.session.call("/Layouts", "org.kde.KeyboardLayouts.setLayout",
                                 f"uint32:{number}")


@pytest.fixture(scope="module")
def shared_scene():
    with KWinSession(monitors=2, layouts="de,ru") as session:
        yield Scene(session)


@pytest.fixture
def scene(shared_scene):
    shared_scene.catch_up()
    yield shared_scene
    print(shared_scene.session.desktop.logs())  # shown if the test has failed


def test_the_chosen_monitor_is_shown(scene):
    listed = scene.daemon.command("monitors").stdout
    assert "Virtual-0" in listed and "Virtual-1" in listed
    if kwin_casts():
        Screen(scene.viewer).wait_for(
            lambda picture: distance(picture.at(240, 60), colour(0, 255, 0)) <= 3)
        assert scene.daemon.status()["source"] == "wayland"


def test_libei_is_used_where_it_is_built_in(scene):
    has_it = "libei" in scene.session.run(["ldd", scene.session.desktop.punktd]).stdout
    assert (USES_LIBEI in scene.daemon.log) == (has_it and kwin_casts())


@retried
def test_keysyms_follow_the_layout_and_the_lock(scene):
    scene.set_layout(0)
    wait_until(lambda: scene.type("z") == "z", "the German layout")
    with spoilable(REPEAT_DELAY / 2):
        assert scene.type("yÄ@€/") == "yÄ@€/"
        for is_on, typed in [(True, "A"), (True, "A"), (False, "a")]:
            scene.viewer.send("lock", code=KEY_CAPS_LOCK, down=is_on)
            scene.viewer.tap(KEY_A)
            assert scene.type("qQ") == typed + "qQ"
    scene.set_layout(1)
    wait_until(lambda: scene.type("ж") == "ж", "the Russian layout")
    scene.set_layout(0)


def check_scrolling(scene):
    for dx, dy in [(0, 120), (-120, 0), (0, -60)]:
        scene.viewer.send("wheel", dx=dx, dy=dy)
    # GTK divides Wayland's 15 for a notch, and the touchpad's pixels, by 10.
    assert [(step["x"], step["y"]) for step in scene.catch_up("scroll")] == [
        (0, 1.5), (-1.5, 0), (0, -0.5)]


def test_a_notch_and_a_touchpad_scroll_the_right_way_and_far_enough(scene):
    check_scrolling(scene)


def test_the_clipboard_both_ways(scene):
    scene.viewer.paste(SAMPLE)
    scene.catch_up()
    assert scene.window.paste() == SAMPLE
    scene.window.copy(SAMPLE[::-1])
    assert scene.viewer.wait_for(Clipboard).text == SAMPLE[::-1]


@retried
def test_a_daemon_that_stops_lets_go(scene):
    other = scene.session.start_daemon(arguments=["--name", "other"])
    viewer = scene.session.join(other)
    viewer.wait_for_state(input=True)
    viewer.send("key", code=KEY_SHIFT, down=True)
    scene.window.wait_for("key", code=KEY_SHIFT)
    other.stop()
    with spoilable(REPEAT_DELAY / 2):
        scene.viewer.tap(KEY_A)
        assert scene.typed() == "a"


def test_a_headless_kwin_says_that_it_adds_no_monitor(scene):
    other = scene.session.start_daemon(capture={"monitor": "virtual"},
                                       arguments=["--name", "other"])
    other.wait_for_detail("it cannot add monitor virtual")
    other.stop()


def test_a_program_that_is_not_installed_is_told_why(scene):
    desktop = scene.session.desktop
    program = shutil.copy(desktop.punktd, desktop.folder)
    process = desktop.spawn([program, "--name", "other", "--config", "/dev/null"])
    wait_until(lambda: "org.punktd.punktd.desktop" in process.log.read_text(), "the reason")
    desktop.end(process)


@pytest.fixture
def kde_portal(scene):
    scene.session.start_portal()


@retried
def test_through_kdes_own_portal(scene, kde_portal):
    """It shares both monitors as one picture. Beside libei it takes no calls, not even keysyms."""
    other = scene.session.start_daemon(capture={"source": "portal"}, env=DEBUG,
                                       arguments=["--name", "other"])
    portal = copy.copy(scene)
    portal.viewer = scene.session.join(other)
    try:
        portal.viewer.wait_for("format", width=640, height=240)
        portal.viewer.wait_for_state(input=True)
        portal.click(0.75, 0.25)
        assert [(each["x"], each["y"]) for each in portal.catch_up("button")] == [(160, 60)]
        check_scrolling(portal)
        if USES_LIBEI in scene.daemon.log:
            assert USES_LIBEI in other.log
            with spoilable(REPEAT_DELAY / 2):
                assert portal.type("yÄ@") == "yÄ@"
    finally:
        other.stop()


def test_resizes_leave_one_virtual_output_and_keep_the_session():
    with KWinSession() as session:
        daemon = session.start_daemon(env=DEBUG)
        viewer = session.join(daemon)
        viewer.wait_for("format", width=640, height=480)
        for step in range(1, 4):
            viewer.send("resize", width=320 + 16 * step, height=200)
            viewer.wait_for("format", width=320 + 16 * step, height=200)
        for step in range(40):
            viewer.send("resize", width=200 + 4 * step, height=240)
            viewer.sync()
        viewer.send("resize", width=400, height=300)
        viewer.wait_for("format", width=400, height=300)
        wait_until(lambda: re.findall(r"(\S+) +(\d+x\d+)", daemon.command("monitors").stdout)
                   == [("virtual", "400x300")], "one output")
        assert "ended the screen cast" not in daemon.log and daemon.log.count(USES_LIBEI) <= 1
        assert daemon.status()["engine_restarts"] == 0


def test_the_headless_session_offers_no_monitor_that_it_cannot_add():
    with Session("plasma", ["--no-x11", "--monitor", "320x240"]) as session:
        listed = session.desktop.run([session.desktop.punktd, "monitors"]).stdout
        assert re.findall(r"(?m)^(.) (\S+) +(\S+)", listed) == [("*", "Virtual-0", "320x240")]
