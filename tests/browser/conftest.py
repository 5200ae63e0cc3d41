"""Browsers, each started once, and the viewer in them."""

import contextlib
import functools
import http.server
import json
import threading

import pytest

from harness import ROOT, wait_until
from harness.browsers import Chromium, Firefox
from patterns import SIZE, tiles

from .page import Page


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
    assert not errors, json.dumps(errors, indent=1)


@pytest.fixture
def chromium(running_browsers):
    """An empty tab. An exception that the page does not catch fails the test."""
    yield from clean_tab(running_browsers(Chromium))


@pytest.fixture
def firefox(running_browsers):
    yield from clean_tab(running_browsers(Firefox))


@pytest.fixture(params=[Chromium, Firefox], ids=["chromium", "firefox"])
def browser(request, running_browsers):
    """The same in each browser in turn."""
    yield from clean_tab(running_browsers(request.param))


@pytest.fixture(scope="session")
def page_files():
    """The URL of the page with no daemon behind it."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler,
                                directory=ROOT / "src/daemon/web/page")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def start_host(start_daemon):
    """Like start_daemon, with a viewer, no recording, and by default the CPU's route."""
    def start(video=(), web=(), **options):
        return start_daemon(**{"record": {"path": None}, **options},
                            video={"route": "cpu", "encoder": "software", **dict(video)},
                            web={"listen": "127.0.0.1:0", **dict(web)})
    return start


@pytest.fixture
def view_producer(start_producer, start_host):
    """Opens the viewer of a new daemon with these options, and waits until it shows the producer's
    first picture rightly. Returns the Page, with the `producer` and the `host`."""
    def view(browser, size=SIZE, **options):
        producer, host = start_producer(size), start_host(**options)
        page = Page(browser, host.link())
        page.producer, page.host = producer, host
        # A producer, unlike a compositor, does not repaint for an engine that has started anew.
        first = tiles(0, size, side=32)
        wait_until(lambda: producer.send(first) and not page.box("#notice"),
                   lambda: f"a picture instead of {page.text('#notice')}")
        page.wait_for_rgb(first)
        return page
    return view


@pytest.fixture
def check_picture(browser, view_producer):
    """Asserts that a daemon with these options shows the right pictures, in each browser."""
    def check(size=SIZE, **options):
        page = view_producer(browser, size, **options)
        for seed in (1, 2):
            page.producer.send(tiles(seed, size, side=32))
            page.wait_for_rgb(tiles(seed, size, side=32))
    return check
