"""The headless desktop as a service: punktd finds it, and programs of every kind run on it."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import TIMEOUT, wait_until
from harness.keys import KEY_ENTER, KEY_GRAVE, KEY_SEMICOLON
from harness.processes import descendants, freeze
from private_desktop import JOIN, SCRIPT, PrivateDesktop
from standin.portal import Service

MONITOR = ["--monitor", "320x240"]
FROM_DESKTOP = {"source": None, "node": None}
REMOTE_DESKTOP = "org.gnome.Mutter.RemoteDesktop"
DOCUMENTS = "org.freedesktop.portal.Documents"


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def wait_for_size(daemon, size):
    daemon.wait_for_picture(lambda picture: picture.size == size)


def test_each_instance_finds_the_desktop_of_its_name(desktop, start_cpu_daemon):
    second = start_cpu_daemon(capture=FROM_DESKTOP, arguments=["--name", "second"])
    PrivateDesktop(desktop, *MONITOR)
    PrivateDesktop(desktop, "--name", "second", "--monitor", "400x300")
    wait_for_size(second, (400, 300))
    first = start_cpu_daemon(capture=FROM_DESKTOP)
    wait_until(lambda: (desktop.runtime / "punktd/default.sock").exists(), "its socket")
    wait_for_size(first, (320, 240))


@pytest.mark.parametrize("way", [["--join"], [*MONITOR, "--no-x11"]], ids=["joined", "its own"])
def test_a_command_on_a_desktop_goes_to_the_daemon_of_its_name(desktop, start_server, way):
    start_server().status()
    link = start_server(arguments=["--name", "games"]).link()
    assert link in desktop.run([SCRIPT, "--name", "games", *way, desktop.punktd, "link"]).stdout


def test_a_recording_can_start_while_the_desktop_has_yet_to_answer(desktop, start_daemon):
    private = PrivateDesktop(desktop, *MONITOR, "--no-x11", "sleep", "600")
    mutter = private.wait_for("mutter")
    freeze(mutter)
    daemon = start_daemon(config="")
    daemon.status()
    starter = desktop.spawn([desktop.punktd, "record", "start", "take.mkv"])
    daemon.wait_for(lambda status: status["outputs"] or starter.poll() is not None)
    os.kill(mutter, signal.SIGCONT)
    assert starter.wait(TIMEOUT) == 0


def test_the_users_own_screen_never_stands_in_for_it(desktop, start_cpu_daemon):
    own = Service(desktop, "mutter", node=0, monitors=["DP-1"])
    private = PrivateDesktop(desktop, *MONITOR)
    daemon = start_cpu_daemon(capture=FROM_DESKTOP)
    wait_for_size(daemon, (320, 240))
    desktop.end(private.process)
    daemon.wait_for(lambda status: "no session bus" in status["detail"])
    PrivateDesktop(desktop, "--monitor", "400x300")
    wait_for_size(daemon, (400, 300))
    assert not own.events("record")


@needs("Xwayland", "xprop")
def test_x11_programs_run(bare_desktop):
    private = PrivateDesktop(bare_desktop, *MONITOR, "sleep", "600")
    if "X11 programs will not run" in private.log:
        pytest.skip("needs a usable /tmp/.X11-unix")
    ask = [*JOIN, "xprop", "-root", "_NET_SUPPORTING_WM_CHECK"]
    wait_until(lambda: "window id" in bare_desktop.run(ask).stdout, "Mutter's X11 window")


def test_keys_are_read_in_the_keyboard_layout(bare_desktop):
    dbus = pytest.importorskip("dbus")
    typed = bare_desktop.folder / "typed"
    PrivateDesktop(bare_desktop, *MONITOR, "--keyboard", "de(nodeadkeys)",
                   "foot", "sh", "-c", "cat >typed")
    address = f"unix:path={bare_desktop.runtime}/punktd-desktop-default/bus"
    with contextlib.closing(dbus.bus.BusConnection(address)) as bus:
        mutter = bus.get_object(REMOTE_DESKTOP, "/" + REMOTE_DESKTOP.replace(".", "/"))
        path = mutter.CreateSession(dbus_interface=REMOTE_DESKTOP)
        session = dbus.Interface(bus.get_object(REMOTE_DESKTOP, path), REMOTE_DESKTOP + ".Session")
        session.Start()

        # Keys are lost until the terminal has the focus.
        def type_line():
            for key in [KEY_SEMICOLON, KEY_GRAVE, KEY_ENTER]:
                session.NotifyKeyboardKeycode(dbus.UInt32(key), True)
                session.NotifyKeyboardKeycode(dbus.UInt32(key), False)
            return typed.exists() and "ö^\n".encode() in typed.read_bytes()

        wait_until(type_line, lambda: f"other text than {typed.read_bytes()[-20:]}")


@pytest.mark.parametrize("layout", ["klingon", "de(klingon)", "de;us"])
def test_an_unknown_layout_is_refused(bare_desktop, layout):
    result = bare_desktop.run([SCRIPT, "--keyboard", layout])
    assert result.returncode == 2 and "layout" in result.stderr


@needs("pipewire-pulse")
def test_pulseaudio_programs_can_play(bare_desktop):
    tone = ["ffmpeg", "-f", "lavfi", "-i", "sine=duration=0.2", "-f", "pulse", "tone"]
    result = bare_desktop.run([SCRIPT, *MONITOR, "--no-x11", *tone])
    assert result.returncode == 0, result.stderr


def test_a_document_portal_that_is_slow_to_end_leaves_no_dead_mount(bare_desktop):
    def call(service, path, method, *arguments):
        return bare_desktop.run([*JOIN, "dbus-send", "--session", "--print-reply=literal",
                                 f"--dest={service}", path, f"{service}.{method}", *arguments])

    def is_mounted():
        return f" {folder}/doc " in Path("/proc/mounts").read_text()

    folder = bare_desktop.runtime / "punktd-desktop-default"
    private = PrivateDesktop(bare_desktop, *MONITOR, "--no-x11", "sleep", "600")
    call(DOCUMENTS, "/org/freedesktop/portal/documents", "GetMountPoint")
    if not is_mounted():
        pytest.skip("needs the document portal, and FUSE")
    owner = call("org.freedesktop.DBus", "/", "GetConnectionUnixProcessID", f"string:{DOCUMENTS}")
    portal = int(owner.stdout.split()[1])
    freeze(portal)
    for helper in descendants(portal):  # fusermount3, which unmounts after it, but not always
        os.kill(helper, signal.SIGKILL)
    bare_desktop.end(private.process)
    assert not is_mounted() and not list(folder.iterdir())
