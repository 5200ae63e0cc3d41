"""An app's command: where it runs, and that nothing of it is left."""

import os
import signal

import pytest

from harness import wait_until
from harness.parts import Driver
from harness.processes import descendants, is_alive, open_files
from private_desktop import JOIN, PrivateDesktop

# Leaves its session and its parent, as a daemon does.
DAEMON = "(setsid sh -c '{}; echo $$ >{}; exec sleep 600' &)"


@pytest.fixture
def driver(bare_desktop):
    return Driver(bare_desktop, env={"MARK": "inherited"})


def written(desktop, name):
    path = desktop.folder / name
    return wait_until(lambda: path.exists() and path.read_text().strip(), f"the file {name}")


def test_it_runs_in_its_directory_with_nothing_of_the_daemon_but_the_environment(bare_desktop,
                                                                                 driver):
    games = bare_desktop.folder / "my games"
    games.mkdir()
    driver.do("launch", "echo $PWD $MARK $(ls /proc/self/fd) >~/seen; "
              "exec grep -E 'Sig(Blk|Ign)' /proc/self/status >~/signals", "~/my games")
    assert driver.report() == "ended well"
    assert written(bare_desktop, "seen") == f"{games} inherited 0 1 2 3"
    # The C library keeps the signals from 32 on to itself.
    assert [int(mask, 16) % 2 ** 31 for mask in written(bare_desktop, "signals").split()[1::2]] \
        == [0, 0]


@pytest.mark.parametrize("words, report", [
    (["exit 3"], "ended its command has exited with status 3"),
    (["no-such-game"], "ended its command has exited with status 127"),
    (["kill -KILL $$"], "ended its command was ended by a signal: Killed"),
    (["true", "/no/folder"], "refused its directory, /no/folder, is not a folder"),
    (["true", "", "/no/desktop"], "refused the headless desktop is not running yet")])
def test_a_failure_has_its_cause(driver, words, report):
    driver.do("launch", *words)
    assert driver.report() == report


def test_an_app_lasts_until_its_last_process_ends(bare_desktop, driver):
    driver.do("launch", DAEMON.format("true", "pid") + "; echo $$ >command")
    command, pid = (int(written(bare_desktop, name)) for name in ["command", "pid"])
    wait_until(lambda: not os.path.exists(f"/proc/{command}"), "the command to be reaped")
    assert pid in descendants(driver.process.pid)
    os.kill(pid, signal.SIGTERM)
    assert driver.report() == "ended well"


def test_quitting_ends_all_that_it_started_and_nothing_else(bare_desktop, driver):
    driver.ask("input")
    files, other = open_files(driver.process.pid), bare_desktop.spawn(["sleep", "600"])
    driver.do("launch", DAEMON.format('trap "" TERM', "stubborn") + "; "
              "trap 'echo yes >saved; exit' TERM; echo $$ >command; sleep 600 & wait")
    pids = [int(written(bare_desktop, name)) for name in ["stubborn", "command"]]
    driver.do("quit")
    assert written(bare_desktop, "saved") == "yes"
    wait_until(lambda: not descendants(driver.process.pid), "the app's end")
    assert not any(map(is_alive, pids)) and other.poll() is None
    wait_until(lambda: open_files(driver.process.pid) == files, "the descriptors to close")


def test_a_game_outlives_a_daemon_that_crashes(bare_desktop, driver):
    driver.do("launch", "echo $$ >pid; until [ -e go ]; do sleep 0.02; done; sleep 0.5; "
              "echo yes >alive")
    written(bare_desktop, "pid")
    driver.process.kill()
    driver.process.wait()
    (bare_desktop.folder / "go").touch()
    assert written(bare_desktop, "alive") == "yes"


def test_it_runs_on_the_private_desktop(bare_desktop, driver):
    PrivateDesktop(bare_desktop, "--monitor", "320x240", "--no-x11", "sleep", "600",
                   env={"MARK": "private"})
    folder = bare_desktop.runtime / "punktd-desktop-default"
    for each, named in [(driver, folder), (Driver(bare_desktop, wrapper=JOIN), "")]:
        each.do("launch", "foot sh -c 'echo $MARK $XDG_RUNTIME_DIR >seen'", "", named)
        assert each.report() == "ended well"
        assert written(bare_desktop, "seen") == f"private {folder}"
        (bare_desktop.folder / "seen").unlink()
