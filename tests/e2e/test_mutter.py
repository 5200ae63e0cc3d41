"""The screen of a real headless Mutter."""

import contextlib
import os
import signal

import numpy as np
import pytest

from harness import TIMEOUT, video, wait_until
from harness.processes import held
from private_desktop import JOIN, TEST_CARD, PrivateDesktop
from remote_desktop import arrange, private_bus, remote_session

RED, GREEN = (63, 102, 240), (173, 42, 26)
INTROSPECTABLE = "org.freedesktop.DBus.Introspectable"


@pytest.fixture
def start_capture(start_cpu_daemon):
    def start(**capture):
        return start_cpu_daemon(wrapper=JOIN, capture={"source": None, "node": None,
                                                       "size": "480x270", **capture})
    return start


def wait_for_test_card(daemon, size):
    # Not the bottom right corner, where Mutter parks the pointer.
    width, height = size
    edges = {(0, 0): GREEN, (width - 1, 0): RED, (0, height - 1): RED,
             (width // 4, height - 1): RED, (width - 1, height // 4): RED}
    insides = {(20, 20): GREEN, (width // 4, height // 2): RED}

    def error(picture, points):
        found = [picture.at(*point) for point in points]
        return np.abs(np.subtract(found, list(points.values()))).max()

    # The window's animation leaves the encoder some ringing at the edges.
    daemon.wait_for_picture(lambda picture: picture.size == size and error(picture, edges) <= 16
                            and error(picture, insides) <= 3)


@pytest.mark.parametrize("own_monitor, monitor, size", [
    (["--monitor", "640x400"], "auto", (640, 400)),
    (["--monitor", "640x400", "--monitor", "320x200"], "Meta-0", (640, 400)),
], ids=["primary", "by connector"])
def test_colours_and_geometry(bare_desktop, start_capture, own_monitor, monitor, size):
    PrivateDesktop(bare_desktop, *own_monitor, *TEST_CARD)
    daemon = start_capture(monitor=monitor)
    wait_for_test_card(daemon, size)
    daemon.stop()
    assert {picture.size for picture in video.decode(daemon.recording)} == {size}


def test_a_virtual_monitor_beside_a_real_one(bare_desktop, start_capture):
    PrivateDesktop(bare_desktop, "--monitor", "640x400", *TEST_CARD)
    start_capture(monitor="virtual").wait_for_picture(lambda picture: picture.size == (480, 270))


def test_a_missing_connector_is_waited_for(bare_desktop, start_capture):
    PrivateDesktop(bare_desktop, "--monitor", "640x400", *TEST_CARD)
    daemon = start_capture(monitor="DP-7")
    daemon.wait_for(lambda status: status["state"] == "waiting" and "DP-7" in status["detail"])
    assert daemon.recorded() == b""


def test_a_monitor_that_changes_before_its_stream_has_a_node(bare_desktop, start_cpu_daemon):
    def has_stream():
        service = bus.get_object("org.gnome.Mutter.ScreenCast", "/org/gnome/Mutter/ScreenCast")
        return 'name="Stream"' in service.Introspect(dbus_interface=INTROSPECTABLE)

    pipewire = PrivateDesktop(bare_desktop, "--monitor", "640x400", *TEST_CARD).find("pipewire")
    with private_bus(bare_desktop) as bus, held(pipewire):
        # Only a session with input outlasts its stream.
        daemon = start_cpu_daemon(wrapper=JOIN, capture={"source": None, "node": None},
                                  web={"listen": "127.0.0.1:0"})
        wait_until(has_stream, "Mutter's stream")
        arrange(bus, scale=1, transform=1)
    daemon.wait_for_picture(lambda picture: picture.size == (400, 640))


def test_a_desktop_that_starts_late_and_restarts_is_found(bare_desktop, start_capture):
    daemon = start_capture()
    for arguments, size in [([], (480, 270)), (["--monitor", "640x400"], (640, 400))]:
        daemon.wait_for(lambda status: status["state"] == "waiting")
        private = PrivateDesktop(bare_desktop, *arguments, *TEST_CARD)
        wait_for_test_card(daemon, size)
        private.process.terminate()
        assert private.process.wait(TIMEOUT) == 0


def test_the_terminal_appears_with_the_monitor_and_outlives_the_daemon(bare_desktop, start_capture):
    def shows_text(picture):
        below_title = picture.y[30:60, :100]
        return np.median(below_title) < 60 and below_title.max() > 150

    private = PrivateDesktop(bare_desktop)
    assert not private.find("foot")
    terminals = set()
    for _ in range(2):
        daemon = start_capture()
        daemon.wait_for_picture(shows_text)
        terminals.add(private.find("foot"))
        daemon.stop()
    assert len(terminals) == 1


def test_the_virtual_monitor_stays_while_the_daemon_is_idle(bare_desktop, start_cpu_daemon):
    private = PrivateDesktop(bare_desktop)
    daemon = start_cpu_daemon(wrapper=JOIN, config="[capture]\nsize = 480x270\n")
    daemon.wait_for(lambda status: status["state"] == "idle" and not status["engine_pid"])
    private.wait_for("sh")
    assert "Removed virtual monitor" not in private.log


@contextlib.contextmanager
def remote_pointer(desktop):
    """Gives a function that puts the private desktop's pointer at a place."""
    with private_bus(desktop) as bus:
        session = remote_session(bus)

        def move(x, y):
            session.NotifyPointerMotionRelative(-1e4, -1e4)
            session.NotifyPointerMotionRelative(float(x), float(y))
        yield move


def centre_of_marks(picture):
    """The middle of all that is not red, right of the test card's green block."""
    rows, columns = np.nonzero(np.abs(picture.y[:, 100:].astype(int) - RED[0]) > 30)
    if not rows.size:
        return None
    return 100 + (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2


def has_cursor(picture, place):
    # The terminal's cursor is a text bar, whose hotspot is its middle.
    return np.allclose(centre_of_marks(picture) or (0, 0), place, atol=2)


def wait_for_cursor(daemon, place):
    daemon.wait_for_picture(lambda picture: has_cursor(picture, place),
                            lambda picture: f"a cursor at {centre_of_marks(picture)}")


def enter_terminal(daemon, move, place):
    """The first move makes the pointer, and the terminal misses those before it has bound that."""
    def arrived():
        move(*place)
        return has_cursor(daemon.wait_for_picture(lambda picture: True), place)

    wait_until(arrived, "the terminal's cursor")


def replace_engine(daemon):
    daemon.restarts_expected = True
    os.kill(daemon.status()["engine_pid"], signal.SIGKILL)
    wait_until(lambda: video.keyframe_flags(daemon.recording).count(True) > 1, "a keyframe")


def test_the_cursor_follows_the_pointer_on_a_real_monitor(bare_desktop, start_capture):
    PrivateDesktop(bare_desktop, "--monitor", "480x270", *TEST_CARD)
    daemon = start_capture()
    wait_for_test_card(daemon, (480, 270))
    with remote_pointer(bare_desktop) as move:
        enter_terminal(daemon, move, (300, 50))
        for place in [(200, 100), (351, 183)]:
            move(*place)
            wait_for_cursor(daemon, place)


def test_a_new_engine_gets_a_picture_of_a_still_screen(bare_desktop, start_capture):
    PrivateDesktop(bare_desktop, *TEST_CARD)
    daemon = start_capture()
    wait_for_test_card(daemon, (480, 270))
    (bare_desktop.folder / "still").touch()
    wait_until(lambda: not (bare_desktop.folder / "still").exists(), "the last redraw")
    replace_engine(daemon)
    wait_for_test_card(daemon, (480, 270))


def test_a_new_engine_still_has_the_cursor(bare_desktop, start_capture):
    PrivateDesktop(bare_desktop, *TEST_CARD)
    daemon = start_capture()
    wait_for_test_card(daemon, (480, 270))
    with remote_pointer(bare_desktop) as move:
        enter_terminal(daemon, move, (200, 100))
        replace_engine(daemon)
        wait_for_cursor(daemon, (200, 100))
