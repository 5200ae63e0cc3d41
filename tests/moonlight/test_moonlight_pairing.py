"""Who gets in: pairing, and each way in which other hosts have let the wrong one in."""

import contextlib
import http.client
import json
import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import hashes

from harness import TIMEOUT, wait_until
from harness.viewer import Viewer, fetch

from . import wire
from .device import HTTPS, Pairing, make_certificate

PRIVATE_PAGES = ["/applist", "/appasset", "/launch", "/resume", "/cancel", "/anything"]
WEB = {"listen": "127.0.0.1:0"}


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(16)
    yield pool
    pool.shutdown(wait=False)


def clients(host):
    return json.loads(host.daemon.command("clients", "--json").stdout)


def state_file(host, ending):
    return host.folder / f".local/state/punktd/default.{ending}"


def wait_for_waiting(host, count):
    host.wait_for(lambda status: len(status["pairing"]["waiting"]) == count)


def attempt_with_pin(host, threads, device, pin="1234", typed=None):
    """A Pairing whose PIN the user has given, and the future result of that command."""
    attempt = Pairing(device, pin)
    applied = threads.submit(attempt.apply)
    wait_for_waiting(host, 1)
    command = threads.submit(host.daemon.command, "pair", typed or pin)
    assert applied.result(TIMEOUT)
    return attempt, command


def restart(host, start_daemon):
    host.daemon.stop()
    host.daemon = start_daemon(**host.sections())
    host.wait_for_formats()


def test_it_is_off_unless_it_is_configured(start_daemon):
    daemon = start_daemon()
    assert daemon.status()["moonlight"] is None
    result = daemon.command("pair", "1234")
    assert result.returncode == 1 and "[moonlight]" in result.stderr
    assert not list(daemon.desktop.folder.glob(".local/state/punktd/*"))


def test_a_device_stays_paired_and_the_host_stays_the_same(host, start_daemon):
    device = host.device("--for", "Living room")
    host.device("--for", "living room")
    before = device.ask("/serverinfo")
    restart(host, start_daemon)
    assert device.ask("/serverinfo") == before and before["PairStatus"] == "1"
    assert [(each["name"], each["rights"], each["connected"]) for each in clients(host)] == [
        ("Living room", "control", False), ("living room-2", "control", False)]
    assert "Living room " in host.daemon.command("clients").stdout
    assert {state_file(host, each).stat().st_mode & 0o777
            for each in ("devices", "moonlight.pem")} == {0o600}


def test_a_stranger_gets_nothing_but_the_public_facts(host):
    paired, stranger = host.device(), host.stranger()
    assert paired.launch()[0]["gamesession"] == "1"
    public = stranger.ask("/serverinfo", secure=False)
    assert (public["PairStatus"], public["currentgame"]) == ("0", "0")
    assert paired.ask("/serverinfo")["currentgame"] == paired.apps()["Desktop"]
    for path in PRIVATE_PAGES:  # though it has the same address and `uniqueid`
        assert paired.ask(path, secure=False)["status_code"] == "401"
    for path in [*PRIVATE_PAGES, "/serverinfo", "/pair", "/unpair"]:
        assert stranger.ask(path).keys() == {"status_code", "status_message"}
        assert stranger.ask(path)["status_code"] == "401"
    stranger.ask("/unpair", secure=False)
    assert paired.is_paired() and host.status()["app"] == "Desktop"


def test_only_the_very_certificate_counts(host):
    paired = host.device()
    other = host.stranger()
    lookalikes = [host.stranger(key=paired.key),
                  host.stranger(key=other.key, certificate=make_certificate(other.key, paired.key))]
    other.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # with no certificate
    other.tls.check_hostname, other.tls.verify_mode = False, ssl.CERT_NONE
    assert not any(each.is_paired() for each in [other, *lookalikes])
    # A client's clock may be wrong.
    assert host.device(key=other.key,
                       certificate=make_certificate(other.key, years=(2001, 2002))).is_paired()


def test_a_wrong_pin_pairs_nobody_and_no_pin_is_taken_again(host):
    device = host.stranger()
    result = device.pair(host.daemon, pin="1234", typed="1235")
    assert result.returncode == 1 and "the PIN is wrong" in result.stderr
    assert device.pair(host.daemon, pin="1111").returncode == 0
    host.daemon.command("revoke", "moonlight")
    with ThreadPoolExecutor() as threads:
        attempt = threads.submit(Pairing(device, "1235").run)
        wait_for_waiting(host, 1)
        for used in ("1235", "1111"):
            assert "given this PIN away" in host.daemon.command("pair", used).stderr
        for typed in ("123", "12345", "12a4"):
            assert "four digits" in host.daemon.command("pair", typed).stderr
        host.daemon.command("pair", "9999")
        assert not attempt.result(TIMEOUT)


def test_each_step_is_taken_once_in_its_order_and_a_fault_ends_the_attempt(host, threads):
    device, other = host.stranger(), host.stranger()
    challenge, commit, reveal = Pairing.send_challenge, Pairing.commit, Pairing.reveal

    def resized(name, size):
        return lambda attempt: attempt.ask(**{name: os.urandom(size).hex()})

    def with_another_secret(attempt):
        attempt.secret = os.urandom(16)
        return attempt.reveal()

    faults = [[commit], [reveal], [challenge, challenge], [challenge, reveal],
              [challenge, commit, challenge], [challenge, commit, commit],
              [resized("clientchallenge", 15)], [resized("clientchallenge", 32)],
              [challenge, resized("serverchallengeresp", 16)],
              [challenge, commit, resized("clientpairingsecret", 16)],
              [challenge, commit, with_another_secret],
              [challenge, commit, lambda attempt: attempt.reveal(other.key)]]
    for number, steps in enumerate(faults):
        attempt, command = attempt_with_pin(host, threads, device, f"{number:04}")
        assert [bool(step(attempt)) for step in steps] == [True] * (len(steps) - 1) + [False]
        assert not any(step(attempt) for step in (challenge, commit, reveal))
        assert command.result(TIMEOUT).returncode == 1 and not device.is_paired()


def test_nothing_is_trusted_before_the_last_step(host, threads, start_daemon):
    host.device()
    device = host.stranger()
    attempt, _ = attempt_with_pin(host, threads, device)
    assert attempt.send_challenge() and attempt.commit() and not device.is_paired()
    assert host.reload().returncode == 0 and not device.is_paired()
    restart(host, start_daemon)
    assert not device.is_paired() and len(clients(host)) == 1


def test_another_address_cannot_take_over_or_end_an_attempt(host, threads):
    device, intruder = host.stranger(), host.stranger(source="127.0.0.2")
    attempt, command = attempt_with_pin(host, threads, device)
    assert not Pairing(intruder, "1234").send_challenge()
    intruder.ask("/unpair", secure=False)
    assert attempt.send_challenge() and attempt.commit() and attempt.reveal()
    assert "127.0.0.1" in command.result(TIMEOUT).stdout


def test_a_pin_goes_to_nobody_unless_exactly_one_client_waits(host, threads):
    assert "no client is waiting" in host.daemon.command("pair", "1234").stderr
    device = host.stranger()
    *crowd, late = [Pairing(host.stranger(source="127.0.0.2"), "1234") for _ in range(3)]
    attempts = [threads.submit(each.apply) for each in crowd]
    own = threads.submit(Pairing(device, "1234").run)
    wait_for_waiting(host, 3)
    assert not late.apply()
    assert "127.0.0.2 is waiting" in host.daemon.command("status").stdout
    result = host.daemon.command("pair", "1234")
    assert result.returncode == 1 and "several" in result.stderr and "127.0.0.2" in result.stderr
    assert host.daemon.command("pair", "1234", "--from", "127.0.0.1").returncode == 0
    assert own.result(TIMEOUT)
    assert "several" in host.daemon.command("pair", "4444", "--from", "127.0.0.2").stderr
    assert not any(each.result(TIMEOUT) for each in attempts)
    # One that asks again takes its own place.
    first = threads.submit(Pairing(device, "1111").apply)
    wait_for_waiting(host, 1)
    second = threads.submit(Pairing(device, "2222").run)
    assert not first.result(TIMEOUT)
    assert host.daemon.command("pair", "2222").returncode == 0 and second.result(TIMEOUT)


def test_revoking_ends_a_stream_an_open_connection_and_a_tls_session_at_once(host, start_daemon):
    device, other = host.device("--for", "phone"), host.device()
    player, bystander = host.play(device), host.play(other, None)
    unused, key = device.launch(None)
    host.wait_for(lambda status: len(status["players"]) == 2)
    assert all(each["connected"] for each in clients(host))
    name, port = host.address
    with contextlib.closing(http.client.HTTPSConnection(name, port + HTTPS,
                                                        context=device.tls)) as early:
        early.connect()
        session = early.sock.session
        assert host.daemon.command("revoke", "phone").returncode == 0
        early.request("GET", "/applist")
        assert b'status_code="401"' in early.getresponse().read()
    with device.tls.wrap_socket(socket.create_connection((name, port + HTTPS)),
                                session=session) as resumed:
        assert not resumed.session_reused
    assert player.wait_for_end() and not player.exchange(key.seal_rtsp(1, b"OPTIONS"))
    assert [each["name"] for each in host.status()["players"]] == ["moonlight"]
    assert not bystander.messages
    restart(host, start_daemon)
    assert not device.is_paired() and other.is_paired()
    assert "punktd clients" in host.daemon.command("revoke", "phone").stderr


def test_the_limit_of_devices_and_a_spoilt_file(host, start_daemon):
    device, path = host.device(), state_file(host, "devices")
    host.daemon.stop()
    known = json.loads(path.read_text())
    assert known[0]["certificate"].lower() == device.certificate.fingerprint(hashes.SHA256()).hex()
    full = json.dumps(known + [{"name": f"d{number}", "certificate": f"{number:064}",
                                "last_seen": 0} for number in range(255)])
    path.write_text(full[:-9])
    broken = start_daemon(**host.sections())
    assert broken.wait_for_exit() == 1 and str(path) in broken.log
    assert path.read_text() == full[:-9]
    path.write_text(full)
    host.daemon = start_daemon(**host.sections())
    assert "256 devices" in host.stranger().pair(host.daemon).stderr
    assert device.pair(host.daemon, pin="4321").returncode == 0 and len(clients(host)) == 256


def test_the_owners_viewer_takes_the_pin_and_no_other_page_does(start_host, threads):
    host = start_host(web=WEB)
    device, link = host.stranger(), host.daemon.link()
    attempt = threads.submit(Pairing(device, "1234").run)
    wait_for_waiting(host, 1)

    def is_ignored(link):
        viewer = host.keep(Viewer(link))
        viewer.send("pair", pin="1234")
        viewer.sync()
        return host.status()["pairing"]["attempt"] == 0 and "pairing" not in viewer.latest

    assert is_ignored(host.daemon.link("--view-only"))
    with pytest.raises(Exception, match="403"):
        Viewer(link, origin="https://elsewhere.example")
    assert "frame-ancestors 'none'" in fetch(link, "/").headers["Content-Security-Policy"]
    owner = host.keep(Viewer(link))
    owner.wait_for("pairing", waiting=["127.0.0.1"])
    assert host.reload(web={**WEB, "input": "no"}).returncode == 0 and is_ignored(link)
    assert host.reload(web=WEB).returncode == 0
    owner.send("pair", pin="12")
    assert "four digits" in owner.wait_for("pairing", state="failed")["detail"]
    owner.send("pair", pin="1234")
    owner.wait_for("pairing", state="paired")
    assert attempt.result(TIMEOUT)
    assert fetch(link, "/").status == 200 and not state_file(host, "pem").exists()


def test_a_crowd_and_its_nonsense_keep_nobody_out(host):
    device, (name, port) = host.device(), host.address
    player = host.play(device)
    with contextlib.ExitStack() as stack:
        for offset in (0, HTTPS, 21):
            crowd = [stack.enter_context(socket.create_connection(
                (name, port + offset), TIMEOUT, ("127.0.0.2", 0))) for _ in range(80)]
            assert crowd[0].recv(1) == b""
        for offset, nonsense in [(0, b"POST / HTTP/1.1\r\n\r\n"), (0, b"GET /" + b"x" * 9000),
                                 (HTTPS, b"GET / HTTP/1.1\r\n\r\n"), (21, b"\xff" * 64),
                                 (21, b"OPTIONS rtsp://0.0.0.0 RTSP/1.0\r\nCSeq: 1\r\n\r\n")]:
            with socket.create_connection((name, port + offset), TIMEOUT) as connection:
                connection.sendall(nonsense)
                with contextlib.suppress(ConnectionResetError):
                    assert b"200" not in connection.recv(100)
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            for size in (0, 1, 4, 20, 52, 5000):
                for offset in (9, 10, 11):
                    udp.sendto(b"\x8f\xff\0\0\x82".ljust(size, b"\0")[:size], (name, port + offset))
        assert device.ask("/serverinfo", secure=False) and device.is_paired()
        second = host.play(device, None)
    wait_until(lambda: len(host.status()["players"]) == 2, "both players")
    device.ask("/cancel")
    assert player.wait_for_end() == second.wait_for_end() == wire.ENDED_WELL
