"""Talks to tests/parts/driver, which drives single parts of the daemon."""

import subprocess

from . import TOOLS, services

DRIVER = TOOLS / "parts/driver"


class Driver:
    def __init__(self, desktop, wrapper=(), env=None, program=DRIVER):
        self.process = desktop.spawn([*wrapper, program], env, stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, bufsize=0)
        self._reports = []

    def _read(self):
        line = self.process.read_line(services.TIMEOUT)
        assert line, "the driver has ended"
        return line.rstrip("\n")

    def do(self, *words):
        self.process.write_line("\t".join(map(str, words)))
        self._reports += iter(self._read, "done")

    def send(self, kind, *fields, holder=0):
        """The code, whether it is pressed, and the rest as driver.c says."""
        self.do("send", holder, kind, *fields)

    def report(self):
        """The next line that is not the end of a command."""
        return self._reports.pop(0) if self._reports else self._read()

    def ask(self, what):
        self.do(what)
        return self._reports.pop().removeprefix(what + " ")

    @property
    def log(self):
        return self.process.log.read_text()
