"""Puts the stand-ins in a program's way, and reads what they saw."""

import contextlib
import fcntl
import re
from collections import namedtuple

import pytest

from harness import TOOLS, wait_until

FOLDER = TOOLS / "standin"

Call = namedtuple("Call", "pid name notes")


class Standins:
    """`env` loads the named stand-ins, with a log in `desktop`'s folder.

    `fail` is STANDIN_FAIL of strict.h. With `on_cue` it strikes once for each strike(), and never
    otherwise. Other keywords are settings: nvenc_max_size=256 is STANDIN_NVENC_MAX_SIZE.
    """

    def __init__(self, desktop, names=("cuda", "nvenc"), fail="", on_cue=False, **settings):
        self._log = desktop.new_path("calls", ".txt")
        self._log.touch()
        self._cue = desktop.new_path("cue", "")
        self._busy = desktop.new_path("busy", "")
        self._busy.touch()
        folders = [str(FOLDER / name) for name in names] + [desktop.env.get("LD_LIBRARY_PATH")]
        self.env = {
            "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
            "STANDIN_LOG": self._log,
            "STANDIN_FAIL": fail,
            "STANDIN_ARMED": self._cue if on_cue else None,
            "STANDIN_BUSY": self._busy,
            **{f"STANDIN_{key.upper()}": value for key, value in settings.items()},
        }

    def strike(self):
        """Lets the fault strike the next call that it names, in whichever process."""
        self._cue.touch()

    def wait_until_struck(self):
        wait_until(lambda: not self._cue.exists(), "the call that is to fail")

    @contextlib.contextmanager
    def busy(self):
        """Meanwhile, the calls whose fault is `sleep` or `spin` do not return."""
        with self._busy.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def held_up(self):
        """The processes that have met busy()."""
        return {call.pid for call in self.calls() if call.notes.get("fault") == "busy"}

    def calls(self, pattern=".*"):
        """The calls so far whose whole name matches. Their notes are a dict of strings."""
        lines = (line.split() for line in self._log.read_text().split("\n")[:-1])
        return [Call(int(pid), name, dict(note.partition("=")[::2] for note in notes))
                for pid, name, *notes in lines if re.fullmatch(pattern, name)]

    def violations(self):
        return re.findall(r"(?m)^\d+ violation (.*)", self._log.read_text())


@pytest.fixture
def standins(bare_desktop):
    """Makes Standins, and fails the test if a rule was broken: punktd hides that by recovering.

    Name it before start_daemon, so that the daemon has stopped by then.
    """
    made = []

    def make(**options):
        made.append(Standins(bare_desktop, **options))
        return made[-1]

    yield make
    assert [violation for each in made for violation in each.violations()] == []


@pytest.fixture
def no_other_drivers(bare_desktop):
    """Hides the machine's VAAPI and Vulkan drivers, so that only software comes after NVENC."""
    bare_desktop.env.update(LIBVA_DRIVER_NAME="none", VK_ICD_FILENAMES="/dev/null")
