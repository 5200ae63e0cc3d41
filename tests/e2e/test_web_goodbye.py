"""A request that comes while the server waits for its viewers to say goodbye."""

import contextlib
import signal

import pytest

from harness.viewer import Closed, connect, token_of


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_a_server_that_is_going_answers_no_request(server, join, how):
    link = server.link()
    with connect(link) as scraper:
        viewer = join(link)
        server.config.write_text(server.config.read_text().replace("listen", "#listen"))
        server.process.send_signal(how)
        viewer.wait_for(Closed)
        answer = b""
        with contextlib.suppress(ConnectionError):
            scraper.sendall(f"GET /api/status HTTP/1.1\r\nHost: {link.split('/')[2]}\r\n"
                            f"Authorization: Bearer {token_of(link)}\r\n\r\n".encode())
            answer = scraper.recv(1 << 16)
    if how == signal.SIGHUP:
        server.stop()
    assert (server.wait_for_exit(), answer) == (0, b"")
