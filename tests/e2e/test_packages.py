"""scripts/packages, on a machine whose package tools are scripts that log their calls."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "calls"
        self.log.touch()
        for name in ["cat", "cut", "env", "grep", "sed", "sort", "tr"]:
            (folder / name).symlink_to(shutil.which(name))

    def add_program(self, name, body=":"):
        (self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.folder / name).chmod(0o755)

    def become_debian(self, lacking, uid=0):
        self.add_program("id", f"echo {uid}")
        self.add_program("dpkg-query", f'case " $* " in *" {lacking} "*) exit 1;; esac\n'
                                       "echo installed")
        self.add_program("apt-get", f'echo "$DEBIAN_FRONTEND apt-get $*" >>{self.log}')

    def packages(self, *arguments):
        return subprocess.run([ROOT / "scripts/packages", *arguments], text=True, timeout=60,
                              capture_output=True, env={"PATH": str(self.folder)})

    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_only_what_is_missing_is_installed(machine):
    machine.become_debian(lacking="foot")
    result = machine.packages("install", "build", "run")
    assert (result.returncode, result.stdout) == (0, "")
    assert "packages: foot\n" in result.stderr
    update, install = machine.calls()
    assert update.endswith(" update")
    assert install.startswith("noninteractive ")
    assert install.endswith(" install --yes --no-install-recommends foot")


def test_apt_is_left_alone_when_nothing_is_missing(machine):
    machine.become_debian(lacking="foot")
    result = machine.packages("install", "build", "test")
    assert (result.returncode, result.stderr, machine.calls()) == (0, "", [])


def test_a_node_js_from_elsewhere_is_left_in_place(machine):
    machine.become_debian(lacking="npm")
    machine.add_program("node")
    assert "npm" in machine.packages("list", "lint").stdout
    machine.add_program("npm")
    assert (machine.packages("install", "lint").returncode, machine.calls()) == (0, [])


def test_list_installs_nothing(machine):
    machine.become_debian(lacking="foot")
    result = machine.packages("list", "run")
    assert (result.returncode, machine.calls()) == (1, [])
    assert "foot" in result.stdout and "mutter" not in result.stdout


def test_an_ordinary_user_needs_sudo(machine):
    machine.become_debian(lacking="foot", uid=1000)
    result = machine.packages("install", "run")
    assert (result.returncode, machine.calls()) == (1, [])
    assert "As root" in result.stderr

    machine.add_program("sudo", f'echo sudo >>{machine.log}; exec "$@"')
    assert machine.packages("install", "run").returncode == 0
    assert [call.split()[0] for call in machine.calls()] == ["sudo", "noninteractive"] * 2


def test_a_renamed_package_is_installed_under_the_name_on_offer(machine):
    machine.become_debian(lacking="dbus-daemon")
    machine.add_program("apt-cache", '[ "$2" != dbus ] || echo "  Candidate: 1.12.20"')
    assert machine.packages("install", "run").returncode == 0
    assert machine.calls()[-1].endswith(" dbus")


def test_without_apt_it_fails_only_while_something_is_missing(machine):
    for name in ["clang-format", "clang-tidy", "shellcheck", "flake8", "node", "npm"]:
        machine.add_program(name)
    result = machine.packages("install", "lint")
    assert result.returncode == 1
    assert "mandoc" in result.stdout and "flake8" not in result.stdout

    machine.add_program("mandoc")
    assert machine.packages("install", "lint").returncode == 0


def test_the_build_group_covers_the_makefile(machine):
    makefile = (ROOT / "Makefile").read_text().replace("\\\n", " ")
    lines = re.findall(r"^PACKAGES [:+]= (.*)", makefile, re.MULTILINE)
    listed = re.findall(r"\(library (.*)\)", machine.packages("list", "build").stdout)
    where_found = {"libei-1.0"}
    assert {*listed} - where_found == {*" ".join(lines).split()} - where_found


@pytest.mark.parametrize("arguments", ["", "install", "install biuld", "remove run"])
def test_bad_usage(machine, arguments):
    result = machine.packages(*arguments.split())
    assert result.returncode == 2 and "Usage" in result.stderr
