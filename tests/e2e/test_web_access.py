"""`punktd link --for`, `clients` and `revoke`, and what each kind of link may do."""

import hashlib
import hmac
import json
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.stalls import retried, spoilable
from harness.viewer import Closed, fetch, token_of


def clients(server):
    server.status()
    return {each["name"]: each for each in json.loads(server.command("clients", "--json").stdout)}


def state_file(server, ending):
    return server.desktop.folder / f".local/state/punktd/default.{ending}"


def new_key():
    return ec.generate_private_key(ec.SECP256R1()).public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint).hex().upper()


def moved(link, server):
    return f"{server.link().partition('#')[0]}#{token_of(link)}"


def test_a_link_for_one_person_lasts_until_it_is_revoked(start_server, join):
    server = start_server()
    anna, ben = server.link("--for", "Anna B"), server.link("--for", "ben", "--view-only")
    assert server.link("--for", "anna b") == anna
    server.link("--rotate")
    server.stop()
    assert token_of(anna) not in server.log
    assert state_file(server, "devices").stat().st_mode & 0o777 == 0o600

    server = start_server()
    anna, ben = moved(anna, server), moved(ben, server)
    viewer = join(anna)
    assert viewer.latest["state"]["role"] == "control"
    assert [(each["name"], each["rights"], each["connected"], bool(each["last_seen"]))
            for each in clients(server).values()] == [("Anna B", "control", True, True),
                                                      ("ben", "view", False, False)]
    assert "connected now" in server.command("clients").stdout
    assert server.command("revoke", "anna b").returncode == 0
    assert not server.status()["viewers"] and viewer.wait_for(Closed).code == 4005
    assert join(anna, admitted=False).wait_for(Closed).code == 4001
    assert fetch(anna, "/metrics", token_of(anna)).status == 401

    viewer = join(ben)
    assert join(server.link("--for", "ben", "--view-only", "--rotate")).latest["state"]
    assert viewer.wait_for(Closed).code == 4005 and list(clients(server)) == ["ben"]


def test_a_time_is_read_as_people_write_it(server):
    for text, seconds in [("2h", 7200), ("1 hour 30min", 5400), ("1.5D", 129600)]:
        before = int(time.time())
        server.link("--for", text, "--expires", text)
        assert before <= clients(server)[text]["expires"] - seconds <= time.time()


@retried
def test_a_link_expires_with_its_browsers(server, join):
    server.status()
    with spoilable(1, in_all=True):
        link = server.link("--for", "brief", "--expires", "3s", "--rotate")
        viewer = join(link)
        viewer.send("remember", name="phone", key=new_key())
        viewer.wait_for("access", remembered=True)
    assert viewer.wait_for(Closed).code == 4006
    assert join(link, admitted=False).wait_for(Closed).code == 4001
    assert not clients(server)


def test_bad_requests_for_a_link_say_why(server):
    server.link("--for", "taken", "--view-only")
    for words, code, cause in [
            (["--expires", "2h"], 2, "--for"), (["--for", ""], 2, "a name"),
            (["--for", "a\nb"], 2, "a name"), (["--for", "x" * 44], 2, "43 bytes"),
            (["--for", "taken"], 1, "already"), (["--for", "taken", "--rotate"], 1, "already"),
            *((["--for", "a", "--expires", time], 2, "such as")
              for time in ("2", "0s", "-1h", "1h x", "2 months", "1.2.3h", "9999d", ""))]:
        result = server.command("link", *words)
        assert (result.returncode, result.stdout) == (code, "") and cause in result.stderr, words
    assert list(clients(server)) == ["taken"]


def test_only_the_owner_lets_others_in(server, join):
    link = server.link("--for", "anna")
    guest = join(link)
    for kind in ("people", "invite", "revoke", "rotate"):
        guest.send(kind, name="anna", on=True)
        assert "owner" in guest.wait_for("refused")["detail"]
    viewer, = json.loads(fetch(link, "/api/status", token_of(link)).body)["viewers"]
    assert (viewer["name"], viewer["address"]) == (None, None)


def test_browsers_go_with_the_link_that_they_came_with(server, join):
    owner, view_only = join(server.link()), server.link("--view-only")
    owner.send("remember", name="laptop", key="04" + "11" * 64)
    assert "P-256" in owner.wait_for("refused")["detail"]
    owner.send("remember", name="laptop", key=new_key())
    owner.wait_for("access", remembered=True)
    for _ in range(17):
        guest = join(view_only)
        guest.send("remember", name="laptop", key=new_key())
        guest.sync()
    assert "limit" in guest.latest["refused"]["detail"]
    assert [each["rights"] for each in clients(server).values()] == ["control"] + 16 * ["view"]
    server.link("--view-only", "--rotate")
    assert list(clients(server)) == ["laptop"]
    server.link("--rotate")
    assert owner.wait_for(Closed).code == 4002 and not clients(server)


def test_a_proof_needs_the_secret(server, join):
    link, key = server.link(), new_key()
    token = token_of(link).encode()
    owner = join(link)
    owner.send("remember", name="laptop", key=key)
    owner.wait_for("access", remembered=True)

    def attempt(secret, **claim):
        viewer = join(link, greet=False)
        viewer.send("challenge")
        text = f"punktd {viewer.wait_for('challenge')['nonce']} 0".encode()
        if claim:
            viewer.send("prove", age=0, proof=hmac.new(secret, text, "sha256").hexdigest(), **claim)
        viewer.send("hello", token="")
        return viewer

    def digest(text):
        return hashlib.sha256(text).hexdigest().upper()

    assert attempt(token, link=digest(token)).wait_for("access")["owner"]
    for viewer in [attempt(b""), attempt(b"x", link=digest(token)), attempt(b"", key=key),
                   attempt(token, link=digest(key.encode())), attempt(b"", link="")]:
        assert viewer.wait_for(Closed).code == 4001


@pytest.mark.parametrize("is_damaged", [False, True], ids=["full", "damaged"])
def test_the_released_links_work_beside_any_other_list(desktop, start_server, join, is_damaged):
    folder = desktop.folder / ".local/state/punktd"
    links = f"control {'0123456789ABCDEF' * 3}\nview {'FEDCBA9876543210' * 3}\n"
    devices = json.dumps([{"name": f"d{number}", "certificate": f"{number:064}", "last_seen": 1}
                          for number in range(256)])[is_damaged:]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "default.links").write_text(links)
    (folder / "default.devices").write_text(devices)
    server = start_server()
    for flags, line in zip([[], ["--view-only"]], links.splitlines()):
        link = server.link(*flags)
        assert f"{join(link).latest['state']['role']} {token_of(link)}" == line
    assert ("restore it" if is_damaged else "256") in server.command("link", "--for", "a").stderr
    server.stop()
    assert state_file(server, "links").read_text() == links
    assert state_file(server, "devices").read_text() == devices
