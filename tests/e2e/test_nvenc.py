"""Encoder `nvenc` and route `upload`, against the stand-ins for NVENC and CUDA."""

import re
from collections import Counter

import pytest

from harness import video, wait_until
from harness.producer import arrow
from harness.daemon import STOP_LIMIT
from harness.stalls import retried, spoilable
from patterns import SIZE, plain, tiles

pytestmark = pytest.mark.usefixtures("no_other_drivers")

ROUTES = pytest.mark.parametrize("route", ["upload", "cpu"])
# Each call that sets something up, and the one that undoes it.
LIFETIMES = {
    "cuCtxCreate": "cuCtxDestroy",
    "cuStreamCreateWithPriority": "cuStreamDestroy",
    "cuEventCreate": "cuEventDestroy",
    "cuModuleLoadData": "cuModuleUnload",
    "cuMemAlloc": "cuMemFree",
    "cuMemHostAlloc": "cuMemFreeHost",
    "cuMemHostRegister": "cuMemHostUnregister",
    "nvEncOpenEncodeSessionEx": "nvEncDestroyEncoder",
    "nvEncCreateBitstreamBuffer": "nvEncDestroyBitstreamBuffer",
    "nvEncRegisterResource": "nvEncUnregisterResource",
}
BLOCKING_SYNC, NON_BLOCKING, ULTRA_LOW_LATENCY, ENDLESS = "4", "1", "3", str(2**32 - 1)


@pytest.fixture
def start_nvenc(standins, start_daemon):
    """Starts a daemon over the stand-ins, which become its `drivers`."""
    def start(route="upload", encoder="nvenc", video=(), **options):
        drivers = standins(**options)
        daemon = start_daemon(env=drivers.env,
                              video={"route": route, "encoder": encoder, **dict(video)})
        daemon.drivers = drivers
        return daemon
    return start


def show(producer, daemon, number):
    producer.send(number)
    daemon.wait_for_number(number)


def assert_no_leak(drivers):
    calls = Counter(call.name for call in drivers.calls())
    assert calls["nvEncOpenEncodeSessionEx"] > 0
    assert {made: calls[made] for made in LIFETIMES} == {
        made: calls[undone] for made, undone in LIFETIMES.items()}


@ROUTES
def test_colours_and_their_tags(desktop, producer, start_nvenc, route):
    daemon = start_nvenc(route)
    producer.send(plain((255, 0, 0)))
    red = daemon.wait_for_rgb(plain((255, 0, 0)))
    assert red.at(100, 100) == pytest.approx((63, 102, 240), abs=1)
    status = daemon.status()
    assert (status["route"], status["encoder"]) == (route, "nvenc")
    tags = desktop.run(["ffprobe", "-show_streams", daemon.recording]).stdout.split()
    assert {"color_space=bt709", "color_primaries=bt709", "color_transfer=bt709",
            "color_range=tv"} <= set(tags)


@ROUTES
@pytest.mark.parametrize("offer", [
    {"format": "RGBA", "size": (250, 130), "stride": 1028, "offset": 12, "mapoffset": 4096},
    {"format": "xBGR_210LE"},
    {"memory": "memptr"},
], ids=["padded", "10 bits", "memptr"])
def test_any_layout(start_producer, start_nvenc, route, offer):
    producer, daemon = start_producer(**offer), start_nvenc(route)
    for seed in range(2):
        producer.send(tiles(seed, producer.size))
        daemon.wait_for_rgb(tiles(seed, producer.size))


@ROUTES
def test_the_cursor_and_damage_leave_nothing_stale(producer, start_nvenc, route):
    daemon = start_nvenc(route)
    screen = tiles().copy()
    producer.send(screen, cursor=(101, 75), hotspot=(7, 3), bitmap=arrow())
    daemon.wait_for_rgb(video.with_cursor(screen, arrow(), (101, 75), (7, 3)))
    for step, position in enumerate([(110, 80), (-4, -6), (310, 185)]):
        producer.move_cursor(position)
        daemon.wait_for_rgb(video.with_cursor(screen, arrow(), position, (7, 3)))
        screen[64:96, 96 * step:96 * step + 48] = (255, 80 * step, 0)
        producer.send(screen, damage=[(96 * step, 64, 48, 32)], cursor=position)
        daemon.wait_for_rgb(video.with_cursor(screen, arrow(), position, (7, 3)))


@ROUTES
def test_a_flood_of_frames_comes_out_whole_and_in_order(producer, start_nvenc, route):
    daemon = start_nvenc(route, video={"fps": 1000})
    producer.run(200, rate=1000, patience=30)
    daemon.wait_for_number(200)
    daemon.stop()
    numbers = video.numbers(video.decode(daemon.recording))
    assert None not in numbers and numbers == sorted(numbers)


def test_a_buffer_goes_back_only_once_the_gpu_has_read_it(start_producer, start_nvenc):
    # The rate cap holds frame 2 back, while empty buffers paint over the whole pool.
    producer, daemon = start_producer(buffers=3), start_nvenc(video={"fps": 1})
    producer.send(1)
    producer.send(2)
    for _ in range(6):
        producer.move_cursor((0, 0))
    daemon.wait_for_number(2)


def test_the_context_sleeps_and_the_input_stream_comes_first(producer, start_nvenc):
    daemon = start_nvenc()
    show(producer, daemon, 1)
    calls = daemon.drivers.calls
    assert [call.notes["flags"] for call in calls("cuCtxCreate")] == [BLOCKING_SYNC]
    streams = {call.notes["stream"]: call.notes for call in calls("cuStreamCreate.*")}
    given = calls("nvEncSetIOCudaStreams")[-1].notes
    assert streams[given["input"]]["flags"] == NON_BLOCKING
    assert streams[given["input"]]["priority"] == calls(".*PriorityRange")[0].notes["highest"]
    assert given["output"] != given["input"]
    assert {call.notes["stream"] for call in calls("cuLaunchKernel")} == {given["input"]}


def test_the_settings_are_for_low_latency(producer, start_nvenc):
    daemon = start_nvenc(video={"bitrate": "6M", "fps": 30})
    show(producer, daemon, 1)
    assert daemon.drivers.calls("nvEncInitializeEncoder")[-1].notes.items() >= {
        "preset": "1", "tuning": ULTRA_LOW_LATENCY, "cbr": "1", "bitrate": "5400000", "fps": "30",
        "vbv": "180000", "gop": ENDLESS, "idr_period": ENDLESS, "references": "1",
        "min_qp": "14", "zero_reorder": "1", "restriction": "1"}.items()


@ROUTES
def test_nothing_is_set_up_for_each_frame(start_producer, start_nvenc, route):
    producer, daemon = start_producer(buffers=2), start_nvenc(route)

    def set_up_until(last):
        producer.run(20, first=last - 19, patience=30, bitmap=arrow())
        daemon.wait_for_count("captured", last)
        return len(daemon.drivers.calls("|".join(LIFETIMES)))

    assert set_up_until(20) == set_up_until(40)


def test_the_encoder_waits_only_for_the_damage_and_from_pinned_memory(producer, start_nvenc):
    daemon = start_nvenc()

    def uploaded():
        copies = [call.notes for call in daemon.drivers.calls("cuMemcpy.*")]
        stream = daemon.drivers.calls("nvEncSetIOCudaStreams")[-1].notes["input"]
        return sum(int(copy["size"]) for copy in copies
                   if (copy["from"], copy["stream"]) == ("pinned", stream))

    screen = tiles().copy()
    producer.send(screen)
    daemon.wait_for_rgb(screen)
    before = uploaded()
    screen[32:48, 64:96] = 255
    producer.send(screen, damage=[(64, 32, 32, 16)])
    daemon.wait_for_rgb(screen)
    assert uploaded() - before == 32 * 16 * 4


def test_a_stream_can_be_joined_at_a_keyframe_on_demand(producer, start_nvenc):
    daemon = start_nvenc()
    show(producer, daemon, 1)
    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: sum(video.keyframe_flags(daemon.recorded())) == 2, "a second keyframe")
    show(producer, daemon, 2)
    daemon.stop()
    stream = daemon.recorded()
    tail = stream[stream.rindex(video.START_CODE + bytes([0x60 | video.SPS])):]
    assert [sum(video.keyframe_flags(part)) for part in (stream, tail)] == [2, 1]
    assert video.numbers(video.decode(tail)) == [1, 2]


def test_the_bitrate_changes_without_a_keyframe(producer, start_nvenc):
    daemon = start_nvenc()
    show(producer, daemon, 1)
    assert daemon.command("bitrate", "3M").returncode == 0

    def told():
        producer.send(2)
        changes = daemon.drivers.calls("nvEncReconfigureEncoder")
        return changes and changes[-1].notes["bitrate"] == "2700000"

    wait_until(told, "the new bitrate")
    show(producer, daemon, 3)
    assert sum(video.keyframe_flags(daemon.recorded())) == 1


def test_a_driver_that_changes_nothing_without_a_reset_still_streams(producer, start_nvenc):
    daemon = start_nvenc(nvenc_needs_reset=1)
    show(producer, daemon, 1)
    daemon.wait_for_count("encoded", 2)  # sharpening
    assert sum(video.keyframe_flags(daemon.recorded())) == 1
    assert daemon.command("bitrate", "3M").returncode == 0

    def was_reset():
        producer.send(2)
        return sum(video.keyframe_flags(daemon.recorded())) == 2

    wait_until(was_reset, "the new bitrate's keyframe")
    show(producer, daemon, 3)
    assert daemon.drivers.calls("nvEncReconfigureEncoder")[-1].notes["bitrate"] == "2700000"
    assert daemon.status()["engine_restarts"] == 0
    assert daemon.log.count("this change needs a reset") == 1


def test_keyframes_and_sharpening_get_more_than_a_frame_s_share(producer, start_nvenc):
    daemon = start_nvenc(video={"bitrate": "6M", "fps": 60})
    show(producer, daemon, 1)
    daemon.wait_for_count("encoded", 2)
    *_, keyframe, sharpening = daemon.drivers.calls("nvEncReconfigureEncoder")[:3]
    assert (keyframe.notes["vbv"], keyframe.notes["keyframe_scale"]) == ("90000", "7")
    assert int(sharpening.notes["vbv"]) > 4 * 90000


@ROUTES
@retried
def test_size_changes_and_a_clean_stop_leak_nothing(producer, start_nvenc, route):
    daemon = start_nvenc(route)
    producer.wait_for_consumer()
    for seed, size in enumerate([(480, 270), (160, 64), SIZE]):
        producer.offer(size=size)
        producer.send(tiles(seed, size))
        daemon.wait_for_rgb(tiles(seed, size))
    daemon.stop()
    with spoilable(STOP_LIMIT / 2):
        assert_no_leak(daemon.drivers)


REFUSALS = pytest.mark.parametrize("options, reason", [
    pytest.param({"fail": "nvEncOpenEncodeSessionEx=2"},
                 "Stand-in GPU 0 has no NVENC.*NV_ENC_ERR_UNSUPPORTED_DEVICE", id="no NVENC"),
    pytest.param({"fail": "nvEncOpenEncodeSessionEx=10"}, "out of NVENC sessions", id="sessions"),
    pytest.param({"nvenc_api": 0x91},
                 r"NVENC API 9\.1.* needs (11\.1.* 470\.57|12\.2.* 550\.54)", id="old"),
    pytest.param({"fail": "nvEncLockBitstream=20"}, "nvEncLockBitstream: NV_ENC_ERR_GENERIC",
                 id="no frame goes through"),
])


def assert_cuda_took_over(producer, daemon, reason):
    show(producer, daemon, 1)
    status = daemon.status()
    assert status["encoder"] == "cuda"
    assert re.search(reason, status["skipped"]["nvenc"]) and re.search(reason, daemon.log)


@REFUSALS
def test_a_refusal_falls_back_with_its_reason(producer, start_nvenc, options, reason):
    assert_cuda_took_over(producer, start_nvenc("auto", "auto", **options), reason)


@REFUSALS
def test_a_refusal_ends_a_forced_nvenc(start_nvenc, options, reason):
    daemon = start_nvenc("auto", **options)
    assert daemon.wait_for_exit() == 1
    assert re.search(reason, daemon.log)


@pytest.mark.parametrize("size", [(720, 192), (128, 96)], ids=["too large", "too small"])
def test_a_size_that_nvenc_refuses_falls_back(start_producer, start_nvenc, size):
    daemon = start_nvenc("auto", "auto", nvenc_max_size=704)
    assert_cuda_took_over(start_producer(size=size), daemon,
                          "145x49 to 704x704, not %dx%d" % size)


@pytest.mark.parametrize("call", [
    "NvEncodeAPICreateInstance", "nvEncOpenEncodeSessionEx", "nvEncGetEncodeCaps",
    "nvEncGetEncodeGUIDs", "nvEncGetEncodePresetConfigEx", "nvEncInitializeEncoder",
    "nvEncSetIOCudaStreams", "nvEncCreateBitstreamBuffer", "nvEncRegisterResource",
    "nvEncMapInputResource", "nvEncEncodePicture", "nvEncUnmapInputResource",
])
def test_a_failure_at_any_step_is_named_and_cleaned_up(producer, start_nvenc, call):
    daemon = start_nvenc("auto", "auto", fail=f"{call}=20")
    assert_cuda_took_over(producer, daemon, call)
    engine = daemon.status()["engine_pid"]
    calls = Counter(call.name for call in daemon.drivers.calls() if call.pid == engine)
    assert calls["cuCtxCreate"] - 1 == calls["cuCtxDestroy"] > 0  # the last is encoder cuda's
    assert calls["nvEncOpenEncodeSessionEx"] == calls["nvEncDestroyEncoder"]


@pytest.mark.parametrize("call, nth", [("nvEncRegisterResource", 4), ("nvEncMapInputResource", 9)])
def test_when_it_refuses_one_route_s_memory_another_route_is_tried(producer, start_nvenc, call,
                                                                   nth):
    # The calls before are for test cards.
    daemon = start_nvenc("auto", "auto", fail=f"{call}=23@{nth}")
    show(producer, daemon, 1)
    status = daemon.status()
    assert (status["route"], status["encoder"]) == ("cpu", "nvenc")
    assert f"nvenc refuses this route's memory: {call}" in status["skipped"]["upload"]


@pytest.mark.parametrize("fail, reason", [
    ("cuLaunchKernel=999", "cuLaunchKernel: CUDA_ERROR_UNKNOWN"),
    ("cuEventSynchronize=700", "CUDA_ERROR_ILLEGAL_ADDRESS|a CUDA call failed"),
    ("nvEncEncodePicture=20", "nvEncEncodePicture: NV_ENC_ERR_GENERIC"),
    ("nvEncLockBitstream=5", "nvEncLockBitstream: NV_ENC_ERR_DEVICE_NOT_EXIST"),
    ("nvEncLockBitstream=hang", "nvenc: hung"),
    ("cuLaunchKernel=hang", "hung"),
])
def test_trouble_in_mid_stream_is_logged_and_outlived(producer, start_nvenc, fail, reason):
    daemon = start_nvenc("auto", "auto", fail=fail, on_cue=True)
    daemon.restarts_expected = True
    show(producer, daemon, 1)
    daemon.drivers.strike()
    producer.start_run(first=2, rate=20, patience=30)
    daemon.wait_for(lambda status: status["engine_restarts"] == 1)
    wait_until(lambda: sum(video.keyframe_flags(daemon.recorded())) == 2, "the next engine")
    producer.stop_run()
    show(producer, daemon, 50000)

    status = daemon.status()
    assert (status["route"], status["encoder"], status["engine_restarts"]) == ("upload", "nvenc", 1)
    assert re.search(reason, daemon.log)
    daemon.stop()
    numbers = video.numbers(video.decode(daemon.recording))
    assert numbers == sorted(numbers)


def test_a_viewers_wish_for_a_format_that_cannot_be_made_is_refused(
        start_producer, standins, start_server, join):
    producer = start_producer(size=(4160, 160))  # too wide for its H.264
    daemon = start_server(env=standins().env, video={"encoder": "nvenc", "codec": "hevc"})
    viewer = join(daemon.link(), decodes=[{"codec": "h264"}])
    producer.start_run(rate=5)
    daemon.wait_for_log("cannot make a format that viewer 1 decodes: .*nvenc")
    daemon.wait_for(lambda status: status["state"] == "streaming")
    viewer.sync()
    told = viewer.latest.get("format") or viewer.wait_for("format")
    assert (told["name"], told["decodable"]) == ("hevc", False)
