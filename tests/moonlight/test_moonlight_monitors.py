"""Moonlight's entries for further monitors, on a real headless Mutter."""

import contextlib

from harness import wait_until
from private_desktop import JOIN, PrivateDesktop

from .host import Host

CAPTURE = {"source": None, "node": None}


def test_two_players_get_two_monitors(bare_desktop, start_daemon):
    def shown():
        return sorted(stream["monitor"] or "" for stream in host.daemon.status()["streams"])

    PrivateDesktop(bare_desktop, "--no-x11", "--monitor", "320x200", "--monitor", "256x144",
                   "sleep", "infinity")
    with contextlib.ExitStack() as stack:
        host = Host(start_daemon, stack, wrapper=JOIN, capture=CAPTURE)
        device = host.device()
        wait_until(lambda: list(device.apps()) == ["Desktop", "Desktop (Meta-1)"], device.apps)
        second = host.play(device, "Desktop (Meta-1)")
        second.wait_for_frames()
        assert shown() == ["Meta-1"]
        assert host.daemon.status()["state"] == "streaming"
        host.play(device, "Desktop").wait_for_frames()
        assert shown() == ["Meta-0", "Meta-1"]

        assert host.reload(capture=CAPTURE, moonlight={"input": "no"}).returncode == 0
        wait_until(lambda: shown() == ["Meta-0", "Meta-0"], shown)
        assert list(device.apps()) == ["Desktop"]
