"""The `cuda` encoder on a real GPU."""

import shutil
import struct
import subprocess

import numpy as np
import pytest

import h264
from harness import LAYER, video

from .test_gpu_pipeline import UHD


def clips():
    random = np.random.default_rng(11)
    return [*map(h264.random_clip, range(24)), h264.hardest_clip(320, 240), h264.overflowing_clip(),
            *(h264.Clip(list(h264.random_shots(random, *size, 3)))
              for size in [(8192, 50), (50, 8192)]), h264.drifting_clip(), h264.losses_clip(5),
            h264.Clip(list(h264.random_shots(random, 70, 50, 1000, keyframes=0)), 2),
            h264.Clip(list(h264.random_shots(random, 1918, 1078, 5)))]


def test_the_gpu_makes_the_same_bytes_as_the_cpu():
    on_gpu, on_cpu = h264.code(clips()), h264.code(clips(), h264.ON_THE_CPU)
    assert [number for number, clip in enumerate(on_gpu) if clip != on_cpu[number]] == []


def by_ffmpeg(coded):
    return b"".join(y.tobytes() + np.dstack([u, v]).tobytes()
                    for y, u, v in video.pictures(b"".join(frame.packet for frame in coded)))


def by_nvdec(coded):
    packets = b"".join(struct.pack("I", len(frame.packet)) + frame.packet for frame in coded)
    return subprocess.check_output([h264.PROGRAM.with_name("nvdec")], input=packets, timeout=60)


@pytest.mark.parametrize("decode", [by_ffmpeg, by_nvdec])
def test_decoders_get_the_reconstruction(decode):
    random = np.random.default_rng(13)
    tried = [h264.drifting_clip(1920, 1080, 4), h264.hardest_clip(320, 240),
             h264.losses_clip(5, 200, 150),
             h264.Clip(list(h264.random_shots(random, 322, 182, 100)), 3, 2),
             h264.Clip(list(h264.random_shots(random, *UHD, 4)))]
    for number, (clip, coded) in enumerate(zip(tried, h264.code(tried))):
        coded = h264.arrived(clip, coded)
        exact = decode(coded) == b"".join(frame.decoded for frame in coded)
        assert exact, f"clip {number}"


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing(tool, tmp_path):
    log = tmp_path / "log"
    h264.code([h264.random_clip(1), h264.random_clip(2), h264.hardest_clip(),
               h264.drifting_clip(count=3)],
              wrapper=["compute-sanitizer", "--tool", tool, "--log-file", log])
    assert " 0 errors" in log.read_text().replace("(", " "), log.read_text()
    assert "Warning" not in log.read_text(), log.read_text()


def test_scrolling_4k_goes_through_vulkan_and_cuda_to_a_file(start_producer, start_daemon):
    count = 240
    producer = start_producer(UHD, memory="tiled", buffers=4)
    daemon = start_daemon(env=LAYER, video={"encoder": "cuda", "fps": 120, "bitrate": "100M"})
    producer.run(count, rate=120, scene="motion", patience=5)
    status = daemon.wait_for_count("captured", count)
    daemon.stop()
    assert (status["route"], status["encoder"]) == ("vulkan", "cuda")
    seen = []
    for picture in video.pictures(daemon.recording):
        seen.append(video.number(picture, "motion"))
    assert seen == sorted(seen) and seen[-1] == count
    assert len(set(seen)) == count - status["frames"]["dropped"]
    assert video.psnr(picture, video.expected(producer.dump(count, "motion"))) > 35
