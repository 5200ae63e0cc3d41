"""A viewer that speaks docs/viewer-protocol.md, with no browser."""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import time
from collections import namedtuple
from urllib.parse import urlsplit

import websocket

from . import TIMEOUT, video

VIDEO, SOUND, CLIPBOARD, CLIP, CURSOR = 1, 2, 3, 4, 5
VIDEO_HEADER = struct.Struct("<BB2xI7d")

# The times are the host's, in ms; `received` is on the same clock.
Frame = namedtuple("Frame", "keyframe seq time drawn arrived painted taken encoded sent received "
                            "data")
Sound = namedtuple("Sound", "time data")
Clipboard = namedtuple("Clipboard", "text")
Clip = namedtuple("Clip", "is_image data")  # after `focus`, in the place of Clipboard
Cursor = namedtuple("Cursor", "width height x y pixels")
Closed = namedtuple("Closed", "code reason")  # 1006: with no close frame
Response = namedtuple("Response", "status headers body")


def free_port():
    """For a daemon that has to come back on the same port. Others can listen on port 0."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def token_of(link):
    return urlsplit(link).fragment


def connect(link, port=None, address=None):
    """A socket to the link's port on this machine, or to a proxy's; with TLS if the link says."""
    url = urlsplit(link)
    host = address or ("::1" if url.hostname == "::1" else "127.0.0.1")
    plain = socket.create_connection((host, port or url.port), TIMEOUT)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    if url.scheme == "http":
        return plain
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(plain)


def fetch(link, path, token=None, method="GET", **headers):
    client = http.client.HTTPConnection(urlsplit(link).netloc)
    client.sock = connect(link)
    if token:
        headers["Authorization"] = f"Bearer {token}"
    try:
        client.request(method, path, headers=headers)
        response = client.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        client.close()


def _parse(opcode, data):
    if opcode == websocket.ABNF.OPCODE_CLOSE:
        return Closed(int.from_bytes(data[:2], "big"), data[2:].decode())
    if opcode == websocket.ABNF.OPCODE_TEXT:
        return json.loads(data)
    if data[0] == VIDEO:
        _, flags, *numbers = VIDEO_HEADER.unpack_from(data)
        return Frame(bool(flags & 1), *numbers, time.monotonic() * 1000, data[VIDEO_HEADER.size:])
    if data[0] == SOUND:
        return Sound(struct.unpack_from("<d", data, 8)[0], data[16:])
    if data[0] == CLIP:
        return Clip(data[1] == 1, data[4:])
    if data[0] == CURSOR:
        return Cursor(*struct.unpack_from("<4h", data, 4), data[12:])
    assert data[0] == CLIPBOARD
    return Clipboard(data[1:].decode())


class Viewer:
    """It reads only when it is asked to, and acknowledges what it reads unless `acks` is false.

    Keyword arguments are fields of `hello`; with greet=False none is sent. `port` is a proxy's,
    `address` another machine's, and `host` and `origin` replace those headers.
    """

    def __init__(self, link, greet=True, acks=True, port=None, host=None, origin=None,
                 address=None, **hello):
        url = urlsplit(link)
        host = host or url.netloc
        self.acks = acks
        self.frames, self.sounds = [], []
        self.latest = {}  # of each type of text message
        self.socket = websocket.create_connection(
            f"ws://{url.netloc}/stream", TIMEOUT, socket=connect(link, port, address), host=host,
            origin=origin or f"{url.scheme}://{host}", skip_utf8_validation=True)
        if greet:
            self.send("hello", **{"token": url.fragment, **hello})

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def tap(self, code):
        self.send("key", code=code, down=True)
        self.send("key", code=code, down=False)

    def paste(self, text):
        self.socket.send_binary(bytes([CLIPBOARD]) + text.encode())

    def receive(self):
        """A Frame, Sound, Clipboard, Clip, Cursor or Closed, or a text message as a dict."""
        try:
            frame = self.socket.recv_frame()
            while frame.opcode == websocket.ABNF.OPCODE_PING:
                with contextlib.suppress(ConnectionError):  # the close frame may be here already
                    self.socket.pong(frame.data)
                frame = self.socket.recv_frame()
        except (websocket.WebSocketConnectionClosedException, ConnectionError):
            return Closed(1006, "")
        message = _parse(frame.opcode, frame.data)
        if isinstance(message, Frame):
            self.frames.append(message)
            if self.acks:
                self.send("ack", seq=message.seq)
        elif isinstance(message, Sound):
            self.sounds.append(message)
        elif isinstance(message, dict):
            self.latest[message["type"]] = message
        return message

    def wait_for(self, kind, **fields):
        """Reads up to the next message of a class, or of a type and with these fields."""
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            message = self.receive()
            if isinstance(kind, type) and isinstance(message, kind):
                return message
            if isinstance(message, dict) and message == {**message, "type": kind, **fields}:
                return message
            assert not isinstance(message, Closed), message
        raise AssertionError(f"timed out waiting for {kind} {fields}; the last were {self.latest}")

    def wait_for_state(self, **fields):
        """Like wait_for, but the state that it has been told already counts."""
        state = self.latest.get("state")
        return state if state and state == {**state, **fields} else self.wait_for("state", **fields)

    def sync(self):
        """Returns when the server has handled all that was sent before."""
        now = time.monotonic_ns()
        self.send("ping", time=now // 1000)
        return self.wait_for("pong", time=now // 1000)

    def pictures(self):
        """All that it has received, decoded. An error in the stream fails the test."""
        return video.decode(b"".join(frame.data for frame in self.frames))

    def close(self):
        self.socket.shutdown()
