"""A private desktop: a runtime folder with its own D-Bus, PipeWire and WirePlumber."""

import contextlib
import functools
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from . import PUNKTD, TIMEOUT, TOOLS, wait_until

# No service folders, so that nothing of the host is started on demand.
BUS_CONFIG = """<busconfig>
  <type>session</type>
  <listen>unix:path={path}</listen>
  <policy context="default">
    <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
  </policy>
</busconfig>
"""
# WirePlumber has such a profile of its own only from 0.5.6 on.
POLICY_PROFILE = """wireplumber.profiles = { tests = {
  support.settings = required  metadata.sm-settings = required
  metadata.sm-objects = required  policy.standard = required
} }
"""
HOST_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "PIPEWIRE_REMOTE", "PIPEWIRE_RUNTIME_DIR",
                  "NOTIFY_SOCKET", "JOURNAL_STREAM", "XDG_CONFIG_HOME", "XDG_STATE_HOME",
                  "XDG_DATA_HOME", "XDG_CURRENT_DESKTOP")


class Process(subprocess.Popen):
    """A process of a desktop, in a group of its own. `log` is the file that has its output."""

    def write_line(self, line):
        self.stdin.write(f"{line}\n".encode())

    def _readable(self, timeout):
        assert select.select([self.stdout], [], [], timeout)[0], f"{self.args[0]} is silent"
        return self.stdout

    def read_line(self, timeout):
        """Needs bufsize=0, as does read_some."""
        return self._readable(timeout).readline().decode()

    def read_some(self, timeout):
        return self._readable(timeout).read(65536)

    def end(self):
        """Ends it, and whatever it has left behind."""
        if self.poll() is None:
            self.terminate()
            self.send_signal(signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(TIMEOUT)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


def accepts(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@functools.cache
def policy_only():
    """The arguments with which WirePlumber links nodes but looks for no devices."""
    version = subprocess.check_output(["wireplumber", "--version"], text=True)
    return ["-c", "policy.conf"] if "libwireplumber 0.4" in version else ["-p", "tests"]


class Desktop:
    """Owns a folder and every process started in it. Nothing runs until it is asked for."""

    punktd = PUNKTD
    tools = TOOLS

    def __init__(self, runtime=None):
        # Not pytest's folder: a socket's path holds only 107 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="punktd-test-"))
        self.runtime = runtime or self.folder / "run"
        self.runtime.mkdir(mode=0o700)
        self.env = {key: value for key, value in os.environ.items() if key not in HOST_VARIABLES}
        self.env.update(
            HOME=str(self.folder),
            XDG_RUNTIME_DIR=str(self.runtime),
            DBUS_SESSION_BUS_ADDRESS=f"unix:path={self.runtime}/bus",
            DBUS_SYSTEM_BUS_ADDRESS=f"unix:path={self.runtime}/no-system-bus",
            GSETTINGS_BACKEND="memory",
        )
        self._processes = []
        self._pipewire = []
        self._files = 0

    def new_path(self, stem, suffix):
        self._files += 1
        return self.folder / f"{stem}{self._files}{suffix}"

    def spawn(self, command, env=None, **options):
        """Starts a process that close() ends. Its output goes to the file `process.log`.

        `env` is added to the desktop's environment; a value of None removes the variable.
        """
        log = self.new_path(Path(command[0]).name, ".log")
        with log.open("wb") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, **options}
            process = Process([str(word) for word in command], env=self.environment(env),
                              cwd=self.folder, start_new_session=True, **options)
        process.log = log
        self._processes.append(process)
        return process

    def run(self, command, env=None, timeout=None):
        """Runs a command to its end and returns its CompletedProcess, with text output."""
        return subprocess.run([str(word) for word in command], env=self.environment(env),
                              cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, timeout=timeout or TIMEOUT)

    def environment(self, changes=None):
        merged = {**self.env, **(changes or {})}
        return {key: str(value) for key, value in merged.items() if value is not None}

    def end(self, process):
        self._processes.remove(process)
        process.end()

    def has_control_socket(self):
        return any(self.runtime.glob("punktd/*.sock"))

    def start_bus(self):
        config = self.folder / "bus.conf"
        config.write_text(BUS_CONFIG.format(path=self.runtime / "bus"))
        self.spawn(["dbus-daemon", "--nofork", f"--config-file={config}"])
        wait_until(lambda: accepts(self.runtime / "bus"), "D-Bus")

    def start_pipewire(self):
        self._pipewire.append(self.spawn(["pipewire"]))
        wait_until(lambda: accepts(self.runtime / "pipewire-0"), "PipeWire")
        fragments = self.folder / ".config/wireplumber/wireplumber.conf.d"
        fragments.mkdir(parents=True, exist_ok=True)
        (fragments / "tests.conf").write_text(POLICY_PROFILE)
        self._pipewire.append(self.spawn(["wireplumber", *policy_only()]))

    def stop_pipewire(self):
        """Producers do not reconnect: start new ones after start_pipewire()."""
        while self._pipewire:
            self.end(self._pipewire.pop(0))

    def logs(self):
        """The end of what each process has printed."""
        texts = {log.name: log.read_text(errors="replace") for log in self.folder.glob("*.log")}
        return "".join(f"--- {name}\n{text[-6000:]}" for name, text in texts.items() if text)

    def close(self):
        while self._processes:
            self.end(self._processes[-1])
        shutil.rmtree(self.folder)
