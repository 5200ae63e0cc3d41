"""A viewer that controls a real headless Mutter, on which a terminal listens."""

import contextlib
import re

import pytest

from harness import wait_until
from harness.keys import KEY_B
from harness.viewer import Frame, Viewer
from private_desktop import JOIN, PrivateDesktop
from remote_desktop import LISTENER, Terminal, private_bus

LEFT, RIGHT, MIDDLE = 272, 273, 274


class Scene:
    """A desktop with the listening terminal, a daemon and a viewer that has control."""

    def __init__(self, desktop, start_daemon, stack, arguments=(), env=None, capture=(), video=(),
                 record=None, with_terminal=True):
        self._desktop, self._stack = desktop, stack
        program = LISTENER if with_terminal else ["sleep", "infinity"]
        self.private = PrivateDesktop(desktop, "--no-x11", *arguments, *program, env=env)
        stack.callback(desktop.end, self.private.process)
        stack.callback((desktop.folder / "typed").unlink, missing_ok=True)
        self.bus = stack.enter_context(private_bus(desktop))
        self.daemon = start_daemon(
            wrapper=JOIN, record={"path": record}, web={"listen": "127.0.0.1:0"}, video=dict(video),
            capture={"source": None, "node": None, "size": "480x270", **dict(capture)})
        stack.callback(self.daemon.close)
        self.viewer = self.join()
        self.viewer.wait_for_state(input=True, clipboard=True, state="streaming")
        self.terminal = Terminal(desktop) if with_terminal else None

    def open_terminal(self):
        """On the monitor that has the pointer."""
        self._desktop.spawn([*JOIN, *LISTENER], {"LC_ALL": "C.UTF-8"})
        self.terminal = Terminal(self._desktop)

    def join(self, *flags):
        return self._stack.enter_context(contextlib.closing(Viewer(self.daemon.link(*flags))))

    def click(self, x, y, button=LEFT):
        self.viewer.send("pointer", x=x, y=y)
        self.press(button)

    def press(self, button):
        for down in [True, False]:
            self.viewer.send("button", code=button, down=down)

    def wait_for_pointer(self, x, y, place, within=2):
        """Clicks until the window has taken its place, and gets the click there. Returns all that
        the terminal has got meanwhile. Change no monitor before that: Mutter 43 gives a window
        that is still opening the size of the monitor as it was."""
        def arrived():
            self.click(x, y)
            self.viewer.sync()
            clicks = re.findall(rb"<0;(\d+);(\d+)m", self.terminal.unread())
            last = clicks and [int(each) - 1 for each in clicks[-1]]
            return last == pytest.approx(place, abs=within)

        wait_until(arrived, lambda: f"a click at {place}, not {self.terminal.unread()[-40:]}")
        self.viewer.tap(KEY_B)
        return self.terminal.take(".*b")[0]

    def wait_for_the_window_to_rest(self):
        """As it opens it grows from its middle, and a click anywhere else is off by some pixels."""
        self.wait_for_pointer(0.25, 0.2, (120, 54), within=0)

    def resize(self, width, height, scale=1):
        self.viewer.send("resize", width=width, height=height, scale=scale)
        self.viewer.wait_for("format", width=width, height=height)
        self.viewer.wait_for(Frame)


@pytest.fixture
def start_scene(bare_desktop, start_cpu_daemon):
    """Makes a Scene, in place of the last."""
    def start(**options):
        stack.close()
        return Scene(bare_desktop, start_cpu_daemon, stack, **options)

    with contextlib.ExitStack() as stack:
        yield start
