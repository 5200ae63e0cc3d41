"""The `cuda` encoder's kernels, compiled for the CPU, against FFmpeg's decoder."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import h264
from h264 import Clip, Shot, code, ON_THE_CPU
from harness import containers, video

COCKATOO = Path("/usr/lib/python3/dist-packages/imageio/resources/images/cockatoo.mp4")


def code_and_check(clip):
    """The stream must decode in silence, and to just what the encoder predicts from."""
    coded = code([clip], ON_THE_CPU)[0]
    check(coded)
    if any(shot.lost for shot in clip.shots):
        check(h264.arrived(clip, coded))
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


def test_the_headers_pass_a_strict_parser():
    """The decoder overlooks values that are out of range. This filter does not."""
    clips = [h264.hardest_clip(), h264.losses_clip(4), h264.random_clip(3)]
    stream = b"".join(frame.packet for coded in code(clips, ON_THE_CPU) for frame in coded)
    result = subprocess.run(
        "ffmpeg -v warning -xerror -f h264 -i - -c copy -bsf:v h264_metadata -f h264 -".split(),
        input=stream, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    # It writes what it has read, with start codes of its own lengths.
    assert result.stdout.replace(b"\0\0\0\1", b"\0\0\1") == stream.replace(b"\0\0\0\1", b"\0\0\1")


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
    coded = code_and_check(h264.losses_clip(references))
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


@pytest.mark.parametrize("width, height", [(16, 16), (8192, 18), (18, 8192), (1570, 70)])
def test_the_extreme_sizes(width, height):
    shots = h264.random_shots(np.random.default_rng(4), width, height, 3)
    code_and_check(Clip(list(shots), slices=2))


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


def test_motion_by_fractions_of_a_pixel_costs_little():
    sizes = [len(frame.packet) for frame in code_and_check(h264.drifting_clip())]
    assert np.mean(sizes[2:]) < sizes[0] / 6


@pytest.mark.parametrize("references, cheap", [(1, False), (2, True)])
def test_what_blinks_comes_from_the_second_reference(references, cheap):
    random = np.random.default_rng(12)
    pages = [h264.to_nv12(h264.planes(h264.extremes, random, 96, 64) // 2) for _ in range(2)]
    coded = code_and_check(Clip([Shot(page, 26) for page in 2 * pages], references=references))
    assert (len(coded[2].packet) < len(coded[0].packet) / 10) == cheap


def test_a_frame_has_cabac_unless_it_has_too_many_bins():
    def has_cabac(frame):
        # After first_mb_in_slice and slice_type, a keyframe's pic_parameter_set_id: 1 is 010.
        return frame.packet.split(b"\0\0\0\1")[-1][2] >> 5 == 0b010

    noise = np.random.default_rng(1).integers(96, 160, (96, 96), np.uint8)
    coded = code_and_check(Clip([Shot(noise, qp, True) for qp in (44, 20, 44)]))
    assert [has_cabac(frame) for frame in coded] == [True, False, True]


def test_a_picture_with_many_bins_in_few_bytes_is_padded():
    """7.4.2.10. Its macroblocks are all alike, and the bins of their levels soon cost nothing."""
    dots = np.full((288, 256), 128, np.uint8)
    dots[:192] = 128 + np.tile(np.outer([1, -1, -1, 1], [1, -1, -1, 1]) * 60, (48, 64))
    coded = code_and_check(Clip([Shot(np.full_like(dots, 128), 30), Shot(dots, 30)], 12))
    assert coded[1].packet.endswith(b"\0\0\3" * 4) and b"\0\0\3" not in coded[0].packet[-3:]


@pytest.mark.skipif(not COCKATOO.exists(), reason="needs python3-imageio")
def test_real_footage_takes_about_the_bits_of_x264_veryfast(tmp_path):
    def ffmpeg(*arguments, **options):
        return subprocess.check_output(["ffmpeg", "-v", "error", *arguments, "-"], **options)

    def pictures_of(*arguments, **options):
        raw = ffmpeg(*arguments, "-pix_fmt", "nv12", "-f", "rawvideo", **options)
        return np.frombuffer(raw, np.uint8).reshape(-1, 264, 320)

    def x264(qp):
        stream = ffmpeg("-f", "rawvideo", "-pix_fmt", "nv12", "-s", "320x176", "-i", "-", "-c:v",
                        "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-threads", "1",
                        "-qp", str(qp), "-bsf:v", "filter_units=remove_types=6", "-f", "h264",
                        input=source.tobytes())
        return error_of(pictures_of("-i", "-", input=stream)), np.log(len(stream))

    def error_of(decoded):
        return np.log(np.mean((decoded.astype(float) - source) ** 2))

    source = pictures_of("-i", COCKATOO, "-vf", "scale=320:176", "-frames:v", "12")
    coded = code_and_check(Clip([Shot(picture, 28) for picture in source]))
    decoded = np.frombuffer(b"".join(frame.decoded for frame in coded), np.uint8)
    theirs = np.interp(error_of(decoded.reshape(source.shape)), *zip(x264(24), x264(32)))
    assert sum(len(frame.packet) for frame in coded) < 1.15 * np.exp(theirs)
