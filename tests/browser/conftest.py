"""Browsers, each started once, and the viewer in them."""

import contextlib

import pytest

from harness.browsers import Chromium, Firefox


@pytest.fixture(scope="session")
def running_browsers():
    with contextlib.ExitStack() as stack:
        running = {}

        def get(kind):
            if kind not in running:
                running[kind] = stack.enter_context(contextlib.closing(kind()))
            return running[kind]
        yield get


def clean_tab(browser):
    yield browser
    errors = browser.errors()
    browser.new_tab()
    assert not errors


@pytest.fixture
def chromium(running_browsers):
    """An empty tab. An exception that the page does not catch fails the test."""
    yield from clean_tab(running_browsers(Chromium))


@pytest.fixture(params=[Chromium, Firefox], ids=["chromium", "firefox"])
def browser(request, running_browsers):
    """The same in each browser in turn."""
    yield from clean_tab(running_browsers(request.param))
