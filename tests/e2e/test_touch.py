"""Touch, the pen and fine scrolling, on a real headless Mutter and through the real portal."""

import re
import shutil

import pytest

from harness import wait_until
from harness.parts import Driver
from private_desktop import JOIN, PrivateDesktop
from standin.portal import Portal, node_id

BTN_LEFT, PEN_TOUCHES = 272, 1
WIDTH, HEIGHT = 640, 480  # of wev's window, which so fills the monitor


class Window:
    """wev, which prints the events that it gets."""

    def __init__(self, desktop):
        self._log = desktop.spawn([*JOIN, "stdbuf", "-oL", "wev"]).log
        self._taken = 0

    def unread(self):
        return self._log.read_text()[self._taken:]

    def take(self, pattern):
        """Skips to the next match, and returns its numbers."""
        match = wait_until(lambda: re.search(pattern, self.unread()), pattern)
        self._taken += match.end()
        return [float(group) for group in match.groups()]


@pytest.fixture
def scene(bare_desktop):
    if not shutil.which("wev"):
        pytest.skip("needs wev")
    PrivateDesktop(bare_desktop, "--monitor", f"{WIDTH}x{HEIGHT}", "--no-x11", "sleep", "600")
    driver = Driver(bare_desktop, JOIN)
    driver.do("desktop")
    wait_until(lambda: driver.ask("input") == "1", "input")
    window = Window(bare_desktop)

    def has_come_to_rest():
        for x in [0.5, 0.25]:
            driver.send("to", 0, 0, x, 0.25)
        return "x, y: 160.000000, 120.000000" in window.unread()

    wait_until(has_come_to_rest, "the window")
    return driver, window


def test_fingers_the_pen_and_parts_of_a_notch(scene):
    driver, window = scene
    place = r"x, y: ([\d.]+), ([\d.]+)"
    # No pen reaches a headless desktop, so it is the pointer.
    driver.send("pen", PEN_TOUCHES, 1, 0.75, 0.75, 0.5)
    window.take(r"wl_pointer\] motion:.* x, y: 480.0+, 360.0+")
    assert window.take(r"button: (\d+) .*state: (\d)") == [BTN_LEFT, 1]
    driver.send("pen", 0, 0)
    assert window.take(r"button: (\d+) .*state: (\d)") == [BTN_LEFT, 0]

    # Mutter tells a window as old as this one of each part, but adds their values up for it.
    for x, y, notch in [(0, 0.25, "0 (vertical), value: 10.0"),
                        (-0.25, 0, "1 (horizontal), value: -10.0")]:
        for _ in range(4):
            driver.send("wheel", 0, 0, x, y)
        wait_until(lambda: window.unread().count("wl_pointer] frame") >= 4
                   and window.unread().count(notch) == 1, "four parts that make a notch")
        window.take("(?s).*")

    # The very first touch, which makes the touchscreen, is not lost.
    driver.send("touch", 70000, 1, 0.25, 0.5)
    driver.send("touch", 70000, 1, 0.5, 0.5, holder=1)
    first, *at = window.take(rf"wl_touch\] down:.* id: (\d+); {place}")
    assert at == [160, 240]
    second, *at = window.take(rf"wl_touch\] down:.* id: (\d+); {place}")
    assert at == [320, 240] and first != second
    driver.send("touch", 70000, 1, 0.75, 0.25)
    assert window.take(rf"wl_touch\] motion:.* id: (\d+); {place}") == [first, 480, 120]
    driver.do("leave", 1)
    assert window.take(r"wl_touch\] up:.* id: (\d+)") == [second]
    driver.send("touch", 70000, 0)
    assert window.take(r"wl_touch\] up:.* id: (\d+)") == [first]


@pytest.mark.parametrize("has_touch", [True, False])
def test_through_the_portal(desktop, producer, has_touch):
    node = node_id(desktop)
    portal = Portal(desktop, node=node, devices=7, granted=7 if has_touch else 3, size=[800, 400])
    driver = Driver(desktop)
    driver.do("desktop")
    wait_until(lambda: driver.ask("input") == "1", "input")
    for fields in [(1, 0.25, 0.5), (1, 0.5, 0.5), (0,)]:
        driver.send("touch", 9, *fields)
    for _ in range(3):
        driver.send("wheel", 0, 0, 0, -0.4)
    calls = [["TouchDown", node, 0, 200, 200], ["TouchMotion", node, 0, 400, 200], ["TouchUp", 0]]
    if not has_touch:
        calls = [["PointerMotionAbsolute", node, 200, 200], ["PointerButton", BTN_LEFT, 1],
                 ["PointerMotionAbsolute", node, 400, 200], ["PointerButton", BTN_LEFT, 0]]
    calls.append(["PointerAxisDiscrete", 0, -1])
    portal.wait_for("input", len(calls))
    assert [each["call"] for each in portal.events("input")] == calls
