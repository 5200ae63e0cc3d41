"""Ways to see, from inside a private desktop, what viewers do to it."""

import contextlib
import functools
import re
import shutil

import pytest

from harness import wait_until
from harness.stalls import retried, spoilable
from private_desktop import FOOT, JOIN

REMOTE_DESKTOP = "org.gnome.Mutter.RemoteDesktop"
DISPLAY_CONFIG = "org.gnome.Mutter.DisplayConfig"
TEXT = "text/plain;charset=utf-8"
KEY_UNKNOWN = 240
# Seconds for which a key is down before GNOME repeats it.
REPEAT_DELAY = 0.5

# A terminal that fills the monitor, and writes its input to the file `typed`, with each button and
# the pixel at which it was pressed. It shows what is appended to the file `shown`.
LISTEN = r"""
stty raw -echo
printf '\033[?1000h\033[?1016h\033[?25l'
: >shown
tail -f shown &
cat >typed
"""
# Not full-screen: Mutter 43 can leave such a window off centre when its monitor changes.
LISTENER = [*FOOT, "--maximized", "--override=csd.preferred=none", "sh", "-c", LISTEN]


class Mistyped(AssertionError):
    """Something has arrived, but not what was typed."""


def wait_for_typed(pattern, unread):
    """Waits until what unread() returns begins with the pattern. Returns the match."""
    try:
        return wait_until(lambda: re.match(pattern, unread(), re.DOTALL),
                          lambda: f"{pattern[:80]!r} instead of {unread()[:200]!r}")
    except AssertionError as failure:
        if unread():
            raise Mistyped(failure) from None
        raise


def types_keys(test):
    """Decorates a test that runs again, from the start, if the wrong text arrives after a stall:
    one between a key's press and its release makes the desktop repeat the key."""
    @retried
    @functools.wraps(test)
    def run(*arguments, **options):
        try:
            test(*arguments, **options)
        except Mistyped:
            with spoilable(REPEAT_DELAY / 2):
                raise
    return run


class Terminal:
    """The LISTENER."""

    def __init__(self, desktop):
        self._folder = desktop.folder
        self._taken = 0
        wait_until((self._folder / "typed").exists, "the terminal")

    def unread(self):
        return (self._folder / "typed").read_bytes()[self._taken:]

    def take(self, pattern):
        """Waits until what has come since the last call begins with the pattern."""
        match = wait_for_typed(pattern.encode(), self.unread)
        self._taken += match.end()
        return match

    def take_click(self):
        """The button, from 0, and the place."""
        button, x, y = map(int, self.take(r"\x1b\[<(\d+);(\d+);(\d+)M\x1b\[<[\d;]+m").groups())
        return button, (x - 1, y - 1)

    def show(self, text):
        with (self._folder / "shown").open("a") as file:
            file.write(text)


@contextlib.contextmanager
def private_bus(desktop):
    dbus = pytest.importorskip("dbus")
    address = desktop.run([*JOIN, "printenv", "DBUS_SESSION_BUS_ADDRESS"]).stdout.strip()
    glib = pytest.importorskip("dbus.mainloop.glib")
    with contextlib.closing(dbus.bus.BusConnection(address, mainloop=glib.DBusGMainLoop())) as bus:
        bus.set_exit_on_disconnect(False)
        yield bus


def _interface(bus, name, path=None, ending=""):
    path = path or "/" + name.replace(".", "/")
    return pytest.importorskip("dbus").Interface(bus.get_object(name, path), name + ending)


def remote_session(bus):
    path = _interface(bus, REMOTE_DESKTOP).CreateSession()
    session = _interface(bus, REMOTE_DESKTOP, path, ".Session")
    session.Start()
    return session


def keep_devices(bus):
    """A keyboard and a pointer, for as long as the bus is open. Mutter takes a session's away with
    the session. foot 1.13 crashes if it loses the last pointer while it is changing its cursor,
    and misses the keys that come before it has bound a new keyboard."""
    session, key = remote_session(bus), pytest.importorskip("dbus").UInt32(KEY_UNKNOWN)
    for down in [True, False]:
        session.NotifyKeyboardKeycode(key, down)
    session.NotifyPointerMotionRelative(0.0, 0.0)


def scales(bus):
    """Of the monitors that are on, from left to right."""
    return [each[2] for each in sorted(_interface(bus, DISPLAY_CONFIG).GetCurrentState()[2])]


def arrange(bus, scale, transform, place=(0, 0)):
    """Of the last monitor. If there is another, that is in the top left corner."""
    display = _interface(bus, DISPLAY_CONFIG)
    serial, monitors, *_ = display.GetCurrentState()
    *other, last = sorted((connector, mode, {}) for (connector, *_), [(mode, *_)], _ in monitors)
    display.ApplyMonitorsConfig(serial, 1, [(0, 0, 1, 0, True, [each]) for each in other]
                                + [(*place, scale, transform, not other, [last])], {})


def with_scales(desktop, fractions):
    """The environment for a Mutter with whole scales, or one whose coordinates are not pixels."""
    if not fractions:
        return {"MUTTER_DEBUG_EXPERIMENTAL_FEATURES": ""}
    folder = desktop.folder / "schemas"
    folder.mkdir(exist_ok=True)
    shutil.copy("/usr/share/glib-2.0/schemas/org.gnome.mutter.gschema.xml", folder)
    (folder / "mutter.gschema.override").write_text(
        "[org.gnome.mutter]\nexperimental-features=['scale-monitor-framebuffer']")
    assert desktop.run(["glib-compile-schemas", "--strict", folder]).returncode == 0
    return {"GSETTINGS_SCHEMA_DIR": folder}


class Application:
    """Copies and pastes as slowly as a test likes."""

    def __init__(self, bus):
        self._context = pytest.importorskip("gi.repository.GLib").MainContext.default()
        self._session = remote_session(bus)
        self._requests = []
        self._session.connect_to_signal("SelectionTransfer",
                                        lambda _, serial: self._requests.append(serial))
        self._session.EnableClipboard({})

    def _request(self):
        while self._context.iteration(False):
            pass
        return self._requests

    def offer(self, *kinds):
        self._session.SetSelection({"mime-types": pytest.importorskip("dbus").Array(kinds, "s")})

    def next_reader(self):
        """The pipe to whoever asks for what is on offer."""
        pipe = self._session.SelectionWrite(wait_until(self._request, "a reader").pop(0))
        return open(pipe.take(), "wb", buffering=0)

    def copy(self, data, kind="UTF8_STRING", readers=1):
        """Mutter does not keep a copy of this type, so that punktd is the only reader."""
        self.offer(kind)
        for _ in range(readers):
            with self.next_reader() as pipe, contextlib.suppress(BrokenPipeError):
                pipe.write(data)

    def start_paste(self, kind=TEXT):
        """A pipe; None while the text is its own, or its last paste goes on."""
        with contextlib.suppress(pytest.importorskip("dbus").DBusException):
            return open(self._session.SelectionRead(kind).take(), "rb", buffering=0)
