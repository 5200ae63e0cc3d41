"""A daemon that is a host for Moonlight, on an address of loopback that is its own."""

import contextlib

import pytest

from .host import HeadlessHost, Host


@pytest.fixture
def start_host(start_daemon):
    """Makes a Host. Its players are closed before it ends."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: Host(start_daemon, stack, **options)


@pytest.fixture
def start_headless_host(bare_desktop, start_daemon):
    with contextlib.ExitStack() as stack:
        yield lambda **options: HeadlessHost(bare_desktop, start_daemon, stack, **options)


@pytest.fixture
def host(start_host):
    """With no desktop behind it."""
    return start_host()
