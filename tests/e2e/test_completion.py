"""Presses Tab in each shell, on a terminal."""

import fcntl
import os
import pty
import re
import select
import shutil
import termios

import pytest

from harness import PUNKTD, ROOT, wait_until

COMPLETION = ROOT / "packaging/completion"
SHELLS = {
    "bash": ("--norc", f"source '{COMPLETION}/punktd.bash'"),
    "fish": ("--no-config", f"source '{COMPLETION}/punktd.fish'"),
    "zsh": ("-f", f"cp '{COMPLETION}/punktd.zsh' _punktd; fpath+=$PWD; "
                  "autoload compinit; compinit -u -D"),
}


class Shell:
    """Its punktd gives the real help, and otherwise notes its arguments."""

    def __init__(self, desktop, name):
        self.calls = desktop.folder / "calls"
        self.calls.touch()
        spy = desktop.folder / "bin/punktd"
        spy.parent.mkdir()
        spy.write_text(f'#!/bin/sh\n[ "$*" != --help ] || exec "{PUNKTD}" --help\n'
                       f'echo "$*" >>{self.calls}\n')
        spy.chmod(0o755)

        option, set_up = SHELLS[name]
        self.terminal, inner = pty.openpty()
        env = {"PATH": f"{spy.parent}:{os.environ['PATH']}", "TERM": "dumb"}
        desktop.spawn([name, option], env, stdin=inner, stdout=inner, stderr=inner,
                      preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(inner)
        self.shown = b""
        self.run(f"{set_up}; punktd ready")

    def run(self, keys):
        """Returns the arguments that punktd gets."""
        def noted():
            while select.select([self.terminal], [], [], 0)[0]:
                self.shown += os.read(self.terminal, 65536)
            return self.calls.read_text().strip()

        self.calls.write_text("")
        os.write(self.terminal, f"{keys}\n".encode())
        return wait_until(noted, lambda: f"a call of punktd after {self.shown[-1000:]}")

    def complete(self, words):
        return self.run(f"punktd {words}\t")


@pytest.fixture(params=SHELLS)
def shell(request, bare_desktop):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    shell = Shell(bare_desktop, request.param)
    yield shell
    os.close(shell.terminal)


def test_tab_completes_all_that_the_help_names_and_files_where_they_belong(bare_desktop, shell):
    text = bare_desktop.run([PUNKTD, "--help"]).stdout
    commands = re.findall(r"(?m)^ {1,4}(\w+)", text.split("Commands:")[1].split("\n\n")[0])
    options = set(re.findall(r"--[\w-]+", text))
    assert "doctor" in commands and "--config" in options
    for command in commands:
        assert shell.complete(f"--name a {command[:-1]}") == f"--name a {command}"
    for option in options:
        assert shell.complete(f"status {option[:-1]}").rstrip("=") == f"status {option}"

    (bare_desktop.folder / "mine.conf").touch()
    for words in ["--config ", "check --config=", "--record "]:
        assert shell.complete(f"{words}min") == f"{words}mine.conf"
    for words in ["min", "status doc", "--name doc"]:
        assert shell.complete(words) == words
