"""Shared frames through the real driver's IPC, into a plain reader and into the PyTorch example."""

import contextlib
import importlib.util
import os
import re
import runpy
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from harness import ROOT, video, wait_until
from harness.reader import Reader

from .test_gpu_pipeline import HD, LAYER, UHD

EXAMPLE = ROOT / "examples" / "screen_tensor.py"
NEEDS_TORCH = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
TORCH_START = 120
# For each line in, it takes a frame through the example and saves the tensor.
SAVER = """
import runpy, sys
screens = runpy.run_path(sys.argv[1])["screens"](sys.argv[2])
for path in sys.stdin:
    frame, rgb = next(screens)
    assert rgb.is_cuda
    (rgb * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy().tofile(path.strip())
    print(frame.width, frame.height, frame.engine, flush=True)
"""


@pytest.fixture
def start(standins, start_producer, start_daemon):
    """Returns a producer, and a daemon that has shown its frame 1."""
    def start_on(route, encoder):
        producer = start_producer(HD, buffers=4, memory="tiled" if route == "vulkan" else "memfd")
        daemon = start_daemon(
            env={**standins(names=["nvenc"]).env, **LAYER}, share={"cuda": "yes"},
            video={"route": route, "encoder": encoder})
        producer.send(1)
        daemon.wait_for_number(1)
        return producer, daemon
    return start_on


def kill_engine(daemon):
    daemon.restarts_expected = True
    old = daemon.status()["engine_pid"]
    os.kill(old, signal.SIGKILL)
    return daemon.wait_for(lambda status: status["engine_pid"] not in (None, old))["engine_pid"]


def assert_shows(reader, producer, number):
    reader.read_until(number)
    distance = video.worst_block(reader.picture(), video.expected(producer.dump(number)))
    assert distance <= 1, f"{reader.frame} is {distance} levels off"


@pytest.mark.parametrize("route, encoder", [
    ("upload", "nvenc"), ("vulkan", "nvenc"), ("vulkan", "cuda"), ("vulkan", "software"),
    ("cpu", "software")])
def test_a_stuck_reader_keeps_its_frame_and_stalls_nothing(start, route, encoder):
    producer, daemon = start(route, encoder)
    with contextlib.closing(Reader(daemon)) as stuck, contextlib.closing(Reader(daemon)) as quick:
        assert_shows(stuck, producer, 1)
        assert_shows(quick, producer, 1)
        producer.start_run(frames=600, rate=300, first=2, patience=5)
        seen = quick.read_until(601)
        assert producer.finish_run()["sent"] == 600
        print(f"{route}, {encoder}: the quick reader took {len(seen)} of 600 frames")
        assert seen == sorted(set(seen)) and len(seen) > 10
        daemon.wait_for_number(601)
        assert video.number(stuck.picture()) == 1, "the leased frame was overwritten"

        producer.offer(size=UHD)
        daemon.send_over_new_link(producer, 700)
        assert_shows(quick, producer, 700)
        assert video.number(stuck.picture()) == 1, "the lease did not survive the new size"

        kill_engine(daemon)
        daemon.send_over_new_link(producer, 701)
        assert video.number(stuck.picture()) == 1, "the lease did not survive its engine's death"
        assert_shows(stuck, producer, 701)
        daemon.stop()
        assert video.number(stuck.picture()) == 701, "the lease did not survive an orderly end"


class Example:
    def __init__(self, daemon):
        self._path = daemon.desktop.new_path("tensor", ".rgb")
        self._process = daemon.desktop.spawn(
            [sys.executable, "-c", SAVER, EXAMPLE, daemon.status()["share"]["socket"]], bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.engine = None

    def take(self):
        self._process.write_line(self._path)
        answer = self._process.read_line(TORCH_START)
        assert answer, f"the example failed:\n{self._process.log.read_text()}"
        width, height, self.engine = map(int, answer.split())
        return np.fromfile(self._path, np.uint8).reshape(height, width, 3)

    def assert_shows(self, producer, number):
        """Frames from before may come first."""
        while video.number(video.expected(rgb := self.take())) != number:
            print(f"skipping a frame of {rgb.shape} while waiting for number {number}")
        wanted = producer.dump(number)
        assert rgb.shape == wanted.shape
        # Where chroma changes within 2x2 pixels, 4:2:0 cannot be right.
        corners = [wanted[y::2, x::2] for y in (0, 1) for x in (0, 1)]
        even = np.all([corner == corners[0] for corner in corners], axis=(0, 3))
        assert even.mean() > 0.5
        worst = np.abs(rgb.astype(int) - wanted)[even.repeat(2, 0).repeat(2, 1)].max()
        assert worst <= 3, f"a pixel of frame {number} is {worst} levels off"


@NEEDS_TORCH
@pytest.mark.parametrize("route", ["upload", "vulkan"])
def test_the_example_sees_the_right_pixels_across_sizes_and_engines(start, route):
    producer, daemon = start(route, "cuda")
    example = Example(daemon)
    example.assert_shows(producer, 1)
    for number, size in ((2, UHD), (3, (1002, 602))):
        producer.offer(size=size)
        daemon.send_over_new_link(producer, number)
        example.assert_shows(producer, number)

    # The second engine sends a handle, and is dead by the time that the example opens it.
    kill_engine(daemon)
    daemon.send_over_new_link(producer, 4)
    with contextlib.closing(Reader(daemon)) as witness:
        witness.receive()
    engine = kill_engine(daemon)
    daemon.send_over_new_link(producer, 5)
    example.assert_shows(producer, 5)
    assert example.engine == engine


@NEEDS_TORCH
def test_the_example_runs_as_a_program_and_ends_with_the_daemon(start):
    producer, daemon = start("upload", "nvenc")
    producer.send(np.full((HD[1], HD[0], 3), (255, 0, 0), np.uint8))
    example = daemon.desktop.spawn([sys.executable, EXAMPLE])
    wait_until(lambda: re.search(r"mean colour (0\.99|1\.00)\d 0\.00", example.log.read_text())
               or example.poll() is not None, example.log.read_text, TORCH_START)
    assert example.poll() is None, example.log.read_text()
    assert "1280x720 on cuda" in example.log.read_text()
    daemon.stop()
    assert example.wait(TORCH_START) == 1
    assert example.log.read_text().endswith("punktd has stopped\n")


@NEEDS_TORCH
@pytest.mark.parametrize("depth, chroma, matrix", [(8, 444, 709), (10, 420, 709), (10, 444, 2020)])
def test_the_example_converts_the_other_formats(depth, chroma, matrix):
    import torch
    example = runpy.run_path(str(EXAMPLE))
    rgb = np.random.default_rng(0).random((3, 3, 5)).repeat(2, 1).repeat(2, 2)
    kr, kb = {709: (0.2126, 0.0722), 2020: (0.2627, 0.0593)}[matrix]
    luma = kr * rgb[0] + (1 - kr - kb) * rgb[1] + kb * rgb[2]
    planes = np.stack([16 + 219 * luma, 128 + 112 * (rgb[2] - luma) / (1 - kb),
                       128 + 112 * (rgb[0] - luma) / (1 - kr)])
    # 10x6 pixels, in planes of 16x8 samples.
    samples = np.zeros((3, 8, 16), np.uint16 if depth > 8 else np.uint8)
    samples[:, :6, :10] = np.rint(planes * 4) * 64 if depth > 8 else np.rint(planes)
    rows = samples.reshape(24, 16)
    if chroma == 420:
        pairs = samples[1:, ::2, ::2].transpose(1, 2, 0).reshape(4, 16)
        rows = np.concatenate([samples[0], pairs])
    frame = SimpleNamespace(width=10, height=6, pitch=16 * rows.itemsize, rows=8, depth=depth,
                            chroma=chroma, matrix=matrix)
    found = example["to_rgb"](torch.from_numpy(rows.view(np.uint8).ravel()), frame)
    assert np.abs(found.numpy() - rgb).max() < (0.002 if depth > 8 else 0.008)
