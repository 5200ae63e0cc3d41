"""Clips for the `cuda` encoder's kernels, and a way to run those on a GPU or on the CPU."""

import os
import struct
import subprocess
from collections import namedtuple

import numpy as np

from harness import TOOLS

PROGRAM = TOOLS / "h264" / "code"
ON_THE_CPU = {"LD_LIBRARY_PATH": ":".join(
    filter(None, [str(TOOLS / "standin" / "cuda"), os.environ.get("LD_LIBRARY_PATH")]))}

# A picture is NV12: an array of 1.5 times the height. `changed` is x, y, width, height.
# `lost` frames right before a shot are invalidated.
Shot = namedtuple("Shot", "picture qp keyframe changed lost", defaults=(False, None, 0))
Clip = namedtuple("Clip", "shots slices references matrix full_range", defaults=(0, 0, 0, False))
Coded = namedtuple("Coded", "packet decoded")


def size_of(picture):
    return picture.shape[1], picture.shape[0] * 2 // 3


def serialise(clip):
    size = size_of(clip.shots[0].picture)
    yield struct.pack("7i", *size, *clip[1:], len(clip.shots))
    for number, shot in enumerate(clip.shots):
        changed = shot.changed or (0, 0, *size)
        yield struct.pack("7i", shot.qp, shot.keyframe or number == 0, shot.lost, *changed)
        yield shot.picture.tobytes()


def code(clips, env=None, wrapper=()):
    """A list of Coded for each clip."""
    result = subprocess.run([*wrapper, PROGRAM], env={**os.environ, **(env or {})}, timeout=600,
                            input=b"".join(part for clip in clips for part in serialise(clip)),
                            capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    rest = memoryview(result.stdout)

    def take(size):
        nonlocal rest
        taken, rest = rest[:size], rest[size:]
        return bytes(taken)

    return [[Coded(take(*struct.unpack("I", take(4))), take(shot.picture.size))
             for shot in clip.shots] for clip in clips]


def text(random, height, width):
    glyphs = random.random((40, 12, 7)) < 0.3
    glyphs[:8] = False
    picks = random.integers(len(glyphs), size=(height // 12 + 1, width // 7 + 1))
    page = glyphs[picks].transpose(0, 2, 1, 3).reshape(12 * len(picks), -1)
    return np.where(page[:height, :width], *random.integers(256, size=2))


def noise(random, height, width):
    return 128 + random.normal(0, 2 ** random.uniform(0, 8), (height, width))


def extremes(random, height, width):
    step = 2 ** random.integers(5)
    dots = 255 * random.integers(2, size=(height // step + 1, width // step + 1))
    return dots.repeat(step, 0).repeat(step, 1)[:height, :width]


def flat(random, height, width):
    return np.full((height, width), random.choice([0, 255, random.integers(256)]))


def gradient(random, height, width):
    down, across = np.mgrid[:height, :width]
    return (random.uniform(-3, 3) * down + random.uniform(-3, 3) * across) % 256


CONTENTS = (text, noise, extremes, flat, gradient)


def planes(content, random, width, height):
    """Y, Cb and Cr, each at the full size."""
    return np.clip([content(random, height, width) for _ in range(3)], 0, 255).astype(np.uint8)


def to_nv12(full):
    _, height, width = full.shape
    return np.vstack([full[0], full[1:, ::2, ::2].transpose(1, 2, 0).reshape(height // 2, width)])


def random_shots(random, width, height, count, keyframes=0.1):
    """A screen on which areas are repainted, move, and gain a little noise."""
    screen = planes(random.choice(CONTENTS), random, width, height)
    for _ in range(count):
        x, y, w, h = 0, 0, width, height
        if random.random() < 0.6:
            x, y = random.integers(width), random.integers(height)
            w, h = random.integers(1, width - x + 1), random.integers(1, height - y + 1)
        area, action = screen[:, y:y + h, x:x + w], random.random()
        if action < 0.35:
            area[:] = planes(random.choice(CONTENTS), random, w, h)
        elif action < 0.8:
            area[:] = np.roll(area, random.integers(-20, 21, size=2), axis=(1, 2))
        else:
            area[:] = np.clip(area + random.normal(0, 4, area.shape), 0, 255)
        qp, keyframe = random.integers(10, 52), random.random() < keyframes
        yield Shot(to_nv12(screen), qp, keyframe, (x, y, w, h))


def random_clip(seed):
    random = np.random.default_rng(seed)
    width, height = 2 * random.integers(8, 100, size=2)
    return Clip(list(random_shots(random, width, height, 12)), *random.integers(5, size=2))


def overflowing_clip():
    """At the coarsest quantiser, the errors in one block's levels add up to more than 16 bits."""
    change = 51 * np.array([[5, -5, -5, 3], [-5, 5, -3, -5], [-5, 5, -5, -5], [-5, -5, 4, -5]])
    before = np.full((24, 16), 128, np.uint8)
    before[:16] = np.kron(255 * (np.indices((4, 4)).sum(0) % 2), np.ones((4, 4)))  # pins the vector
    before[:4, :4] = 255 * (change < 0)
    after = before.copy()
    after[:4, :4] = before[:4, :4] + change
    return Clip([Shot(before, 10), Shot(after, 51)])


def hardest_clip(width=96, height=64):
    """Noise of the greatest swing, at both ends of the quantisers."""
    random = np.random.default_rng(1)
    shape = height * 3 // 2, width
    return Clip([Shot(255 * random.integers(2, size=shape, dtype=np.uint8), qp, key)
                 for qp in (0, 51, 10, 50) for key in (True, False, False)])


def drifting_clip(width=160, height=96, count=8):
    """Smooth detail, in two halves that drift apart by fractions of a pixel."""
    random = np.random.default_rng(6)
    down, across = np.mgrid[:height, :width]
    waves = random.normal(0, 0.25, (3, 12, 2))

    def picture(time):
        speed = np.where(across + down < width * 0.7, 1.25, -0.75)
        x, y = across + speed * time, down + speed * time * 0.6
        return 128 + 12 * np.sin(np.tensordot(waves, [x, y], 1)).sum(1)

    return Clip([Shot(to_nv12(np.clip(picture(time), 0, 255).astype(np.uint8)), 26)
                 for time in range(count)])


def losses_clip(references, width=48, height=32):
    """One loss follows another at once."""
    shots = list(random_shots(np.random.default_rng(8), width, height, 60, keyframes=0))
    losses = {20: references - 1, 40: 1, 42: 1, **({50: 1, 51: 2} if references > 2 else {})}
    for number, lost in losses.items():
        shots[number] = shots[number]._replace(lost=lost, changed=None)
    return Clip(shots, references=references)


def arrived(clip, coded):
    lost = {number - 1 - i for number, shot in enumerate(clip.shots) for i in range(shot.lost)}
    return [frame for number, frame in enumerate(coded) if number not in lost]
