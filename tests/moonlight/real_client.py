"""A real Moonlight client, as its user sees and hears it."""

import subprocess

import numpy as np

from harness import TIMEOUT, sound, wait_until
from private_desktop import JOIN

WIDTH, HEIGHT = 640, 360


class RealClient:
    """It plays on a screen of its own, and into a file. A subclass has `start(*words)`."""

    SAMPLE, FULL_SCALE = np.dtype("<i2"), 32768

    def __init__(self, desktop, host):
        self._desktop, self._host = desktop, host
        screen = desktop.spawn(["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0",
                                f"{WIDTH}x{HEIGHT}x24"], stdout=subprocess.PIPE, bufsize=0)
        self._heard = desktop.folder / "heard.raw"
        self._env = {"DISPLAY": ":" + screen.read_line(TIMEOUT).strip(), "SDL_VIDEODRIVER": "x11",
                     "SDL_RENDER_DRIVER": "software", "SDL_FRAMEBUFFER_ACCELERATION": "0",
                     "SDL_AUDIODRIVER": "disk", "SDL_DISKAUDIOFILE": self._heard}

    def run(self, *words):
        process = self.start(*words)
        process.wait(TIMEOUT)
        return process.log.read_text()

    def xdotool(self, *words):
        assert self._desktop.run(["xdotool", *words], self._env).returncode == 0

    def wait_for_colour(self, rgb, paint=lambda: None):
        def shown():
            paint()
            pixels = subprocess.check_output(
                ["ffmpeg", "-v", "error", "-f", "x11grab", "-i", self._env["DISPLAY"], "-frames",
                 "1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"], stdin=subprocess.DEVNULL)
            return np.median(np.frombuffer(pixels, np.uint8).reshape(-1, 3), axis=0)

        wait_until(lambda: np.abs(shown() - rgb).max() <= 6, lambda: f"{rgb}, not {shown()}")

    def wait_for_pitches(self, expected):
        """One for each channel."""
        def heard():
            size = self.SAMPLE.itemsize * len(expected)
            raw = self._heard.read_bytes() if self._heard.exists() else b""
            samples = np.frombuffer(raw[:len(raw) // size * size], self.SAMPLE) / self.FULL_SCALE
            return [sound.pitches(each[-sound.RATE:])
                    for each in samples.reshape(-1, len(expected)).T]

        wait_until(lambda: heard() == [[each] for each in expected],
                   lambda: f"the tones {expected}, not {heard()}")

    def see_hear_and_type(self):
        """While it streams a HeadlessHost's LISTENING_APP, whose terminal this returns."""
        terminal = self._host.terminal()
        terminal.show("\033]11;#c03020\033\\")
        self.wait_for_colour((0xc0, 0x30, 0x20))
        assert self._host.monitor() == (WIDTH, HEIGHT, 30)
        tones = np.stack([sound.tone(500), sound.tone(1500)], axis=1)
        sound.play(self._desktop, tones, wrapper=JOIN, channels="FL FR")
        self.wait_for_pitches([500, 1500])
        self.xdotool("mousemove", 100, 100, "type", "Hi, 42!")
        terminal.take("Hi, 42!")
        return terminal
