"""Encoder `cuda` in the daemon, with its kernels on the CPU in the stand-in driver."""

import numpy as np
import pytest

from harness import containers, formats, video, wait_until

pytestmark = pytest.mark.usefixtures("no_other_drivers")

SIZE = (256, 128)


@pytest.fixture
def start(standins, start_daemon):
    return lambda **settings: start_daemon(env=standins(names=["cuda"]).env, video=settings)


def test_auto_takes_it_where_cuda_has_no_nvenc(start, start_producer):
    producer, daemon = start_producer(SIZE), start()
    for number in range(3):
        producer.send(number)
        daemon.wait_for_number(number)
    daemon.wait_for_rgb(producer.dump(2))
    status = daemon.status()
    assert (status["route"], status["encoder"]) == ("upload", "cuda")
    assert "libnvidia-encode" in status["skipped"]["nvenc"]

    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: sum(video.keyframe_flags(daemon.recording)) == 2, "the keyframe")
    daemon.stop()
    stream = containers.probe(daemon.recording)["video"]
    assert (stream["profile"], stream["color_range"], stream["has_b_frames"]) == (
        "High", "tv", 0)
    assert formats.tags_of(stream) == ("bt709",) * 3


def test_auto_moves_on_from_a_format_that_it_lacks(start, start_producer):
    producer, daemon = start_producer(SIZE), start(chroma="444")
    producer.send(0)
    status = daemon.wait_for_count("encoded", 1)
    assert status["encoder"] == "software"
    assert "4:4:4" in status["skipped"]["cuda"]


@pytest.mark.alone  # a pause between two frames would bring sharpening frames into the count
def test_the_bitrate_is_a_live_ceiling(patient_clock, start, start_producer):
    """Frames that come late have more credit, but a run of them must not live on it."""
    producer, daemon = start_producer(SIZE), start(encoder="cuda", bitrate="100M", fps=15)
    random = np.random.default_rng(1)

    def bits_of_a_frame_of_noise(count):
        for _ in range(count):
            encoded = daemon.status()["frames"]["encoded"]
            producer.send(random.integers(96, 160, (*SIZE[::-1], 3), np.uint8))
            daemon.wait_for_count("encoded", encoded + 1)
        units = video.access_units(daemon.recording)[-count // 2:]
        return 8 * np.mean([len(unit) for unit in units])

    free = bits_of_a_frame_of_noise(6)
    assert daemon.command("bitrate", "150k").returncode == 0
    assert bits_of_a_frame_of_noise(20) < 2 * 150e3 / 15 < free / 2
    assert sum(video.keyframe_flags(daemon.recording)) == 1


def test_a_still_picture_is_sharpened(start, start_producer):
    producer, daemon = start_producer(SIZE), start(encoder="cuda")
    text = producer.dump(0, "still")
    producer.send(text)
    daemon.wait_for_picture(lambda picture: video.psnr(picture, video.expected(text)) > 49)
    assert video.psnr(video.decode(daemon.recording)[0], video.expected(text)) < 49
