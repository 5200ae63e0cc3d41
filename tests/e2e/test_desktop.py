"""punktd-desktop, and the script behind `make run`."""

import json
import os
import re
import shutil
import signal

import pytest

from harness import PUNKTD, ROOT, TIMEOUT, video, wait_until
from harness.processes import cpu_share, descendants, is_alive, name
from harness.viewer import Frame
from private_desktop import JOIN, SCRIPT, PrivateDesktop

MUTTER = ["--session", "mutter"]
MONITOR = ["--monitor", "320x240"]


def wait_for_end(pids):
    wait_until(lambda: not any(map(is_alive, pids)),
               lambda: f"the end of {[name(pid) for pid in pids if is_alive(pid)]}")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL],
                         ids=lambda how: how.name)
def test_a_signal_ends_everything_that_it_started(bare_desktop, how):
    private = PrivateDesktop(bare_desktop, *MONITOR)
    private.wait_for("sh")
    started = descendants(private.process.pid)
    private.process.send_signal(how)
    code = private.process.wait(TIMEOUT)
    wait_for_end(started)
    if how != signal.SIGKILL:
        assert code == 0
        assert list(bare_desktop.runtime.glob("*/*")) == []


def test_a_closed_terminal_opens_again(bare_desktop):
    private = PrivateDesktop(bare_desktop, *MONITOR, env={"LC_ALL": "C"})
    shell, terminal = private.wait_for("sh"), private.find("foot")
    os.kill(terminal, signal.SIGTERM)
    wait_for_end([shell, terminal])
    assert private.wait_for("sh") != shell


def test_a_terminal_that_cannot_start_is_not_tried_in_a_busy_loop(bare_desktop):
    foot = bare_desktop.folder / "foot"
    foot.write_text("#!/bin/sh\necho attempt\nexit 1\n")
    foot.chmod(0o755)
    private = PrivateDesktop(bare_desktop, *MONITOR,
                             env={"PATH": f"{foot.parent}:{os.environ['PATH']}"})
    wait_until(lambda: private.log.count("attempt") >= 2, "a second attempt")
    assert cpu_share(private.process.pid) < 0.2


def test_a_mutter_without_x11_gets_none_of_its_options(bare_desktop):
    mutter = bare_desktop.folder / "mutter"
    mutter.write_text(f"""#!/bin/sh
case "$*" in
--help) exit ;;
*--sm-disable* | *--no-x11*) echo Unknown option >&2 && exit 1 ;;
esac
exec {shutil.which("mutter")} --no-x11 "$@"
""")
    mutter.chmod(0o755)
    result = bare_desktop.run([SCRIPT, *MONITOR, "--no-x11", "true"],
                              {"PATH": f"{mutter.parent}:{os.environ['PATH']}"})
    assert result.returncode == 0, result.stderr


def test_its_own_command_runs_instead_and_gives_the_status(bare_desktop):
    # A shell cannot trap a signal that it inherited as ignored.
    script = 'trap "exit 7" INT; test -S "$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY" && kill -INT $$'
    assert bare_desktop.run([SCRIPT, *MONITOR, "sh", "-c", script]).returncode == 7


def test_it_fails_when_a_service_dies(bare_desktop):
    private = PrivateDesktop(bare_desktop, *MONITOR, "sleep", "600")
    private.wait_for("sleep")
    started = descendants(private.process.pid)
    os.kill(private.find("wireplumber"), signal.SIGKILL)
    assert private.process.wait(TIMEOUT) == 1
    assert "wireplumber has stopped" in private.log
    wait_for_end(started)


def test_it_leaves_the_real_session_and_other_desktops_alone(desktop):
    def has_mutter(*prefix):
        return desktop.run([*prefix, "dbus-send", "--session", "--print-reply",
                            "--dest=org.gnome.Mutter.ScreenCast", "/",
                            "org.freedesktop.DBus.Peer.Ping"]).returncode == 0

    sockets = {path: path.stat().st_ino for path in desktop.runtime.iterdir()}
    PrivateDesktop(desktop)
    twin = desktop.run([SCRIPT, *MUTTER])
    assert twin.returncode == 1 and "already running" in twin.stderr
    assert desktop.run([SCRIPT, "--name", "other", *MONITOR, "true"]).returncode == 0
    assert has_mutter(*JOIN) and not has_mutter()
    assert sockets == {path: path.stat().st_ino for path in sockets}


def test_join_keeps_the_callers_runtime_folder(bare_desktop):
    result = bare_desktop.run([*JOIN, "printenv", "XDG_RUNTIME_DIR"])
    assert result.stdout == f"{bare_desktop.runtime}\n"


def test_a_folder_that_is_a_link_is_refused(bare_desktop):
    (bare_desktop.runtime / "punktd-desktop-default").symlink_to(bare_desktop.folder)
    result = bare_desktop.run([SCRIPT, *MUTTER])
    assert result.returncode == 1 and "not a folder of yours" in result.stderr


def test_it_names_what_is_missing(bare_desktop):
    for program in ["mkdir", "realpath", "pipewire"]:
        (bare_desktop.folder / program).symlink_to(shutil.which(program))
    result = bare_desktop.run([SCRIPT, *MUTTER], {"PATH": bare_desktop.folder})
    assert result.returncode == 1
    assert "mutter" in result.stderr and "foot" in result.stderr and "pipewire" not in result.stderr


@pytest.mark.parametrize("words", ["--frobnicate", "--join", "--name", "--name a/b", "--monitor 9",
                                   "--monitor 320x240@241", "--session twm",
                                   "--session sway --join true",
                                   "--join --monitor 320x240 true", "--keyboard de --join true"])
def test_bad_usage_exits_2(bare_desktop, words):
    assert bare_desktop.run([SCRIPT, *words.split()]).returncode == 2


def start_run(desktop, config, *session):
    """Starts scripts/run with the desktop's folder as the build folder."""
    (desktop.folder / "punktd").symlink_to(PUNKTD)
    (desktop.folder / "host.conf").write_text(config + "[video]\nroute = cpu\nencoder = software\n")
    return desktop.spawn([ROOT / "scripts/run", desktop.folder, "host.conf", *session],
                         {"SHELL": "/bin/sh"})


def press_ctrl_c(process):
    started = descendants(process.pid)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(TIMEOUT) == 0
    wait_for_end(started)


def test_run_starts_a_desktop_and_says_where_it_records(bare_desktop):
    log = bare_desktop.folder / "desktop.log"
    log.touch(0o644)
    run = start_run(bare_desktop, "[capture]\nsize = 320x240\n", "mutter")
    path = wait_until(lambda: re.search(r"ffplay (\S+)", run.log.read_text()), "a hint")[1]
    wait_until(lambda: os.path.exists(path) and video.keyframe_flags(path), "a frame")
    assert json.loads(bare_desktop.run([PUNKTD, "status", "--json"]).stdout)["recording"] == path
    press_ctrl_c(run)
    assert video.decode(path)[-1].size == (320, 240)
    assert log.stat().st_mode & 0o777 == 0o600 and "Mutter" in log.read_text()


def test_run_serves_a_desktop_to_the_link_and_records_nothing(bare_desktop, join):
    best = bare_desktop.run([SCRIPT, "--sessions"]).stdout.split()[0]
    if bare_desktop.run([ROOT / "scripts/packages", "list", "desktop", best]).returncode:
        pytest.skip(f"it would install {best}")
    run = start_run(bare_desktop, "[capture]\nsize = 320x240\n[web]\nlisten = 0\n")
    wait_until(lambda: "listening for viewers" in run.log.read_text(), "the server")
    hint = re.search(r"To get the link to the desktop: (.*)", run.log.read_text())[1]
    viewer = join(bare_desktop.run(hint.split()).stdout.strip())
    viewer.wait_for(Frame)
    viewer.wait_for_state(state="streaming", input=True, clipboard=True, resize=True)
    press_ctrl_c(run)
    assert viewer.pictures()[0].size == (320, 240)
    assert f"{best} is ready" in (bare_desktop.folder / "desktop.log").read_text()
    assert not list(bare_desktop.folder.glob("*.h264"))


def test_run_keeps_to_the_node_and_the_path_in_the_config(desktop, producer):
    run = start_run(desktop, "[capture]\nsource=pipewire\nnode=screen\n[record]\npath=my.h264\n")
    producer.send(5)
    path = desktop.folder / "my.h264"
    wait_until(lambda: path.exists() and video.keyframe_flags(path), "a frame")
    assert "mutter" not in map(name, descendants(run.pid))
    press_ctrl_c(run)
    assert video.numbers(video.decode(path)) == [5]
