"""What the tests of Moonlight's host share."""

import contextlib
import random
import shlex

from harness import wait_until
from private_desktop import JOIN, PrivateDesktop
from remote_desktop import DISPLAY_CONFIG, LISTENER, Terminal, keep_devices, private_bus

from .device import Device

# Below the ports that the system hands out by itself.
PORT = 27989
# A command for an app: the listening terminal, whose id is in the file app.pid.
LISTENING_APP = "echo $$ >app.pid; LC_ALL=C.UTF-8 exec " + shlex.join(
    [*LISTENER[:-1], LISTENER[-1].strip().replace("&\n", "& ").replace("\n", "; ")])


def own_address():
    """One of loopback's, so that hosts can run side by side."""
    return "127.%d.%d.%d" % tuple(random.SystemRandom().sample(range(1, 255), 3)), PORT


class Host:
    """A daemon that listens for Moonlight. Keyword arguments are those of Daemon."""

    def __init__(self, start_daemon, stack, wrapper=(), env=None, **sections):
        self._stack = stack
        self.address = own_address()
        self.daemon = start_daemon(wrapper=wrapper, env=env, **self.sections(**sections))
        self.folder = self.daemon.desktop.folder
        self.wait_for_formats()

    def sections(self, moonlight=(), video=(), **others):
        return {"record": {"path": None}, **others,
                "video": {"route": "cpu", "encoder": "software", **dict(video)},
                "moonlight": {"listen": "%s:%d" % self.address, **dict(moonlight)}}

    def reload(self, **sections):
        return self.daemon.reload(**self.sections(**sections))

    def status(self):
        return self.daemon.status()["moonlight"]

    def wait_for(self, condition):
        """Returns the first of its parts of the status for which the condition is true."""
        return self.daemon.wait_for(lambda status: condition(status["moonlight"]))["moonlight"]

    def wait_for_formats(self):
        return wait_until(lambda: self.status()["formats"], "the encoder's formats")

    def stranger(self, **options):
        return Device(self.address, self.folder, **options)

    def device(self, *words, **options):
        """One that has paired, with these words after `punktd pair PIN`."""
        device = self.stranger(**options)
        result = device.pair(self.daemon, *words)
        assert result.returncode == 0, result.stderr
        return device

    def keep(self, player):
        """Closes it after the test."""
        return self._stack.enter_context(contextlib.closing(player))

    def play(self, device=None, *arguments, **options):
        return self.keep((device or self.device()).play(*arguments, **options))


class HeadlessHost(Host):
    """On a real Mutter, whose virtual monitor is 480x270 at first."""

    def __init__(self, desktop, start_daemon, stack, **sections):
        private = PrivateDesktop(desktop, "--no-x11", "sleep", "infinity")
        stack.callback(desktop.end, private.process)
        self._bus = stack.enter_context(private_bus(desktop))
        keep_devices(self._bus)
        super().__init__(start_daemon, stack, wrapper=JOIN, **sections)
        stack.callback(self.daemon.close)

    def sections(self, **sections):
        return super().sections(capture={"source": None, "node": None, "size": "480x270"},
                                **sections)

    def terminal(self):
        """That of the LISTENING_APP."""
        return Terminal(self.daemon.desktop)

    def monitor(self):
        """Its width, height and rate, as Mutter has them."""
        display = self._bus.get_object(DISPLAY_CONFIG, "/" + DISPLAY_CONFIG.replace(".", "/"))
        return next(((int(width), int(height), round(rate, 2)) for _, modes, _
                     in display.GetCurrentState(dbus_interface=DISPLAY_CONFIG)[1]
                     for _, width, height, rate, *_ in modes), None)

    def wait_for_monitor(self, *mode):
        wait_until(lambda: self.monitor()[:len(mode)] == mode,
                   lambda: f"a monitor of {mode}, not {self.monitor()}")
