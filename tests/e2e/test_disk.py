"""A recording whose disk hangs or fills up, or whose file is taken away."""

import os
import resource
import shutil
import socket

import pytest

from harness import TIMEOUT, TOOLS, containers, video, wait_until
from harness.viewer import fetch, token_of

each_kind = pytest.mark.parametrize("ending", [".h264", ".mkv", ".mp4"])


class Disk:
    """A folder that hangs on cue for the programs that have `env`."""

    def __init__(self, desktop):
        self.folder = desktop.folder / "disk"
        self.folder.mkdir()
        self.env = {"HUNG_DISK": self.folder, "LD_PRELOAD": TOOLS / "standin/hung_disk.so",
                    "ASAN_OPTIONS": "verify_asan_link_order=0:" + os.getenv("ASAN_OPTIONS", "")}

    def hang(self):
        self.folder.with_suffix(".hung").touch()

    def wait_for_caller(self):
        wait_until(self.folder.with_suffix(".waiting").exists, "a call to the disk")

    def wake(self):
        self.folder.with_suffix(".hung").unlink()


@pytest.fixture
def disk(desktop):
    return Disk(desktop)


def recording(daemon, **fields):
    """Waits until the recording's status has these fields, and returns it."""
    return daemon.wait_for(lambda status: fields.items() <= status["outputs"][0].items())[
        "outputs"][0]


def show(producer, daemon, number):
    """Returns once the frame has been encoded."""
    def encoded(status):
        return status["frames"]["encoded"]

    daemon.send_over_new_link(producer, number)
    before = encoded(daemon.status())
    daemon.command("keyframe")
    daemon.wait_for(lambda status: encoded(status) > before)


@pytest.mark.parametrize("ending", [".h264", ".mp4"])
def test_the_exit_waits_for_a_slow_disk_and_so_does_systemd(desktop, producer, start_cpu_daemon,
                                                            disk, ending):
    path = disk.folder / f"take{ending}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(desktop.runtime / "notify"))
        systemd.settimeout(TIMEOUT)
        daemon = start_cpu_daemon(record={"path": path}, video={"fps": 10},
                                  env={**disk.env, "NOTIFY_SOCKET": systemd.getsockname()})
        daemon.send_over_new_link(producer, 1)
        containers.wait_for_number(path, 1)
        disk.hang()
        show(producer, daemon, 2)
        disk.wait_for_caller()
        show(producer, daemon, 3)
        daemon.process.terminate()
        for _ in range(3):  # one a second
            while b"EXTEND_TIMEOUT_USEC=" not in (message := systemd.recv(4096)):
                pass
            assert int(message.split(b"=")[-1]) > 5e6
    disk.wake()
    assert daemon.wait_for_exit() == 0
    assert video.numbers(containers.decode(path)) == [1, 2, 3]


def test_a_folder_that_hangs_at_the_start_holds_up_nothing(producer, start_cpu_daemon, disk):
    disk.hang()
    daemon = start_cpu_daemon(record={"path": disk.folder / "take.mkv"}, env=disk.env)
    disk.wait_for_caller()
    for number in [1, 2]:
        show(producer, daemon, number)
    assert recording(daemon)["state"] == "starting"
    disk.wake()
    daemon.stop()
    assert video.numbers(containers.decode(disk.folder / "take.mkv")) == [1, 2]


def test_a_folder_that_hangs_in_a_reload_holds_up_nothing(desktop, producer, start_cpu_daemon,
                                                          disk):
    daemon = start_cpu_daemon(env=disk.env)
    show(producer, daemon, 1)
    disk.hang()
    path = disk.folder / "take.h264"
    daemon.config.write_text(daemon.config.read_text().replace(str(daemon.recording), str(path)))
    reload = desktop.spawn([desktop.punktd, "reload"])
    disk.wait_for_caller()
    producer.send(2)
    daemon.wait_for_number(2)
    assert daemon.status()["reloading"]
    disk.wake()
    assert reload.wait(TIMEOUT) == 0
    containers.wait_for_number(path, 2)


@pytest.mark.parametrize("ending, deed", [
    (".h264", "delete"), (".mp4", "delete"), (".mkv", "delete the folder"), (".mp4", "move"),
    (".h264", "truncate"), (".mkv", "truncate"), (".mp4", "truncate")])
def test_a_file_that_is_taken_away_is_followed_by_a_new_one(producer, start_cpu_daemon, disk,
                                                            ending, deed):
    path, moved, following = (disk.folder / (stem + ending) for stem in ["a", "trash", "a-1"])
    daemon = start_cpu_daemon(record={"path": path}, video={"fps": 10})
    daemon.send_over_new_link(producer, 1)
    containers.wait_for_number(path, 1)
    {"delete": path.unlink, "delete the folder": lambda: shutil.rmtree(disk.folder),
     "move": lambda: path.rename(moved), "truncate": lambda: os.truncate(path, 0)}[deed]()

    error = recording(daemon, name=str(following), state="writing")["error"]
    assert f"{path} was {'truncated' if deed == 'truncate' else 'deleted or moved'}" in error
    assert f"warning: {error}" in daemon.log
    show(producer, daemon, 2)
    daemon.process.terminate()
    assert daemon.wait_for_exit() == (0 if deed == "move" else 1)
    assert video.numbers(containers.decode(following)) == [1, 2]
    if deed == "move":
        assert video.numbers(containers.decode(moved)) == [1]


@each_kind
def test_a_full_disk_shows_everywhere_and_recording_resumes(producer, start_cpu_daemon, disk,
                                                            ending):
    def metrics():
        lines = fetch(link, "/metrics", token_of(link)).body.decode().splitlines()
        return dict(line.rsplit(" ", 1) for line in lines)

    def limit_files(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    path, following = disk.folder / f"take{ending}", disk.folder / f"take-1{ending}"
    daemon = start_cpu_daemon(record={"path": path}, web={"listen": "127.0.0.1:0"})
    link = daemon.link()
    daemon.send_over_new_link(producer, 1)
    containers.wait_for_number(path, 1)
    limit_files(path.stat().st_size + 50_000)
    producer.start_run(scene="motion")
    daemon.wait_for_log(f"error: cannot write to {path}: File too large")
    daemon.wait_for_log(f"error: cannot go on recording after {path}: File too large")
    daemon.wait_for(lambda status: status["outputs"][0]["dropped"] and not status["recording"])
    producer.stop_run()
    output = recording(daemon)
    assert (output["state"], output["failures"]) == ("failed", 1) and "too large" in output["error"]
    assert output["name"] == str(path)
    assert metrics()['punktd_output_state{kind="record",state="failed"}'] == "1"

    limit_files(resource.RLIM_INFINITY)
    recording(daemon, state="writing", error=None, name=str(following), failures=1)
    show(producer, daemon, 2)
    assert {'punktd_output_state{kind="record",state="failed"}': "0",
            'punktd_output_failures_total{kind="record"}': "1"}.items() <= metrics().items()
    daemon.process.terminate()
    assert daemon.wait_for_exit() == 1 and "lacks frames" in daemon.log
    assert set(disk.folder.iterdir()) == {path, following}
    assert video.number(containers.decode(path, strict=False)[0]) == 1
    assert video.number(containers.decode(following)[-1]) == 2
