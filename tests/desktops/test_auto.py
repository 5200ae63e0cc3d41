"""Which desktop `source = auto` takes where there are several. Each is known by its width."""

import json
import shutil
import subprocess

import pytest

from desktops.kwin import KWinSession, kwin_casts
from desktops.sessions import Session
from harness import TIMEOUT, wait_until
from standin.portal import Service

SWAY, DESK, BESIDE = 320, 336, 352
CAST, REMOTE = "org.gnome.Mutter.ScreenCast", "org.gnome.Mutter.RemoteDesktop"


@pytest.fixture(scope="module")
def sway():
    """Its socket."""
    with Session("sway", ["--no-x11", "--monitor", f"{SWAY}x200"]) as session:
        yield session.run(["printenv", "WAYLAND_DISPLAY"]).stdout.strip()


@pytest.fixture
def login(bare_desktop):
    bare_desktop.start_bus()
    return Service(bare_desktop, "login", environment={})


def start_x_server(desktop, width):
    server = desktop.spawn(["Xvfb", "-displayfd", 1, "-noreset", "-nolisten", "tcp", "-screen", 0,
                            f"{width}x200x24"], stdout=subprocess.PIPE, bufsize=0)
    return f":{int(server.read_line(TIMEOUT))}"


def found(desktop, **env):
    """The width, or else the reason."""
    result = desktop.run([desktop.punktd, "monitors", "--json"], env)
    return json.loads(result.stdout)[0]["width"] if result.returncode == 0 else result.stderr


def test_a_display_beside_the_logins_never_leads_to_the_desk(bare_desktop, login, sway):
    desk, beside = (start_x_server(bare_desktop, width) for width in (DESK, BESIDE))
    down = "no Wayland compositor answers"
    assert "no desktop" in str(found(bare_desktop, WAYLAND_DISPLAY="down", DISPLAY=desk))

    login.set(environment={"DISPLAY": desk})
    assert found(bare_desktop) == found(bare_desktop, DISPLAY="localhost:10.0") == DESK
    assert found(bare_desktop, DISPLAY=beside) == BESIDE
    assert found(bare_desktop, WAYLAND_DISPLAY=sway, DISPLAY=desk) == SWAY
    assert down in str(found(bare_desktop, WAYLAND_DISPLAY="down"))

    login.set(environment={"WAYLAND_DISPLAY": sway})
    assert found(bare_desktop) == found(bare_desktop, WAYLAND_DISPLAY=sway, DISPLAY=desk) == SWAY
    assert found(bare_desktop, DISPLAY=beside) == BESIDE
    assert down in str(found(bare_desktop, WAYLAND_DISPLAY="down"))

    login.set(environment={"DISPLAY": desk}, names=[CAST, REMOTE])
    assert "Mutter" in str(found(bare_desktop, DISPLAY=f"{desk}.0"))
    assert found(bare_desktop, DISPLAY=beside) == BESIDE
    assert found(bare_desktop, WAYLAND_DISPLAY=sway) == SWAY


def test_a_service_follows_the_next_login(bare_desktop, login, start_daemon):
    """It has its variables from the login during which it was started."""
    old = {"WAYLAND_DISPLAY": "gone", "DISPLAY": ":65000"}
    login.set(environment=old)
    daemon = start_daemon(env={**old, "PUNKTD_DEBUG": 1}, capture={"source": None, "node": None},
                          video={"route": "cpu", "encoder": "software"},
                          web={"listen": "127.0.0.1:0"})
    daemon.wait_for_detail(":65000 takes no connection")
    login.set(environment={"DISPLAY": start_x_server(bare_desktop, DESK)})
    daemon.wait_for_detail(f"streaming {DESK}x200")
    # Or uinput would take a viewer's pen to the machine's own screen.
    assert "a pen only moves the pointer: it is headless" in daemon.log


def test_mutters_screencast_alone_as_on_niri_comes_after_wayland(bare_desktop, login, sway):
    login.set(environment={"WAYLAND_DISPLAY": sway}, names=[CAST])
    assert found(bare_desktop) == SWAY
    login.set(names=[REMOTE])
    assert "Mutter" in str(found(bare_desktop))


def test_a_compositor_behind_waypipe_is_not_taken(bare_desktop, sway):
    if not shutil.which("waypipe"):
        pytest.skip("needs waypipe")
    link = bare_desktop.runtime / "link"
    waypipe = ["waypipe", "--no-gpu", "--socket", link]
    bare_desktop.spawn([*waypipe, "client"], {"WAYLAND_DISPLAY": sway})
    wait_until(link.exists, "waypipe's client")
    server = bare_desktop.spawn([*waypipe, "--display", "forwarded", "server", "sh", "-c",
                                 "echo; exec sleep infinity"], stdout=subprocess.PIPE, bufsize=0)
    server.read_line(TIMEOUT)
    assert "through waypipe" in str(found(bare_desktop, WAYLAND_DISPLAY="forwarded"))
    assert found(bare_desktop, WAYLAND_DISPLAY="forwarded", PUNKTD_CAPTURE_SOURCE="wayland") == SWAY


def test_a_kwin_beside_the_logins_gets_no_input_by_way_of_the_logins_bus():
    """The name on that bus may be the KWin's at the desk."""
    if not kwin_casts():
        pytest.skip("needs KWin 6, which has libei")
    with KWinSession(monitors=1) as session:
        Service(session.desktop, "login", environment={"DISPLAY": ":65000"})
        daemon = session.start_daemon(env={"PUNKTD_DEBUG": 1})
        wait_until(lambda: "through libei" in daemon.log, "a word on libei")
        assert "input does not go through libei" in daemon.log
