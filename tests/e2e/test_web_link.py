"""Links and their tokens, where the server listens, and its certificate."""

import contextlib
import hashlib
import os
import pty
import pwd
import re
import socket
import ssl
import stat
import subprocess
from urllib.parse import urlsplit

import pytest

from harness import wait_until
from harness.viewer import Closed, connect, fetch, free_port, token_of
from web_fixtures import sections

STATE = ".local/state/punktd"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def served_fingerprint(link):
    with connect(link) as connection:
        return hashlib.sha256(connection.getpeercert(binary_form=True)).digest().hex(":").upper()


def make_certificate(folder, name, days=30, kind="ec -pkeyopt ec_paramgen_curve:P-256"):
    """Returns the paths of a certificate for NAME.example and of its key. With 0 days it has
    expired."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = subprocess.run(
        ["openssl", "req", "-new", "-newkey", *kind.split(), "-nodes",
         "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:*.example,DNS:{name}.example",
         "-keyout", key], check=True, capture_output=True).stdout
    subprocess.run(["openssl", "x509", "-req", "-copy_extensions", "copy", "-days", str(days),
                    "-key", key, "-out", certificate], input=request, check=True,
                   capture_output=True)
    return certificate, key


def test_link_prints_the_url_alone_and_it_outlasts_the_daemon(start_server, bare_desktop, join):
    port = free_port()
    server = start_server(listen=port, env={"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.7 2222"})
    server.status()
    result = server.command("link")
    assert re.fullmatch(rf"http://127\.0\.0\.1:{port}/#[0-9A-F]{{48}}\n", result.stdout)
    assert re.search(rf"ssh -L {port}:127.0.0.1:{port} -p 2222 \S+@192.0.2.7\n", result.stderr)
    link, guest = server.link(), server.link("--view-only")
    assert token_of(link) != token_of(guest)
    assert token_of(link) not in server.log
    assert ("running as root" in server.log) == (os.geteuid() == 0)
    join(link)
    server.stop()

    stored = bare_desktop.folder / STATE / "default.links"
    assert (mode_of(stored), mode_of(stored.parent)) == (0o600, 0o700)
    stored.chmod(0o644)
    server = start_server(listen=port)
    assert (server.link(), server.link("--view-only")) == (link, guest)
    assert mode_of(stored) == 0o600


def test_stored_tokens_are_read_and_damaged_ones_are_named(start_server, bare_desktop):
    stored = bare_desktop.folder / STATE / "default.links"
    stored.parent.mkdir(parents=True)
    stored.write_text(f"control {'A1' * 24}\nview {'B2' * 24}\n")
    server = start_server()
    assert [token_of(server.link(*flags)) for flags in ([], ["--view-only"])] == [
        "A1" * 24, "B2" * 24]
    server.stop()
    stored.write_text("control \nview \n")
    server = start_server()
    assert server.wait_for_exit() == 1
    assert f"{stored} is damaged" in server.log


def test_without_a_state_folder_the_links_last_for_the_run(start_server, join):
    server = start_server(env={"XDG_STATE_HOME": "/dev/null"})
    link = server.link()
    assert "the links will change at the next start" in server.log
    result = server.command("link", "--rotate")
    assert (result.returncode, result.stdout) == (1, "") and "the old links stay" in result.stderr
    join(link)


def test_the_daemon_shows_the_link_on_a_terminal(bare_desktop):
    config = bare_desktop.folder / "host.conf"
    config.write_text("[capture]\nsource = pipewire\nnode = screen\n[web]\nlisten = 0\n")
    screen, terminal = pty.openpty()
    with open(screen, errors="replace") as shown, open(terminal, "w") as errors:
        daemon = bare_desktop.spawn([bare_desktop.punktd, "--config", config], stderr=errors)
        errors.close()
        line = next(line for line in shown if "#" in line)
        assert line.split()[-1] == bare_desktop.run([bare_desktop.punktd, "link"]).stdout.strip()
        bare_desktop.end(daemon)


def test_rotating_drops_the_viewers_of_that_token(start_server, join):
    server = start_server()
    link, guest = server.link(), server.link("--view-only")
    owner, visitor = join(link), join(guest)
    new_guest = server.link("--view-only", "--rotate")
    assert visitor.wait_for(Closed).code == 4002
    assert join(guest, admitted=False).receive().code == 4001
    owner.sync()

    visitor = join(new_guest)
    new_link = server.link("--rotate")
    assert fetch(link, "/metrics", token_of(link)).status == 401
    assert owner.wait_for(Closed).code == visitor.wait_for(Closed).code == 4002
    join(new_link)
    server.stop()
    assert token_of(start_server().link()) == token_of(new_link)


def test_reload_keeps_moves_and_ends_the_server(start_server, join):
    server = start_server(listen=None)
    server.status()
    result = server.command("link")
    assert (result.returncode, result.stdout) == (1, "") and "listen = " in result.stderr

    port = free_port()
    assert server.reload(**sections(port)).returncode == 0
    link = server.link()
    viewer = join(link)
    assert server.reload(**sections(f"localhost:{port}", clipboard="no")).returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.create_server(("127.0.0.2", port)):
        for listen in (taken.getsockname()[1], f"0.0.0.0:{port}"):
            result = server.reload(**sections(listen))
            assert result.returncode == 2 and "Address already in use" in result.stderr
            viewer.sync()
            join(link)

    assert server.reload(**sections(f"0.0.0.0:{port}")).returncode == 0
    assert viewer.wait_for(Closed).code == 1001
    moved = server.link()
    assert moved.startswith("https://") and moved.endswith(f":{port}/#{token_of(link)}")
    viewer = join(moved)
    assert server.reload(**sections(None)).returncode == 0
    assert viewer.wait_for(Closed).code == 1001
    with pytest.raises(ConnectionRefusedError):
        connect(link)


def test_two_instances_have_their_own_port_and_tokens(server, start_server, join):
    link = server.link()
    port = urlsplit(link).port
    clash = start_server(listen=port, arguments=["--name", "second"])
    assert clash.wait_for_exit() == 1
    assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in clash.log
    other = start_server(arguments=["--name", "second"]).link()
    assert join(other, admitted=False, token=token_of(link)).receive().code == 4001
    join(other)


@pytest.mark.parametrize("typed, effective", [
    ("8000", "127.0.0.1:8000"), ("LocalHost:8000", "127.0.0.1:8000"), ("0.0.0.0", "0.0.0.0:8420"),
    ("[0:0::1]:8000", "[::1]:8000"), ("[::]", "[::]:8420"), ("::1", "[::1]:8420"),
    (":8000", "127.0.0.1:8000"), ("HTTP://localhost:8000/", "127.0.0.1:8000"),
    ("https://0.0.0.0:8000", "0.0.0.0:8000"), ("Off", ""), ("desk.example:8000", None),
    ("::1:8000", None), ("[::1", None), ("127.0.0.1:", None), ("127.0.0.1:65536", None),
    ("127.0.0.1:-1", None), ("http://0.0.0.0:8000", None), ("https://localhost", None),
    ("http://localhost/page", None)])
def test_listen_as_people_type_it(bare_desktop, typed, effective):
    config = bare_desktop.folder / "host.conf"
    config.write_text(f"[web]\nlisten = {typed}\n")
    result = bare_desktop.run([bare_desktop.punktd, "check", "--config", config])
    if effective is not None:
        assert re.search(r"(?m)^listen = ?(.*)", result.stdout)[1] == effective
    else:
        assert result.returncode == 2 and f"{config}:2:" in result.stderr


@pytest.mark.skipif(not has_ipv6(), reason="needs IPv6 on loopback")
def test_ipv6_loopback_is_plain_and_its_wildcard_takes_both_families(start_server, join):
    server = start_server(listen="[::1]:0")
    link = server.link()
    assert link.startswith("http://[::1]:") and fetch(link, "/").status == 200
    join(link)
    assert "joined from ::1," in server.log

    assert server.reload(**sections("[::]:0")).returncode == 0
    port = urlsplit(server.link()).port
    for host in ("[::1]", "127.0.0.1"):
        join(f"https://{host}:{port}/#{token_of(link)}")
    assert [viewer["address"] for viewer in server.wait_for(
        lambda status: len(status["viewers"]) == 2)["viewers"]] == ["::1", "127.0.0.1"]


def test_off_loopback_there_is_only_tls_with_a_kept_certificate(start_server, bare_desktop, join):
    server = start_server(listen="0.0.0.0:0")
    link = server.link()
    fingerprint = served_fingerprint(link)
    assert link.startswith("https://") and "0.0.0.0" not in link
    assert fingerprint in server.command("link").stderr
    assert fetch(link, "/").status == 200
    viewer = join(link, host="desk.example:8420")
    with connect(link.replace("https:", "http:")) as plain, contextlib.suppress(ConnectionError):
        plain.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        while answer := plain.recv(4096):
            assert b"HTTP" not in answer
    viewer.paste("x" * (4 << 20))
    viewer.sync()
    server.stop()

    stored = bare_desktop.folder / STATE / "default.pem"
    assert mode_of(stored) == 0o600
    server = start_server(listen="0.0.0.0:0")
    assert served_fingerprint(server.link()) == fingerprint
    server.stop()

    expired = b"".join(path.read_bytes() for path in make_certificate(stored.parent, "old", 0))
    stored.write_bytes(expired)
    start_server(listen="0.0.0.0:0").link()
    assert stored.read_bytes() != expired


def test_the_users_own_certificate_is_checked_and_read_again(start_server, bare_desktop):
    folder = bare_desktop.folder
    certificate, key = make_certificate(folder, "desk")
    other_certificate, other_key = make_certificate(folder, "expired", days=0)
    server = start_server(certificate="~/desk.crt", key=key)
    link = server.link()
    assert link.startswith("https://127.0.0.1:")
    trusting = ssl.create_default_context(cafile=certificate)
    with connect(link.replace("https:", "http:")) as plain:
        trusting.wrap_socket(plain, server_hostname="desk.example").close()

    for web, complaint in [
            ({"certificate": folder / "none.crt", "key": key}, "none.crt: No such file"),
            ({"certificate": key, "key": key}, "desk.key holds no certificate"),
            ({"certificate": certificate}, "desk.crt holds no key"),
            ({"certificate": certificate, "key": other_key}, "is not the certificate's"),
            ({"key": key}, "certificate")]:
        result = server.reload(**sections(**web))
        assert result.returncode == 2 and complaint in result.stderr
    before = served_fingerprint(link)

    other_certificate.replace(certificate)
    other_key.replace(key)
    assert server.reload(**sections(certificate="~/desk.crt", key=key)).returncode == 0
    wait_until(lambda: "desk.crt has expired" in server.log, "a warning")
    assert served_fingerprint(server.link()) != before


@pytest.mark.parametrize("kind", ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-384"])
def test_a_chain_that_was_completed_is_served_after_a_reload(start_server, bare_desktop, kind):
    certificate, key = make_certificate(bare_desktop.folder, "desk", kind=kind)
    issuer, _ = make_certificate(bare_desktop.folder, "issuer")
    web = {"listen": f"0.0.0.0:{free_port()}", "certificate": certificate, "key": key}
    server = start_server(**web)
    assert server.link().startswith("https://desk.example:")
    certificate.write_text(certificate.read_text() + issuer.read_text())
    assert server.reload(**sections(**web)).returncode == 0
    for version in ("-tls1_2", "-tls1_3"):
        served = bare_desktop.run(["openssl", "s_client", "-showcerts", version, "-connect",
                                   f"127.0.0.1:{urlsplit(server.link()).port}"])
        assert served.returncode == 0 and issuer.read_text() in served.stdout


def test_without_a_home_variable_the_accounts_folder_is_used(start_server, bare_desktop):
    server = start_server(env={"HOME": None, "XDG_STATE_HOME": bare_desktop.folder},
                          certificate="~/no such folder/desk.crt")
    assert server.wait_for_exit() == 1
    assert f"{pwd.getpwuid(os.getuid()).pw_dir}/no such folder/desk.crt" in server.log


def test_a_reload_that_cannot_record_leaves_the_viewers_alone(server, join):
    link = server.link()
    viewer = join(link)
    result = server.reload(**sections(f"127.0.0.1:{free_port()}",
                                      record={"path": "/dev/null/take.mkv"}))
    assert result.returncode == 2 and "Not a directory" in result.stderr
    viewer.sync()
    assert server.link() == link
