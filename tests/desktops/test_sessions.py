"""What makes the headless sessions desktops to work in."""

import json
import os
import shutil
import signal

import pytest

from desktops.screen import Screen, colour, distance
from desktops.sessions import Session
from harness import TIMEOUT, wait_until
from harness.containers import probe
from harness.processes import is_alive
from private_desktop import JOIN, SCRIPT

# The buttons of sway's panel on a monitor of 1024x600.
APPS, TERMINAL, FIRST_WINDOW = (45, 581), (135, 581), (310, 581)
MINIMISE, CLOSE = (740, 581), (920, 581)
PANEL = colour(0x1c, 0x21, 0x28)


def stub(folder, *programs):
    for program in programs:
        (folder / program).write_text(f"#!/bin/sh\necho {program} was started >&2\nexit 1\n")
        (folder / program).chmod(0o755)


def test_the_default_is_the_best_session_that_is_whole(bare_desktop):
    def started(*command):
        """Of a machine with only the programs in this folder, and the usual tools."""
        return bare_desktop.run([SCRIPT, "--no-x11", *command], {"PATH": folder}).stderr

    needs = {"sway": ["swaymsg", "waybar", "wofi", "jq", "sway"], "gnome": ["dconf", "gnome-shell"],
             "mutter": ["foot", "mutter"]}
    folder = bare_desktop.folder / "bin"
    folder.mkdir()
    for path in os.scandir("/usr/bin"):
        if path.name not in [*sum(needs.values(), []), "kwin_wayland"]:
            (folder / path.name).symlink_to(path.path)
    stub(folder, "sway", "gnome-shell")  # but not their panels
    ranking = bare_desktop.run([SCRIPT, "--sessions"]).stdout.split()
    for session in [each for each in reversed(ranking) if each in needs]:
        stub(folder, *needs[session])
        assert f"{needs[session][-1] if session != 'gnome' else 'dconf'} was started" in started()
    assert "mutter was started" in started("true")


class Sway:
    def __init__(self, session):
        self._session = session

    def ask(self, what):
        return json.loads(self._session.run(["swaymsg", "--type", what]).stdout)

    def windows(self):
        """Oldest first."""
        def within(node):
            return [node] if "pid" in node else [
                each for child in node["nodes"] + node["floating_nodes"] for each in within(child)]

        return sorted(within(self.ask("get_tree")), key=lambda window: window["id"])

    def wait_for(self, *wanted):
        """Each window's program, with * if it has the focus and in brackets if it is hidden."""
        def state():
            return tuple(f"{each['app_id']}{'*' * each['focused']}" if each["visible"]
                         else f"({each['app_id']})" for each in self.windows())

        wait_until(lambda: state() == wanted, lambda: f"{wanted} instead of {state()}")


def test_sway_is_used_with_the_mouse_alone():
    if not shutil.which("waybar"):
        pytest.skip("needs waybar")
    with Session("sway", ["--monitor", "1024x600"], program=()) as session:
        sway = Sway(session)
        daemon = session.start_daemon(capture={"size": "1024x600"})
        screen = Screen(session.join(daemon))
        sway.wait_for("foot*")
        screen.wait_for(lambda picture: distance(picture.at(560, 590), PANEL) <= 4)
        screen.viewer.wait_for_state(input=True)
        for button, *windows in [
            (TERMINAL, "foot", "foot*"),
            (FIRST_WINDOW, "foot*", "foot"),
            (MINIMISE, "(foot)", "foot*"),
            (FIRST_WINDOW, "foot*", "foot"),
            (APPS, "foot", "foot", "wofi*"),
            (APPS, "foot*", "foot"),
            (CLOSE, "foot*"),
        ]:
            screen.click(*button)
            sway.wait_for(*windows)

        # Many windows do not push the buttons away.
        for count in range(1, 6):
            session.spawn(["foot", "--title", "a title that is rather long", "sleep", "infinity"])
            sway.wait_for(*["foot"] * count, "foot*")
        for count in reversed(range(5)):
            screen.click(*CLOSE)
            sway.wait_for(*["foot"] * count, "foot*")

        def in_sight():
            place = sway.windows()[0]["rect"]
            return place["x"] + place["width"] <= 400 and place["y"] + place["height"] <= 300

        screen.viewer.send("resize", width=400, height=300)
        wait_until(in_sight, lambda: f"a window on the smaller monitor, not {sway.windows()}")

        # What the panel has started outlives it, as it has outlived the first terminal.
        terminal, panel = sway.windows()[0]["pid"], session.private.find("waybar")
        os.kill(panel, signal.SIGKILL)
        wait_until(lambda: session.private.find("waybar") not in (None, panel), "another panel")
        assert is_alive(terminal)
        assert "_NET_SUPPORTED" in session.run(["xprop", "-root"]).stdout
        session.process.terminate()
        assert session.process.wait(TIMEOUT) == 0
        wait_until(lambda: not is_alive(terminal), "the end of the terminal")


def test_sway_takes_monitors_and_the_users_settings(tmp_path):
    (tmp_path / "punktd-desktop").mkdir()
    (tmp_path / "punktd-desktop/sway.conf").write_text("output HEADLESS-2 scale 2\n")
    with Session("sway", ["--no-x11", "--monitor", "640x480@120", "--monitor", "800x600"],
                 env={"XDG_CONFIG_HOME": tmp_path}) as session:
        found = {each["name"]: (*(each["current_mode"][key] for key in ["width", "refresh"]),
                                each["scale"]) for each in Sway(session).ask("get_outputs")}
    assert found["HEADLESS-1"] == (640, 120000, 1)
    assert found["HEADLESS-2"][::2] == (800, 2)


@pytest.mark.parametrize("wrapper, options, size", [
    ([], ["--monitor", "400x300"], (400, 300)), (JOIN, ["--monitor", "400x300"], (400, 300)),
    ([], [], (480, 270))], ids=["found", "joined", "no monitor"])
def test_the_size_of_sways_monitor_comes_before_the_configs(wrapper, options, size):
    with Session("sway", ["--no-x11", *options]) as session:
        daemon = session.start_daemon(capture={"size": "480x270"}, wrapper=wrapper)
        shown = session.join(daemon)
        shown.wait_for("format", width=size[0], height=size[1])
        daemon.file_from("record", "start", "take.mkv")
        assert probe(daemon.file_from("record", "stop"))["video"]["width"] == size[0]


def test_gnome_opens_ready_for_use_never_locks_and_keeps_settings():
    def ask(interface, *words):
        return session.run(["gdbus", "call", "--session", "--dest", "org.gnome.Shell",
                            "--object-path", "/org/gnome/Shell", "--method", interface,
                            *words]).stdout

    def setting(verb, schema, *words):
        return session.run(["gsettings", verb, f"org.gnome.desktop.{schema}", *words],
                           {"GSETTINGS_BACKEND": None})

    with Session("gnome", ["--no-x11", "--keyboard", "de"], program=()) as session:
        daemon = session.start_daemon()
        session.wait_until_loaded()
        session.private.wait_for("foot")
        wait_until(lambda: "false" in ask("org.freedesktop.DBus.Properties.Get", "org.gnome.Shell",
                                          "OverviewActive"), "the end of the overview")
        for extension in ["dash-to-dock@micxgx.gmail.com",
                          "window-list@gnome-shell-extensions.gcampax.github.com"]:
            wait_until(lambda: "'state': <1.0>" in ask(
                "org.gnome.Shell.Extensions.GetExtensionInfo", extension), extension)
        assert "'de'" in setting("get", "input-sources", "sources").stdout
        assert setting("set", "lockdown", "disable-lock-screen", "false").returncode != 0
        assert setting("set", "interface", "clock-show-weekday", "true").returncode == 0

        # The shell and its windows outlast the monitor that punktd had added.
        terminal = session.private.find("foot")
        daemon.stop()
        Screen(session.join(session.start_daemon())).wait_for(lambda picture: True)
        assert is_alive(terminal) and is_alive(session.pid)

        session.desktop.end(session.process)
        session.start()
        assert setting("get", "interface", "clock-show-weekday").stdout == "true\n"
