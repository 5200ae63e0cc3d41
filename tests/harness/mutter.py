"""A headless Mutter on a desktop's own D-Bus and PipeWire."""

import re
import subprocess
import sys

from . import wait_until

DISPLAY = "wayland-test"


def version():
    return int(re.search(r"\d+", subprocess.check_output(["mutter", "--version"], text=True))[0])


def terminal(script, *options):
    """A full-screen terminal that runs a Python script, and draws as soon as it may."""
    return ["foot", "--fullscreen", "--log-level=error", "--override=tweak.delayed-render-lower=0",
            "--override=tweak.delayed-render-upper=0", *options, sys.executable, "-c", script]


class Mutter:
    def __init__(self, desktop, *arguments):
        self.desktop = desktop
        self.process = desktop.spawn(["mutter", "--headless", "--wayland", "--no-x11",
                                      "--wayland-display", DISPLAY, *arguments])
        wait_until(self._has_screen_cast, "Mutter")

    def _has_screen_cast(self):
        assert self.process.poll() is None, "Mutter has ended"
        return self.desktop.run(
            ["dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.DBus", "/",
             "org.freedesktop.DBus.GetNameOwner", "string:org.gnome.Mutter.ScreenCast"]
        ).returncode == 0

    def spawn(self, command):
        """Starts a client. Most need a monitor to be there."""
        return self.desktop.spawn(command, {"WAYLAND_DISPLAY": DISPLAY, "LC_ALL": "C.UTF-8"})
