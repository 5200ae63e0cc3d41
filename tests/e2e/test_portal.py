"""The screen through the real xdg-desktop-portal."""

import contextlib
import os
import signal
import time
import uuid

import pytest

from harness import ROOT, video, wait_until
from harness.stalls import retried, spoilable
from standin.portal import Portal, Service, node_id

MONITOR, VIRTUAL = 1, 4
HIDDEN, EMBEDDED, METADATA = 1, 2, 4
# Seconds: after which a step may be a dialog, as in portal/session.c, and that a new link is given
# for its first picture.
DIALOG_AFTER, FIRST_PICTURE_LIMIT = 1, 0.5
LISTEN = {"listen": "127.0.0.1:0"}


@pytest.fixture
def start_portal(desktop, producer):
    return lambda **settings: Portal(desktop, node=node_id(desktop), **settings)


@pytest.fixture
def start_capture(start_cpu_daemon):
    # Every connection to PipeWire has to come from the portal.
    return lambda wrapper=(), web=(), **capture: start_cpu_daemon(
        wrapper=wrapper, web=dict(web), env={"PIPEWIRE_REMOTE": "nowhere"},
        capture={"source": None, "node": None, **capture})


@pytest.fixture
def token_file(desktop):
    return desktop.folder / ".local/state/punktd/default.token"


def token_in(file):
    return file.read_text().split()[0]


@retried
def show(producer, daemon, number):
    """Sends one frame, as a compositor does for a new link to a still screen. It is sent again only
    if it came so late that the link was about to be replaced for want of it."""
    def outcome():
        nonlocal linked
        if len(daemon.recorded()) > before:
            return "recorded"
        asked, state = time.monotonic(), producer.state()
        if not state["streaming"] or state["negotiations"] != link:
            return "link ended"
        linked = asked
        return None

    daemon.wait_for_detail("first picture")
    while True:
        before, link = len(daemon.recorded()), producer.wait_for_consumer()["negotiations"]
        sent = linked = producer.send(number) / 1e9
        if wait_until(outcome, f"frame {number}") == "recorded":
            break
        with spoilable(0.4 * FIRST_PICTURE_LIMIT):
            assert linked - sent < FIRST_PICTURE_LIMIT / 2, f"frame {number} was lost"
    daemon.wait_for_number(number)


def ask_again(portal, daemon):
    """Has the user stop the sharing, and start it again."""
    portal.set(close=True)
    daemon.wait_for_detail("sharing was stopped")
    assert daemon.command("reload").returncode == 0


def assert_no_further_dialog(portal, producer, count):
    """Over more time than the first retries would take."""
    assert not producer.state(timeout=2)["streaming"]
    assert len(portal.events("dialog")) == count


def test_permission_is_given_once(producer, start_portal, start_capture, token_file):
    portal = start_portal()
    files = []
    for number in [1, 2, 3]:
        daemon = start_capture()
        show(producer, daemon, number)
        assert daemon.status()["source"] == "portal"
        daemon.stop()
        portal.wait_for("closed", number)
        files.append(token_file.stat())
    assert len(portal.events("dialog")) == 1
    assert [file.st_mode & 0o777 for file in files] == [0o600] * 3
    assert files[0].st_ino != files[1].st_ino != files[2].st_ino
    assert os.listdir(token_file.parent) == [token_file.name]


@pytest.mark.parametrize("stored", [str(uuid.UUID(int=1)), "damaged"])
def test_a_token_that_is_no_good_is_replaced(producer, start_portal, start_capture, token_file,
                                             stored):
    portal = start_portal()
    token_file.parent.mkdir(parents=True)
    token_file.write_text(f"{stored}\nmonitor auto\n")
    daemon = start_capture()
    show(producer, daemon, 1)
    assert token_in(token_file) != stored
    assert ("UUID" in daemon.log) == (stored == "damaged")
    ask_again(portal, daemon)
    show(producer, daemon, 2)
    assert len(portal.events("dialog")) == 1


def test_a_token_that_the_desktop_ignores_leads_to_a_dialog(producer, start_portal, start_capture):
    portal = start_portal()
    daemon = start_capture()
    show(producer, daemon, 1)
    portal.set(restores=False, answer=None)
    ask_again(portal, daemon)
    daemon.wait_for_detail("dialog is open")
    assert "restore_data" in portal.events("SelectSources")[-1]
    portal.set(answer="allow")
    show(producer, daemon, 2)


@pytest.mark.parametrize("answer, words", [("deny", "denied"), ("dismiss", "was closed")])
def test_a_refusal_is_not_asked_again_soon(producer, start_portal, start_capture, answer, words):
    portal = start_portal(answer=None)
    daemon = start_capture()
    daemon.wait_for_detail("dialog is open")
    portal.set(answer=answer)
    assert "punktd reload" in daemon.wait_for_detail(words)["detail"]
    portal.set(answer="allow")
    assert_no_further_dialog(portal, producer, 1)
    assert daemon.command("reload").returncode == 0
    show(producer, daemon, 1)


def test_a_dialog_that_nobody_answers_stays_the_only_one(producer, start_portal, start_capture):
    portal = start_portal(answer=None)
    daemon = start_capture()
    assert daemon.wait_for_detail("dialog is open")["state"] == "waiting"
    assert_no_further_dialog(portal, producer, 1)
    daemon.stop()
    portal.set(answer="dismiss")
    portal.wait_for("closed")


def test_the_stream_outlives_its_session_its_portal_and_its_engine(desktop, producer, start_portal,
                                                                   start_capture):
    daemon = start_capture()
    daemon.restarts_expected = True
    daemon.wait_for_detail("nor a portal")
    portal = start_portal()
    show(producer, daemon, 1)

    ask_again(portal, daemon)
    show(producer, daemon, 2)

    desktop.end(portal.front_end)
    daemon.wait_for_detail("nor a portal")
    portal.start_front_end()
    show(producer, daemon, 3)

    os.kill(daemon.status()["engine_pid"], signal.SIGKILL)
    show(producer, daemon, 4)
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2, 3, 4]
    assert len(portal.events("dialog")) == 1


FAILURES = pytest.mark.parametrize("trouble, words", [
    ({"broken": True}, "back end failed"), ({"outputs": False}, "no monitor to share")],
    ids=["back end", "no output"])
MENDED = {"broken": False, "outputs": True}


@FAILURES
def test_a_failure_is_no_denial(producer, start_portal, start_capture, trouble, words):
    @retried
    def outlive():
        portal.set(**trouble)
        daemon = start_capture()
        with contextlib.ExitStack() as on_failure, spoilable(0.9 * DIALOG_AFTER, in_all=True):
            on_failure.callback(daemon.close)
            wait_for_detail_before_any_dialog(daemon, words)
            portal.set(**MENDED)
            wait_for_detail_before_any_dialog(daemon, "first picture")
            on_failure.pop_all()
        return daemon

    def wait_for_detail_before_any_dialog(daemon, wanted):
        status = daemon.wait_for(lambda now: wanted in now["detail"] or "reload" in now["detail"])
        assert "reload" not in status["detail"]

    portal = start_portal()
    show(producer, outlive(), 1)


@FAILURES
def test_a_slow_failure_does_not_end_the_retries(producer, start_portal, start_capture, trouble,
                                                 words):
    portal = start_portal()
    daemon = start_capture()
    show(producer, daemon, 1)
    portal.set(**trouble, delay=DIALOG_AFTER + 0.2)
    ask_again(portal, daemon)
    daemon.wait_for_log(f"{words}; asking again after 2 s")
    portal.set(**MENDED, delay=0)
    show(producer, daemon, 2)


def test_a_slow_cancel_of_the_first_choice_is_no_denial(start_portal, start_capture):
    start_portal(outputs=False, delay=DIALOG_AFTER + 0.2)
    start_capture().wait_for_detail("asking again after 60 s")


def test_stop_sharing_sticks_until_the_next_login(desktop, producer, start_portal, start_capture):
    portal = start_portal()
    daemon = start_capture()
    show(producer, daemon, 1)
    portal.set(close=True)
    assert "punktd reload" in daemon.wait_for_detail("sharing was stopped")["detail"]
    assert_no_further_dialog(portal, producer, 1)
    assert len(portal.events("Start")) == 1
    desktop.end(portal.front_end)
    portal.start_front_end()
    show(producer, daemon, 2)


@pytest.mark.parametrize("name, on, off", [("status", "connected", "disconnected"),
                                           ("enabled", "enabled", "disabled")])
def test_a_monitor_that_is_off_does_not_cost_the_permission(
        desktop, producer, start_producer, start_portal, start_capture, name, on, off):
    status = desktop.folder / "class/drm/card0-DP-1" / name
    status.parent.mkdir(parents=True)
    status.with_name("status").write_text("connected\n")
    status.write_text(f"{on}\n")
    with_monitor = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                    'mount --bind class /sys/class && exec "$@"', "-"]
    if os.getuid() != 0 or desktop.run([*with_monitor, "true"]).returncode != 0:
        pytest.skip("needs root and a mount namespace, to show punktd a monitor")
    portal = start_portal()
    daemon = start_capture(wrapper=with_monitor)
    show(producer, daemon, 1)

    status.write_text(f"{off}\n")
    portal.set(broken=True, close=True)
    producer.stop()
    daemon.wait_for_detail("unplugged")
    returned = start_producer()
    portal.set(broken=False, node=node_id(desktop))
    status.write_text(f"{on}\n")
    show(returned, daemon, 2)
    assert len(portal.events("dialog")) == 1


def test_gnomes_lock_does_not_cost_the_permission(desktop, producer, start_portal, start_capture):
    Service(desktop, "mutter", monitors=[])
    session = Service(desktop, "session")
    portal = start_portal()
    daemon = start_capture(source="portal")
    show(producer, daemon, 1)
    session.set(locked=True)
    portal.set(broken=True, close=True)
    daemon.wait_for_detail("screen is locked")
    daemon.stop()

    daemon = start_capture(source="portal")
    daemon.wait_for_detail("screen is locked")
    portal.set(broken=False)
    session.set(locked=False)
    show(producer, daemon, 2)
    assert len(portal.events("dialog")) == 1


def test_a_desktop_that_casts_its_lock_screen(desktop, producer, start_portal, start_capture):
    Service(desktop, "session", locked=True)
    start_portal()
    show(producer, start_capture(), 1)


@pytest.mark.parametrize("offer, capture, asked", [
    ({"sources": 7, "cursors": 7}, {}, (MONITOR | VIRTUAL, METADATA)),
    ({"sources": 3, "cursors": 3}, {}, (MONITOR, EMBEDDED)),
    ({"sources": 7, "cursors": 7}, {"monitor": "DP-1", "cursor": "no"}, (MONITOR, HIDDEN)),
    # The source's size is not the one that is wished for.
    ({"sources": 7, "source_type": VIRTUAL}, {"monitor": "virtual"}, (VIRTUAL, METADATA)),
], ids=["all", "wlroots", "connector", "virtual"])
def test_what_is_asked_for(producer, start_portal, start_capture, offer, capture, asked):
    portal = start_portal(**offer)
    show(producer, start_capture(source="portal", **capture), 1)
    options = portal.wait_for("SelectSources")
    assert (options["types"], options["cursor_mode"]) == asked


def test_a_virtual_monitor_that_is_not_offered_is_named(start_portal, start_capture):
    start_portal()
    start_capture(monitor="virtual").wait_for_detail("nothing for monitor = virtual")


def test_input_never_costs_the_permission(producer, start_portal, start_capture):
    """Whether this portal's RemoteDesktop can persist or not."""
    portal = start_portal(devices=7)
    daemon = start_capture()
    show(producer, daemon, 1)
    ask_again(portal, daemon)
    show(producer, daemon, 2)
    assert len(portal.events("dialog")) == 1


@pytest.mark.parametrize("unusable", [False, True], ids=["none", "unusable"])
def test_a_link_with_no_first_picture_is_replaced(producer, start_portal, start_capture, unusable):
    start_portal()
    daemon = start_capture()
    before = producer.wait_for_consumer()["negotiations"]
    if unusable:
        producer.send(1, chunk_stride=1 << 20)
    wait_until(lambda: producer.state()["negotiations"] > before, "another link")
    show(producer, daemon, 2)


def test_forget(desktop, producer, start_portal, start_capture, token_file):
    portal = start_portal()
    daemon = start_capture()
    show(producer, daemon, 1)
    assert daemon.command("forget").returncode == 0
    show(producer, daemon, 2)
    assert len(portal.events("dialog")) == 2

    # No daemon has this name.
    name = uuid.uuid4().hex
    other = token_file.with_stem(name)
    other.write_text("token\n")
    assert desktop.run([desktop.punktd, "forget", "--name", name]).returncode == 0
    assert token_file.exists() and not other.exists()


def test_another_monitor_needs_another_permission(producer, start_portal, start_capture):
    portal = start_portal(sources=7)
    daemon = start_capture(monitor="auto")
    show(producer, daemon, 1)
    daemon.config.write_text(daemon.config.read_text().replace("= auto", "= virtual"))
    assert daemon.command("reload").returncode == 0
    show(producer, daemon, 2)
    assert len(portal.events("dialog")) == 2


def test_remote_desktop_with_tokens_that_rotate(desktop, producer, start_capture, token_file):
    portal = Service(desktop, "front_end", node=node_id(desktop))
    tokens = [None]
    for number in [1, 2, 3]:
        # A permission with input is also good for a daemon that has no viewers.
        daemon = start_capture(web=LISTEN if number < 3 else {})
        show(producer, daemon, number)
        daemon.stop()
        tokens.append(token_in(token_file))
    assert [(each["types"], each["persist_mode"], each.get("restore_token"))
            for each in portal.events("SelectDevices")] == [(7, 2, token) for token in tokens[:3]]
    assert len(portal.events("dialog")) == 1 and not portal.events("violation")
    assert (ROOT / "systemd" / f"{portal.wait_for('Register')['app_id']}.desktop").exists()


def test_one_monitor_is_asked_for_without_input(desktop, producer, start_capture):
    """KDE's RemoteDesktop lets nobody choose, and shares all monitors as one picture."""
    portal = Service(desktop, "front_end", node=node_id(desktop))
    start_capture(web=LISTEN, monitor="DP-1")
    portal.wait_for("ScreenCast")
    assert not portal.events("SelectDevices")


def test_the_portal_is_not_started_before_the_desktop(bare_desktop, start_cpu_daemon):
    started = bare_desktop.folder / "started"
    services = bare_desktop.runtime / "dbus-1/services"
    services.mkdir(parents=True)
    (services / "org.freedesktop.portal.Desktop.service").write_text(
        f"[D-BUS Service]\nName=org.freedesktop.portal.Desktop\nExec=/usr/bin/touch {started}\n")
    bare_desktop.spawn(["dbus-daemon", "--session", "--nofork",
                        f"--address={bare_desktop.env['DBUS_SESSION_BUS_ADDRESS']}"])
    daemon = start_cpu_daemon(env={"WAYLAND_DISPLAY": "wayland-7"},
                              capture={"source": None, "node": None})
    daemon.wait_for_detail("nor a portal")
    assert not started.exists()
    (bare_desktop.runtime / "wayland-7").touch()
    wait_until(started.exists, "the portal's start")
