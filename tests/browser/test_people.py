"""Remembered browsers, links for one person, and what the page says when it does not get in."""

import contextlib
import http.server
import json
import socket
import threading
from urllib.parse import quote, urlsplit

from harness import TIMEOUT, wait_until
from harness.tls_proxy import TlsProxy, make_certificate
from harness.viewer import Closed, Viewer, free_port, token_of

from .page import Page

# Keeps each notice that the page shows, each message that it sends, and each code it is closed by.
WATCH = """{
    window.notices = [];
    window.said = [];
    window.codes = [];
    new MutationObserver(changes => notices.push(...changes.map(change => change.oldValue)))
        .observe(document, {subtree: true, attributeOldValue: true,
                            attributeFilter: ["data-kind"]});
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) {
        if (data.includes("challenge"))
            this.addEventListener("close", ({code}) => codes.push(code));
        said.push(data);
        send.call(this, data);
    };
}"""
EXPORT_KEY = """() => new Promise(resolve => {
    indexedDB.open("punktd").onsuccess = ({target}) => {
        target.result.transaction("keys").objectStore("keys").getAll().onsuccess = ({target}) =>
            crypto.subtle.exportKey("pkcs8", target.result[0].privateKey)
                .then(() => resolve("exported"), error => resolve(error.name));
    };
})"""
# The generator of P-256.
SOME_KEY = ("046B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296"
            "4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5")
CLICK = "selector => document.querySelector(selector).click()"


def clients(host):
    host.status()
    return {each["name"]: each for each in json.loads(host.command("clients", "--json").stdout)}


def wait_for_words(page, selector, words):
    wait_until(lambda: words in page.text(selector), lambda: f"{words} in {page.text(selector)}")


def remember(page):
    """With no desktop there is no toolbar to click on."""
    page.wait_for_notice("waiting")
    page.browser.evaluate(CLICK, "#remember-form button")
    page.browser.wait_for("() => !document.getElementById('forget').hidden")


def test_a_bookmark_opens_the_desktop_until_the_browser_is_revoked(browser, start_host):
    web = {"listen": f"127.0.0.1:{free_port()}"}
    host = start_host(web=web)
    link = host.link()
    remember(Page(browser, link))
    assert browser.evaluate(EXPORT_KEY) == "InvalidAccessError"
    assert browser.evaluate("() => sessionStorage.length") == 0
    browser.open_blank()
    host.stop()

    host = start_host(web=web)
    (name, device), = clients(host).items()
    assert " on Linux" in name and (device["kind"], device["rights"]) == ("browser", "control")
    page = Page(browser, link.partition("#")[0])
    page.wait_for_notice("waiting")
    viewer, = host.status()["viewers"]
    assert (viewer["name"], viewer["role"]) == (name, "control")
    assert host.command("revoke", name).returncode == 0
    page.wait_for_notice("forgotten")
    browser.open_blank()
    Page(browser, link.partition("#")[0]).wait_for_notice("forgotten")


def test_a_bookmark_works_behind_a_proxy_that_does_the_tls(chromium, bare_desktop, start_host):
    pem, port = make_certificate(bare_desktop, "proxy"), free_port()
    url = f"https://{chromium.INSECURE_HOST}:{TlsProxy(pem, port).port}/"
    host = start_host(web={"listen": f"127.0.0.1:{port}", "proxy": "127.0.0.1", "url": url})
    chromium.call("Security.setIgnoreCertificateErrors", ignore=True)
    remember(Page(chromium, host.link()))
    chromium.open_blank()
    Page(chromium, url).wait_for_notice("waiting")
    assert host.status()["viewers"][-1]["name"] == "Chrome on Linux"


def relay(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def test_whoever_has_the_port_meanwhile_gets_nothing(chromium, start_host):
    """It holds the page's connection until the daemon is back, and then joins the two."""
    port = free_port()
    web = {"listen": f"127.0.0.1:{port}"}
    host = start_host(web=web)
    link = host.link()
    chromium.before_pages(WATCH)
    page = Page(chromium, link)
    page.wait_for_notice("waiting")
    host.stop()
    with socket.create_server(("127.0.0.1", port)) as squatter:
        squatter.settimeout(TIMEOUT)
        held = squatter.accept()[0]
        while not held.recv(12, socket.MSG_PEEK).startswith(b"GET /stream"):  # an icon, say
            held.close()
            held = squatter.accept()[0]
    host = start_host(web=web)
    host.status()
    with held, socket.create_connection(("127.0.0.1", port)) as onward:
        for ends in [(held, onward), (onward, held)]:
            threading.Thread(target=relay, args=ends, daemon=True).start()
        chromium.wait_for("() => codes.includes(4007)")
    page.wait_for_notice("waiting")
    assert host.log.count("has joined") == 1

    said = chromium.evaluate("() => said")
    assert token_of(link) not in "".join(said)
    with contextlib.closing(Viewer(link, greet=False)) as replay:
        replay.send("challenge")
        replay.socket.send([each for each in said if '"prove"' in each][-1])
        assert replay.wait_for(Closed).code == 4001


class WorkerSite(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript" if ".js" in self.path else "text/html")
        self.end_headers()
        self.wfile.write(b"onfetch = event => event.respondWith(new Response('planted'))")


def test_a_service_worker_from_whoever_had_the_port_does_not_last(chromium, start_host):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), WorkerSite) as squatter:
        threading.Thread(target=squatter.serve_forever, args=[0.02]).start()
        try:
            chromium.open(f"http://127.0.0.1:{squatter.server_port}/")
            chromium.evaluate("async () => { await navigator.serviceWorker.register('main.js');"
                              " await navigator.serviceWorker.ready; }")
        finally:
            squatter.shutdown()
    link = start_host(web={"listen": f"127.0.0.1:{squatter.server_port}"}).link()
    # The browser would check by itself, a few seconds after the next visit.
    chromium.evaluate("async () => { (await navigator.serviceWorker.ready).update().catch(Error) }")
    chromium.wait_for("async () => !await navigator.serviceWorker.getRegistration()")
    chromium.open_blank()
    Page(chromium, link).wait_for_notice("waiting")


def test_the_owner_sees_invites_and_removes_people(chromium, view_producer):
    page = view_producer(chromium)
    chromium.resize(900, 800)
    wait_until(lambda: page.box("#view-only"), "the badge, which moves the buttons")
    page.use_tool("#people")
    wait_for_words(page, "#watching", "You")
    page.click_on("#invite-name")
    chromium.call("Input.insertText", text="<b>Anna</b>")
    page.click_on("#invite-form button")
    link = chromium.wait_for("() => document.getElementById('invitation-link').value")
    invited = clients(page.host)["<b>Anna</b>"]
    assert (invited["rights"], invited["last_seen"]) == ("view", None) and invited["expires"]

    shared = page.host.link("--view-only")
    for each, words in [(link, "<b>Anna</b>"), (shared, "The view-only link")]:
        with contextlib.closing(Viewer(each, acks=False)) as guest:
            assert guest.wait_for("state")["role"] == "view"
            # Under a name of their own choice, which must not hide whose link it is.
            guest.send("remember", name="Ben", key=SOME_KEY)
            wait_for_words(page, "#watching", "Ben")
            assert words in page.text("#watching")
            page.click_on("#watching button")
            assert "?" in page.text("#watching button")
            page.click_on("#watching button")
            assert guest.wait_for(Closed).code == 4005
        wait_until(lambda: words not in page.text("#watching"), "the guest to go")
    assert not clients(page.host) and page.host.link("--view-only") != shared

    page.click_on("#remember-form button")
    wait_for_words(page, "#known", "Chrome on Linux")
    page.click_on("#forget")
    page.wait_for_notice("forgotten")
    assert not clients(page.host) and not page.box("#people-panel")


def test_a_guest_is_told_what_has_happened(chromium, start_host):
    host = start_host()
    chromium.before_pages(WATCH)
    link = host.link("--for", "anna")
    page = Page(chromium, link)
    remember(page)
    assert chromium.evaluate("() => document.getElementById('owner-tools').hidden")
    assert clients(host)["Chrome on Linux"]["link"] == "anna" and clients(host)["anna"]["connected"]

    def is_told(notice):
        page.wait_for_notice(notice)
        return "punktd" not in page.text("#notice")

    host.command("revoke", "anna")
    assert is_told("revoked") and not clients(host)
    chromium.open(link)
    assert is_told("wrongToken")
    chromium.open(host.link("--view-only"))
    page.wait_for_notice("waiting")
    host.link("--view-only", "--rotate")
    assert is_told("revoked")
    assert "reconnecting" not in chromium.evaluate("() => notices")


def test_a_link_is_understood_however_it_was_passed_on(chromium, start_host):
    link = start_host().link()
    address, token = link.split("#")
    chromium.before_pages(WATCH)
    page = Page(chromium, f"{address}%23{token}")
    page.wait_for_notice("waiting")
    assert chromium.evaluate("() => location.pathname") == urlsplit(address).path
    for text in [f'"{link}"', f"<{address}%23{token}>.", f"“{token}”", quote(link, safe="")]:
        chromium.open(link[:-1])
        page.wait_for_notice("wrongToken")
        chromium.call("Input.insertText", text=text)
        page.click_on("#link-form button")
        page.wait_for_notice("waiting")
    assert "reconnecting" not in chromium.evaluate("() => notices")


def test_a_wrong_token_never_looks_like_a_lost_connection(chromium, start_host):
    chromium.open(start_host().link().partition("#")[0])
    assert set(chromium.evaluate("""async () => {
        const codes = [];
        while (codes.length < 12) {
            const socket = new WebSocket(`ws://${location.host}/stream`);
            socket.onopen = () => ["hello", "ping", "ping"].forEach(type =>
                socket.send(JSON.stringify({type, token: "wrong", time: 0})));
            codes.push((await new Promise(resolve => { socket.onclose = resolve; })).code);
        }
        return codes;
    }""")) == {4001}
