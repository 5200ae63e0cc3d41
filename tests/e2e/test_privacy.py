"""What the user at the desk expects to be private, or to have ended."""

import contextlib
import fcntl
import os
import signal
import termios

import pytest

from harness import TIMEOUT, video, wait_until
from private_desktop import JOIN, PrivateDesktop
from remote_desktop import arrange, private_bus, remote_session
from standin.portal import Service, node_id

FROM_DESKTOP = {"source": None, "node": None}
STOPPED = "sharing was stopped"


@pytest.fixture
def mutter(desktop, producer):
    return Service(desktop, "mutter", node=node_id(desktop), monitors=["DP-1"])


@pytest.mark.parametrize("monitor", ["auto", "virtual"])
def test_stop_sharing_sticks(desktop, producer, mutter, start_cpu_daemon, monitor):
    session = Service(desktop, "session")
    daemon = start_cpu_daemon(capture={**FROM_DESKTOP, "monitor": monitor, "size": "320x192"})
    daemon.send_over_new_link(producer, 1)
    mutter.set(close=True)
    daemon.wait_for_detail(STOPPED, state="waiting", source=None)
    for locked in [True, False]:
        session.set(locked=locked)
    mutter.set(monitors=["DP-1", "DP-2"])
    assert not producer.state(timeout=1.5)["streaming"]
    assert len(mutter.events("record")) == 1
    assert daemon.command("reload").returncode == 0
    mutter.wait_for("record", 2)


def test_a_compositor_that_restarts_after_a_stop_is_streamed(desktop, producer, mutter,
                                                             start_cpu_daemon):
    daemon = start_cpu_daemon(capture=FROM_DESKTOP)
    daemon.send_over_new_link(producer, 1)
    mutter.set(close=True)
    daemon.wait_for_detail(STOPPED)
    mutter.stop()
    Service(desktop, "mutter", node=node_id(desktop), monitors=["DP-1"]).wait_for("record")


def test_a_stream_that_cannot_be_set_up_is_not_taken_for_a_stop(desktop, producer, mutter,
                                                                start_cpu_daemon):
    """Mutter then closes the session."""
    producer.process.send_signal(signal.SIGSTOP)
    daemon = start_cpu_daemon(capture=FROM_DESKTOP)
    wait_until(lambda: "Interface:Link" in desktop.run(["pw-cli", "ls", "Link"]).stdout, "a link")
    mutter.set(close=True)
    wait_until(lambda: len(mutter.events("record")) > 1 or STOPPED in daemon.log, "an outcome")
    producer.process.send_signal(signal.SIGCONT)
    assert STOPPED not in daemon.log


def test_a_stream_that_ran_and_whose_node_has_gone_stays_stopped(producer, mutter,
                                                                 start_cpu_daemon):
    daemon = start_cpu_daemon(capture=FROM_DESKTOP)
    daemon.send_over_new_link(producer, 1)
    mutter.set(close=True)
    producer.stop()
    daemon.wait_for_detail(STOPPED)


def test_no_other_end_of_a_session_is_taken_for_a_stop(desktop, start_cpu_daemon):
    """On a real Mutter that is the session's own."""
    def start_mutter():
        return desktop.spawn(["mutter", "--headless", "--wayland", "--no-x11",
                              "--virtual-monitor", "320x240"])

    def wait_for_session_after(event):
        before = daemon.log.count("streaming ")
        event()
        wait_until(lambda: daemon.log.count("streaming ") > before or STOPPED in daemon.log,
                   "a new session")
        assert STOPPED not in daemon.log

    def turn_the_monitor():
        dbus = pytest.importorskip("dbus")
        address = desktop.env["DBUS_SESSION_BUS_ADDRESS"]
        with contextlib.closing(dbus.bus.BusConnection(address)) as bus:
            arrange(bus, 1.0, 1)

    def restart_pipewire():
        desktop.stop_pipewire()
        desktop.start_pipewire()

    def restart_mutter():
        desktop.end(compositor)
        start_mutter()

    compositor = start_mutter()
    daemon = start_cpu_daemon(capture=FROM_DESKTOP, web={"listen": "127.0.0.1:0"})
    daemon.wait_for_log("streaming ")
    for event in [turn_the_monitor, restart_pipewire, restart_mutter]:
        wait_for_session_after(event)
    assert "Mutter has ended the screen cast" in daemon.log


@pytest.mark.parametrize("name, unit", [("default", "punktd-desktop.service"),
                                        ("games", "punktd-desktop@games.service")])
def test_an_enabled_private_desktop_is_waited_for(desktop, mutter, start_cpu_daemon, name, unit):
    wants = desktop.folder / ".config/systemd/user/default.target.wants"
    wants.mkdir(parents=True)
    (wants / unit).symlink_to(f"/usr/lib/systemd/user/{unit}")
    daemon = start_cpu_daemon(capture=FROM_DESKTOP, arguments=["--name", name])
    daemon.wait_for_detail("no session bus")
    PrivateDesktop(desktop, "--name", name, "--monitor", "400x300", "--no-x11")
    daemon.wait_for_picture(lambda picture: picture.size == (400, 300))
    assert not mutter.events("record")

    start_cpu_daemon(capture=FROM_DESKTOP, arguments=["--name", "other"])
    mutter.wait_for("record")


def test_a_private_desktop_that_starts_late_replaces_the_users(desktop, producer, mutter,
                                                               start_cpu_daemon):
    daemon = start_cpu_daemon(capture=FROM_DESKTOP)
    producer.start_run()
    daemon.wait_for(lambda status: status["state"] == "streaming")
    PrivateDesktop(desktop, "--monitor", "400x300", "--no-x11")
    daemon.wait_for_picture(lambda picture: picture.size == (400, 300))
    producer.stop_run()
    assert not producer.state()["streaming"]


@pytest.mark.parametrize("nohup", [False, True])
def test_closing_its_terminal_ends_it_but_a_sighup_does_not(desktop, producer, nohup):
    config, take = desktop.folder / "host.conf", desktop.folder / "take.h264"
    config.write_text("[capture]\nsource = pipewire\nnode = screen\n[video]\nroute = cpu\n"
                      f"encoder = software\n[record]\npath = {take}\n")

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL)

    window, terminal = os.openpty()
    with open(window, "rb"), open(terminal, "rb") as stdin:
        daemon = desktop.spawn([desktop.punktd, "--config", config], stdin=stdin,
                               preexec_fn=take_terminal)
        producer.wait_for_consumer()
        daemon.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in daemon.log.read_text(), "the reload")
        producer.send(1)
        wait_until(lambda: take.exists() and take.stat().st_size, "the frame")
    if nohup:
        wait_until(lambda: daemon.log.read_text().count("reloaded") == 2, "the terminal's SIGHUP")
        assert desktop.run([desktop.punktd, "keyframe"]).returncode == 0
    else:
        assert daemon.wait(TIMEOUT) == 0
        assert video.numbers(video.decode(take)) == [1]


def test_what_cannot_be_typed_is_not_logged(bare_desktop):
    private = PrivateDesktop(bare_desktop, "--monitor", "320x240", "--no-x11")
    with private_bus(bare_desktop) as bus:
        session, number = remote_session(bus), pytest.importorskip("dbus").UInt32
        session.NotifyKeyboardKeysym(number(0x1000000 + ord("日")), True)
        for _ in range(2):
            session.NotifyKeyboardKeycode(number(0x2f), True)
        # It is logged after those, by the same thread.
        session.NotifyPointerButton(0x111, True)
        session.NotifyPointerButton(0x111, True)
        wait_until(lambda: "0x111 button" in private.log, "Mutter's warnings")
    assert f"{ord('日'):x}" not in private.log and "0x2f" not in private.log


@pytest.mark.parametrize("desktop_name, daemon_name", [
    ("default", "default"), ("games", "games"), ("games", "default")])
def test_commands_work_in_the_streamed_terminal(bare_desktop, start_cpu_daemon, desktop_name,
                                                daemon_name):
    daemon = start_cpu_daemon(wrapper=[JOIN[0], "--name", desktop_name, "--join"],
                              arguments=["--name", daemon_name], capture=FROM_DESKTOP)
    daemon.status()
    result = bare_desktop.run([JOIN[0], "--name", desktop_name, "--no-x11", "--monitor", "320x240",
                               bare_desktop.punktd, "status"])
    assert result.returncode == 0 and str(daemon.recording) in result.stdout, result.stderr
