"""What a `[push] url` says reaches the server exactly, or the URL is refused."""

import re
import socket

import pytest

from harness import containers, wait_until
from harness.containers import Server


@pytest.mark.parametrize("url, words", [
    ("srt://host:9000?pasphrase=sesame4711", "did you mean passphrase"),
    ("srt://host:9000?password=sesame4711", "unknown parameter"),
    ("srt://host:9000?latency=1&amp;passphrase=sesame4711", "unknown parameter"),
    ("srt://host:9000?passphrase=0123456789&sesame", "%26"),
    ("srt://host:9000?passphrase=", "10 to 79"),
    ("srt://host:9000?passphrase=sesame%20%20", "10 to 79"),
    ("srt://host:9000?passphrase=%00sesame4711", "%00"),
    ("srt://host:9000?passphrase", "passphrase=VALUE"),
    ("srt://host:9000?passphrase=sesame4711&PASSPHRASE=sesame4712", "once"),
    ("srt://host:9000?streamid=a?passphrase=sesame4711", "& between"),
    ("srt://host:9000?streamid=a;Passphrase=sesame4711", "& between"),
    ("srt://host:9000?latency=200,pasphrase=sesame4711", "number for latency"),
    ("srt://host:9000/passphrase=sesame4711", "?NAME=VALUE"),
    ("srt://host:9000#passphrase=sesame4711", "?NAME=VALUE"),
    ("srt://me:sesame4711@host:9000", "?NAME=VALUE"),
    ("srt://host:9000?pbkeylen=32", "encrypts nothing"),
    ("srt://:9000?mode=listen", "caller listener"),
    ("srt://host:9000?streamid=" + "sesame" * 86, "512"),
    ("udp://host:9000?passphrase=sesame4711", "nothing else takes one"),
    ("udp://host:9000?tll=1", "did you mean ttl"),
    ("rtmp://host/live/key?Passphrase=sesame4711", "nothing else takes one"),
    (f"rtmp://me:{'sesame' * 9}@host/live/key", "49"),
    ("rtmp://sesame@host/live/key", "NAME:PASSWORD")], ids=lambda value: value[:60])
def test_a_url_that_would_not_do_what_it_says_is_refused(bare_desktop, url, words):
    config = bare_desktop.folder / "host.conf"
    config.write_text(f"[push]\nurl = {url}\n")
    result = bare_desktop.run([bare_desktop.punktd, "check", "--config", config])
    assert result.returncode == 2 and words in result.stderr and "sesame" not in result.stderr


@pytest.fixture
def push(producer, start_cpu_daemon):
    def start(url):
        daemon = start_cpu_daemon(push={"url": url}, record={"path": None}, video={"fps": 10})
        daemon.send_over_new_link(producer, 1)
    return start


@pytest.mark.parametrize("query, passphrase, stream_id", [
    ("Passphrase=0123456789ab&StreamID=%23!::r=a&Mode=Caller", "0123456789ab", "#!::r=a"),
    ("passphrase=a+b%2Bc%26d%2541%zz&streamid=#!::r=a+b%20c,m=publish&", "a+b+c&d%41%zz",
     "#!::r=a+b c,m=publish")])
def test_srt_is_encrypted_with_the_very_passphrase(desktop, push, query, passphrase, stream_id):
    # The server refuses a caller that has another passphrase, or none.
    server = Server(desktop, "srt")
    server.url = server.address
    server.start("-v", "verbose", "-passphrase", passphrase)
    push(f"{server.address}?{query}")
    containers.wait_for_number(server.recording, 1)
    assert f"accept streamid [{stream_id}]" in server.process.log.read_text()


@pytest.mark.parametrize("application, key", [
    ("live", "Key+%2B?sign=a/b+c==&slist=1"), ("live/room", "take.mp4")])
def test_rtmp_sends_the_very_key(desktop, push, application, key):
    # The server names what it gets, if that is not what it listens for.
    server = Server(desktop, "rtmp")
    server.url = server.address + "/other/other"
    server.start()
    push(f"{server.address}/{application}/{key}")
    found = wait_until(lambda: re.search(r"(?s)up: (\S+) <-> .*Unexpected stream (\S+), expecting",
                                         server.process.log.read_text()), "the server to answer")
    assert found.groups() == (application, key)


def test_udp_takes_its_parameters_in_any_case(push):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        push("udp://127.0.0.1:%d?PKT_SIZE=188&LocalAddr=127.0.0.7" % server.getsockname()[1])
        received = [server.recvfrom(2000) for _ in range(20)]
    assert {(len(data), sender[0]) for data, sender in received} == {(188, "127.0.0.7")}
