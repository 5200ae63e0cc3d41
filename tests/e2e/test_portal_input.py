"""A viewer's input and clipboard through the real xdg-desktop-portal."""

import contextlib

import pytest

from harness import wait_until
from harness.daemon import Daemon
from harness.processes import freeze
from harness.stalls import retried, spoilable
from harness.viewer import Clipboard
from standin.portal import Portal, Service, node_id, remembers_input

POINTER, ALL_DEVICES = 2, 7
SAMPLE = "naïve 日本 🙂"
# Seconds for which the end of a session waits for the portal, as in remote.c.
DRAIN_LIMIT = 0.5


@pytest.fixture
def start_portal(desktop, producer):
    return lambda **settings: Portal(desktop, **{"node": node_id(desktop), "devices": 7,
                                                 "size": [800, 400], **settings})


@pytest.fixture
def start_host(start_cpu_daemon):
    return lambda video=(), **web: start_cpu_daemon(
        capture={"source": None, "node": None}, video=video, web={"listen": "127.0.0.1:0", **web})


@pytest.fixture
def connect(join):
    """Gives a viewer, once the portal has shared the screen."""
    def open_viewer(daemon):
        wait_for_session(daemon)
        return join(daemon.link())
    return open_viewer


def wait_for_session(daemon):
    daemon.wait_for(lambda status: status["source"] == "portal")


def calls(portal, count):
    portal.wait_for("input", count)
    return [each["call"] for each in portal.events("input")]


def test_each_kind_of_input(desktop, producer, start_portal, start_host, connect):
    portal, node = start_portal(), node_id(desktop)
    viewer = connect(start_host(video={"size": "200x200"}))
    assert not viewer.wait_for_state(input=True)["resize"]
    producer.send(1)  # Places refer to the picture that the viewer has.
    viewer.wait_for("format")
    assert portal.wait_for("SelectDevices")["types"] == ALL_DEVICES
    cases = [
        ("key", {"code": 30, "down": True}, ["KeyboardKeycode", 30, 1]),
        ("key", {"code": 30, "down": False}, ["KeyboardKeycode", 30, 0]),
        ("keysym", {"code": 0xe9, "down": True}, ["KeyboardKeysym", 0xe9, 1]),
        ("keysym", {"code": 0xe9, "down": False}, ["KeyboardKeysym", 0xe9, 0]),
        ("keysym", {"code": 0x1000000 + ord("ж"), "down": True}, ["KeyboardKeysym", 0x6d6, 1]),
        ("keysym", {"code": 0x1000000 + ord("ж"), "down": False}, ["KeyboardKeysym", 0x6d6, 0]),
        ("pointer", {"x": 0.25, "y": 0.375}, ["PointerMotionAbsolute", node, 200, 100]),
        ("motion", {"dx": -3, "dy": 1.5}, ["PointerMotion", -3, 1.5]),
        # In a black bar. The portal refuses a place outside the monitor.
        ("pointer", {"x": 1, "y": 0.9}, ["PointerMotionAbsolute", node, 799.875, 399.875]),
        ("wheel", {"dx": 0, "dy": -240}, ["PointerAxisDiscrete", 0, -2]),
        ("wheel", {"dx": 120, "dy": 0}, ["PointerAxisDiscrete", 1, 1]),
        ("wheel", {"dx": 0, "dy": 60}, ["PointerAxis", 0, 5, {"finish": 0}]),
        ("wheel", {"dx": 0, "dy": 0}, ["PointerAxis", 0, 0, {"finish": 1}]),
        ("button", {"code": 273, "down": True}, ["PointerButton", 273, 1]),
        ("release", {}, ["PointerButton", 273, 0]),
    ]
    for kind, fields, _ in cases:
        viewer.send(kind, **fields)
    assert calls(portal, len(cases)) == [call for *_, call in cases]


def test_a_burst_of_keys_keeps_its_order(start_portal, start_host, connect):
    portal = start_portal()
    viewer = connect(start_host())
    viewer.wait_for_state(input=True)
    codes = list(range(2, 52)) * 8
    for code in codes:
        viewer.tap(code)
    assert calls(portal, 2 * len(codes)) == [["KeyboardKeycode", code, state]
                                             for code in codes for state in [1, 0]]


@pytest.mark.parametrize("end", [lambda daemon: daemon.command("forget"), Daemon.stop],
                         ids=["a new session", "the daemon stops"])
def test_the_end_of_a_session_releases_what_is_held(start_portal, start_host, connect, end):
    @retried
    def hold_and_end():
        with contextlib.closing(start_host()) as daemon:
            viewer = connect(daemon)
            viewer.wait_for_state(input=True)
            before, closed = len(portal.events("input")), len(portal.events("closed"))
            for code in [29, 42]:
                viewer.send("key", code=code, down=True)
            calls(portal, before + 2)
            end(daemon)
            portal.wait_for("closed", closed + 1)
            # The portal passes calls on in order, so none can come after the session's end.
            with spoilable(0.8 * DRAIN_LIMIT, in_all=True):
                assert sorted(each["call"] for each in portal.events("input")[before + 2:]) == [
                    ["KeyboardKeycode", code, 0] for code in [29, 42]]

    portal = start_portal()
    hold_and_end()


def test_stop_sharing_takes_input_away(producer, start_portal, start_host, connect):
    portal, daemon = start_portal(), start_host()
    viewer = connect(daemon)
    viewer.wait_for_state(input=True)
    daemon.send_over_new_link(producer, 1)
    portal.set(close=True)
    daemon.wait_for_detail("sharing was stopped")
    viewer.wait_for_state(input=False, state="waiting")
    assert len(portal.events("Start")) == 1


def test_a_portal_that_hangs_is_given_up_with_a_key_held(start_portal, start_host, connect):
    portal, daemon = start_portal(), start_host()
    viewer = connect(daemon)
    viewer.wait_for_state(input=True)
    viewer.send("key", code=29, down=True)
    calls(portal, 1)
    freeze(portal.front_end.pid)
    assert daemon.command("forget").returncode == 0
    viewer.wait_for_state(input=False)
    daemon.stop()


def test_a_dialog_at_every_start_names_its_remedy(start_portal, start_host):
    if remembers_input():
        pytest.skip("this portal does not ask at every start")
    portal = start_portal(answer=None)
    daemon = start_host()
    daemon.wait_for(lambda status: "unless [web] input = no" in status["detail"])
    daemon.stop()
    portal.set(answer="allow")
    for _ in range(2):
        daemon = start_host(input="no")
        wait_for_session(daemon)
        daemon.stop()
    assert len(portal.events("dialog")) == 2


@pytest.mark.parametrize("settings, web, reason", [
    ({"devices": 0}, {}, "takes no input"),
    ({"granted": 0}, {}, "does not include input"),
    ({}, {"input": "no", "clipboard": "no"}, None),
], ids=["wlroots", "refused", "not allowed"])
def test_view_only(start_portal, start_host, connect, settings, web, reason):
    portal = start_portal(**settings)
    daemon = start_host(**web)
    assert not connect(daemon).wait_for_state()["input"]
    assert reason in daemon.log if reason else not portal.events("SelectDevices")


def test_input_is_asked_for_once_there_can_be_viewers(desktop, start_portal, start_host, connect):
    portal = start_portal()
    daemon = start_host(listen=None)
    wait_for_session(daemon)
    assert portal.wait_for("Start")["kind"] == "ScreenCast"
    config = daemon.config.read_text()
    daemon.config.write_text(config.replace("[web]\n", "[web]\nlisten = 127.0.0.1:0\n"))
    assert daemon.command("reload").returncode == 0
    if portal.wait_for("Start", 2)["kind"] == "ScreenCast":
        # A portal that cannot remember input: the permission that lasts is kept.
        daemon.wait_for_log("after `punktd forget`")
        assert len(portal.events("dialog")) == 1
        assert daemon.command("forget").returncode == 0
    wait_until(lambda: len(portal.events("dialog")) == 2, "a dialog")
    connect(daemon).wait_for_state(input=True)


@pytest.mark.parametrize("allows_input", [True, False])
def test_the_clipboard_both_ways(desktop, producer, start_portal, start_host, connect,
                                 allows_input):
    """Debian 12's portal has no clipboard."""
    portal = (start_portal() if remembers_input()
              else Service(desktop, "front_end", node=node_id(desktop)))
    viewer = connect(start_host(input=allows_input))
    assert viewer.wait_for_state(clipboard=True)["input"] == allows_input
    devices = portal.wait_for("SelectDevices")["types"]
    assert devices == (ALL_DEVICES if allows_input else POINTER)

    viewer.paste(SAMPLE)
    assert "text/plain;charset=utf-8" in portal.wait_for("SetSelection")["mime_types"]
    portal.set(paste=True)
    assert portal.wait_for("pasted")["text"] == SAMPLE

    portal.set(copy=SAMPLE[::-1])
    assert viewer.wait_for(Clipboard).text == SAMPLE[::-1]
    assert [each["type"] for each in portal.events("SelectionRead")] == ["text/plain;charset=utf-8"]


def test_scrolling_is_made_up_for_where_kdes_back_end_gets_it_wrong(desktop, start_portal,
                                                                    start_host, connect):
    """It takes steps for pixels, and negates a touchpad's vertical movement."""
    dbus = pytest.importorskip("dbus")
    address = desktop.env["DBUS_SESSION_BUS_ADDRESS"]
    with contextlib.closing(dbus.bus.BusConnection(address)) as kwin:
        kwin.set_exit_on_disconnect(False)
        kwin.request_name("org.kde.KWin")
        portal, viewer = start_portal(), connect(start_host())
        viewer.wait_for_state(input=True)
        viewer.send("wheel", dx=0, dy=-240)
        viewer.send("wheel", dx=36, dy=60)
        assert calls(portal, 2) == [["PointerAxisDiscrete", 0, -30],
                                    ["PointerAxis", 3, -5, {"finish": 0}]]
