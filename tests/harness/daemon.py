"""Runs punktd on a private desktop."""

import json
import os
import re
import signal
from pathlib import Path

from . import TIMEOUT, video, wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:")
# Seconds after which an engine that was told to stop is killed, as in engine_process.c.
STOP_LIMIT = 1.2


class Daemon:
    """A running punktd that captures the node `screen` into the file `recording`.

    Keyword arguments are config sections, `video={"route": "cpu"}`, laid over those defaults; a
    value of None removes a key. `config` replaces the whole text. A test that makes the engine
    restart says so by setting `restarts_expected`.
    """

    def __init__(self, desktop, env=None, arguments=(), config=None, stdout=None, wrapper=(),
                 **sections):
        self.desktop = desktop
        self.env = env
        self.restarts_expected = False
        self.recording = desktop.new_path("recording", ".h264")
        self.config = desktop.new_path("host", ".conf")
        self.config.write_text(self._config_text(sections) if config is None else config)
        arguments = [str(argument) for argument in arguments]
        self._instance = arguments[arguments.index("--name"):][:2] if "--name" in arguments else []
        self._restarts = 0
        command = [*wrapper, desktop.punktd, "--config", self.config, *arguments]
        self.process = desktop.spawn(command, env, **({} if stdout is None else {"stdout": stdout}))

    def _config_text(self, sections):
        defaults = {"capture": {"source": "pipewire", "node": "screen"},
                    "record": {"path": self.recording}}
        lines = []
        for section in {**defaults, **sections}:
            keys = {**defaults.get(section, {}), **sections.get(section, {})}
            lines.append(f"[{section}]")
            lines += [f"{key} = {value}" for key, value in keys.items() if value is not None]
        return "\n".join(lines) + "\n"

    @property
    def log(self):
        return self.process.log.read_text(errors="replace")

    def command(self, *words):
        """Runs `punktd WORDS` against this daemon and returns the CompletedProcess."""
        return self.desktop.run([self.desktop.punktd, *words, *self._instance], self.env)

    def file_from(self, *words):
        """The path that such a command prints, and nothing else."""
        result = self.command(*words)
        assert (result.returncode, result.stderr, result.stdout.count("\n")) == (0, "", 1)
        return Path(result.stdout.rstrip("\n"))

    def refusal(self, *words, code=1):
        """The one line with which such a command fails."""
        result = self.command(*words)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (code, "", 1)
        return result.stderr

    def screenshot(self):
        """As an RGB array."""
        return video.read_png(self.file_from("screenshot", "screenshot.png"))

    def link(self, *flags):
        """The URL that `punktd link FLAGS` prints."""
        self.status()
        result = self.command("link", *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout.rstrip("\n")

    def reload(self, **sections):
        """Rewrites the config with these sections, and returns the CompletedProcess of `reload`."""
        self.status()
        self.config.write_text(self._config_text(sections))
        return self.command("reload")

    def _assert_running(self):
        assert self.process.poll() is None, f"punktd exited with {self.process.returncode}"

    def _try_status(self):
        self._assert_running()
        # Without a socket here, the client would look for the user's own daemon.
        runtime = self.desktop.environment(self.env).get("XDG_RUNTIME_DIR")
        if runtime == str(self.desktop.runtime) and not self.desktop.has_control_socket():
            return None
        result = self.command("status", "--json")
        return json.loads(result.stdout) if result.returncode == 0 else None

    def status(self):
        status = wait_until(self._try_status, "an answer from punktd")
        self._restarts = status["engine_restarts"]
        return status

    def wait_for(self, condition, timeout=None):
        """Returns the first status for which condition(status) is true."""
        return wait_until(lambda: condition(status := self.status()) and status,
                          lambda: f"a status other than {self.status()}", timeout)

    def wait_for_detail(self, words, **fields):
        """Returns the first status that has these words in its detail, and these fields."""
        return self.wait_for(lambda status: words in status["detail"]
                             and fields.items() <= status.items())

    def wait_for_count(self, counter, least):
        """Waits until frames.captured, .encoded, .dropped or .refused has reached a value."""
        return self.wait_for(lambda status: status["frames"][counter] >= least)

    def send_over_new_link(self, producer, number, shows=lambda status: True):
        """Sends one frame for each link until one is read, as a compositor does for a still
        screen. A frame that is lost on a link that lives on fails the test. `shows` tells it from
        earlier frames that changed nothing, which are counted late."""
        before, link = self.status()["frames"]["captured"], None

        def was_read():
            nonlocal link
            status = self.status()
            if link is not None and status["frames"]["captured"] > before and shows(status):
                return True
            newest = producer.wait_for_consumer()["negotiations"]
            if newest != link:
                link = newest
                producer.send(number)
            return False

        wait_until(was_read, f"frame {number} to be read")

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.log), f"/{pattern}/ in the log")

    def wait_for_exit(self):
        return self.process.wait(TIMEOUT)

    def recorded(self):
        """The stream so far."""
        return self.recording.read_bytes() if self.recording.exists() else b""

    def wait_for_picture(self, condition, describe=repr):
        """Waits until condition(picture) holds for the newest one in the recording; returns it."""
        length, newest = 0, None

        def arrived():
            nonlocal length, newest
            self._assert_running()
            stream = self.recorded()
            if len(stream) == length:
                return False
            length = len(stream)
            for newest in video.pictures(b"".join(video.segments(stream)[-1:]), strict=False):
                pass
            return newest and condition(newest)

        wait_until(arrived, lambda: f"another picture than {newest and describe(newest)}")
        return newest

    def wait_for_number(self, number, scene="numbered"):
        return self.wait_for_picture(lambda picture: video.number(picture, scene) == number,
                                     lambda picture: f"number {video.number(picture, scene)}")

    def wait_for_rgb(self, rgb, tolerance=4):
        """Waits until no block of the newest picture is further from this RGB array."""
        wanted = video.expected(rgb)
        return self.wait_for_picture(
            lambda picture: video.worst_block(picture, wanted) <= tolerance,
            lambda picture: f"{picture}, which is {video.worst_block(picture, wanted)} levels off")

    def stop(self, how=signal.SIGTERM, engine_too=False):
        """Ends the daemon, which must exit with 0."""
        self.status()
        if engine_too:
            os.killpg(self.process.pid, how)
        else:
            self.process.send_signal(how)
        assert self.wait_for_exit() == 0

    def close(self):
        """Stops the daemon if it runs, and fails the test for what went wrong out of its sight."""
        if self.process.poll() is None:
            self.stop()
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert self.restarts_expected or not self._restarts, f"the engine restarted:\n{self.log}"
