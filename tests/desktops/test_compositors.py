"""What is special to niri, Hyprland and KWin 6.7, against a stand-in."""

import contextlib

import numpy
import pytest

from harness import wait_until
from harness.viewer import Viewer
from standin.compositor import KWin, Screencopy
from standin.portal import node_id

SIZE = (150, 100)  # not whole pages
WAYLAND = {"source": "wayland", "node": None}


@pytest.fixture
def screencopy(desktop):
    with contextlib.closing(Screencopy(desktop.runtime / "wayland-0", *SIZE)) as compositor:
        yield compositor


def start_on(compositor, start_daemon, capture=WAYLAND, **sections):
    return start_daemon(env={"WAYLAND_DISPLAY": compositor.path}, capture=capture, **sections)


def wait_for_grey(daemon, grey):
    daemon.wait_for_rgb(numpy.full((SIZE[1], SIZE[0], 3), grey, numpy.uint8))


def test_niri_gets_a_pool_of_just_the_pictures_size(screencopy, start_daemon):
    screencopy.draw(60)
    daemon = start_on(screencopy, start_daemon)
    wait_for_grey(daemon, 60)
    wait_until(lambda: screencopy.waiting, "a request for the next change")
    screencopy.draw(120)
    wait_for_grey(daemon, 120)
    assert screencopy.first_copies == 1


def test_a_change_that_hyprland_forgets_is_fetched_once(screencopy, start_daemon):
    screencopy.add_global("hyprland_toplevel_export_manager_v1", 2)
    daemon = start_on(screencopy, start_daemon)
    for bursts, greys in enumerate([(60, 120), (180, 240)], 1):
        wait_until(lambda: screencopy.waiting, "a request for the next change")
        screencopy.draw(*greys)
        wait_for_grey(daemon, greys[-1])
        assert screencopy.first_copies == 1 + bursts


def test_kwin_6_7_scales_and_places_a_virtual_output(desktop, start_producer, start_daemon):
    start_producer(size=(320, 240))
    with contextlib.closing(KWin(desktop.runtime / "wayland-0", node_id(desktop))) as kwin:
        daemon = start_on(kwin, start_daemon, web={"listen": "127.0.0.1:0"},
                          capture={**WAYLAND, "monitor": "virtual", "size": "320x240"})
        first = wait_until(lambda: kwin.applied, "the first output's scale")[0][0]
        with contextlib.closing(Viewer(daemon.link())) as viewer:
            viewer.wait_for_state(resize=True)
            viewer.send("resize", width=1280, height=960, scale=2)
            wait_until(lambda: kwin.released == [first], "the first output to be released")
            second, *setting = kwin.applied[-1]
            assert second != first and setting == [2, 0, 0]
        daemon.stop()
