"""A viewer written from the manual of 0.1.0. Unlike the harness's, it never learns anything new."""

import contextlib
import json
import ssl
import struct
import time
from urllib.parse import urlsplit

import websocket

from harness import TIMEOUT

NUMBER, NAME = (int, float), (str, type(None))
FIELDS = {
    "state": {"state": str, "detail": str, "route": NAME, "encoder": NAME, "role": str,
              "input": bool, "clipboard": bool, "resize": bool, "viewers": int},
    "format": {"codec": str, "name": str, "width": int, "height": int, "depth": int, "chroma": int,
               "hdr": bool, "decodable": bool},
    "stats": dict.fromkeys(["bitrate", "estimate", "rtt", "skipped"], NUMBER),
    "pong": {"time": NUMBER, "host": NUMBER},
}
VIDEO = struct.Struct("<BB2xI7d")


class Client:
    """Binary messages and the close frame come as dicts too: video, sound, clipboard and closed."""

    def __init__(self, link, **hello):
        url = urlsplit(link)
        self.socket = websocket.create_connection(
            f"{url.scheme.replace('http', 'ws')}://127.0.0.1:{url.port}/stream", TIMEOUT,
            suppress_origin=True, http_no_proxy=["127.0.0.1"], sslopt={"cert_reqs": ssl.CERT_NONE})
        self.frames = []
        self.send("hello", token=url.fragment, **hello)

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def press(self, *codes, kind="key"):
        for code, down in [(code, True) for code in codes] + [(code, False) for code in codes]:
            self.send(kind, code=code, down=down)

    def _binary(self, data):
        if data[0] == 1:
            _, flags, seq, *times = VIDEO.unpack_from(data)
            self.frames.append(data[VIDEO.size:])
            assert seq == len(self.frames)
            with contextlib.suppress(ConnectionError):  # the close frame may be here already
                self.send("ack", seq=seq)
            return {"type": "video", "keyframe": bool(flags & 1), "times": times}
        if data[0] == 2:
            return {"type": "sound", "time": struct.unpack_from("<d", data, 8)[0],
                    "opus": data[16:]}
        return {"type": "clipboard", "text": data[1:].decode()} if data[0] == 3 else {"type": None}

    def receive(self):
        frame = self.socket.recv_frame()
        if frame.opcode == websocket.ABNF.OPCODE_PING:
            with contextlib.suppress(ConnectionError):
                self.socket.pong(frame.data)
            return {"type": None}
        if frame.opcode == websocket.ABNF.OPCODE_CLOSE:
            return {"type": "closed", "code": int.from_bytes(frame.data[:2], "big")}
        if frame.opcode == websocket.ABNF.OPCODE_BINARY:
            return self._binary(frame.data)
        message = json.loads(frame.data)
        for name, kinds in FIELDS.get(message["type"], {}).items():
            assert isinstance(message[name], kinds), (name, message)
        return message

    def wait_for(self, kind, **fields):
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            message = self.receive()
            if message == {**message, "type": kind, **fields}:
                return message
            assert message["type"] != "closed", message
        raise AssertionError(f"timed out waiting for {kind} {fields}")

    def close(self):
        self.socket.shutdown()
