"""What encoder `cuda` does with its budgets, with its kernels on the CPU."""

import os
import struct
import subprocess
from collections import namedtuple

import numpy as np
import pytest

import h264
from harness import video

WIDTH, HEIGHT = 256, 128
WHOLE, CORNER, NOTHING = (0, 0, WIDTH, HEIGHT), (0, 0, 16, 16), (0, 0, 0, 0)
BUDGET = 50000
TEXT = h264.to_nv12(h264.planes(h264.text, np.random.default_rng(3), WIDTH, HEIGHT))
TEXT[:HEIGHT] *= 4  # so that leaving it out is no good picture

Turn = namedtuple("Turn", "picture changed budget keyframe sharpen number share lost",
                  defaults=(WHOLE, BUDGET, False, False, None, None, 0))


def noise(seed):
    return np.random.default_rng(seed).integers(256, size=TEXT.shape, dtype=np.uint8)


def encode(turns, references=0):
    clip = struct.pack("6i", WIDTH, HEIGHT, 0, references, 0, 0) + b"".join(
        struct.pack("10i", turn.number or number, turn.budget, turn.share or turn.budget,
                    turn.keyframe or number == 0, turn.sharpen, turn.lost, *turn.changed) +
        turn.picture.tobytes()
        for number, turn in enumerate(turns))
    return subprocess.run([h264.PROGRAM.with_name("encode")], env={**os.environ, **h264.ON_THE_CPU},
                          input=clip, stdout=subprocess.PIPE, timeout=600, check=True).stdout


def bits(stream):
    return [8 * len(unit) for unit in video.access_units(stream)]


def psnr_of_text(stream):
    return [video.psnr(picture.y, TEXT[:HEIGHT]) for picture in video.pictures(stream)]


@pytest.mark.parametrize("keyframe", [False, True])
def test_a_cut_to_noise_takes_four_budgets_at_most(keyframe):
    stream = encode([Turn(TEXT), Turn(noise(1), budget=25000, keyframe=keyframe)])
    assert 50000 < bits(stream)[1] <= 4 * 25000


def test_a_run_of_frames_keeps_near_its_share_whatever_the_credit():
    turns = [Turn(96 + noise(seed) // 4, budget=24000, share=10000) for seed in range(12)]
    assert 10000 < np.mean(bits(encode(turns))[4:]) < 16000


@pytest.mark.parametrize("references, lost, keyframe", [(1, 1, True), (3, 2, False), (3, 3, True)])
def test_a_loss_takes_a_keyframe_only_when_no_reference_is_left(references, lost, keyframe):
    stream = encode([Turn(TEXT)] * 5 + [Turn(TEXT, lost=lost)], references)
    assert video.keyframe_flags(stream)[1:] == [False] * 4 + [keyframe]


def test_no_frame_is_larger_than_its_level_allows():
    """Table A-1: from level 4.1 up, a frame must compress by two."""
    stream = encode([Turn(noise(seed), budget=10 ** 8) for seed in (1, 2)] +
                    [Turn(noise(2), NOTHING, 10 ** 8, sharpen=True)])
    assert stream[7] == 41
    assert 8 * TEXT.size / 4 < max(bits(stream)) <= 8 * TEXT.size / 2


@pytest.mark.parametrize("keyframe", [False, True])
def test_a_rough_picture_recovers_while_a_corner_keeps_it_from_being_still(keyframe):
    turns = [Turn(np.zeros_like(TEXT)), Turn(TEXT, budget=1000, keyframe=keyframe)]
    stream = encode(turns + [Turn(TEXT, CORNER)] * 40)
    quality = psnr_of_text(stream)
    assert quality[1] < 33 and quality[-1] > 39
    assert max(bits(stream)[2:]) <= 4 * BUDGET and bits(stream)[-1] < 200


def test_sharpening_is_not_held_back_by_a_keyframe_of_noise():
    stream = encode([Turn(noise(1)), Turn(noise(2)), Turn(TEXT, budget=1000)] +
                    [Turn(TEXT, NOTHING, sharpen=True)] * 3)
    quality = psnr_of_text(stream)
    assert quality[2] < 33 and quality[-1] > 44
    assert max(bits(stream)[3:]) <= 2 * BUDGET


def test_sharpening_gains_even_on_a_small_budget():
    stream = encode([Turn(TEXT, keyframe=True)] * 2 + [Turn(TEXT, NOTHING, 3000, sharpen=True)] * 3)
    quality = psnr_of_text(stream)
    assert quality[-1] > quality[1] + 0.3


def test_a_keyframe_comes_before_the_picture_order_count_overflows():
    stream = encode([Turn(TEXT, number=number) for number in (0, 2 ** 30 - 1, 2 ** 30)])
    assert video.keyframe_flags(stream) == [True, False, True]
