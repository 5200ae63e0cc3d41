"""The soak on the CPU."""

import pytest

from desktops.sessions import Session

from . import EVENTS
from .desktop import SIZE, DesktopSoak
from .scripted import ScriptedSoak

MONITOR = ["--monitor", "%dx%d" % SIZE]


class SwaySoak(DesktopSoak):
    def _tell(self, *words):
        return self.session.run(["swaymsg", *words])

    def focus(self):
        self._tell("[shell=xdg_shell] focus")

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


class MutterSoak(DesktopSoak):
    other = None

    def change_monitors(self):
        """A second daemon's virtual monitor comes, or goes."""
        if self.other:
            self.other.close()
            self.other = None
        else:
            self.other = self.session.start_daemon(
                capture={"monitor": "virtual", "size": "%dx%d" % self._size()}, video={"fps": 5},
                record={"replay": "1s", "path": None}, arguments=["--name", "other"])


SOAKS = {"mutter": MutterSoak, "sway": SwaySoak}


@pytest.mark.parametrize("kind", SOAKS if EVENTS else ["mutter"])
def test_everything_at_once(kind):
    with Session(kind, ["--no-x11", *MONITOR]) as session:
        try:
            SOAKS[kind](session).run(EVENTS or 30)
        except BaseException:
            print(session.desktop.logs())
            raise


@pytest.mark.skipif(not EVENTS, reason="it is for make soak")
def test_a_scripted_source(start_producer, start_daemon):
    """As on a GPU. Here PipeWire also restarts under a desktop that lives on."""
    ScriptedSoak(start_producer, [(320, 192), (256, 144), (400, 240)], start_daemon,
                 video={"route": "cpu", "encoder": "software"}).run(EVENTS // 10)
