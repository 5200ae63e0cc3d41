"""What a service owes to systemd and to the session around it."""

import os
import re
import signal
import socket

import pytest

from harness import ROOT, TIMEOUT, wait_until
from harness.processes import open_files
from standin.portal import Service, node_id
from standin.units import write_units

FROM_MUTTER = {"source": None, "node": None}


def test_the_units_are_valid(bare_desktop):
    folder = write_units(bare_desktop.folder / "units", bare_desktop.punktd)
    units = [str(path).replace("@.", "@second.") for path in folder.iterdir()]
    result = bare_desktop.run(["systemd-analyze", "--user", "--man=no", "verify", *units])
    assert (result.returncode, result.stdout + result.stderr, len(units)) == (0, "", 4)


def test_nvidias_device_files_are_made_outside_the_sandbox(bare_desktop):
    unit = (ROOT / "systemd/punktd.service").read_text()
    program = bare_desktop.folder / "nvidia-modprobe"
    program.write_text('#!/bin/sh\necho "$@"\n')
    program.chmod(0o755)
    calls = [bare_desktop.run(["/bin/sh", "-c", command], {"PATH": program.parent}).stdout
             for command in re.findall(r"^ExecStartPre=-\+/bin/sh -c '(.*)'$", unit, re.M)]
    assert calls == ["-c=255 -c=0 -m\n", "-u -c=0\n"]


def test_the_portal_can_load_the_application_from_any_prefix(bare_desktop):
    """GLib refuses an entry whose program it does not find."""
    entry = bare_desktop.folder / "org.punktd.punktd.desktop"
    text = (ROOT / "systemd" / entry.name).read_text()
    entry.write_text(text.replace("@BINDIR@/punktd", str(bare_desktop.punktd)))
    load = f"from gi.repository import Gio; Gio.DesktopAppInfo.new_from_filename('{entry}')"
    result = bare_desktop.run(["/usr/bin/python3", "-c", load], {"PATH": "/nowhere"})
    assert result.returncode == 0, result.stderr


def test_systemd_is_kept_informed(desktop, producer, start_cpu_daemon):
    def read_until(start):
        while not (lines := systemd.recv(4096).decode()).startswith(start):
            pass
        return lines

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(desktop.runtime / "notify"))
        systemd.settimeout(TIMEOUT)
        daemon = start_cpu_daemon(env={"NOTIFY_SOCKET": systemd.getsockname(),
                                       "WATCHDOG_USEC": 400_000})
        read_until("READY=1")
        producer.send(1)
        assert "route cpu" in read_until("STATUS=streaming")
        for _ in range(3):
            read_until("WATCHDOG=1")
        daemon.process.send_signal(signal.SIGHUP)
        assert "MONOTONIC_USEC=" in read_until("RELOADING=1")
        read_until("READY=1")
        daemon.process.terminate()
        read_until("STOPPING=1")
    assert daemon.wait_for_exit() == 0


def test_idle_and_sleep_are_inhibited_while_streaming(desktop, producer, start_cpu_daemon):
    def asked(event):
        return sorted(each["who"] for each in session.events(event))

    everyone = ["GNOME 12", "logind block idle", "logind block sleep", "power", "screen saver"]
    session = Service(desktop, "session")
    daemon = start_cpu_daemon(
        env={"DBUS_SYSTEM_BUS_ADDRESS": desktop.env["DBUS_SESSION_BUS_ADDRESS"]})
    daemon.restarts_expected = True
    assert daemon.wait_for_detail("first picture")["inhibited"] == {"idle": False, "sleep": False}
    producer.send(1)
    daemon.wait_for(lambda status: all(status["inhibited"].values()))
    assert "idle and sleep" in daemon.command("status").stdout

    os.kill(daemon.status()["engine_pid"], signal.SIGKILL)
    daemon.wait_for_detail("first picture")
    daemon.send_over_new_link(producer, 2)
    daemon.wait_for_number(2)
    assert (asked("inhibit"), asked("release")) == (everyone, [])

    daemon.config.write_text(daemon.config.read_text().replace("path", "#path"))
    daemon.command("reload")
    wait_until(lambda: asked("release") == everyone, "the release")


@pytest.fixture
def mutter(desktop, producer):
    return Service(desktop, "mutter", node=node_id(desktop), monitors=["DP-1"])


def test_a_locked_screen_is_named_and_outlived(desktop, producer, mutter, start_cpu_daemon):
    session = Service(desktop, "session")
    daemon = start_cpu_daemon(capture=FROM_MUTTER)
    daemon.wait_for_detail("first picture")
    mutter.set(inhibited=True)
    daemon.wait_for_detail("inhibited")
    session.set(locked=True)
    daemon.wait_for_detail("screen is locked")
    mutter.set(inhibited=False)
    session.set(locked=False)
    daemon.wait_for_detail("first picture")
    daemon.send_over_new_link(producer, 1)
    daemon.wait_for_number(1)


def test_a_virtual_monitor_stands_in_until_the_real_one_is_back(mutter, start_cpu_daemon):
    start_cpu_daemon(capture={**FROM_MUTTER, "size": "320x192"})
    mutter.wait_for("record")
    mutter.set(monitors=[])
    mutter.wait_for("record", 2)
    mutter.set(monitors=["Meta-0"])
    mutter.set(monitors=["Meta-0", "DP-1"])
    mutter.wait_for("record", 3)
    assert [each["connector"] for each in mutter.events("record")] == ["DP-1", None, "DP-1"]


def test_a_monitor_that_goes_off_and_on_leaves_nothing_behind(producer, mutter, start_cpu_daemon):
    def switch_off_and_on(number):
        mutter.set(monitors=[])
        daemon.wait_for_detail("DP-1")
        mutter.set(monitors=["DP-1"])
        daemon.wait_for_detail("first picture")
        daemon.send_over_new_link(producer, number)
        daemon.wait_for_number(number)

    def usage():
        return open_files(daemon.process.pid) + open_files(daemon.status()["engine_pid"])

    daemon = start_cpu_daemon(capture={**FROM_MUTTER, "monitor": "DP-1"})
    daemon.wait_for_detail("first picture")
    switch_off_and_on(1)
    before = usage()
    switch_off_and_on(2)
    wait_until(lambda: usage() <= before, "the old session's descriptors to be closed")


def test_an_instance_has_a_config_of_its_own(bare_desktop):
    def bitrate(name):
        lines = bare_desktop.run([bare_desktop.punktd, "check", f"--name={name}"]).stdout
        return next(line.split()[-1] for line in lines.splitlines() if "bitrate" in line)

    folder = bare_desktop.folder / ".config/punktd"
    folder.mkdir(parents=True)
    (folder / "host.conf").write_text("[video]\nbitrate = 1M\n")
    (folder / "second.conf").write_text("[video]\nbitrate = 2M\n")
    assert [bitrate(name) for name in ["", "second", "third"]] == ["1M", "2M", "1M"]
