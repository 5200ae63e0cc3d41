"""Every codec, chroma and depth through each encoder, and HDR."""

import re
import subprocess

import numpy as np
import pytest

from harness import TOOLS, formats, video, wait_until
from harness.formats import BT709, BT2020_PQ, CODINGS, Coding, tags_of
from harness.producer import arrow
from patterns import noise, plain, tiles
from standin.vaapi import with_gpus

pytestmark = pytest.mark.usefixtures("no_other_drivers")

SIZE = (202, 106)  # not whole blocks
SOFTWARE = {"encoder": "software", "route": "cpu"}
H264_10, HEVC, HEVC_10, AV1 = (Coding("h264", 420, 10), Coding("hevc", 420, 8),
                               Coding("hevc", 420, 10), Coding("av1", 420, 8))
# A build against NVENC's headers 12.
NEWER = TOOLS / "guest" / "build"


def each(codings):
    return pytest.mark.parametrize("coding", codings, ids=str)


@pytest.fixture
def producer(start_producer):
    return start_producer(SIZE)


@pytest.fixture
def record(desktop, standins, start_daemon):
    return lambda *args, **video: formats.Recording(desktop, start_daemon, *args, **video)


def striped_tiles():
    picture = tiles(size=SIZE).copy()
    picture[16:48, 16:80] = (255, 0, 0)
    picture[16:48, 17:80:2] = (0, 0, 255)
    return picture


def check_stream(producer, recording):
    """A picture, damage with a cursor, a keyframe on demand, and the tags."""
    screen = striped_tiles()
    producer.send(screen)
    recording.wait_for(screen / 255)
    assert recording.daemon.command("keyframe").returncode == 0
    screen[80:, 176:] = (10, 200, 90)
    producer.send(screen, damage=[(176, 80, 26, 26)], cursor=(101, 57), bitmap=arrow())
    picture = recording.wait_for(video.with_cursor(screen, arrow(), (101, 57)) / 255)

    if recording.coding.chroma == 444:
        # Red is at 102 and 240, blue at 240 and 118.
        cb, cr = (plane[16:48, 16:80] >> (recording.coding.depth - 8) for plane in picture[1:])
        assert cb[:, ::2].max() < 120 and cb[:, 1::2].min() > 220
        assert cr[:, ::2].min() > 220 and cr[:, 1::2].max() < 136
    encoded = recording.daemon.status()["frames"]["encoded"]
    frames = recording.finish()
    assert len(frames) >= encoded, "the encoder holds frames back"
    assert sum(frame["key_frame"] for frame in frames) == 2
    assert {tags_of(frame) for frame in frames} == {BT709.tags}


@each(CODINGS)
def test_software(producer, record, coding):
    check_stream(producer, record(coding, **SOFTWARE))


@each([Coding("h264", 444, 8), *(coding for coding in CODINGS if coding.codec == "hevc")])
def test_nvenc(producer, standins, record, coding):
    check_stream(producer, record(coding, standins().env, encoder="nvenc", route="upload"))


@pytest.mark.skipif(not NEWER.exists(), reason="needs the build that `make guest` makes")
@each([AV1, Coding("av1", 420, 10), HEVC_10, Coding("h264", 444, 8)])
def test_nvenc_with_headers_12(desktop, producer, standins, record, coding):
    desktop.punktd = NEWER / "punktd"
    env = standins(names=["cuda", NEWER / "tests/standin/nvenc"]).env
    check_stream(producer, record(coding, env, encoder="nvenc", route="upload"))


@pytest.mark.skipif(not NEWER.exists(), reason="needs the build that `make guest` makes")
def test_nvenc_with_headers_12_works_on_a_driver_with_api_11(desktop, producer, standins, record):
    """The usual stand-in is built with Debian 12's headers, and takes no other struct versions."""
    desktop.punktd = NEWER / "punktd"
    check_stream(producer, record(HEVC_10, standins().env, encoder="nvenc", route="upload"))


@pytest.mark.parametrize("gpu, coding", [
    ("amd-recent", HEVC_10), ("intel-recent", HEVC), ("intel-recent", HEVC_10),
    ("intel-recent", Coding("hevc", 444, 8)), ("intel-recent", Coding("hevc", 444, 10)),
    ("intel-recent", AV1), ("intel-recent", Coding("av1", 420, 10))], ids=str)
def test_vaapi(request, standins, coding, gpu):
    if coding.codec == "av1" or coding.chroma == 444:
        listed = subprocess.run(["ffmpeg", "-v", "quiet", "-encoders"], capture_output=True).stdout
        if b"av1_vaapi" not in listed:
            pytest.skip("needs FFmpeg 6.1")
    producer, record = map(request.getfixturevalue, ["producer", "record"])
    # The first GPU has H.264 alone.
    check_stream(producer, record(coding, with_gpus(standins, f"amd,{gpu}").env, encoder="vaapi"))


@pytest.mark.parametrize("coding, settings, key", [
    (HEVC, {"nvenc_codecs": 1}, "codec"),
    (Coding("h264", 444, 8), {"nvenc_plain": 1}, "chroma"),
    (HEVC_10, {"nvenc_plain": 1}, "depth"),
], ids=str)
def test_what_nvenc_lacks_is_named_and_auto_moves_on(producer, standins, record, coding, settings,
                                                     key):
    recording = record(coding, standins(**settings).env)
    producer.send(striped_tiles())
    recording.wait_for(striped_tiles() / 255)
    status = recording.daemon.status()
    assert status["encoder"] == "software"
    assert f"has no {coding.title}: change [video] {key}" in status["skipped"]["nvenc"]


@pytest.mark.parametrize("encoder, coding, reason", [
    ("nvenc", Coding("av1", 444, 8), "no 8-bit 4:4:4 AV1"),
    ("vaapi", H264_10, "VAAPI has no 10-bit 4:2:0 H.264"),
    ("vaapi", HEVC, r"renderD128 \(stand-in\) has no HEVC encoder"),
], ids=str)
def test_what_a_forced_encoder_lacks_ends_the_daemon(standins, record, encoder, coding, reason):
    drivers = standins() if encoder == "nvenc" else with_gpus(standins, "amd")
    daemon = record(coding, drivers.env, encoder=encoder).daemon
    assert daemon.wait_for_exit() == 1
    assert re.search(f"encoder = {encoder} cannot work: .*{reason}", daemon.log)


def test_nvenc_takes_hevc_at_a_size_that_is_too_wide_for_h264(start_producer, standins, record):
    size = (4112, 64)
    recording = record(HEVC, standins().env, encoder="nvenc")
    start_producer(size).send(tiles(size=size))
    recording.wait_for(tiles(size=size) / 255)


def send_10_bits(producer, levels, **options):
    producer.send(levels[..., 0] << 20 | levels[..., 1] << 10 | levels[..., 2], **options)


@each([H264_10, HEVC_10, Coding("av1", 420, 10)])
def test_a_10_bit_source_keeps_its_precision(start_producer, record, coding):
    """Eight bits anywhere on the way would leave errors that follow a grey's last two bits."""
    size = (512, 256)
    greys = np.random.default_rng(0).integers(480, 544, (16, 32)).repeat(16, 0).repeat(16, 1)
    levels = np.dstack([greys] * 3)
    recording = record(coding, **SOFTWARE)
    send_10_bits(start_producer(size, format="xRGB_210LE"), levels)
    wanted = formats.expected(levels / 1023, coding).y
    errors = recording.wait_for(levels / 1023).y - wanted
    for values in (greys, wanted):
        assert np.ptp([errors[values % 4 == bits].mean() for bits in range(4)]) < 2
    assert {tags_of(frame) for frame in recording.finish()} == {BT709.tags}


@pytest.mark.parametrize("encoder, coding", [
    ("software", H264_10), ("software", HEVC_10), ("software", Coding("av1", 444, 10)),
    ("software", Coding("h264", 420, 8)), ("nvenc", HEVC_10), ("vaapi", HEVC_10)], ids=str)
def test_hdr_is_converted_and_tagged_and_its_cursor_does_not_glare(start_producer, standins, record,
                                                                   encoder, coding):
    drivers = with_gpus(standins, "amd-recent") if encoder == "vaapi" else standins()
    recording = record(coding, drivers.env, encoder=encoder)
    levels = tiles(size=SIZE).astype(int) * 4
    send_10_bits(start_producer(SIZE, format="xRGB_210LE", hdr=True), levels, cursor=(32, 32),
                 bitmap=np.full((32, 32, 4), 255))
    wanted = levels / 1023
    wanted[32:64, 32:64] = 0.58  # 203 cd/m²
    recording.wait_for(wanted, BT2020_PQ)
    assert {tags_of(frame) for frame in recording.finish()} == {BT2020_PQ.tags}
    assert ("set [video] depth = 10" in recording.daemon.log) == (coding.depth == 8)


def test_the_stream_follows_a_source_that_turns_hdr_on(producer, record):
    recording = record(H264_10, **SOFTWARE)
    producer.send(tiles(size=SIZE))
    recording.wait_for(tiles(size=SIZE) / 255)
    producer.offer(format="xBGR_210LE", hdr=True)
    producer.send(tiles(size=SIZE))
    recording.wait_for(tiles(size=SIZE) / 255, BT2020_PQ)
    frames = recording.finish()
    keyframes = [frame for frame in frames if frame["key_frame"]]
    assert [tags_of(frame) for frame in keyframes] == [BT709.tags, BT2020_PQ.tags]


@each([AV1, Coding("av1", 420, 10)])
def test_libaom_leaves_no_wrong_block_on_a_still_screen(start_producer, record, coding):
    producer, recording = start_producer(), record(coding, **SOFTWARE)
    screens = [tiles(seed, side=32) for seed in range(4)]
    for screen in screens:
        before = recording.daemon.status()["frames"]["encoded"]
        producer.send(screen)
        recording.daemon.wait_for_count("encoded", before + 4)  # with three that sharpen it
    recording.daemon.stop()
    for picture in recording.pictures(producer.size):
        assert min(formats.distance(picture, screen / 255, coding) for screen in screens) < 8


@pytest.mark.parametrize("coding, psnr", [(Coding("h264", 420, 8), 49), (HEVC, 38), (AV1, 38)],
                         ids=str)
def test_a_still_screen_ends_sharp_at_a_low_bitrate(start_producer, record, coding, psnr):
    """Three frames of sharpening leave this text at 46 and 26 dB."""
    producer, recording = start_producer(), record(coding, bitrate="150k", **SOFTWARE)
    for number in (1, 400):
        producer.send(number, scene="motion")
    wanted = formats.expected(producer.dump(400, "motion") / 255, coding).y
    wait_until(lambda: any(video.psnr(picture.y, wanted) > psnr
                           for picture in recording.pictures(producer.size)[-1:]), "sharp text")


@each([HEVC, AV1])
def test_libavcodec_follows_a_new_bitrate(producer, record, coding):
    """Noise would take any rate, so its frames show what the encoder was told."""
    recording = record(coding, bitrate="2M", fps=20, **SOFTWARE)

    def send_noise():
        lengths = [recording.path.stat().st_size]
        for seed in range(12):
            producer.send(noise(seed, SIZE) // 2 + 64)
            wait_until(lambda: recording.path.stat().st_size > lengths[-1], "a packet")
            lengths.append(recording.path.stat().st_size)
        return 8 * np.median(np.diff(lengths[4:]))

    before = send_noise()
    assert recording.daemon.command("bitrate", "400k").returncode == 0
    after = send_noise()
    assert 2_000_000 / 20 / 3 < before < 2_000_000 / 10 and after < before / 2.5


@each([HEVC, AV1])
def test_libavcodec_takes_the_smallest_picture_at_the_highest_rates(start_producer, record, coding):
    size = (16, 16)
    recording = record(coding, bitrate="1000M", fps=1000, **SOFTWARE)
    start_producer(size).send(plain((200, 40, 90), size))
    recording.wait_for(plain((200, 40, 90), size) / 255)
