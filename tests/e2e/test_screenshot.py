"""`punktd screenshot`."""

import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import TIMEOUT, video, wait_until
from harness.processes import freeze
from harness.producer import arrow
from harness.viewer import Frame
from patterns import SIZE, noise, transformed


@pytest.fixture
def watched(producer, server, join):
    """The viewer of a daemon that shows noise()."""
    viewer = join(server.link())
    producer.send(noise(), cursor=(50, 50), bitmap=arrow())
    viewer.wait_for(Frame)
    return viewer


def test_it_is_the_screens_own_pixels_in_the_pictures_folder(desktop, server, watched):
    (desktop.folder / ".config").mkdir(exist_ok=True)
    (desktop.folder / ".config/user-dirs.dirs").write_text('XDG_PICTURES_DIR="$HOME/Bilder"\n')
    path = server.file_from("screenshot")
    assert path.parent == desktop.folder / "Bilder" and path.stat().st_mode & 0o777 == 0o600
    assert np.array_equal(video.read_png(path), noise())
    watched.sync()
    assert sum(frame.keyframe for frame in watched.frames) == 1


def test_fields_expand_but_not_in_the_name_of_a_folder_that_exists(desktop, server, watched):
    folder = desktop.folder / "my%20best"
    folder.mkdir()
    assert server.file_from("screenshot", folder.name).parent == folder
    path = server.file_from("screenshot", folder / "%Y/a.png")
    assert path.parent.parent == folder and path.parent.name.isdigit()


def test_the_home_is_found_without_a_shell(desktop, server, watched):
    assert server.file_from("screenshot", "~/shots/a.png") == desktop.folder / "shots/a.png"
    for folder in ["~/shots", "~"]:
        assert server.file_from("screenshot", folder).parent == desktop.folder / folder[2:]


def test_an_idle_daemon_takes_one_and_is_idle_again(producer, server):
    still = producer.dump(0, "still")
    producer.start_run(rate=10, scene="still")
    server.wait_for(lambda status: status["state"] == "idle" and status["frames"]["encoded"])
    assert np.array_equal(server.screenshot(), still)
    server.wait_for(lambda status: status["state"] == "idle" and not status["streams"])


def test_it_is_cropped_and_upright_at_any_size_and_never_scaled(start_producer, start_server, join):
    producer = start_producer(size=(331, 201), format="RGBA")
    server = start_server(video={"size": "160x96"})
    viewer = join(server.link())
    for transform in range(8):
        upright, buffer = noise(transform, (151, 97)), noise(9, producer.size).copy()
        part = transformed(upright, transform)
        buffer[3:3 + part.shape[0], 5:5 + part.shape[1]] = part
        producer.send(buffer, crop=(5, 3, *part.shape[1::-1]), transform=transform)
        viewer.wait_for(Frame)
        wait_until(lambda: np.array_equal(server.screenshot(), upright), f"transform {transform}")


@pytest.mark.parametrize("hdr", [False, True])
def test_ten_bits_are_kept_and_hdr_is_marked(start_producer, start_server, join, hdr):
    producer = start_producer(format="xRGB_210LE", hdr=hdr)
    server = start_server(video={"depth": 10})
    samples = np.random.default_rng(0).integers(0, 1024, (SIZE[1], SIZE[0], 3))
    join(server.link())
    producer.send(samples[..., 0] << 20 | samples[..., 1] << 10 | samples[..., 2])
    path = server.file_from("screenshot", "deep.png")
    raw = subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-"])
    assert np.abs(np.frombuffer(raw, ">u2") - samples.ravel() * 65535 / 1023).max() < 1
    assert (b"cICP\x09\x10\x00\x01" in path.read_bytes()[:100]) == hdr


def test_several_at_once_in_a_film_are_whole_frames_with_names_of_their_own(producer, server, join):
    join(server.link())
    producer.start_run(scene="motion", rate=30)
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda _: server.file_from("screenshot", "a.png"), range(4)))
    producer.stop_run()
    assert sorted(path.name for path in paths) == ["a-1.png", "a-2.png", "a-3.png", "a.png"]
    for picture in map(video.read_png, paths):
        number = video.number(video.expected(picture), "motion")
        assert np.array_equal(picture, producer.dump(number, "motion"))


def test_a_dash_prints_it_and_leaves_no_file(desktop, server, watched):
    def run(stdout):
        return subprocess.run([desktop.punktd, "screenshot", "-"], env=desktop.environment(),
                              stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=TIMEOUT)

    with open(desktop.folder / "printed", "wb") as file:
        assert run(file).returncode == 0
    assert np.array_equal(video.read_png(desktop.folder / "printed"), noise())
    with open("/dev/full", "wb") as full:
        assert "No space left" in run(full).stderr
    master, terminal = os.openpty()
    with open(master), open(terminal):
        assert "terminal" in run(terminal).stderr
    assert not list(desktop.folder.rglob("*.png"))


def test_it_outlasts_an_engine_that_dies_on_it(producer, server, watched):
    still = producer.dump(0, "still")
    producer.start_run(rate=10, scene="still", patience=TIMEOUT)
    server.restarts_expected = True
    freeze(server.status()["engine_pid"])
    assert np.array_equal(server.screenshot(), still)
    assert server.status()["engine_restarts"] == 1


def test_what_cannot_be_saved_is_refused_with_its_cause_and_leaves_nothing(desktop, server,
                                                                           watched):
    (desktop.folder / "file").touch()
    assert "Not a directory" in server.refusal("screenshot", "file/a.png")
    assert ".png" in server.refusal("screenshot", "a.jpg", code=2)
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, limit[1]))
    assert "File too large" in server.refusal("screenshot", "a.png")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
    assert server.file_from("screenshot", "a.png").name == "a.png"
