"""The new package over that of 0.1.0, while that is running. `make test-upgrade` runs this in a
private system; the file's name keeps it out of `make test`."""

import contextlib
import subprocess
import sys
from pathlib import Path

from harness import ROOT, TOOLS, wait_until
from harness.daemon import Daemon
from standin.portal import Portal, node_id

from .client import Client

PACKAGES = TOOLS.parent / "upgrade"
UNITS = ["punktd.service", "punktd-desktop.service", "punktd@games.service",
         "punktd-desktop@games.service"]
CALLS = Path("/run/calls")


def output(*command):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(package):
    """Returns the files that it has."""
    output("apt-get", "install", "--yes", "--no-install-recommends", package)
    assert output("punktd", "--version") == "punktd " + output("dpkg-deb", "-f", package, "Version")
    assert not output("dpkg", "--verify", "punktd")
    # The config is the user's own, so dpkg has nothing to ask about.
    assert not output("dpkg-query", "--show", "--showformat=${Conffiles}", "punktd")
    return {path for path in map(Path, output("dpkg", "-L", "punktd").splitlines())
            if path.is_file()}


def stand_in_for_udev():
    Path("/run/udev").mkdir()
    for path in [Path("/usr/sbin/modprobe"), Path("/usr/bin/udevadm")]:
        path.unlink(missing_ok=True)
        path.write_text(f'#!/bin/sh\necho {path.name} "$@" >>{CALLS}\n')
        path.chmod(0o755)


def check_the_old_manual():
    print(output(sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_upgrade.py")))


def check_units(desktop):
    enabled = list((desktop.folder / ".config/systemd/user/default.target.wants").iterdir())
    assert sorted(link.name for link in enabled) == sorted(UNITS)
    for link in enabled:
        source = ROOT / "systemd" / link.resolve().name
        assert link.read_text() == source.read_text().replace("@BINDIR@", "/usr/bin")
    verdict = desktop.run(["systemd-analyze", "--user", "verify", *UNITS])
    assert verdict.returncode == 0 and "punktd" not in verdict.stderr, verdict.stderr


def start_desktop(desktop):
    """As its unit does, with another size than the config has."""
    process = desktop.spawn(["/usr/bin/punktd-desktop", "--name", "", "--monitor", "800x600"])
    wait_until(lambda: "ready;" in process.log.read_text(), process.log.read_text)
    return process


def watch(link):
    with contextlib.closing(Client(link)) as client:
        client.wait_for("state", role="control", input=True)
        client.wait_for("format", width=800, height=600)
        assert client.wait_for("video")["keyframe"]


def test_the_upgrade(desktop, start_producer):
    assert Path("/run/layers").is_dir(), "run `make test-upgrade`"

    def start_daemons():
        """One on the private desktop, and one on the session's, through the portal."""
        daemons = [Daemon(desktop, config=shipped.replace("= 127.0.0.1:", "= 0.0.0.0:")),
                   Daemon(desktop, config=shipped.replace(":8420", ":8421"),
                          arguments=["--name", "desk"])]
        daemons[1].wait_for(lambda status: status["source"] == "portal")
        return daemons

    def identities(daemons):
        return [(each.link(), each.link("--view-only"), each.status()["web"]["fingerprint"])
                for each in daemons]

    stand_in_for_udev()
    old_files = install(next(PACKAGES.glob("release/build/punktd_*.deb")))
    old_version = output("punktd", "--version").split()[1]
    shipped = Path("/usr/share/doc/punktd/host.conf").read_text()
    check_the_old_manual()
    result = desktop.run(["systemctl", "--user", "enable", *UNITS], {"SYSTEMD_OFFLINE": 1})
    assert result.returncode == 0, result.stderr
    start_producer()
    portal, private = Portal(desktop, node=node_id(desktop)), start_desktop(desktop)
    daemons = start_daemons()
    before = identities(daemons)
    link = before[0][0]
    watch(link)

    new_files = install(next(PACKAGES.glob("punktd_*.deb")))
    output("dpkg", "--compare-versions", output("punktd", "--version").split()[1], "gt",
           old_version)
    # Until it is restarted, the old daemon obeys the new commands, and starts its own engine.
    assert identities(daemons) == before
    for words in [["status"], ["reload"], ["keyframe"], ["bitrate", "8M"]]:
        assert daemons[0].command(*words).returncode == 0
    daemons[0].wait_for(lambda status: not status["engine_pid"])
    watch(link)
    assert desktop.run(["punktd-desktop", "--join", "pw-cli", "info", "0"]).returncode == 0

    assert not [path for path in old_files - new_files if path.exists()]
    assert (Path("/usr/lib/udev/rules.d/60-punktd.rules").read_text()
            == (ROOT / "packaging/60-punktd.rules").read_text())
    assert {"modprobe uinput", "udevadm control --reload"} <= set(CALLS.read_text().splitlines())
    check_units(desktop)

    # First punktd alone is restarted, which keeps the desktop's programs, and then both.
    for restarts_desktop in [False, True]:
        for daemon in daemons:
            daemon.close()
        if restarts_desktop:
            desktop.end(private)
            private = start_desktop(desktop)
        daemons = start_daemons()
        assert identities(daemons) == before
        watch(link)
    assert len(portal.events("dialog")) == 1
    for daemon in daemons:
        daemon.close()
    desktop.end(private)

    check_the_old_manual()
    output("dpkg", "--purge", "punktd")
    assert not [path for path in new_files if path.exists()]
