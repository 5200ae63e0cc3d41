"""The `cuda` encoder's kernels, compiled for the CPU, against FFmpeg's decoder."""

import subprocess

import numpy as np
import pytest

import h264
from h264 import Clip, Shot, code, ON_THE_CPU
from harness import containers, video


def code_and_check(clip):
    """The stream must decode in silence, and to just what the encoder predicts from."""
    coded = code([clip], ON_THE_CPU)[0]
    lost = {number - 1 - i for number, shot in enumerate(clip.shots) for i in range(shot.lost)}
    check(coded)
    if lost:
        check([frame for number, frame in enumerate(coded) if number not in lost])
    return coded


def check(coded):
    result = subprocess.run(
        ["ffmpeg", "-v", "warning", "-err_detect", "+bitstream+buffer+explode+careful+compliant",
         "-threads", "1", "-f", "h264", "-i", "-", "-fps_mode", "passthrough", "-pix_fmt", "nv12",
         "-f", "rawvideo", "-"],
        input=b"".join(frame.packet for frame in coded), capture_output=True, timeout=120)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    size = len(coded[0].decoded)
    assert len(result.stdout) == size * len(coded)
    assert [number for number, frame in enumerate(coded)
            if frame.decoded != result.stdout[number * size:][:size]] == []


def psnr(frame, shot):
    errors = np.frombuffer(frame.decoded, np.uint8).astype(float) - shot.picture.ravel()
    return 10 * np.log10(255 ** 2 / max(np.mean(errors ** 2), 1e-9))


@pytest.mark.parametrize("seed", range(24))
def test_random_clips_decode_to_the_reconstruction(seed):
    code_and_check(h264.random_clip(seed))


def test_a_thousand_frames_do_not_drift():
    random = np.random.default_rng(7)
    code_and_check(Clip(list(h264.random_shots(random, 70, 50, 1000, keyframes=0)), 2))


@pytest.mark.parametrize("references", [2, 5, 16])
def test_a_decoder_that_never_got_the_invalidated_frames_is_exact(references):
    """One loss follows another at once."""
    shots = list(h264.random_shots(np.random.default_rng(8), 48, 32, 60, keyframes=0))
    losses = {20: references - 1, 40: 1, 42: 1, **({50: 1, 51: 2} if references > 2 else {})}
    for number, lost in losses.items():
        shots[number] = shots[number]._replace(lost=lost, changed=None)
    coded = code_and_check(Clip(shots, references=references))
    assert sum(video.keyframe_flags(b"".join(frame.packet for frame in coded))) == 1


@pytest.mark.parametrize("asked, made", [(0, 1), (1, 1), (2, 2), (4, 4), (5, 7), (100, 7)])
def test_a_picture_has_the_slices_asked_for_if_it_has_the_rows(asked, made):
    shots = list(h264.random_shots(np.random.default_rng(2), 32, 112 + 16 * (asked in (2, 4)), 2))
    assert code_and_check(Clip(shots, asked))[1].packet.count(b"\0\0\0\1") == made


@pytest.mark.parametrize("matrix, full_range, told", [(0, False, ("bt709", "tv")),
                                                      (2, True, ("smpte170m", "pc"))])
def test_the_stream_names_its_matrix_and_range(matrix, full_range, told, tmp_path):
    clip = Clip([Shot(np.zeros((24, 16), np.uint8), 30)], matrix=matrix, full_range=full_range)
    (tmp_path / "a.h264").write_bytes(code([clip], ON_THE_CPU)[0][0].packet)
    stream = containers.probe(tmp_path / "a.h264")["video"]
    assert (stream["color_space"], stream["color_range"]) == told


def test_the_hardest_noise_stays_within_the_bits_of_a_macroblock():
    # With one macroblock to a picture, a packet shows how large that is.
    for frame, shot in zip(code_and_check(h264.hardest_clip(16, 16)), h264.hardest_clip().shots):
        slice_unit = frame.packet.split(b"\0\0\0\1")[-1].replace(b"\0\0\3", b"\0\0")
        assert len(slice_unit) * 8 <= 3200
        assert len(slice_unit) > 250 or shot.qp > 10
    code_and_check(h264.hardest_clip(320, 240))


def test_levels_that_would_overflow_a_decoder_are_cut():
    first, second = code_and_check(h264.overflowing_clip())
    assert first.decoded != second.decoded


@pytest.mark.parametrize("width, height", [(16, 16), (8192, 18), (18, 8192)])
def test_the_extreme_sizes(width, height):
    shots = h264.random_shots(np.random.default_rng(4), width, height, 3)
    code_and_check(Clip(list(shots)))


@pytest.mark.parametrize("content", [h264.text, h264.gradient, h264.flat])
def test_the_picture_is_as_good_as_its_quantiser(content):
    random = np.random.default_rng(3)
    shots = [Shot(h264.to_nv12(h264.planes(content, random, 128, 96)), qp) for qp in (14, 26, 14)]
    for frame, shot in zip(code_and_check(Clip(shots)), shots):
        assert psnr(frame, shot) > 57 - 0.9 * shot.qp


@pytest.mark.parametrize("across, down", [(0, 8), (0, -130), (150, 0), (38, -52), (-64, 64)])
def test_scrolling_and_dragging_cost_only_what_is_new(across, down):
    width, height = 640, 480
    page = h264.planes(h264.text, np.random.default_rng(5), 1000, 800)
    views = [page[:, 160 + y:, 160 + x:][:, :height, :width] for x, y in [(0, 0), (across, down)]]
    first, second = code_and_check(Clip([Shot(h264.to_nv12(view), 24) for view in views]))
    new = 1 - (1 - abs(across) / width) * (1 - abs(down) / height)
    assert len(second.packet) < len(first.packet) * (1.2 * new + 0.04)


def test_what_the_damage_leaves_out_is_skipped():
    random = np.random.default_rng(9)
    before, after = (h264.to_nv12(h264.planes(h264.text, random, 128, 96)) for _ in range(2))
    shots = [Shot(before, 30), Shot(after, 20, changed=(32, 16, 16, 32)),
             Shot(after, 20, changed=(0, 0, 0, 0))]
    first, second, third = code_and_check(Clip(shots))
    luma = [np.frombuffer(frame.decoded, np.uint8).reshape(-1, 128)[:96]
            for frame in (first, second)]
    rows, columns = np.nonzero(luma[0] != luma[1])
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (32, 16, 47, 47)
    assert third.decoded == second.decoded and len(third.packet) < 16
