"""The two kinds of client, each at the far end of a link that loses packets. They take the same
calls, and know what they hold: `keys`, with the buttons, as evdev's codes, and `gamepads`."""

import random
import threading
from urllib.parse import urlsplit

from browser.slow_link import SlowLink
from harness import wait_until
from harness.viewer import Closed, Viewer
from moonlight import wire
from moonlight.player import Player

# With Moonlight's numbers for them. None makes a shortcut of the desktop's with another.
KEYS = {30: 0x41, 31: 0x53, 32: 0x44, 42: 0xa0, 29: 0xa2}
BUTTONS = {272: 1, 273: 3}
ROUND_TRIP = 0.004


class Client:
    def __init__(self, loss):
        self.keys, self.gamepads = set(), set()
        self.loss = loss

    def loses(self, *_):
        return random.random() < self.loss

    def toggle_key(self, code):
        self.keys ^= {code}
        self.send_key(code, code in self.keys)

    def toggle_gamepad(self, index):
        self.gamepads ^= {index}
        self.send_gamepad(index, index in self.gamepads)


class Browser(Client):
    """Keyword arguments are fields of `hello`. A thread reads what comes, as a page would."""

    def __init__(self, link, loss, **hello):
        super().__init__(loss)
        self.link = SlowLink(urlsplit(link).port, ROUND_TRIP, self.loses)
        self.viewer = Viewer(link, port=self.link.port, **hello)
        self.send = self.viewer.send
        self._end, self._pings, self._pong = None, 0, 0
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()
        self.wait(lambda: "state" in self.viewer.latest, "the state")

    def _read(self):
        try:
            while not isinstance(message := self.viewer.receive(), Closed):
                kind = isinstance(message, dict) and message["type"]
                if kind == "stats":
                    self.send("ping", time=0)
                elif kind == "pong":
                    self._pong = max(self._pong, message["time"])
            self._end = message
        except Exception as failure:
            self._end = failure

    def wait(self, condition, what):
        wait_until(lambda: self._end or condition(), what)
        assert not self._end, f"a browser was cut off: {self._end!r}"

    def sync(self):
        """Returns when the daemon has handled all that was sent before."""
        self._pings += 1
        self.send("ping", time=self._pings)
        self.wait(lambda: self._pong == self._pings, "a pong")

    def send_key(self, code, down):
        self.send("key" if code in KEYS else "button", code=code, down=down)

    def send_gamepad(self, index, plugged):
        self.send("gamepad", code=index, down=plugged, buttons=1 << 12)

    def point(self, x, y):
        self.send("pointer", x=x, y=y)

    def type(self, text):
        self.send("text", text=text)

    def wait_for_frames(self, count):
        count += len(self.viewer.frames)
        self.wait(lambda: len(self.viewer.frames) >= count, "a browser's next frames")

    def wait_for_picture(self):
        """Its monitor may be still."""
        count = len(self.viewer.frames)
        self.send("pause", paused=True)
        self.send("pause", paused=False)
        self.wait(lambda: len(self.viewer.frames) > count, "a browser's next frame")

    def newest_video(self):
        """From the last keyframe on."""
        frames = list(self.viewer.frames)
        start = max(index for index, frame in enumerate(frames) if frame.keyframe)
        return b"".join(frame.data for frame in frames[start:])

    def leave(self, how):
        """If abruptly, its link breaks. Returns its video."""
        assert not self._end, f"a browser was cut off: {self._end!r}"
        if how == "politely":
            self.viewer.socket.send_close()
        else:
            self.link.close()
        self._thread.join()
        self.viewer.close()
        self.link.close()
        return b"".join(frame.data for frame in self.viewer.frames)


class LossyPlayer(Player):
    """It loses datagrams of every kind that it sends, but for its goodbye. It leaves its sound
    unread, which would cost more than all else."""

    def _take_sound(self, datagram):
        pass

    def _transmit(self, name, datagram):
        if not (self._thread and self.loses(datagram)):
            super()._transmit(name, datagram)


class Moonlight(Client):
    """Keyword arguments are those of Player."""

    def __init__(self, device, app, loss, **wishes):
        super().__init__(loss)
        reply, key = device.launch(app)
        assert "sessionUrl0" in reply, reply
        self.player = LossyPlayer(reply["sessionUrl0"], key, self.loses, **wishes).start()

    def send_key(self, code, down):
        if code in KEYS:
            self.player.send(wire.INPUT, wire.key_body(KEYS[code], down))
        else:
            self.player.send_input(8 if down else 9, "B", BUTTONS[code])

    def send_gamepad(self, index, plugged):
        self.player.send_input(0x0c, "<5H2B4h3H", 0x1a, index, plugged << index, 0x14, 1 << 12,
                               *[0] * 6, 0x9c, 0, 0x55)

    def point(self, x, y):
        self.player.send_input(5, ">hh2xhh", int(x * 1000), int(y * 1000), 1000, 1000)

    def type(self, text):
        self.player.send(wire.INPUT, wire.input_body(0x17, text.encode()))

    def wait_for_picture(self):
        self.player.wait_for_frames()

    def leave(self, how):
        """If abruptly, the host is not told. Returns its video."""
        assert wire.TERMINATION not in dict(self.player.messages), "a player was cut off"
        self.player.is_silent = how == "abruptly"
        self.player.close()
        return self.player.stream()
