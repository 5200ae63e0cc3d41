"""Runs the real xdg-desktop-portal over a scripted back end, and the services of a session."""

import functools
import json
import os
import subprocess
from pathlib import Path

from harness import TIMEOUT, wait_until

HERE = Path(__file__).parent
LIBEXEC = Path("/usr/libexec")
# The variable names another build to test against.
PROGRAM = os.environ.get("PUNKTD_PORTAL", LIBEXEC / "xdg-desktop-portal")
PORTAL = "org.freedesktop.portal.Desktop"
DESCRIPTION = """[portal]
DBusName=org.freedesktop.impl.portal.desktop.standin
Interfaces=org.freedesktop.impl.portal.ScreenCast;org.freedesktop.impl.portal.RemoteDesktop;\
org.freedesktop.impl.portal.Clipboard;
UseIn=standin
"""


@functools.cache
def remembers_input():
    """From 1.18 on. Those also have a clipboard."""
    version = subprocess.check_output([PROGRAM, "--version"], text=True).split()[-1]
    return [int(part) for part in version.split(".")[:2]] >= [1, 18]


def wait_for_name(desktop, name):
    ask = ["dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.DBus", "/",
           "org.freedesktop.DBus.GetNameOwner", f"string:{name}"]
    wait_until(lambda: desktop.run(ask).returncode == 0, name)


def node_id(desktop, name="screen"):
    def find():
        # An object that changes meanwhile is printed again, in a list of its own.
        objects, _ = json.JSONDecoder().raw_decode(desktop.run(["pw-dump"]).stdout or "[]")
        return next((each["id"] for each in objects
                     if (each.get("info") or {}).get("props", {}).get("node.name") == name), None)
    return wait_until(find, f"the node {name}")


class Service:
    """One of the scripts in this folder. Its docstring lists the settings."""

    def __init__(self, desktop, script, **settings):
        self.desktop = desktop
        self.process = desktop.spawn(["/usr/bin/python3", HERE / f"{script}.py"], bufsize=0,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.set(**settings)

    def set(self, **settings):
        """Returns all that the service has noted: dicts, each with an `event`."""
        self.process.write_line(json.dumps(settings))
        return json.loads(self.process.read_line(TIMEOUT))

    def events(self, name):
        return [each for each in self.set() if each["event"] == name]

    def wait_for(self, name, count=1):
        """Returns the event of that name and number."""
        return wait_until(lambda: self.events(name)[count - 1:], f"{name} number {count}")[0]

    def stop(self):
        self.desktop.end(self.process)


class Portal(Service):
    """The back end, with the real portal and its permission store in front of it."""

    def __init__(self, desktop, **settings):
        super().__init__(desktop, "back_end", **settings)
        self._folder = desktop.new_path("portals", "")
        self._folder.mkdir()
        (self._folder / "standin.portal").write_text(DESCRIPTION)
        desktop.spawn([LIBEXEC / "xdg-permission-store"])
        wait_for_name(desktop, "org.freedesktop.impl.portal.PermissionStore")
        self.start_front_end()

    def start_front_end(self):
        self.front_end = self.desktop.spawn(
            [PROGRAM], {"XDG_DESKTOP_PORTAL_DIR": self._folder, "XDG_CURRENT_DESKTOP": "standin"})
        wait_for_name(self.desktop, PORTAL)
