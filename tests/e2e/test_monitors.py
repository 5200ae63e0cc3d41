"""A viewer's picture, cursor and clicks on a real Mutter, at scale 2 and beside another monitor."""

from collections import deque, namedtuple

import numpy as np
import pytest

from harness import video, wait_until
from remote_desktop import arrange, scales, types_keys, with_scales

RED, GREEN = 63, 173  # luma
LINE_HEIGHT, ARROW_HEIGHT = 10, 20
# Mutter scales no monitor that would be left with less than 800x480.
LARGE, SMALL, OTHER = (1600, 960), (480, 270), "320x200"

# The captured monitor is punktd's own, unless it is `real`. `beside` puts another on its left.
Layout = namedtuple("Layout", "size scale fractions beside real", defaults=[False] * 3)
LAYOUTS = {
    "virtual, scale 2": Layout(LARGE, 2),
    "virtual, second": Layout(SMALL, 1, beside=True),
    "virtual, second, fractional": Layout(LARGE, 2, fractions=True, beside=True),
    "real, second": Layout(SMALL, 1, beside=True, real=True),
    "real, second, scale 2": Layout(LARGE, 2, beside=True, real=True),
    "real, second, fractional": Layout(LARGE, 2, fractions=True, beside=True, real=True),
}


def wait_for_luma(viewer, look, wanted, meanwhile=lambda: None):
    """Waits until look(Y plane) of the viewer's newest picture is as wanted."""
    count, seen = 0, None

    def holds():
        nonlocal count, seen
        meanwhile()
        viewer.sync()
        if len(viewer.frames) > count:
            count = len(viewer.frames)
            start = max(index for index, frame in enumerate(viewer.frames) if frame.keyframe)
            stream = b"".join(frame.data for frame in viewer.frames[start:])
            seen = look(deque(video.pictures(stream), maxlen=1)[0].y.astype(int))
        return seen == wanted

    wait_until(holds, lambda: f"{wanted} instead of {seen}")


def marks(luma):
    """The left, top, right and bottom of all that is not red; empty if there is nothing."""
    rows, columns = np.nonzero(np.abs(luma - RED) > 30)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] if rows.size else []


def set_up(desktop, start_scene, layout):
    """A scene whose terminal fills the captured monitor."""
    def has_cursor_in_the_middle(luma):
        x, y = (side // 2 for side in layout.size)
        return luma.shape[::-1] == layout.size and np.ptp(luma[y:y + 16, x:x + 16]) > 100

    size = "{}x{}".format(*layout.size)
    monitors = [OTHER] * layout.beside + [size] * layout.real
    scene = start_scene(arguments=[word for each in monitors for word in ("--monitor", each)],
                        capture={"monitor": "Meta-1" if layout.real else "virtual"},
                        env=with_scales(desktop, layout.fractions),
                        with_terminal=False)
    if layout.real:
        arrange(scene.bus, layout.scale, transform=0, place=(320, 100))
    elif layout.scale != 1:
        scene.resize(*layout.size, layout.scale)
    wait_until(lambda: scales(scene.bus)[-1:] == [layout.scale], "the scale")
    wait_for_luma(scene.viewer, has_cursor_in_the_middle, True,
                  meanwhile=lambda: scene.viewer.send("pointer", x=0.5, y=0.5))
    scene.open_terminal()
    return scene


def check_clicks(scene, layout):
    width, height = layout.size
    scene.wait_for_pointer(0.25, 0.2, (width // 4, height // 5), within=0)
    for x, y in [(0, 0), (width - 2, 0), (0, height - 2), (width - 2, height - 2)]:
        scene.click(x / width, y / height)
        assert scene.terminal.take_click() == (0, (x, y))


def check_cursor(scene, layout):
    def tip_and_height(luma):
        left, top, _, bottom = marks(luma) or [0] * 4
        return left, top, bottom - top

    def turn_red():
        """Again and again: Mutter can lose the last frame of the window's animation."""
        scene.terminal.show("\033]11;#ff0000\033\\")

    width, height = layout.size
    for x, y in [(width // 4, height // 2), (width - 50, height - 40)]:
        scene.viewer.send("pointer", x=x / width, y=y / height)
        wait_for_luma(scene.viewer, tip_and_height,
                      pytest.approx((x, y, ARROW_HEIGHT * layout.scale), abs=2 * layout.scale),
                      meanwhile=turn_red)
    if layout.beside:
        scene.viewer.send("pointer", x=0.05, y=0.05)
        scene.viewer.send("motion", dx=-200, dy=0)
        wait_for_luma(scene.viewer, marks, [])


def check_changes(scene, layout):
    """Each is drawn once, on a still screen, so nothing later makes up for one that was missed."""
    def is_one_green_line(luma):
        """From edge to edge. An older foot does not scale the line's height."""
        green = np.abs(luma[:, :-8] - GREEN) <= 30
        rows = green.all(axis=1).sum()
        return rows in (LINE_HEIGHT, LINE_HEIGHT * layout.scale) and rows == green.any(axis=1).sum()

    def marks_but_the_cursor(luma):
        return marks(luma[:, :-8])

    scene.viewer.send("pointer", x=1, y=1)
    wait_for_luma(scene.viewer, marks_but_the_cursor, [])
    for row in [999, 12, 1]:
        scene.terminal.show(f"\033[{row}H\033[48;2;0;255;0m\033[K")
        wait_for_luma(scene.viewer, is_one_green_line, True)
        scene.terminal.show("\033[m\033[K")
        wait_for_luma(scene.viewer, marks_but_the_cursor, [])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@types_keys
def test_cursor_changes_and_clicks(bare_desktop, start_scene, layout):
    scene = set_up(bare_desktop, start_scene, layout)
    # Clicks come last: after one, Mutter 48 takes no cursor from foot.
    check_cursor(scene, layout)
    check_changes(scene, layout)
    check_clicks(scene, layout)
