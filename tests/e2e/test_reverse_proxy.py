"""The viewer behind a real nginx."""

import socket
from urllib.parse import urlsplit

import pytest
import websocket

from harness import nginx
from harness.tls_proxy import make_certificate


@pytest.mark.skipif(not nginx.PROGRAM, reason="needs nginx")
def test_a_proxy_on_another_port_that_leaves_it_out_of_host(bare_desktop, start_server, join):
    certificate = make_certificate(bare_desktop, "desk.example")
    link = start_server(certificate=certificate).link()
    # Bound but not listening, it keeps the port from others, and lets nginx have it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        nginx.start(bare_desktop, port, f"https://127.0.0.1:{urlsplit(link).port}", certificate)

    through = {"port": port, "host": f"desk.example:{port}"}
    assert join(link, **through).latest["state"]["role"] == "control"
    for origin in [f"https://other.example:{port}", f"http://desk.example:{port}", "null"]:
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            join(link, origin=origin, **through)
