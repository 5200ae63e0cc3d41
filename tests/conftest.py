"""Fixtures for every test that needs a desktop."""

import contextlib
import functools
import os
import signal

import pytest

pytest.register_assert_rewrite("harness", "moonlight.wire", "moonlight.player", "moonlight.device")

from harness import clock  # noqa: E402
from harness.daemon import Daemon  # noqa: E402
from harness.producer import Producer  # noqa: E402
from harness.services import Desktop  # noqa: E402

pytest_plugins = ["standin.fixtures"]

SLOW_FOLDERS = ["browser", "unit"]

# A shell's background job ignores SIGINT, and so would every program that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def bare_desktop():
    """A private desktop on which nothing runs yet. A failing test shows its logs."""
    with contextlib.closing(Desktop()) as desktop:
        yield desktop


@pytest.fixture
def patient_clock(bare_desktop):
    """Puts the desktop on a clock that waits for the machine. Name it before other fixtures."""
    with clock.patient(bare_desktop):
        yield


@pytest.fixture
def desktop(bare_desktop):
    """The same desktop with D-Bus, PipeWire and WirePlumber."""
    bare_desktop.start_bus()
    bare_desktop.start_pipewire()
    return bare_desktop


@pytest.fixture
def start_producer(desktop):
    """Makes a Producer on the desktop."""
    return functools.partial(Producer, desktop)


@pytest.fixture
def start_daemon(bare_desktop):
    """Makes a Daemon on the desktop, which is stopped and checked after the test."""
    with contextlib.ExitStack() as daemons:
        yield lambda **options: daemons.enter_context(
            contextlib.closing(Daemon(bare_desktop, **options)))


@pytest.fixture
def set_timeout(monkeypatch):
    """Changes the seconds that the harness waits for anything, for one test."""
    def change(seconds):
        for module in ("", ".daemon", ".producer", ".services"):
            monkeypatch.setattr(f"harness{module}.TIMEOUT", seconds)
    return change


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests go to one worker. So do a whole folder's where they share something that is
    slow to start, and those begin first."""
    def rank(item):
        folder = item.path.parent.name
        return SLOW_FOLDERS.index(folder) if folder in SLOW_FOLDERS else len(SLOW_FOLDERS)

    items.sort(key=rank)
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in SLOW_FOLDERS else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_runtest_setup(item):
    """The tests in these folders take longest and cannot be split, so the others give way."""
    if item.path.parent.name not in ("browser", "guest"):
        os.nice(max(5 - os.nice(0), 0))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    desktop = getattr(item, "funcargs", {}).get("bare_desktop")
    if report.failed and desktop and desktop.folder.exists():
        report.sections.append(("the desktop's logs", desktop.logs()))


def pytest_unconfigure(config):
    """Ends with a line that is the same for every kind of run."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (len(reporter.stats.get(outcome, ()))
                                           for outcome in ("passed", "failed", "error", "skipped"))
        print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
