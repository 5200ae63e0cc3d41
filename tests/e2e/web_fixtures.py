"""What the tests of the web server share."""

import pytest

from harness.viewer import Viewer

ANY_PORT = "127.0.0.1:0"


def sections(listen=ANY_PORT, video=(), record=(), **web):
    """A config with no recording, unless `record` has a path."""
    return {"web": {"listen": listen, **web}, "record": {"path": None, **dict(record)},
            "video": {"route": "cpu", "encoder": "software", **dict(video)}}


@pytest.fixture
def start_server(start_daemon):
    """Makes a daemon that listens. It needs no desktop for that."""
    def start(env=None, arguments=(), **options):
        return start_daemon(env=env, arguments=arguments, **sections(**options))
    return start


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def join():
    """Makes a Viewer that is closed after the test. One that greets has been admitted."""
    viewers = []

    def make(link, admitted=True, **options):
        viewers.append(Viewer(link, **options))
        if admitted and options.get("greet", True):
            viewers[-1].wait_for("state")
        return viewers[-1]

    yield make
    for viewer in viewers:
        viewer.close()
