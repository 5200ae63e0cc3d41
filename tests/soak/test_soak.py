"""The soak on the CPU."""

import pytest

from desktops.sessions import Session

from . import EVENTS
from .desktop import SIZE, DesktopSoak
from .scripted import ScriptedSoak

MONITOR = ["--monitor", "%dx%d" % SIZE]


class SwaySoak(DesktopSoak):
    changes = {**DesktopSoak.changes, "change_monitors": 40}

    def _tell(self, *words):
        return self.session.run(["swaymsg", *words])

    def focus(self):
        self._tell("[shell=xdg_shell] focus, fullscreen enable")

    def change_monitors(self):
        """sway 1.7 can add a headless monitor, but not take one away."""
        count = self._tell("-t", "get_outputs").stdout.count("current_mode")
        name = f"HEADLESS-{self.random.randrange(3) + 1}"
        if int(name[-1]) > count:
            name = f"HEADLESS-{count + 1}"
            self._tell("create_output")
        result = self._tell("output", name, "mode", "%dx%d" % self._size(),
                            "scale", self.random.choice([1, 1, 2]),
                            "transform", self.random.choice(["normal", "normal", "90"]))
        assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("kind", ["sway", "mutter"] if EVENTS else ["sway"])
def test_everything_at_once(kind):
    """Mutter keeps to one monitor, which follows the clients: Mutter 43 crashes when a second
    virtual one comes and goes under a screen cast."""
    with Session(kind, ["--no-x11", *MONITOR]) as session:
        (SwaySoak if kind == "sway" else DesktopSoak)(session).run(EVENTS or 30)


def test_a_scripted_source(start_producer, start_daemon):
    """As on a GPU. Here PipeWire also restarts under a desktop that lives on."""
    ScriptedSoak(start_producer, [(320, 192), (256, 144), (400, 240)], start_daemon,
                 video={"route": "cpu", "encoder": "software"}).run(EVENTS // 10 or 4)
