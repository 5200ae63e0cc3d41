"""Clients that choose their monitor, and a headless desktop's own monitor as it follows them."""

import json
import re

import numpy as np
import pytest

from desktops.screen import Screen
from desktops.sessions import Session
from harness import wait_until
from harness.keys import KEY_RIGHT_CONTROL
from harness.processes import descendants, is_alive, name
from harness.viewer import Frame, Viewer
from remote_desktop import DISPLAY_CONFIG, keep_devices, private_bus

FIRST, SECOND = (320, 200), (480, 272)
NO_DRIVERS = {"CUDA_VISIBLE_DEVICES": "", "__EGL_VENDOR_LIBRARY_FILENAMES": "/dev/null",
              "VK_DRIVER_FILES": "/dev/null", "VK_ICD_FILENAMES": "/dev/null"}


def options(*sizes):
    return ["--no-x11", *(word for size in sizes for word in ("--monitor", "{}x{}".format(*size)))]


def monitors(daemon):
    result = daemon.command("monitors", "--json", "--config", daemon.config)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def wait_for_modes(daemon, *wanted):
    def modes():
        return [(each["width"], each["height"], round(each["rate"])) for each in monitors(daemon)]

    wait_until(lambda: modes() == list(wanted), lambda: f"{wanted}, not {modes()}")


def wait_for_size(viewer, size):
    viewer.wait_for("format", width=size[0], height=size[1])
    viewer.wait_for(Frame)


def shown(daemon):
    return sorted(stream["monitor"] or "" for stream in daemon.status()["streams"])


def count_engines(daemon):
    return sum(name(pid) == "punktd-engine" and is_alive(pid)
               for pid in descendants(daemon.process.pid))


def wait_for_click(viewer, window, x, y):
    """Again and again: a window that opens is hit elsewhere."""
    def is_hit():
        Screen(viewer).click(x, y)
        viewer.sync()
        return any((each["x"], each["y"]) == pytest.approx((x, y), abs=0.1)
                   for each in window.events("button"))

    wait_until(is_hit, lambda: f"a click at {x}, {y}: {window.events('button')[-1:]}")


def wait_for_cursor(viewer, x, y):
    screen = Screen(viewer)
    screen.point(x, y)
    screen.wait_for(lambda picture: np.ptp(picture.y[y:y + 16, x:x + 16]) > 100)


def turn_on(bus, *names):
    """These monitors of Mutter's, from left to right, and no other."""
    display = bus.get_object(DISPLAY_CONFIG, "/" + DISPLAY_CONFIG.replace(".", "/"))
    serial, found, *_ = display.GetCurrentState(dbus_interface=DISPLAY_CONFIG)
    modes = {connector: mode for (connector, *_), [mode], _ in found}
    layout = [(sum(modes[left][1] for left in names[:index]), 0, 1, 0, index == 0,
               [(each, modes[each][0], {})]) for index, each in enumerate(names)]
    display.ApplyMonitorsConfig(serial, 1, layout, {}, dbus_interface=DISPLAY_CONFIG)


@pytest.mark.parametrize("kind", ["mutter", "sway"])
def test_two_viewers_see_and_click_on_two_monitors(kind):
    with Session(kind, options(FIRST, SECOND)) as session:
        daemon = session.start_daemon(capture={"size": None})
        one, two = session.join(daemon), session.join(daemon)
        for viewer in one, two:
            viewer.wait_for(Frame)
            viewer.wait_for_state(state="streaming", input=True)
        first, second = sorted(monitors(daemon), key=lambda each: not each["chosen"])
        sizes = [(each["width"], each["height"]) for each in (first, second)]
        assert sorted(sizes) == [FIRST, SECOND] and not second["chosen"]
        names = [first["name"], second["name"]]

        offer = two.latest.get("monitors") or two.wait_for("monitors")
        assert (sorted(offer["list"]), offer["shown"]) == (sorted(names), names[0])
        Screen(one).click(40, 50)  # sway opens windows where the last click was
        one.sync()
        window = session.open_window()

        if kind == "mutter":  # sway 1.7 cannot turn a headless output off
            with private_bus(session.desktop) as bus:
                turn_on(bus, names[0])
                two.wait_for("monitors", list=[])
                two.send("settings", monitor=names[1])
                two.sync()
                assert shown(daemon) == names[:1]
                turn_on(bus, *names)
        else:
            two.send("settings", monitor=names[1])
        wait_for_size(two, sizes[1])
        assert shown(daemon) == sorted(names)

        # The window is on the first monitor, and the second shows nothing but the cursor.
        wait_for_click(one, window, 40, 50)
        one.tap(KEY_RIGHT_CONTROL)  # behind the last of those clicks
        window.wait_for("key", code=KEY_RIGHT_CONTROL)
        for x, y in (100, 120), (200, 60):
            window.forget()
            wait_for_cursor(two, x, y)
            Screen(two).click(x, y)
            two.sync()
            Screen(one).click(x + 7, y + 9)
            window.wait_for("button")
            assert [(each["x"], each["y"]) for each in window.events("button")] == [
                pytest.approx((x + 7, y + 9), abs=1)]
        assert {picture.size for picture in one.pictures()} == {sizes[0]}

        # Who can only watch sees what the config shows, and so does everyone once it names one.
        guest = Viewer(daemon.link("--view-only"), settings={"monitor": names[1]})
        session.callback(guest.close)
        wait_for_size(guest, sizes[0])
        assert not guest.latest.get("monitors", {}).get("list")
        assert daemon.reload(capture={"source": None, "node": None, "monitor": names[0]},
                             record={"path": None}, web={"listen": "127.0.0.1:0"},
                             video={"route": "cpu", "encoder": "software"}).returncode == 0
        wait_for_size(two, sizes[0])
        wait_until(lambda: count_engines(daemon) == 1, "the second engine's end")
        assert daemon.status()["engine_restarts"] == 0


def test_a_viewer_whose_monitor_is_unplugged_gets_the_first_until_it_is_back():
    def plug_in():
        xrandr("--setmonitor", "right", "{}/127x{}/72+330+100".format(*SECOND), "none")

    def xrandr(*words):
        assert session.run(["xrandr", *words]).returncode == 0

    with Session("x11") as session:
        xrandr("--setmonitor", "left", "{}/85x{}/53+0+0".format(*FIRST), "screen")
        plug_in()
        window = session.open_window()
        daemon = session.start_daemon()
        one, two = session.join(daemon), session.join(daemon, settings={"monitor": "right"})
        wait_for_size(one, FIRST)
        wait_for_size(two, SECOND)
        xrandr("--delmonitor", "right")
        wait_for_size(two, FIRST)
        wait_for_click(two, window, 40, 50)
        wait_until(lambda: count_engines(daemon) == 1, "the second engine's end")
        plug_in()
        wait_for_size(two, SECOND)
        window.forget()
        Screen(two).click(40, 50)
        window.wait_for("button", x=370, y=150)
        assert {picture.size for picture in one.pictures()} == {FIRST}
        status = daemon.status()
        assert (status["state"], status["engine_restarts"]) == ("streaming", 0)


def test_mutters_fixed_monitor_makes_way_for_a_size_and_a_rate():
    def reload(fps):
        assert daemon.reload(capture={"source": None, "node": None}, record={"path": None},
                             web={"listen": "127.0.0.1:0"},
                             video={"route": "cpu", "encoder": "software", "fps": fps}
                             ).returncode == 0

    with Session("mutter", options(FIRST)) as session, private_bus(session.desktop) as bus:
        keep_devices(bus)
        daemon = session.start_daemon(capture={"size": None})
        window = session.open_window()
        viewer = session.join(daemon)
        wait_for_size(viewer, FIRST)
        viewer.wait_for_state(state="streaming", input=True, resize=True)
        wait_for_click(viewer, window, 40, 50)
        wait_for_modes(daemon, (*FIRST, 60))

        for size in SECOND, (400, 240):
            viewer.send("resize", width=size[0], height=size[1])
            wait_for_size(viewer, size)
            wait_for_modes(daemon, (*size, 60))
            window.wait_for("size", width=size[0], height=size[1])
            wait_for_click(viewer, window, size[0] - 20, size[1] - 20)
        reload(fps=500)
        wait_for_modes(daemon, (400, 240, 240))
        viewer.close()
        daemon.wait_for(lambda status: not status["engine_pid"])
        reload(fps=90)
        wait_for_modes(daemon, (400, 240, 90))

        window.forget()
        daemon.stop()
        wait_for_modes(daemon, (*FIRST, 60))
        window.wait_for("size", width=FIRST[0], height=FIRST[1])


def test_doctor_and_monitors_say_what_they_find_with_no_daemon():
    def punktd(*words):
        return session.desktop.run([session.desktop.punktd, *words], NO_DRIVERS, 120)

    with Session("sway", options(FIRST, SECOND)) as session:
        assert sorted(re.findall(r"(?m)^(.) (\S+) +(\d+x\d+)", punktd("monitors").stdout)) == [
            (" ", "HEADLESS-2", "480x272"), ("*", "HEADLESS-1", "320x200")]
        found = dict(re.findall(r"(?m)^  ok +(picture|input|clipboard|resizing) +(.*)",
                                punktd("doctor").stdout))
        assert len(found) == 4 and "copy" in found["picture"], found
        session.desktop.end(session.process)
        result = punktd("monitors")
        assert result.returncode == 1 and "there is no desktop: " in result.stderr
