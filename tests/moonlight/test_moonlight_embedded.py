"""moonlight-embedded, built with SDL, against a real headless Mutter. `make test-moonlight` has
the way to name it."""

import os
import re
import shutil

import numpy as np
import pytest

from harness import TIMEOUT, sound, wait_until
from harness.processes import is_alive

from .host import LISTENING_APP
from .lossy_path import LossyPath
from .real_client import HEIGHT, WIDTH, RealClient

CLIENT = os.environ.get("MOONLIGHT")

pytestmark = pytest.mark.skipif(
    not (CLIENT and shutil.which("Xvfb") and shutil.which("xdotool")),
    reason="needs moonlight-embedded, named by MOONLIGHT, and Xvfb and xdotool")


class Embedded(RealClient):
    """Given an address, it looks for no host."""

    def start(self, *words):
        name, port = self._host.address
        return self._desktop.spawn([CLIENT, *words, "-port", port, "-keydir", "keys", name],
                                   self._env)

    def stream(self, *words):
        self._heard.unlink(missing_ok=True)
        return self.start("stream", "-platform", "sdl", "-windowed", "-verbose", "-width", WIDTH,
                          "-height", HEIGHT, "-fps", 30, "-bitrate", 4000, *words)


def paired_client(desktop, host):
    client = Embedded(desktop, host)
    pairing = client.start("pair", "-pin", "4321")
    host.wait_for(lambda status: status["pairing"]["waiting"])
    assert host.daemon.command("pair", "4321").returncode == 0
    pairing.wait(TIMEOUT)
    assert "Succesfully paired" in pairing.log.read_text()
    return client


def test_pair_launch_see_hear_type_resume_and_quit(bare_desktop, start_headless_host):
    host = start_headless_host(**{"app Terminal": {"command": LISTENING_APP}})
    client = paired_client(bare_desktop, host)
    assert set(re.findall(r"(?m)^\d+\. (.*)", client.run("list"))) == {"Desktop", "Terminal"}

    first = client.stream("-app", "Terminal")
    terminal = client.see_hear_and_type()
    pid = int((bare_desktop.folder / "app.pid").read_text())

    first.terminate()
    first.wait(TIMEOUT)
    assert host.wait_for(lambda status: not status["players"])["app"] == "Terminal"
    second = client.stream("-app", "Terminal")
    terminal.show("\033]11;#2040c0\033\\")
    client.wait_for_colour((0x20, 0x40, 0xc0))
    client.wait_for_pitches([500, 1500])
    assert int((bare_desktop.folder / "app.pid").read_text()) == pid and is_alive(pid)

    client.run("quit")
    second.wait(TIMEOUT)
    assert "Connection has been terminated gracefully" in second.log.read_text()
    wait_until(lambda: not is_alive(pid), "the app's end")


# It decodes AV1 only with hardware.
@pytest.mark.parametrize("codec, word, layout, names", [
    ("hevc", "h265", "5.1", "FL FR FC LFE RL RR"),
    ("h264", "h264", "7.1", "FL FR FC LFE RL RR SL SR")])
def test_hevc_and_surround_sound(desktop, start_producer, start_host, codec, word, layout, names):
    pitches = [500 * (1 + each) for each in range(len(names.split()))]
    sound.add_sink(desktop, "speakers", channels=names)
    sound.play(desktop, np.stack([sound.tone(each) for each in pitches], axis=1), "speakers",
               channels=names)
    producer = start_producer((320, 180))
    host = start_host(video={"codec": codec}, audio={"source": "speakers"})
    client = paired_client(desktop, host)
    client.stream("-app", "Desktop", "-codec", word, "-surround", layout)
    host.daemon.wait_for(lambda status: [each["codec"] for each in status["streams"]] == [codec]
                         and status["viewers"])
    for rgb in (40, 160, 90), (200, 180, 30):
        client.wait_for_colour(rgb, lambda: producer.send(np.full((180, 320, 3), rgb, np.uint8)))
    client.wait_for_pitches(pitches)


def test_it_repairs_by_parity_and_goes_on_without_a_lost_frame(desktop, start_producer, start_host):
    producer, host = start_producer((320, 180)), start_host()
    client = paired_client(desktop, host)
    path = host.keep(LossyPath(host))
    host.address = path.address
    client.stream("-app", "Desktop")
    host.wait_for(lambda status: status["players"])
    producer.start_run(rate=30)

    def player(condition):
        return host.wait_for(lambda status: condition(status["players"][0]))["players"][0]

    before = player(lambda status: status["parity_for_loss"] < 0.03)
    path.loses = lambda frame, index: index % 16 == 0
    assert player(lambda status: status["parity_for_loss"] > 0.05)["losses"] == before["losses"]
    path.loses = lambda frame, index: frame % 40 == 0
    player(lambda status: status["losses"] >= before["losses"] + 2)
    path.loses = lambda frame, index: False
    producer.stop_run()
    rgb = (40, 160, 90)
    client.wait_for_colour(rgb, lambda: producer.send(np.full((180, 320, 3), rgb, np.uint8)))
