"""The units under a real `systemd --user`, with its sandbox, its watchdog and a real journal."""

import json
from pathlib import Path

import pytest

from harness import video, wait_until
from harness.parts import DRIVER
from harness.producer import Producer
from standin.units import write_units

SYSTEMD = Path("/lib/systemd")
# What the system's own manager would have done. The guest's first process is a shell.
PREPARE = """
mkdir -p /run/systemd/system /run/systemd/journal /run/log/journal /sys/fs/cgroup
mountpoint -q /sys/fs/cgroup || mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo 0123456789abcdef0123456789abcdef >/run/machine-id
mount --bind /run/machine-id /etc/machine-id
"""
USER_MANAGER = f"""
mkdir -p /sys/fs/cgroup/user
echo $$ >/sys/fs/cgroup/user/cgroup.procs
exec {SYSTEMD}/systemd --user --unit=basic.target
"""
# A bare unit path, so that nothing of the host's is started.
TARGETS = ["basic.target", "default.target", "shutdown.target", "exit.target"]
USER_BUS = {"dbus.socket": "[Socket]\nListenStream=%t/bus\n",
            "dbus.service": "[Service]\nExecStart=dbus-daemon --session --address=systemd:\n"}


class Manager:
    def __init__(self, desktop):
        self.desktop = desktop
        self.units = write_units(desktop.folder / ".config/systemd/user", desktop.punktd)
        for target in TARGETS:
            (self.units / target).write_text("[Unit]\n")
        assert desktop.run(["sh", "-ec", PREPARE]).returncode == 0
        desktop.spawn([SYSTEMD / "systemd-journald"])
        self._wait_for_socket("/run/systemd/journal/stdout")
        self.process = desktop.spawn(["sh", "-ec", USER_MANAGER], {"SYSTEMD_UNIT_PATH": self.units})
        self._wait_for_socket(desktop.runtime / "systemd/private")

    def _wait_for_socket(self, path):
        wait_until(lambda: self.desktop.run(["test", "-S", path]).returncode == 0, path)

    def control(self, *words):
        return self.desktop.run(["systemctl", "--user", *words], {"SYSTEMD_IGNORE_CHROOT": 1})

    def show(self, name, unit="punktd"):
        return self.control("show", "--value", f"--property={name}", unit).stdout.strip()

    def journal(self, match="SYSLOG_IDENTIFIER=punktd"):
        lines = self.desktop.run(["journalctl", "--output=json", match]).stdout.splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def manager(desktop):
    if not (SYSTEMD / "systemd").exists() or not Path("/etc/machine-id").exists():
        pytest.skip("needs systemd")
    manager = Manager(desktop)
    yield manager
    desktop.run(["sh", "-c", "echo 1 >/sys/fs/cgroup/user/cgroup.kill"])


def test_the_service_streams_reloads_and_is_revived(desktop, manager):
    config = desktop.folder / ".config/punktd/host.conf"
    config.parent.mkdir()
    config.write_text("[capture]\nsource = pipewire\nnode = screen\n[record]\npath = ~/a.h264\n"
                      "[video]\nroute = cpu\nencoder = software\n")
    producer = Producer(desktop)
    started = manager.control("enable", "--now", "punktd")
    assert started.returncode == 0, manager.journal()
    producer.send(1)
    wait_until(lambda: "streaming 320x192" in manager.show("StatusText"), manager.journal)
    daemon = manager.show("MainPID")
    sandbox = desktop.run(["cat", f"/proc/{daemon}/status"]).stdout
    assert "NoNewPrivs:\t1\nSeccomp:\t2" in sandbox
    entry, = wait_until(lambda: manager.journal("PUNKTD_STATE=streaming"), "the journal")
    assert (entry["PUNKTD_INSTANCE"], entry["PUNKTD_ENCODER"]) == ("default", "software")

    good = config.read_text()
    config.write_text(good + "bitrate = fast\n")
    assert manager.control("reload", "punktd").returncode != 0
    config.write_text(good + "bitrate = 3M\n")
    assert manager.control("reload", "punktd").returncode == 0
    assert json.loads(desktop.run([desktop.punktd, "status", "--json"]).stdout)["bitrate"] == 3e6
    assert manager.show("MainPID") == daemon

    desktop.run(["kill", "-STOP", daemon])
    # Only an idle guest's clock keeps up with the host's, so this wait asks seldom.
    desktop.run(["tail", f"--pid={daemon}", "-f", "/dev/null"])
    wait_until(lambda: manager.show("NRestarts") == "1" and manager.show("SubState") == "running",
               "the watchdog")
    assert manager.control("stop", "punktd").returncode == 0
    assert manager.show("Result") == "success"
    assert video.numbers(video.decode(desktop.folder / "a.h264")) == [1]


def test_a_headless_desktop_outlives_its_daemon(desktop, manager):
    def wait_for_idle():
        """With no recording, that comes after a first picture."""
        wait_until(lambda: manager.show("StatusText", "punktd@two").startswith("idle"),
                   manager.journal)

    override = manager.units / "punktd-desktop@two.service.d/override.conf"
    override.parent.mkdir()
    override.write_text('[Service]\nEnvironment="OPTIONS=--monitor 320x240 --no-x11 sleep 900"\n')
    config = desktop.folder / ".config/punktd/two.conf"
    config.parent.mkdir()
    config.write_text("[video]\nroute = cpu\nencoder = software\n")
    started = manager.control("enable", "--now", "punktd-desktop@two", "punktd@two")
    assert started.returncode == 0, manager.journal("_TRANSPORT=stdout")
    wait_for_idle()
    script = manager.show("MainPID", "punktd-desktop@two")
    assert manager.control("restart", "punktd@two").returncode == 0
    wait_for_idle()
    assert manager.show("MainPID", "punktd-desktop@two") == script


def test_the_sandbox_lets_gamepads_in_and_apps_out(desktop, manager):
    def command(*words):
        desktop.run(["sh", "-c", 'printf "%s\\n" "$0" >$XDG_RUNTIME_DIR/commands',
                     "\t".join(words)])

    def read(path):
        return desktop.run(["cat", path]).stdout

    units = {**USER_BUS, "punktd.service.d/override.conf": f"""[Service]
        Type=exec
        WatchdogSec=0
        Environment=SYSTEMD_IGNORE_CHROOT=1
        ExecStart=
        ExecStart=sh -c 'mkfifo %t/commands; exec {DRIVER} 0<>%t/commands'
        """}
    for name, text in units.items():
        (manager.units / name).parent.mkdir(exist_ok=True)
        (manager.units / name).write_text(text)
    for words in [["daemon-reload"], ["start", *USER_BUS, "punktd"],
                  ["set-environment", "WAYLAND_DISPLAY=late"]]:
        assert manager.control(*words).returncode == 0, manager.journal("_TRANSPORT=stdout")
    wait_until(lambda: desktop.run(["test", "-p", desktop.runtime / "commands"]).returncode == 0,
               "the driver")
    command("send", "0", "gamepad", "0", "1")
    wait_until(lambda: "X-Box 360" in read("/proc/bus/input/devices"), "a gamepad")

    command("launch", "(setsid sleep 900 & echo $! $WAYLAND_DISPLAY >app)")
    pid, display = wait_until(lambda: read("app").split(),
                              lambda: manager.journal("_TRANSPORT=stdout"))
    assert display == "late" and "NoNewPrivs:\t0\nSeccomp:\t0" in read(f"/proc/{pid}/status")
    command("quit")
    wait_until(lambda: not read(f"/proc/{pid}/status"), "the app's end")
