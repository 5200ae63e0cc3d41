"""Moonlight for PCs. `make test-moonlight` has the way to name it."""

import hashlib
import os
import re
import shutil
import socket

import numpy as np
import pytest

from harness import wait_until
from harness.processes import is_alive

from .host import LISTENING_APP
from .real_client import HEIGHT, WIDTH, RealClient

CLIENT = os.environ.get("MOONLIGHT_QT")

pytestmark = [
    pytest.mark.skipif(not (CLIENT and shutil.which("Xvfb") and shutil.which("xdotool")),
                       reason="needs moonlight-qt, named by MOONLIGHT_QT, and Xvfb and xdotool"),
    pytest.mark.skipif(socket.if_nameindex() != [(1, "lo")],
                       reason="it looks for hosts and updates, so it needs a network of its own")]


class Qt(RealClient):
    SAMPLE, FULL_SCALE = np.dtype("<f4"), 1

    def start(self, action, *words):
        return self._desktop.spawn(
            [CLIENT, action, "%s:%d" % self._host.address, *words],
            {**self._env, "QT_QPA_PLATFORM": "xcb", "QT_QUICK_BACKEND": "software",
             "WAYLAND_DISPLAY": None})

    def stream(self, app, *words):
        self._heard.unlink(missing_ok=True)
        return self.start("stream", app, "--display-mode", "windowed", "--resolution",
                          f"{WIDTH}x{HEIGHT}", "--fps", 30, "--bitrate", 4000, "--video-decoder",
                          "software", "--absolute-mouse", *words)


def ask_to_pair(desktop, host, client, pin):
    """It cuts its key short at a zero byte, and then fails with any host. So it starts afresh until
    the salt that it has drawn gives a key without one."""
    while True:
        pairing = client.start("pair", "--pin", pin)
        salt = wait_until(lambda: re.search(r"salt=(\w{32})", pairing.log.read_text()), "a salt")[1]
        if 0 not in hashlib.sha256(bytes.fromhex(salt) + pin.encode()).digest()[:16]:
            host.wait_for(lambda status: status["pairing"]["waiting"])
            return pairing
        desktop.end(pairing)
        host.wait_for(lambda status: not status["pairing"]["waiting"])


def paired_client(desktop, host):
    client = Qt(desktop, host)
    pairing = ask_to_pair(desktop, host, client, "4321")
    assert host.daemon.command("pair", "4321").returncode == 0
    wait_until(lambda: any("srvcert=" in line and "BEGIN" in line
                           for settings in desktop.folder.glob("**/Moonlight.conf")
                           for line in settings.read_text().splitlines()),
               "the client to store the host's certificate")
    desktop.end(pairing)
    return client


def test_pair_launch_see_hear_type_and_quit(bare_desktop, start_headless_host):
    host = start_headless_host(**{"app Terminal": {"command": LISTENING_APP}})
    client = paired_client(bare_desktop, host)
    assert {"Desktop", "Terminal"} <= set(client.run("list").splitlines())

    client.stream("Terminal")
    client.see_hear_and_type()

    pid = int((bare_desktop.folder / "app.pid").read_text())
    client.start("quit")  # which stops asking the host, and so never ends
    wait_until(lambda: not is_alive(pid), "the app's end")


@pytest.mark.parametrize("codec, word, chroma", [
    ("h264", "H.264", 444), ("hevc", "HEVC", 420), ("hevc", "HEVC", 444), ("av1", "AV1", 420)])
def test_formats(desktop, start_producer, start_host, codec, word, chroma):
    producer, host = start_producer((320, 180)), start_host(video={"codec": codec})
    client = paired_client(desktop, host)
    client.stream("Desktop", "--video-codec", word, "--yuv444" if chroma == 444 else "--no-yuv444")
    status = host.daemon.wait_for(lambda status: status["viewers"] and status["streams"])
    assert [(each["codec"], each["chroma"]) for each in status["streams"]] == [(codec, chroma)]
    for rgb in (40, 160, 90), (200, 180, 30):
        client.wait_for_colour(rgb, lambda: producer.send(np.full((180, 320, 3), rgb, np.uint8)))
