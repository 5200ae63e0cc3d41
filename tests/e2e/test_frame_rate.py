"""A desktop that draws at every refresh reaches a viewer at `fps`, and evenly."""

import contextlib
import sys

import dbus
import numpy as np
import pytest

from harness.mutter import Mutter
from harness.viewer import Frame
from standin.portal import Portal, node_id
from web_fixtures import sections

pytestmark = [pytest.mark.alone, pytest.mark.usefixtures("patient_clock")]

FRAMES, TOLERANCE = 300, 0.03
SCREEN_CAST, VIRTUAL = "org.gnome.Mutter.ScreenCast", 4
# Mutter paints a real monitor's frame again to record it, just after the refresh. A window that
# drew sooner than that would at times be recorded one frame ahead, and then twice alike.
COUNTER = [sys.executable, "-c", """
import gi, time
gi.require_version("Gtk", "3.0")
from gi.repository import Gtk

def count(label, clock):
    time.sleep(0.002)
    label.set_text(str(clock.get_frame_counter()))
    return True

window = Gtk.Window(child=Gtk.Label())
window.get_child().add_tick_callback(count)
window.fullscreen()
window.show_all()
Gtk.main()
"""]


def frames_for(viewer, seconds):
    viewer.sync()
    frames = [viewer.wait_for(Frame)]
    while frames[-1].sent - frames[0].sent < 1000 * seconds:
        frames.append(viewer.wait_for(Frame))
    return frames


def assert_paced(viewer, fps):
    # The window's animation, and the links that set up the monitor.
    while len(frames_for(viewer, 0.5)) < 8:
        pass
    frames_for(viewer, 1)
    frames = frames_for(viewer, FRAMES / fps)
    gaps = np.diff([frame.drawn for frame in frames if frame.drawn]) / 1000
    assert 1 / gaps.mean() == pytest.approx(fps, rel=TOLERANCE)
    assert np.mean(np.abs(gaps * fps - 1) < 0.3) >= 0.95, np.round(gaps * 1000)


def config(fps, **capture):
    return {**sections(video={"fps": fps}),
            "capture": {"source": None, "node": None, "size": "256x160", **capture}}


def watch_counter(mutter, daemon, join):
    viewer = join(daemon.link())
    viewer.wait_for(Frame)
    mutter.spawn(COUNTER)
    return viewer


def test_a_virtual_monitor_at_each_rate_and_size_in_turn(desktop, start_daemon, join):
    mutter, daemon = Mutter(desktop), start_daemon(**config(60))
    viewer = watch_counter(mutter, daemon, join)
    assert_paced(viewer, 60)
    # The monitor stays, so its rate has to change with no change of size.
    for fps in (30, 120):
        assert daemon.reload(**config(fps)).returncode == 0
        assert_paced(viewer, fps)
    viewer.send("resize", width=240, height=176)
    assert_paced(viewer, 120)
    assert {picture.size for picture in viewer.pictures()} == {(256, 160), (240, 176)}


@pytest.mark.parametrize("fps", [60, 30])
def test_a_monitor_that_has_60_hertz(desktop, start_daemon, join, fps):
    mutter = Mutter(desktop, "--virtual-monitor", "256x160")
    assert_paced(watch_counter(mutter, start_daemon(**config(fps)), join), fps)


@contextlib.contextmanager
def virtual_cast(desktop):
    """Does what GNOME's back end does for the portal, and gives the node."""
    address = desktop.env["DBUS_SESSION_BUS_ADDRESS"]
    with contextlib.closing(dbus.bus.BusConnection(address)) as bus:
        service = bus.get_object(SCREEN_CAST, "/org/gnome/Mutter/ScreenCast")
        path = dbus.Interface(service, SCREEN_CAST).CreateSession({})
        session = dbus.Interface(bus.get_object(SCREEN_CAST, path), f"{SCREEN_CAST}.Session")
        session.RecordVirtual({})
        session.Start()
        yield node_id(desktop, "mutter")


def test_a_virtual_monitor_through_the_portal(desktop, start_daemon, join):
    mutter = Mutter(desktop)
    with virtual_cast(desktop) as node:
        Portal(desktop, node=node, sources=VIRTUAL, source_type=VIRTUAL)
        daemon = start_daemon(**config(90, source="portal", monitor="virtual"))
        assert_paced(watch_counter(mutter, daemon, join), 90)
        daemon.stop()


def test_a_wlroots_portal_that_starts_no_cycles(start_producer, start_server, join):
    producer = start_producer(follows=True, env={"PIPEWIRE_PROPS": "{media.name=xdpw-stream-a}"})
    viewer = join(start_server().link())
    producer.start_run(rate=60)
    assert_paced(viewer, 60)
