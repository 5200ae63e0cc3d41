"""The announcement, as another machine's Avahi sees it. Each machine is a network namespace with a
system bus of its own, and the two are joined by a cable that leads nowhere else."""

import os
import re
import socket
from pathlib import Path

import pytest

from harness import wait_until
from harness.parts import Driver
from harness.processes import name
from harness.services import BUS_CONFIG, TIMEOUT, accepts

AVAHI = Path("/usr/sbin/avahi-daemon")


class Machine:
    def __init__(self, desktop, host):
        self._desktop, self._host = desktop, host
        # Avahi keeps its process id and its socket in /run.
        self.pid = desktop.spawn(["unshare", "--net", "--mount", "sh", "-ec",
                                  "mount -t tmpfs tmpfs /run; exec sleep 600"]).pid
        wait_until(lambda: name(self.pid) == "sleep", "the namespace")
        self.inside = ["nsenter", f"--target={self.pid}", "--net", "--mount"]
        self._socket = desktop.folder / f"{host}.bus"
        self._env = {"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self._socket}"}

    def run(self, *command):
        result = self._desktop.run([*self.inside, *command], self._env)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start_bus(self):
        config = self._desktop.new_path("bus", ".conf")
        config.write_text(BUS_CONFIG.format(path=self._socket))
        self.bus = self._desktop.spawn(["dbus-daemon", "--nofork", f"--config-file={config}"])
        wait_until(lambda: accepts(self._socket), "D-Bus")

    def start_avahi(self):
        config = self._desktop.new_path("avahi", ".conf")
        config.write_text(f"[server]\nhost-name={self._host}\nuse-ipv6=no\n"
                          "[wide-area]\nenable-wide-area=no\n")
        self.avahi = self._desktop.spawn([*self.inside, AVAHI, "--no-drop-root", "--no-chroot",
                                          "--no-rlimits", f"--file={config}"], self._env)
        wait_until(lambda: "startup complete" in self.avahi.log.read_text(), "Avahi")

    def announce(self, title, address="0.0.0.0", port=47989):
        driver = Driver(self._desktop, self.inside, self._env)
        driver.do("announce", title, address, port)
        return driver

    def sees(self):
        """Each service's name, address and port."""
        found = self.run("avahi-browse", "--parsable", "--resolve", "--terminate", "_nvstream._tcp")
        lines = [line.split(";") for line in found.splitlines() if line.startswith("=;cable")]
        return {(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1])]), each[3].encode())
                 .decode(), each[7], int(each[8])) for each in lines}


def need_namespaces(desktop):
    if os.getuid() != 0 or desktop.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs root, for network namespaces")


@pytest.fixture
def machines(bare_desktop):
    if not AVAHI.exists() or not Path("/usr/bin/avahi-browse").exists():
        pytest.skip("needs avahi-daemon and avahi-utils")
    need_namespaces(bare_desktop)
    host, peer = Machine(bare_desktop, "host"), Machine(bare_desktop, "peer")
    host.run("ip", "link", "add", "name", "cable", "type", "veth", "peer", "name", "cable",
             "netns", peer.pid)
    for number, machine in enumerate([host, peer], 1):
        machine.run("ip", "address", "add", f"192.0.2.{number}/24", "dev", "cable")
        machine.run("ip", "link", "set", "cable", "up")
    peer.start_bus()
    peer.start_avahi()
    return host, peer


def wait_for_detail(driver, text):
    wait_until(lambda: text in driver.ask("detail"), lambda: f"{text}: {driver.ask('detail')}")


def wait_to_see(machine, *services):
    wait_until(lambda: machine.sees() == set(services), lambda: f"{services}: {machine.sees()}")


def test_it_is_announced_whenever_avahi_runs(bare_desktop, machines):
    host, peer = machines
    driver = host.announce("Den; é", port=1234)
    wait_for_detail(driver, "there is no system bus")
    host.start_bus()
    wait_for_detail(driver, "avahi-daemon is not running")
    for ended in ["avahi", "bus", None]:
        host.start_avahi()
        wait_for_detail(driver, 'announced as "Den; é"')
        if ended:
            bare_desktop.end(getattr(host, ended))
            wait_for_detail(driver, "not announced")
        if ended == "bus":
            bare_desktop.end(host.avahi)
            host.start_bus()
    wait_to_see(peer, ("Den; é", "192.0.2.1", 1234))
    driver.do("withdraw")
    wait_to_see(peer)


def test_a_name_that_is_taken_gets_a_number_and_only_what_can_be_reached_is_announced(machines):
    host, peer = machines
    host.start_bus()
    host.start_avahi()
    host.run("ip", "link", "add", "name", "other", "up", "type", "veth", "peer", "name", "end")
    host.run("ip", "link", "set", "end", "up")
    host.run("ip", "address", "add", "198.51.100.1/24", "dev", "other")
    wait_for_detail(host.announce("Hidden", "127.0.0.1"), "not announced")
    wait_for_detail(host.announce("Elsewhere", "198.51.100.1"), 'announced as "Elsewhere"')

    # Too long, and so cut between two characters.
    names = ["x" * 58 + ending for ending in ["éé", "é #2", "é #3"]]
    services = list(zip(names, ["192.0.2.2", "192.0.2.1", "192.0.2.1"], [1, 2, 3]))
    for machine, (title, address, port) in zip([peer, host, host], services):
        driver = machine.announce("x" * 58 + "ééé", address, port)
        wait_for_detail(driver, f'announced as "{title}"')
    wait_to_see(peer, *services)


def test_a_system_bus_that_hangs_does_not_hold_up_the_exit(bare_desktop, start_daemon):
    need_namespaces(bare_desktop)
    path = bare_desktop.folder / "hung.bus"
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind(str(path))
        bus.listen()
        bus.settimeout(TIMEOUT)
        daemon = start_daemon(wrapper=["unshare", "--net"], moonlight={"listen": "0.0.0.0"},
                              env={"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={path}"})
        with bus.accept()[0]:
            daemon.process.terminate()
            assert daemon.wait_for_exit() == 0
