"""`/healthz`, the files with tokens, and `[web] proxy`."""

import re
import sys

import pytest

from harness import PUNKTD, wait_until
from harness.containers import Server
from harness.viewer import Closed, fetch, token_of

UNSHARE = ["unshare", "--map-root-user", "--net"]
PROXY, STRANGER = "192.0.2.65", "192.0.2.129"
WITH_ADDRESSES = f"""ip link set lo up; ip address add {PROXY} dev lo
    ip address add {STRANGER} dev lo; exec "$@" """
GET = """
import http.client, sys
source, path, host, origin = sys.argv[1:]
client = http.client.HTTPConnection(source, 8420, source_address=(source, 0))
client.request("GET", path, headers={"Host": host, **({"Origin": origin} if origin else {})})
print(client.getresponse().status)
"""


def test_health_follows_the_picture_and_says_nothing_more(desktop, start_producer, server):
    def health():
        response = fetch(server.link(), "/healthz", Host="10.1.2.3:8420")
        assert response.body == b""
        return response.status

    server.wait_for_detail("waiting for a PipeWire video node")
    assert health() == 503
    start_producer().start_run(rate=10)
    wait_until(lambda: health() == 200, "health")


def test_the_token_comes_from_a_secrets_file_and_is_never_stored(bare_desktop, start_server, join):
    secret = bare_desktop.folder / "secret"
    secret.write_text("ab" * 24 + "\n")
    server = start_server(env={"PUNKTD_WEB_TOKEN_FILE": secret})
    assert token_of(server.link()) == "ab" * 24
    viewer = join(server.link())
    assert "token_file" in server.command("link", "--rotate").stderr
    join(server.link("--view-only", "--rotate"))
    assert "ab" * 24 not in next(bare_desktop.folder.rglob("default.links")).read_text()

    secret.write_text("too short: abcdef")
    refusal = server.command("reload").stderr
    assert "openssl rand -hex 24" in refusal and "abcdef" not in refusal
    viewer.sync()
    secret.write_text("cd" * 24)
    assert server.command("reload").returncode == 0
    viewer.wait_for(Closed)
    assert token_of(server.link()) == "cd" * 24 and join(server.link())


def test_a_scrapers_token_opens_the_metrics_and_nothing_else(bare_desktop, start_server, join):
    secret, token = bare_desktop.folder / "secret", "ef" * 24
    secret.write_text(token)
    server = start_server(metrics_token_file=secret)
    link = server.link()
    assert b"\npunktd_viewers 0\n" in fetch(link, "/metrics", token).body
    for path, tried in [("/api/status", token), ("/metrics", "ab" * 24), ("/metrics", "short"),
                        ("/metrics", None)]:
        assert fetch(link, path, tried).status == 401
    assert join(link, admitted=False, token=token).wait_for(Closed).code == 4001

    for text, words in [(token_of(link), "not a link's"), ("", "48 hexadecimal digits")]:
        secret.write_text(text)
        assert words in server.command("reload").stderr
        assert fetch(link, "/metrics", token).status == 200
    server.config.write_text(server.config.read_text().replace(str(secret), ""))
    assert server.command("reload").returncode == 0
    assert fetch(link, "/metrics", token).status == fetch(link, "/metrics").status == 401


def test_a_guests_metrics_tell_the_pushes_apart(desktop, start_server):
    """Prometheus drops a series that comes twice."""
    server = start_server(arguments=[f"--set=push.{name}.url={Server(desktop, 'udp').url}"
                                     for name in "ab"])
    link = server.link("--view-only")
    metrics = fetch(link, "/metrics", token_of(link)).body.decode()
    assert re.findall(r"(?m)^punktd_output_written_total({.*})", metrics) == [
        '{kind="push",id="push a"}', '{kind="push",id="push b"}']


def test_plain_http_is_for_the_named_proxy_alone(bare_desktop, start_daemon):
    if bare_desktop.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs a network namespace")
    daemon = start_daemon(wrapper=[*UNSHARE, "sh", "-ec", WITH_ADDRESSES, "sh"],
                          record={"path": None}, web={"listen": "0.0.0.0:8420",
                                                      "proxy": "2001:db8::1, 192.0.2.64/26",
                                                      "url": "https://desk.example"})
    assert daemon.link().startswith("https://desk.example/#")

    def get(source, path="/", host="desk.example", origin=""):
        return int(bare_desktop.run(["nsenter", f"--target={daemon.process.pid}", "--user", "--net",
                                     "--preserve-credentials", sys.executable, "-c", GET, source,
                                     path, host, origin]).stdout)

    assert get(PROXY, origin="https://desk.example") == 200
    assert get(PROXY, origin="http://desk.example") == 403
    assert get(STRANGER) == get(STRANGER, host="localhost") == 403
    assert get(STRANGER, "/healthz") == 503
    assert (get("127.0.0.1", host="localhost:8420"), get("127.0.0.1")) == (200, 403)


@pytest.mark.parametrize("setting, words", [
    ("proxy=nginx", "numeric address"), ("proxy=0.0.0.0/0", "numeric address"),
    ("proxy=10.0.0.0/33", "numeric address"), ("proxy=10.0.0.5", "expected url ="),
    ("url=http://desk.example/", "https://"), ("url=https://desk.example/#a", "https://")])
def test_a_proxy_that_is_not_fully_named_is_refused(bare_desktop, setting, words):
    result = bare_desktop.run([PUNKTD, "check", "--set", f"web.{setting}"])
    assert result.returncode == 2 and words in result.stderr
