"""Runs scripts/punktd-desktop, by default with a bare Mutter."""

from harness import ROOT, wait_until
from harness.processes import descendants, is_alive, name

SCRIPT = ROOT / "scripts/punktd-desktop"
JOIN = [SCRIPT, "--join"]
# Its cells, of 5x10, fill the tests' monitors exactly. A newer foot centres them in the window,
# and counts the pointer's pixels from the first.
FOOT = ["foot", "--log-level=error", "--override=pad=0x0", "--font=monospace:pixelsize=8",
        "--override=line-height=10px"]

# A full-screen terminal: red, with a green block in its top left corner. On a busy machine Mutter
# can lose the last frame of the window's animation, so it is redrawn until the file `still` exists.
PAINT = r"""
until [ -e still ]; do
    printf '\033]11;#ff0000\033\\\033[?25l\033[H\033[48;2;0;255;0m%8s\n%8s\n%8s\033[m'
    sleep 0.2
done
rm still
read -r _
"""
TEST_CARD = [*FOOT, "--fullscreen", "sh", "-c", PAINT]


class PrivateDesktop:
    def __init__(self, desktop, *arguments, env=None, session="mutter"):
        self.process = desktop.spawn([SCRIPT, "--session", session, *arguments],
                                     {"SHELL": "/bin/sh", **(env or {})})
        wait_until(lambda: "is ready;" in self.log or self.process.poll() is not None,
                   "the desktop")
        assert "is ready;" in self.log, self.log

    @property
    def log(self):
        return self.process.log.read_text()

    def find(self, program):
        """The id of a running program of this desktop, or None."""
        return next((pid for pid in descendants(self.process.pid)
                     if name(pid) == program and is_alive(pid)), None)

    def wait_for(self, program):
        return wait_until(lambda: self.find(program), program)
