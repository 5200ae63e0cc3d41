"""The stand-ins themselves: a client that is not ours can use them, and they notice misuse."""

import signal

import numpy as np
import pytest

from harness import TOOLS, formats, video
from harness.formats import Coding

WIDTH, HEIGHT, FRAMES = 322, 194, 10
SCENE = f"-f lavfi -i testsrc2=size={WIDTH}x{HEIGHT} -frames:v {FRAMES}"
NVENC = "-c:v h264_nvenc -preset p1 -tune ull -bf 0 -b:v 20M"


def ffmpeg(desktop, arguments, env=None):
    return desktop.run(["ffmpeg", "-v", "error", *SCENE.split(), *arguments.split()], env)


def encode(desktop, drivers, arguments):
    result = ffmpeg(desktop, f"{NVENC} {arguments} out.h264", drivers.env)
    assert (result.returncode, result.stderr) == (0, "")
    return desktop.folder / "out.h264"


def client(desktop, env, deed):
    """Runs client.c. Returns its exit code, what it said, and the level of each picture."""
    with (desktop.folder / "out.h264").open("wb") as stream:
        process = desktop.spawn([TOOLS / "standin/client", deed], env, stdout=stream)
    code = process.wait()
    pictures = video.decode(stream.name) if code == 0 else []
    return code, process.log.read_text(), [picture.y.mean() for picture in pictures]


@pytest.mark.parametrize("filters", ["format=nv12", "format=nv12,hwupload_cuda"])
def test_ffmpeg_encodes_the_right_pictures(bare_desktop, standins, filters):
    decoded = video.decode(encode(bare_desktop, standins(), f"-vf {filters}"))
    assert ffmpeg(bare_desktop, "-pix_fmt yuv420p scene.yuv").returncode == 0
    scene = np.fromfile(bare_desktop.folder / "scene.yuv", np.uint8).reshape(FRAMES, -1)
    assert len(decoded) == FRAMES
    for picture, wanted in zip(decoded, scene):
        assert video.psnr(np.concatenate([plane.ravel() for plane in picture]), wanted) > 40


@pytest.mark.parametrize("coding, pixels", [
    (Coding("h264", 444, 8), "yuv444p"), (Coding("hevc", 420, 10), "p010le"),
    (Coding("hevc", 444, 10), "yuv444p16le")], ids=str)
def test_ffmpeg_lays_out_the_other_formats_as_the_stand_in_reads_them(bare_desktop, standins,
                                                                      coding, pixels):
    stream = encode(bare_desktop, standins(),
                    f"-c:v {coding.codec}_nvenc -f {coding.codec} -pix_fmt {pixels}")
    assert ffmpeg(bare_desktop, f"-pix_fmt {coding.pixel_format} -qp 0 scene.h264").returncode == 0
    scene = (bare_desktop.folder / "scene.h264").read_bytes()
    wanted = formats.decode(scene, coding._replace(codec="h264"), (WIDTH, HEIGHT))
    decoded = formats.decode(stream.read_bytes(), coding, (WIDTH, HEIGHT))
    assert len(decoded) == FRAMES
    assert video.worst_block(decoded[-1], wanted[-1]) < 4 << (coding.depth - 8)


def test_ffmpeg_gets_its_colour_tags_and_keyframes(bare_desktop, standins):
    stream = encode(bare_desktop, standins(), "-pix_fmt nv12 -colorspace bt709 -color_range pc "
                    "-forced-idr 1 -force_key_frames expr:eq(n,4)")
    assert video.keyframe_flags(stream) == [frame in (0, 4) for frame in range(FRAMES)]
    tags = bare_desktop.run(["ffprobe", "-show_streams", stream]).stdout.split()
    assert {"color_space=bt709", "color_range=pc"} <= set(tags)


def test_the_nth_call_fails_with_the_code_asked_for(bare_desktop, standins):
    drivers = standins(fail="cuMemFree=1,nvEncEncodePicture=10@3")
    code, said, _ = client(bare_desktop, drivers.env, "nothing")
    assert code == 1 and said.endswith(": 10\n")
    assert [call.notes.get("fault") for call in drivers.calls("nvEncEncodePicture")] == [
        None, None, "10"]


def test_a_fault_on_cue_strikes_one_process_only(bare_desktop, standins):
    drivers = standins(fail="cuInit=999", on_cue=True)
    assert client(bare_desktop, drivers.env, "nothing")[0] == 0
    drivers.strike()
    assert [client(bare_desktop, drivers.env, "nothing")[0] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("deed, levels", [
    ("nothing", [40, 60, 80, 100, 120, 140]),
    ("upload-on-other-stream", [0xA5] * 6),  # what fresh device memory holds
])
def test_the_stream_shows_what_the_client_did(bare_desktop, standins, deed, levels):
    assert client(bare_desktop, standins().env, deed) == (0, "", pytest.approx(levels, abs=1))


@pytest.mark.parametrize("deed, complaint", [
    ("no-version", "nvEncOpenEncodeSessionEx: the NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS has vers"),
    ("no-context", "nvEncInitializeEncoder: the session's CUDA context is not current"),
    ("b-frames", "nvEncInitializeEncoder: frameIntervalP is 3"),
    ("odd-pitch", "nvEncRegisterResource: the pitch 162"),
    ("no-room-for-chroma", "nvEncRegisterResource: the planes need"),
    ("copy-too-much", "leave the device memory"),
    ("skip-map", "is no live input buffer or mapping"),
    ("overwrite-input", "nvEncLockBitstream: the input changed"),
    ("unmap-early", "nvEncUnmapInputResource: the encoder reads the input until"),
    ("free-early", "nvEncUnregisterResource: the memory was freed"),
    ("skip-flush", "nvEncDestroyEncoder: the encoder was not flushed"),
    ("leak-resource", "nvEncDestroyEncoder: leak: the session still has its registered resource"),
    ("leak-memory", "cuCtxDestroy: leak: the context still has its device memory"),
])
def test_misuse_aborts(bare_desktop, standins, deed, complaint):
    code, said, _ = client(bare_desktop, {**standins().env, "STANDIN_LOG": None}, deed)
    assert code == -signal.SIGABRT
    assert said.startswith("stand-in violation: ") and complaint in said
