"""What Mutter's libei does to a client. tests/unit/test_ei.c has the rest."""

import subprocess

import numpy as np
import pytest

from desktops.screen import Screen, distance
from desktops.sessions import SIZE, Session
from harness import PUNKTD, wait_until
from harness.keys import KEY_A, KEY_RIGHT_CONTROL, KEY_SHIFT, KEY_Y

CONNECTED = "input goes through libei"
LAYOUT = ["dconf", "write", "/org/gnome/desktop/input-sources/sources", "[('xkb', 'de')]"]


@pytest.fixture(autouse=True)
def libei():
    if "libei" not in subprocess.check_output(["ldd", PUNKTD], text=True):
        pytest.skip("needs libei")


def tip(picture):
    """Of the cursor, on a plain background."""
    rows, columns = np.nonzero(np.abs(picture.y.astype(int) - int(picture.y[-1, 0])) > 40)
    return (columns.min(), rows.min()) if rows.size else (0, 0)


def test_the_pointer_finds_the_viewers_monitor_among_two_of_one_size():
    with Session("mutter", ["--no-x11", *["--monitor", "320x240"] * 2]) as session:
        daemon = session.start_daemon(env={"PUNKTD_DEBUG": 1})
        first, second = Screen(session.join(daemon)), Screen(session.join(daemon))
        second.viewer.send("settings", monitor="Meta-1")
        daemon.wait_for(lambda status: len(status["streams"]) == 2)
        daemon.wait_for_log(CONNECTED)
        for screen, place in [(second, (80, 30)), (first, (200, 100)), (second, (40, 150))]:
            screen.wait_for(
                lambda picture: screen.point(*place) or distance(tip(picture), place) <= 2, tip)


def test_a_key_that_is_down_while_the_keymap_changes_is_released():
    def types(code, text):
        window.forget()
        viewer.tap(code)
        viewer.tap(KEY_RIGHT_CONTROL)
        window.wait_for("key", code=KEY_RIGHT_CONTROL)
        return window.events("key")[0]["text"] == text

    with Session("gnome", ["--no-x11", "--monitor", "{}x{}".format(*SIZE)]) as session:
        daemon = session.start_daemon(env={"PUNKTD_DEBUG": 1})
        viewer = session.join(daemon)
        daemon.wait_for_log(CONNECTED)
        session.wait_until_loaded()
        window = session.open_window()
        wait_until(lambda: viewer.tap(KEY_RIGHT_CONTROL) or viewer.sync() and window.events("key"),
                   "the focus")
        viewer.send("key", code=KEY_SHIFT, down=True)
        window.wait_for("key", code=KEY_SHIFT)
        connections = daemon.log.count(CONNECTED)
        assert session.run(LAYOUT).returncode == 0
        wait_until(lambda: viewer.sync() and daemon.log.count(CONNECTED) > connections,
                   "a new connection")
        viewer.send("key", code=KEY_SHIFT, down=False)
        assert types(KEY_Y, "z")
        # Mutter ignores the press of a key that it counts as down.
        viewer.send("key", code=KEY_SHIFT, down=True)
        window.wait_for("key", code=KEY_SHIFT)
        assert types(KEY_A, "A")
