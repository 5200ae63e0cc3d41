"""Fixtures for the route and encoder that every machine has."""

import pytest

from remote_scene import start_scene  # noqa: F401
from web_fixtures import join, server, start_server  # noqa: F401


@pytest.fixture
def start_cpu_daemon(start_daemon):
    """Like start_daemon, on route `cpu` with the software encoder."""
    def start(video=(), **options):
        return start_daemon(video={"route": "cpu", "encoder": "software", **dict(video)}, **options)
    return start


@pytest.fixture
def producer(start_producer):
    return start_producer()


@pytest.fixture
def daemon(start_cpu_daemon):
    return start_cpu_daemon()
