"""The soak of everything at once, on a real desktop.

Most events do not wait for their outcome, so that the next ones meet a daemon that is still busy
with them. `check` then waits until all that should work does.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PUNKTD, TIMEOUT, TOOLS, microphone, sound, video, wait_until
from harness.daemon import Daemon
from harness.keys import KEY_RIGHT_SHIFT
from harness.processes import is_sanitized
from moonlight.host import Host
from private_desktop import JOIN
from standin.uinput import stand_in_for_uinput

from . import Soak
from .clients import BUTTONS, KEYS, Browser, Moonlight

SIZE = (320, 200)
BROWSERS, PLAYERS = 3, 2
LOSSES = [0, 0.01, 0.03, 0.1]


def assert_plays(path):
    """FFmpeg has nothing to say about any frame. A recording has sound, unless it has lasted for
    only a moment."""
    result = subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", path, "-noautoscale",
                             "-vsync", "passthrough", "-enc_time_base:v", "-1", "-f", "framecrc",
                             "-"], capture_output=True, text=True)
    pictures, sounds = (result.stdout.count(f"\n{track},") for track in (0, 1))
    assert (result.returncode, result.stderr) == (0, "") and pictures, f"{path}: {result.stderr}"
    assert sounds or pictures < 15 or path.suffix == ".h264", f"{path} has no sound"


class PolledDaemon(Daemon):
    """It is asked for its status so often that a process for each time would cost the most."""

    def _try_status(self):
        self._assert_running()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
            control.settimeout(TIMEOUT)
            if control.connect_ex(str(self.desktop.runtime / "punktd/default.sock")):
                return None
            control.send(b'{"command": "status"}')
            return json.loads(control.recv(1 << 20))


class DesktopSoak(Soak):
    """`session` is a running Session, which closes all that this starts."""

    changes = {"browser_comes_or_goes": 180, "player_comes_or_goes": 140, "press_or_release": 200,
               "plug_or_unplug": 60, "point": 40, "type": 30, "paste": 30, "speak": 20,
               "resize": 80, "choose_settings": 60, "change_loss": 30, "take_screenshot": 15,
               "start_or_stop_recording": 30, "save_replay": 15, "check": 20}
    faults = {"kill_engine": 10, "reload": 10, "kill_compositor": 5, "kill_pipewire": 5}

    def __init__(self, session):
        self.session, self.folder = session, session.desktop.folder
        self.gamepads, self.files = self.folder / "gamepads", self.folder / "files"
        self.files.mkdir()
        sections = {"capture": {"source": None, "node": None, "size": "%dx%d" % SIZE},
                    "video": {"fps": 30, "bitrate": "1M"}, "web": {"listen": "127.0.0.1:0"},
                    "record": {"path": self.files / "all.mkv", "size": "256x144", "replay": "2s"}}
        env = stand_in_for_uinput(self.gamepads)
        host = Host(lambda **options: session.enter_context(contextlib.closing(
            PolledDaemon(session.desktop, **options))), session, env=env, **sections)
        super().__init__(host.daemon, host.sections(**sections))
        self.devices = [host.device() for _ in range(PLAYERS)]
        self.links = [self.daemon.link()] * (BROWSERS - 1) + [self.daemon.link("--view-only")]
        self.browsers, self.players = {}, {}
        self.is_recording, self.departures = False, 0
        self.received = self.folder / "received.h264"
        self.speech = microphone.packets(sound.tone(500)[:5 * microphone.PACKET])
        self.window = self.music = None
        session.callback(self._dismiss_all)
        self._furnish()

    def focus(self):
        """Gives the window the keyboard, on the monitor that newcomers see."""

    # The desktop

    def _furnish(self):
        self._wait_for_picture()
        # It is white while this key is down. Only `check` presses it.
        self.window = self.session.spawn([TOOLS / "soak/window", KEY_RIGHT_SHIFT])
        self._keep_playing()

    def _keep_playing(self):
        if not self.music or self.music.poll() is not None:
            for old in self.folder.glob("sound*.wav"):
                old.unlink()
            # Under a sanitizer, only silence can be encoded for so many in real time.
            tone = sound.tone(1000, 8000) * (not is_sanitized(PUNKTD))
            self.music = sound.play(self.session.desktop, tone, wrapper=JOIN)

    def _wait_for_picture(self):
        encoded = self.daemon.status()["frames"]["encoded"]
        self.daemon.wait_for(lambda status: status["state"] == "streaming"
                             and status["frames"]["encoded"] > encoded)

    def _outlive(self, pid):
        """The private desktop ends with any of its services. Clients come and go meanwhile."""
        os.kill(pid, signal.SIGKILL)
        self.browser_comes_or_goes()
        self.player_comes_or_goes()
        self.session.process.wait(TIMEOUT)
        for process in self.session.process, self.window, self.music:
            self.session.desktop.end(process)
        self.daemon.wait_for(lambda status: not status["source"])
        self.press_or_release()
        self.session.start()
        self._furnish()

    def kill_compositor(self):
        self._outlive(self.session.pid)

    def kill_pipewire(self):
        self._outlive(self.session.private.find("pipewire"))

    # Clients

    def _size(self):
        return self.random.randrange(160, 400, 2), self.random.randrange(160, 260, 2)

    def _dismiss(self, client, how="politely"):
        with self.received.open("ab") as file:
            file.write(client.leave(how))

    def _dismiss_all(self):
        for clients in self.browsers, self.players:
            while clients:
                self._dismiss(clients.popitem()[1])

    def _join_browser(self, place):
        width, height = self._size()
        self.browsers[place] = Browser(self.links[place], self.random.choice(LOSSES), width=width,
                                       height=height, sound=self.random.random() < 0.5)

    def browser_comes_or_goes(self):
        place = self.random.randrange(BROWSERS)
        if place in self.browsers:
            self._dismiss(self.browsers.pop(place), self.random.choice(["politely", "abruptly"]))
        else:
            self._join_browser(place)

    def player_comes_or_goes(self):
        place = self.random.randrange(PLAYERS)
        if place in self.players:
            # Seldom, as what it holds is then held until the host has missed it.
            self.departures += 1
            self._dismiss(self.players.pop(place),
                          "politely" if self.departures % 25 else "abruptly")
            return
        # Those that have vanished keep their streams for a while.
        self.daemon.wait_for(lambda status: len(status["moonlight"]["players"]) <= PLAYERS)
        self.players[place] = Moonlight(
            self.devices[place], "Desktop", self.random.choice(LOSSES), size=self._size(),
            fps=self.random.choice([20, 30, 60]), bitrate=2_000_000,
            channels=self.random.choice([2, 6]), invalidates=self.random.random() < 0.7)

    def _browser(self):
        """One with control."""
        place = self.random.randrange(BROWSERS - 1)
        if place not in self.browsers:
            self._join_browser(place)
        return self.browsers[place]

    def _clients(self):
        return [*self.browsers.values(), *self.players.values()]

    def _in_control(self):
        return [*(each for place, each in self.browsers.items() if place < BROWSERS - 1),
                *self.players.values()]

    def _client(self):
        """Perhaps the guest, whose input must have no effect."""
        return self.random.choice(self._clients() or [self._browser()])

    def press_or_release(self):
        self._client().toggle_key(self.random.choice([*KEYS, *BUTTONS]))

    def plug_or_unplug(self):
        self._client().toggle_gamepad(self.random.randrange(2))

    def point(self):
        self._client().point(self.random.random(), self.random.random())

    def type(self):
        self._client().type("".join(self.random.choices("xY+é日", k=3)))

    def change_loss(self):
        self._client().loss = self.random.choice(LOSSES)

    def paste(self):
        self._browser().viewer.paste("x" * self.random.choice([1, 1000, 100_000]))

    def speak(self):
        viewer = self._browser().viewer
        for packet in self.speech + [microphone.KIND] * self.random.randrange(2):
            viewer.socket.send_binary(packet)

    def resize(self):
        width, height = self._size()
        self._browser().send("resize", width=width, height=height)

    def choose_settings(self):
        browser, (width, height) = self._browser(), self.random.choice([self._size(), (0, 0)])
        monitors = browser.viewer.latest.get("monitors", {}).get("list") or [""]
        browser.send("settings", monitor=self.random.choice(monitors), width=width, height=height,
                     fps=self.random.choice([0, 15, 40]), cursor=self.random.random() < 0.5)

    # Files

    def _make_file(self, *words):
        result = self.daemon.command(*words)
        assert result.returncode == 0, result.stderr
        assert Path(result.stdout.rstrip("\n")).parent == self.files

    def _new_name(self, stem):
        return self.files / f"{stem}{self.counts.total()}.{self.random.choice(['mkv', 'mp4'])}"

    def start_or_stop_recording(self):
        self._make_file("record", *["stop"] if self.is_recording
                        else ["start", self._new_name("take")])
        self.is_recording = not self.is_recording

    def save_replay(self):
        self.daemon.wait_for(lambda status: status["replay"]["seconds"] > 0.2)
        self._make_file("replay", self._new_name("replay"))

    def take_screenshot(self):
        self._make_file("screenshot", self.files / f"shot{self.counts.total()}.png")

    # Checks

    def _keys_down(self):
        assert self.window.poll() is None, "the window has closed"
        lines = self.window.log.read_text().split("\n")[:-1]
        return set(map(int, lines[-1].split())) if lines else set()

    def _check_round_trip(self):
        """A newcomer's key reaches the window, whose answer reaches the newcomer. It leaves with
        that key down, and with a gamepad."""
        def is_down():
            self.focus()
            if KEY_RIGHT_SHIFT in self._keys_down():
                return True
            browser.sync()
            for down in False, True:
                browser.send("key", code=KEY_RIGHT_SHIFT, down=down)
            browser.sync()
            return KEY_RIGHT_SHIFT in self._keys_down()

        def is_white():
            """Mutter can leave the window at the size that its monitor had before."""
            wait_until(is_down, lambda: f"a key beside {self._keys_down()}")
            browser.wait_for_frames(3)
            return any((each.y > 200).mean() > 0.1
                       for each in video.pictures(browser.newest_video()))

        before = set(self.gamepads.iterdir())
        browser = Browser(self.links[0], 0)
        browser.toggle_gamepad(0)
        wait_until(is_white, "a white window")
        assert set(self.gamepads.iterdir()) - before, "no gamepad was plugged in"
        self._dismiss(browser, "abruptly")

    def check(self):
        self._keep_playing()
        self._check_round_trip()
        for client in self._clients():
            client.wait_for_picture()
        held = set().union(*(client.keys for client in self._in_control()))
        wait_until(lambda: self._keys_down() <= held,
                   lambda: f"the keys {self._keys_down() - held} to come up")

    def rest(self):
        self._dismiss_all()
        if self.is_recording:
            self.start_or_stop_recording()
        self.check()
        self.daemon.wait_for(lambda status: not status["viewers"] and len(status["streams"]) == 1
                             and status["sound"] == 'capturing the sink "punktd-desktop"')
        self._wait_for_picture()
        assert not list(self.gamepads.iterdir()), "gamepads are left behind"

    def run(self, count):
        super().run(count)
        files = [*self.files.iterdir(), self.received]
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(assert_plays, files))
        print(f"{len(files)} files play")
