"""Starts each kind of desktop with a test window on it, and a daemon and a viewer for that."""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import TIMEOUT, wait_until
from harness.daemon import Daemon
from harness.services import Desktop
from harness.viewer import Viewer
from private_desktop import JOIN, PrivateDesktop

COMPOSITORS = {"mutter": "mutter", "gnome": "gnome-shell", "sway": "sway",
               "plasma": "kwin_wayland", "x11": "Xvfb"}
SIZE = (640, 480)
# Xvfb's screen can shrink, but not grow beyond its first size.
LARGEST = (1600, 1200)


class Window:
    """window.py. Its events are dicts, whose `event` says what has happened."""

    def __init__(self, session, *arguments):
        self._path = session.desktop.new_path("window", ".log")
        self._taken = 0
        env = {"GDK_BACKEND": "x11" if session.kind == "x11" else "wayland", "NO_AT_BRIDGE": 1,
               "GTK_IM_MODULE": "gtk-im-context-simple", "GDK_GL": "disable",
               "GIO_USE_VFS": "local"}
        with self._path.open("w") as events:
            self.process = session.spawn(
                [sys.executable, Path(__file__).with_name("window.py"), *arguments], env,
                stdin=subprocess.PIPE, stdout=events, bufsize=0)
        wait_until(lambda: self.events("size"), "the window")

    def _all(self):
        return [json.loads(line) for line in self._path.read_text().split("\n")[:-1]]

    def events(self, kind):
        """Those since forget()."""
        return [each for each in self._all()[self._taken:] if each["event"] == kind]

    def forget(self):
        self._taken = len(self._all())

    def wait_for(self, kind, **fields):
        return wait_until(
            lambda: next((each for each in self.events(kind) if each == {**each, **fields}), None),
            lambda: f"{kind} {fields} among {self._all()[self._taken:][-10:]}")

    def copy(self, text):
        """On Wayland it needs the focus, and to have had a key or a click."""
        self.process.write_line(f"copy {text}")

    def paste(self):
        self.forget()
        self.process.write_line("paste")
        return self.wait_for("paste")["text"]


class Session(contextlib.ExitStack):
    """A running desktop of a kind in COMPOSITORS. `arguments` and `env` are for punktd-desktop,
    or for Xvfb. A failure that ends it shows its logs."""

    def __init__(self, kind, arguments=("--no-x11",), env=None, program=("sleep", "infinity")):
        super().__init__()
        if not shutil.which(COMPOSITORS[kind]):
            pytest.skip(f"needs {COMPOSITORS[kind]}")
        self.kind, self._env = kind, env
        self._arguments = [*arguments, *program]
        self._display = None
        self.desktop = self.enter_context(contextlib.closing(Desktop()))
        self.push(lambda failure, *_: failure and print(self.desktop.logs()))
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self):
        """Also after kill(), in the same place."""
        if self.kind != "x11":
            self.private = PrivateDesktop(self.desktop, *self._arguments, env=self._env,
                                          session=self.kind)
            self.process = self.private.process
            self.pid = self.private.find(COMPOSITORS[self.kind])
            return
        self.process = self.desktop.spawn(
            ["Xvfb", *filter(None, [self._display]), "-displayfd", 1, "-noreset", "-nolisten",
             "tcp", "-screen", 0, "{}x{}x24".format(*LARGEST)], self._env,
            stdout=subprocess.PIPE, bufsize=0)
        self.pid = self.process.pid
        self._display = self.desktop.env["DISPLAY"] = f":{int(self.process.read_line(TIMEOUT))}"

    def wait_until_loaded(self):
        """GNOME Shell answers while it is still loading, and finishes once it has a monitor."""
        if self.kind == "gnome":
            wait_until(lambda: "GNOME Shell started" in self.private.log, "the shell")

    @property
    def _join(self):
        return [] if self.kind == "x11" else JOIN

    def spawn(self, command, env=None, **options):
        """Starts a program on it."""
        return self.desktop.spawn([*self._join, *command], {"LC_ALL": "C.UTF-8", **(env or {})},
                                  **options)

    def run(self, command, env=None):
        return self.desktop.run([*self._join, *command], env)

    def start_daemon(self, capture=(), video=(), **sections):
        """With `source = auto`, and nothing but DISPLAY to tell it where the desktop is."""
        sections = {"record": {"path": None}, "web": {"listen": "127.0.0.1:0"}, **sections}
        return self.enter_context(contextlib.closing(Daemon(
            self.desktop, video={"route": "cpu", "encoder": "software", **dict(video)},
            capture={"source": None, "node": None, "size": "{}x{}".format(*SIZE), **dict(capture)},
            **sections)))

    def join(self, daemon, **hello):
        return self.enter_context(contextlib.closing(Viewer(daemon.link(), **hello)))

    def open_window(self, *arguments):
        """GNOME and Mutter have a monitor only with --monitor, or once a daemon has made one."""
        return Window(self, *arguments)
