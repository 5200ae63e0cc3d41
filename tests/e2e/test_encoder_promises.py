"""The cases of unit/test_encoders.c, with the encoders that need a stand-in for their driver."""

import pytest

from harness import BUILD
from standin.vaapi import DRIVERS, with_gpus

pytest_plugins = ["standin.fixtures"]
pytestmark = pytest.mark.skipif(not DRIVERS.exists(), reason="needs a build with FFmpeg")

TAGS = "the_matrix_and_the_range_are_tagged"
SLICES = "a_picture_has_the_slices_asked_for_or_as_many_as_fit"
LOSS = "after_a_loss_the_next_frames_decode_exactly_with_no_keyframe"
LONG_LOSS = "a_loss_that_leaves_no_reference_needs_a_keyframe"
SEVERAL = "several_encoders_run_at_once"
PLAIN = "a_card_without_invalidation_needs_a_keyframe"


def run_case(desktop, drivers, encoder, case, codecs=2):
    result = desktop.run([BUILD / "tests/unit/test_encoders", case],
                         {**drivers.env, "TEST_ENCODER": encoder, "TEST_CODECS": codecs})
    if "[  SKIPPED ]" in result.stderr and "TEST_REAL_DRIVER" in drivers.env:
        pytest.skip("this driver cannot do that")
    assert result.returncode == 0 and "[  PASSED  ] 1 test" in result.stderr, result.stderr


@pytest.mark.parametrize("case, settings", [
    (TAGS, {}), (SLICES, {}), (LOSS, {}), (LONG_LOSS, {}), (SEVERAL, {}),
    (PLAIN, {"nvenc_plain": 1}), (PLAIN, {"fail": "nvEncInvalidateRefFrames=20"}),
    ("nvenc_names_its_session_limit", {"nvenc_sessions": 1}),
], ids=str)
def test_nvenc(bare_desktop, standins, case, settings):
    run_case(bare_desktop, standins(**settings), "nvenc", case)


def test_nvenc_keeps_references_for_hevc_and_searches_one(bare_desktop, standins):
    drivers = standins()
    run_case(bare_desktop, drivers, "nvenc", "hevc_takes_slices_and_references")
    assert drivers.calls("nvEncInitializeEncoder")[0].notes.items() >= {
        "slices": "4", "references": "5", "searched": "1"}.items()
    assert [call.notes["timestamp"] for call in drivers.calls("nvEncInvalidate.*")] == ["1", "2"]


@pytest.mark.parametrize("case", [TAGS, LONG_LOSS, SEVERAL])
def test_cuda(bare_desktop, standins, case):
    run_case(bare_desktop, standins(names=["cuda"]), "cuda", case, codecs=1)


@pytest.mark.parametrize("case, gpu", [
    (TAGS, "amd-recent"), (SLICES, "amd-recent"), (SLICES, "intel-recent"),
    (SEVERAL, "intel-recent"), (PLAIN, "amd"),
])
def test_vaapi(bare_desktop, standins, case, gpu):
    run_case(bare_desktop, with_gpus(standins, gpu), "vaapi", case)
