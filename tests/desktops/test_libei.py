"""What Mutter's libei does to a client. tests/unit/test_ei.c has the rest."""

import subprocess

import pytest

from desktops.sessions import SIZE, Session
from harness import PUNKTD, wait_until

KEY_A, KEY_Y, KEY_SHIFT, KEY_RIGHT_CONTROL = 30, 21, 42, 97
CONNECTED = "input goes through libei"
LAYOUT = ["dconf", "write", "/org/gnome/desktop/input-sources/sources", "[('xkb', 'de')]"]


def test_a_key_that_is_down_while_the_keymap_changes_is_released():
    def types(code, text):
        window.forget()
        viewer.tap(code)
        viewer.tap(KEY_RIGHT_CONTROL)
        window.wait_for("key", code=KEY_RIGHT_CONTROL)
        return window.events("key")[0]["text"] == text

    if "libei" not in subprocess.check_output(["ldd", PUNKTD], text=True):
        pytest.skip("needs libei")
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
