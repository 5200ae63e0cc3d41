"""The same checks on every kind of desktop, each with `source = auto`."""

import os
import signal
import time

import numpy as np
import pytest

from desktops.kwin import KWinSession
from desktops.screen import LEFT, MIDDLE, RIGHT, Screen, colour, distance
from desktops.sessions import SIZE, Session
from harness import TIMEOUT, mutter, wait_until
from harness.keys import KEY_A, KEY_ENTER, KEY_RIGHT_CONTROL, KEY_SHIFT
from harness.processes import freeze
from harness.stalls import retried, spoilable
from harness.viewer import Clipboard, Frame
from remote_desktop import REPEAT_DELAY

KINDS = ["mutter", "gnome", "sway", "x11", "kwin"]
QUARTERS = [colour(255, 0, 0), colour(0, 255, 0), colour(0, 0, 255), colour(255, 255, 255)]
SAMPLE = "naïve 日本 🙂"


class Scene:
    """A desktop that the test window fills, and a viewer with control."""

    def __init__(self, session, *window_arguments):
        self.session, self._scale = session, 1
        self.daemon = session.start_daemon()
        self.viewer = session.join(self.daemon, width=SIZE[0], height=SIZE[1])
        self.screen = Screen(self.viewer)
        self.viewer.wait_for("format", width=SIZE[0], height=SIZE[1])
        self.viewer.wait_for_state(state="streaming", input=True, clipboard=True, resize=True)
        session.wait_until_loaded()
        self.window = session.open_window(*window_arguments)
        self.wait_for_window(*SIZE)

    def wait_for_window(self, width, height, scale=1, hidden_rows=0):
        """Until it has come to rest: while it opens, it is drawn and hit elsewhere."""
        def is_hit():
            self.screen.click(*place)
            self.viewer.sync()
            clicks = self.window.events("button")
            return clicks and distance((clicks[-1]["x"], clicks[-1]["y"]), place) == 0

        place = (width // 8, height // 8)
        self.window.wait_for("size", width=width, height=height + hidden_rows, scale=scale)
        self.screen.point(*place)
        self.screen.wait_for(lambda picture: picture.size == (width, height)
                             and distance(corners(picture), [QUARTERS] * 2) <= 24, corners)
        wait_until(is_hit, lambda: f"a click at {place}: {self.window.events('button')[-1:]}")
        self.catch_up()

    def catch_up(self):
        """Returns the window's events of each kind so far, and forgets them."""
        self.viewer.tap(KEY_RIGHT_CONTROL)  # it does not repeat
        self.window.wait_for("key", code=KEY_RIGHT_CONTROL)
        events = {kind: self.window.events(kind) for kind in ["button", "scroll"]}
        self.window.forget()
        return events

    def resize(self, width, height, scale=1):
        # X11 has no scale: its monitor gets fewer pixels instead.
        more = scale if self.session.kind == "x11" else 1
        self.viewer.send("resize", width=width * more, height=height * more, scale=scale)
        scale //= more
        self.viewer.wait_for("format", width=width, height=height)
        hidden_rows = scale < self._scale and self.session.kind in ["mutter", "gnome"]
        if scale != self._scale:
            # Mutter 43 does not fit a window that is already full-screen to the new scale.
            self.window.wait_for("size", scale=scale)
            self.session.desktop.end(self.window.process)
            self.window = self.session.open_window()
            self._scale = scale
        self.wait_for_window(width, height, scale, hidden_rows)


def start(kind, *arguments):
    return KWinSession() if kind == "kwin" else Session(kind, *arguments)


def corners(picture):
    """The colours in the picture's corners, and then around its middle."""
    width, height = picture.size
    return [[picture.at(x, y) for y in ys for x in xs] for xs, ys in [
        ((2, width - 3), (2, height - 3)),
        ((width // 2 - 3, width // 2 + 2), (height // 2 - 3, height // 2 + 2))]]


@pytest.fixture(scope="module", params=KINDS)
def shared_scene(request):
    with start(request.param) as session:
        yield Scene(session)


@pytest.fixture
def scene(shared_scene):
    shared_scene.catch_up()
    yield shared_scene
    print(shared_scene.session.desktop.logs())  # shown if the test has failed


def test_colours(scene):
    def middles(picture):
        return [picture.at(x * SIZE[0] // 4, y * SIZE[1] // 4) for y in (1, 3) for x in (1, 3)]

    scene.screen.wait_for(lambda picture: distance(middles(picture), QUARTERS) <= 3, middles)


def test_a_screenshot_has_the_windows_own_colours(scene):
    picture = scene.daemon.screenshot()
    assert picture.shape == (SIZE[1], SIZE[0], 3)
    assert [list(picture[y * SIZE[1] // 4, x * SIZE[0] // 4]) for y in (1, 3) for x in (1, 3)] == [
        [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]


def test_the_cursor_follows_the_pointer(scene):
    def tip(picture):
        """Of the arrow, as the top left corner of all that is not green in that quarter."""
        left = SIZE[0] // 2 + 8
        part = picture.y[8:SIZE[1] // 2 - 8, left:-8].astype(int)
        rows, columns = np.nonzero(np.abs(part - QUARTERS[1][0]) > 40)
        return (left + columns.min(), 8 + rows.min()) if rows.size else (0, 0)

    for place in [(400, 60), (531, 173)]:
        scene.screen.point(*place)
        scene.screen.wait_for(lambda picture: distance(tip(picture), place) <= 2, tip)
    scene.screen.point(80, 60)
    scene.screen.wait_for(lambda picture: tip(picture) == (0, 0), tip)


@retried
def test_typing_by_place_and_by_character(scene):
    scene.catch_up()
    scene.viewer.tap(KEY_A)
    for code, down in [(KEY_SHIFT, True), (KEY_A, True), (KEY_A, False), (KEY_SHIFT, False)]:
        scene.viewer.send("key", code=code, down=down)
    for character in "Hi!":
        for down in [True, False]:
            scene.viewer.send("keysym", code=ord(character), down=down)
    scene.viewer.tap(KEY_ENTER)
    scene.window.wait_for("key", name="Return")
    with spoilable(REPEAT_DELAY / 2):
        assert "".join(key["text"] for key in scene.window.events("key")).rstrip("\r") == "aAHi!"


def check_clicks(scene, places):
    for place, button in zip(places, [LEFT, MIDDLE, RIGHT]):
        scene.screen.click(*place, button)
    clicks = scene.catch_up()["button"]
    assert [click["button"] for click in clicks] == [1, 2, 3]
    assert distance([(click["x"], click["y"]) for click in clicks], places) <= 1


def test_clicks(scene):
    check_clicks(scene, [(20, 450), (333, 111), (620, 50)])


@pytest.mark.parametrize("notches", [1, 0.75], ids=["wheel", "touchpad"])
def test_scrolling_goes_the_way_that_it_was_sent(scene, notches):
    for x, y in [(0, 1), (0, -1), (1, 0), (-1, 0)]:
        for _ in range(4):
            scene.viewer.send("wheel", dx=int(x * notches * 120), dy=int(y * notches * 120))
        scene.viewer.send("wheel", dx=0, dy=0)
        scene.window.wait_for("scroll")
        steps = scene.catch_up()["scroll"]
        assert {(np.sign(step["x"]), np.sign(step["y"])) for step in steps} == {(x, y)}


def test_the_clipboard_both_ways(scene):
    scene.viewer.paste(SAMPLE)
    scene.catch_up()
    assert scene.window.paste() == SAMPLE
    scene.window.copy(SAMPLE[::-1])
    assert scene.viewer.wait_for(Clipboard).text == SAMPLE[::-1]
    assert "日" not in scene.daemon.log


def test_the_monitor_follows_the_viewer(scene):
    scene.resize(832, 400)
    check_clicks(scene, [(20, 380), (500, 111), (810, 50)])
    scene.resize(*SIZE)


def test_clicks_at_scale_2(scene):
    scene.resize(1600, 960, 2)
    check_clicks(scene, [(40, 900), (666, 222), (1560, 100)])
    scene.resize(*SIZE)


@pytest.mark.alone
@pytest.mark.parametrize("kind", KINDS)
@retried
def test_a_killed_compositor_is_shown_within_a_second_of_its_return(kind):
    # With a monitor of its own, GNOME Shell's start does not depend on punktd.
    with start(kind, ["--no-x11", *["--monitor", "640x480"] * (kind == "gnome")]) as session:
        daemon = session.start_daemon()
        viewer = session.join(daemon, width=SIZE[0], height=SIZE[1])
        viewer.wait_for(Frame)
        os.kill(session.pid, signal.SIGKILL)
        session.process.wait(TIMEOUT)
        viewer.wait_for("state", state="waiting")
        session.start()
        session.wait_until_loaded()
        returned = time.monotonic()
        viewer.wait_for("state", state="streaming")
        frame = viewer.wait_for(Frame)
        with spoilable(0.3, in_all=True):
            assert frame.received / 1000 - returned < 1
        viewer.wait_for_state(input=True, clipboard=True)


def test_a_window_that_is_slow_to_notice_the_keyboard_gets_keys():
    with Session("sway") as session:
        window = session.open_window()
        wait_until(lambda: "Test window" in session.run(["swaymsg", "-t", "get_tree"]).stdout,
                   "the window to have the focus")
        freeze(window.process.pid)
        viewer = session.join(session.start_daemon())
        viewer.wait_for_state(state="streaming", input=True)
        window.process.send_signal(signal.SIGCONT)
        window.process.write_line("sync")
        window.wait_for("synced")
        viewer.tap(KEY_A)
        window.wait_for("key", code=KEY_A)


def test_a_maximised_window_fits_at_each_density():
    """Mutter can leave it at twice or half its size if the monitor's scale changes and its size
    does not, in the desktop's units or in pixels."""
    def last_size():
        return scene.window.events("size")[-1:]

    with Session("mutter") as session:
        scene = Scene(session, "maximised")
        for width, height, scale in [(800, 500, 1), (1600, 1000, 2), (1640, 1040, 2), (820, 520, 1),
                                     (1640, 1040, 1), (1640, 1040, 2)]:
            scene.viewer.send("resize", width=width, height=height, scale=scale)
            fit = {"event": "size", "width": width, "height": pytest.approx(height, abs=2),
                   "scale": scale}
            wait_until(lambda: last_size() == [fit], lambda: f"{fit} instead of {last_size()}")


@pytest.mark.alone
@retried
def test_a_slow_full_screen_window_stays_in_place_on_a_dense_screen():
    if mutter.version() < 47:
        pytest.skip("needs Mutter 47: older ones do not fit such a window to a new scale")
    with Session("mutter") as session:
        scene = Scene(session, "slow")
        for width, height in [(1600, 1000), (1640, 1040), (1600, 960)]:
            scene.viewer.send("resize", width=width, height=height, scale=2)
            with spoilable(0.1, in_all=True):  # what the window leaves of punktd's delay
                scene.wait_for_window(width, height, 2)


@pytest.mark.alone
@retried
def test_a_stop_in_the_middle_of_a_resize_leaves_mutter_running():
    with Session("mutter") as session, spoilable(0.2, in_all=True):
        scene = Scene(session)
        for delay in [0.004, 0.008, 0.016, 0.032, 0.064]:
            scene.viewer.send("resize", width=1600, height=1000, scale=1)
            time.sleep(delay)
            scene.daemon.process.terminate()
            assert scene.daemon.wait_for_exit() == 0
            session.desktop.end(scene.window.process)
            scene = Scene(session)
