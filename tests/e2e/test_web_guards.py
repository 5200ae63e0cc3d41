"""Who gets in, and what closes a connection. None of this needs a picture."""

import contextlib
import http.client
import json
import re
import resource
import struct
from urllib.parse import urlsplit

import pytest
import websocket

from harness import ROOT, wait_until
from harness.processes import is_asleep
from harness.viewer import Closed, connect, fetch, token_of

STRANGERS_MAX = 128
CLIPBOARD_MAX = 4 << 20


def frame_header(opcode, length, final=True):
    """Of a client's frame, with a mask that changes nothing."""
    return struct.pack(">BBQ4x", final << 7 | opcode, 0x80 | 127, length)


def has_ended(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True


def test_the_page_is_open_and_the_rest_needs_a_token(server):
    link = server.link()
    page = ROOT / "src/daemon/web/page"
    for path, file, kind in [("/", "index.html", "text/html"), *(
            (f"/{script.name}", script.name, "text/javascript") for script in page.glob("*.js"))]:
        response = fetch(link, path)
        assert (response.status, response.body) == (200, (page / file).read_bytes())
        assert response.headers["Content-Type"].startswith(kind)
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert fetch(link, "/", method="HEAD")[::2] == (200, b"")
    assert fetch(link, "/", method="POST").status == 405

    token = token_of(link)
    wrong = token[:-1] + ("0" if token[-1] != "0" else "1")
    for path in ("/api/status", "/metrics", "/stream", "/../../etc/passwd"):
        for tried in (None, wrong, token[:-1], token + "0", "x" * 2000):
            response = fetch(link, path, tried)
            assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert fetch(link, f"{path}?token={token}").status == 401
    assert fetch(link, "/nothing", token).status == 404
    assert token not in server.log and wrong not in server.log


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "0.0.0.0:0"])
def test_one_connection_serves_the_whole_page(start_server, listen):
    link = start_server(listen=listen).link()
    client = http.client.HTTPConnection(urlsplit(link).netloc)
    with connect(link) as client.sock:
        for file in (ROOT / "src/daemon/web/page").iterdir():
            for method, body in (("HEAD", b""), ("GET", file.read_bytes())):
                client.request(method, f"/{file.name}")
                response = client.getresponse()
                assert (response.read(), response.will_close) == (body, False)
        client.request("GET", "/metrics")
        response = client.getresponse()
        assert (response.status, response.will_close) == (401, True)

    # Requests that do not wait for their answers: libwebsockets 4.3 hangs up, as HTTP allows.
    with connect(link) as connection, contextlib.suppress(ConnectionError):
        request = b"GET /icon.svg HTTP/1.1\r\nHost: localhost\r\n"
        connection.sendall((request + b"\r\n") * 2 + request + b"Connection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"200 OK") in (0, 3)


def test_status_and_metrics_list_the_viewers(server, join):
    link, guest = server.link(), server.link("--view-only")
    join(link)
    assert join(guest).latest["state"]["role"] == "view"
    status = json.loads(fetch(link, "/api/status", token_of(link)).body)
    assert status.keys() == server.status().keys()
    assert [(viewer["address"], viewer["role"]) for viewer in status["viewers"]] == [
        ("127.0.0.1", "control"), ("127.0.0.1", "view")]
    assert re.search(r"Viewers +1: 127.0.0.1, control", server.command("status").stdout)
    assert "viewer 2 has joined from 127.0.0.1, view-only" in server.log
    assert token_of(link) not in json.dumps(status)

    response = fetch(link, "/metrics", token_of(guest))
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    lines = response.body.decode().splitlines()
    declared = {line.split()[2] for line in lines if line.startswith("# TYPE ")}
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    for name, value in samples.items():
        assert re.fullmatch(r'(\w+)(\{(\w+="[^"\\]*",?)+\})?', name)[1] in declared
        assert float(value) >= 0
    assert samples["punktd_viewers"] == "2"
    assert samples['punktd_state{state="waiting"}'] == "1"
    assert samples["punktd_bitrate_bits_per_second"] == "20000000"
    assert samples['punktd_viewer_frames_sent_total{viewer="2",role="view"}'] == "0"


def test_nothing_is_sent_or_taken_before_the_token(server, join):
    link = server.link()
    for token in ("", "wrong", token_of(link).lower(), token_of(link)[:-1], token_of(link) + "0"):
        assert join(link, admitted=False, token=token).receive().code == 4001
    for first in ({"type": "ping", "time": 1}, {"type": "key", "code": 30, "down": True},
                  {"type": "hello"}):
        stranger = join(link, greet=False)
        stranger.socket.send(json.dumps(first))
        assert stranger.receive().code == 1008
    stranger = join(link, greet=False)
    stranger.paste("text")
    assert stranger.receive().code == 1008
    assert "refused 127.0.0.1: the token is wrong" in server.log
    assert server.status()["viewers"] == []


def test_other_sites_are_refused_and_a_tunnel_is_not(server, join):
    link = server.link()
    port = urlsplit(link).port
    for headers in ({"origin": "https://elsewhere.example"}, {"origin": "null"},
                    {"origin": "http://127.0.0.1:1"}, {"origin": f"https://127.0.0.1:{port}"},
                    {"host": f"rebound.example:{port}"}, {"host": f"127.0.0.1.example:{port}"}):
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            join(link, **headers)
        titled = {name.title(): value for name, value in headers.items()}
        assert fetch(link, "/api/status", token_of(link), **titled).status == 403
    for host in ("localhost:9000", "127.0.0.1:9000", "[::1]:9000", "localhost"):
        join(link, host=host).sync()


def test_a_bad_message_closes_that_connection_alone(server, join):
    link = server.link()
    bystander = join(link)
    for text in ("", "{", "[]", '{"type": "format"}', '{"type": "key", "code": 272, "down": true}',
                 json.dumps({"type": "hello", "token": token_of(link)})):
        viewer = join(link)
        viewer.socket.send(text)
        assert viewer.wait_for(Closed).code == 1008, text

    # Of those that are too large, only the start is sent.
    for opcode, length in ((1, 4097), (2, CLIPBOARD_MAX + 2), (2, 1 << 40)):
        viewer = join(link)
        viewer.socket.sock.sendall(frame_header(opcode, length) + b"\3" * 2000)
        assert viewer.wait_for(Closed).code == 1009
    viewer = join(link)
    viewer.socket.sock.sendall(frame_header(1, 4000, final=False) + b" " * 4000 +
                               frame_header(0, 97) + b" " * 97)
    assert viewer.wait_for(Closed).code == 1009

    message = b'{"type": "release"}'
    for flood in (frame_header(1, len(message)) + message, b"\x8a\x81\0\0\0\0p"):  # or pongs
        viewer = join(link)
        viewer.socket.sock.sendall(flood * 20000)
        assert viewer.wait_for(Closed) == (1008, "messages come too often")

    bystander.paste("é" * (CLIPBOARD_MAX // 2))
    bystander.socket.send('{"type": "release"}'.ljust(4096))
    bystander.sync()
    server.wait_for(lambda status: len(status["viewers"]) == 1)


def test_odd_requests_get_no_page_and_do_no_harm(server, join):
    link = server.link()
    viewer = join(link)
    upgrade = "GET {} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: {}\r\n\r\n"
    for request in ("\0\1\2" * 100, "GET /%00%zz HTTP/1.1\r\nHost: localhost\r\n\r\n",
                    "GET / HTTP/1.1\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
                    f"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: {'a' * 40000}\r\n\r\n",
                    "PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\nab",
                    upgrade.format("/stream", "h2c"), upgrade.format("/stream", "websocket"),
                    upgrade.format("/other", "websocket")):
        with connect(link) as connection, contextlib.suppress(ConnectionError):
            connection.sendall(request.encode())
            assert not re.match(rb"HTTP/1.. [12]", connection.recv(4096)), request[:40]
    assert fetch(link, "/", Cookie="a" * 8000).status == 200
    viewer.sync()


def test_slow_connections_are_closed(server, join):
    link = server.link()
    viewer, unfinished, mute = join(link), join(link), join(link, greet=False)
    unfinished.socket.sock.sendall(frame_header(1, 100) + b"{")
    with connect(link) as silent, connect(link) as half:
        half.sendall(b"GET / HTTP/1.1\r\nHost: 127.")
        assert mute.receive().code == 4004
        assert unfinished.wait_for(Closed).code == 4004
        assert has_ended(silent) and has_ended(half)
    viewer.sync()


def test_strangers_make_way_and_the_33rd_viewer_is_told(server, join):
    link = server.link()
    viewers = [join(link)]
    crowd = [connect(link) for _ in range(STRANGERS_MAX + 20)]
    try:
        assert has_ended(crowd[0])
        viewers += [join(link) for _ in range(31)]
        assert join(link, admitted=False).receive().code == 4003
        viewers[0].wait_for_state(viewers=32)
        assert fetch(link, "/").status == 200
        viewers.pop().close()
        wait_until(lambda: len(server.status()["viewers"]) == 31, "a viewer to leave")
        join(link)
    finally:
        for connection in crowd:
            connection.close()


def test_a_daemon_with_no_descriptor_to_spare_rests_and_then_serves(server):
    link, pid = server.link(), server.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with connect(link):
        server.wait_for_log("cannot take a connection for now: Too many open files")
        wait_until(lambda: is_asleep(pid), "the daemon to sleep")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert fetch(link, "/").status == 200
