"""The VAAPI encoder on shared memory, through the real libva and libavcodec into a stand-in."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from harness import video, wait_until
from harness.processes import open_files
from harness.producer import arrow
from patterns import SIZE, tiles
from standin.vaapi import DRIVERS, with_gpus

pytestmark = pytest.mark.skipif(not DRIVERS.exists(), reason="needs a build with FFmpeg")

OPERATION_FAILED = 1
WIDE = (400, 192)
AUTO = {"route": "auto", "encoder": "auto"}

both_vendors = pytest.mark.parametrize("gpus", ["amd", "intel"])


@pytest.fixture
def start(standins, start_daemon):
    """Returns the stand-in and a daemon that sees these GPUs. Other keywords are the stand-in's."""
    def start_both(gpus, video=(), **options):
        drivers = with_gpus(standins, gpus, **options)
        video = {"route": "cpu", "encoder": "vaapi", **dict(video)}
        return drivers, start_daemon(env=drivers.env, video=video)
    return start_both


def show(producer, daemon, number):
    producer.send(number)
    daemon.wait_for_number(number)


def newest(drivers, call):
    """The notes of the last such call."""
    return next((each.notes for each in reversed(drivers.calls(call))), {})


def wait_for_setting(drivers, name, condition):
    wait_until(lambda: condition(float(newest(drivers, "vaEndPicture").get(name, "nan"))),
               lambda: f"another {name} than in {newest(drivers, 'vaEndPicture')}")


def next_frames(daemon, count):
    """Waits for so many frames from now on, and returns their mean size in bits."""
    first = len(video.access_units(daemon.recorded()))
    wait_until(lambda: len(video.access_units(daemon.recorded())) > first + count, "more frames")
    frames = video.access_units(daemon.recorded())[first:first + count]
    return 8 * np.mean([len(frame) for frame in frames])


def keyframes(daemon):
    return video.keyframe_flags(daemon.recorded()).count(True)


def ffmpeg(desktop, arguments, env=None):
    scene = "-f lavfi -i testsrc2=size=322x194 -frames:v 10"
    return desktop.run(f"ffmpeg -v error {scene} {arguments}".split(), env)


def ffmpeg_vaapi(desktop, env, arguments):
    return ffmpeg(desktop, "-vaapi_device /dev/dri/renderD128 -vf format=nv12,hwupload "
                  f"-c:v h264_vaapi {arguments} out.h264", env)


@both_vendors
@pytest.mark.parametrize("rate", ["-b:v 20M", "-qp 16"])
def test_the_stand_in_serves_ffmpeg(bare_desktop, standins, gpus, rate):
    result = ffmpeg_vaapi(bare_desktop, with_gpus(standins, gpus).env,
                          f"{rate} -bf 0 -async_depth 1 -force_key_frames expr:eq(n,4)")
    assert (result.returncode, result.stderr) == (0, "")
    assert ffmpeg(bare_desktop, "-pix_fmt yuv420p scene.yuv").returncode == 0
    stream = bare_desktop.folder / "out.h264"
    assert video.keyframe_flags(stream) == [frame in (0, 4) for frame in range(10)]
    scene = np.fromfile(bare_desktop.folder / "scene.yuv", np.uint8).reshape(10, -1)
    for picture, wanted in zip(video.decode(stream), scene, strict=True):
        assert video.psnr(np.concatenate([plane.ravel() for plane in picture]), wanted) > 40


@pytest.mark.parametrize("arguments, complaint", [
    ("-bf 0 -async_depth 2", "the picture before has not been collected"),
    ("-bf 1 -async_depth 1", "B-frames were asked for"),
    ("-bf 0 -async_depth 1 -g 100000", "the keyframe period is 100000"),
])
def test_the_stand_in_notices_misuse(bare_desktop, standins, arguments, complaint):
    env = {**with_gpus(standins, "intel").env, "STANDIN_LOG": None}
    result = ffmpeg_vaapi(bare_desktop, env, arguments)
    assert result.returncode != 0 and complaint in result.stderr


@both_vendors
def test_auto_takes_it_and_the_picture_and_cursor_are_right(start_producer, start, gpus):
    size = (322, 194)
    producer = start_producer(size)
    _, daemon = start(gpus, AUTO)
    picture = tiles(size=size)
    producer.send(picture, cursor=(101, 37), bitmap=arrow())
    daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (101, 37)))
    producer.move_cursor((310, 180))
    daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (310, 180)))
    status = daemon.status()
    assert (status["route"], status["encoder"]) == ("cpu", "vaapi")
    assert all(line.startswith("punktd: ") for line in daemon.log.splitlines())


@both_vendors
def test_no_frame_is_buffered_and_the_stream_is_tagged(desktop, producer, start, gpus):
    _, daemon = start(gpus)
    for number in range(1, 6):
        show(producer, daemon, number)
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2, 3, 4, 5]
    assert keyframes(daemon) == 1
    probe = desktop.run(["ffprobe", "-of", "json", "-show_streams", daemon.recording])
    stream = json.loads(probe.stdout)["streams"][0]
    wanted = {"color_range": "tv", "color_space": "bt709", "color_primaries": "bt709",
              "color_transfer": "bt709", "chroma_location": "center", "has_b_frames": 0}
    assert {key: stream.get(key) for key in wanted} == wanted


@pytest.mark.parametrize("gpus, entry, rate", [
    ("amd", "normal", "VBR"),
    ("intel-both", "low-power", "VBR"),
    ("intel-mixed", "normal", "VBR"),
    ("intel-no-firmware", "normal", "VBR"),
    ("intel-cqp", "low-power", "CQP"),
])
def test_rate_control_comes_first_and_then_low_power(producer, start, gpus, entry, rate):
    drivers, daemon = start(gpus)
    show(producer, daemon, 1)
    assert newest(drivers, "vaCreateContext") == {"node": "0", "entry": entry, "rate": rate}


@pytest.mark.parametrize("gpus, gpu, node", [
    ("nvidia,denied,,decoder,driverless,intel,amd", "auto", "5"),
    ("intel,amd", 1, "1"),
])
def test_the_right_render_node_is_picked(producer, start, gpus, gpu, node):
    drivers, daemon = start(gpus, {"gpu": gpu})
    show(producer, daemon, 1)
    assert {call.notes["node"] for call in drivers.calls("vaCreateContext")} == {node}


def test_a_keyframe_on_demand_can_start_a_stream(producer, start):
    drivers, daemon = start("intel")
    for number in (1, 2):
        show(producer, daemon, number)
    before, contexts = len(daemon.recorded()), len(drivers.calls("vaCreateContext"))
    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: keyframes(daemon) == 2, "a keyframe")
    daemon.stop()
    assert len(drivers.calls("vaCreateContext")) == contexts
    frames = video.access_units(daemon.recording)
    key = video.keyframe_flags(daemon.recording).index(True, 1)
    assert before <= len(b"".join(frames[:key]))
    assert video.numbers(video.decode(b"".join(frames[key:]))) == [2]


def test_a_new_bitrate_costs_one_keyframe(producer, start):
    drivers, daemon = start("amd", {"fps": 15})
    producer.start_run(scene="motion", rate=15)
    wait_for_setting(drivers, "bitrate", lambda bitrate: bitrate == 20e6)
    next_frames(daemon, 3)
    assert daemon.command("bitrate", "100k").returncode == 0
    wait_for_setting(drivers, "bitrate", lambda bitrate: bitrate == 100e3)
    next_frames(daemon, 2)
    assert next_frames(daemon, 15) <= 1.1 * 100e3 / 15
    assert keyframes(daemon) == 2


@pytest.mark.parametrize("settings", [{"bitrate": "1000M", "fps": 1000}, {"fps": "1.0001"},
                                      {"bitrate": "100k", "fps": 1000}], ids=str)
def test_extreme_rates_fit_the_drivers_fields(producer, start, settings):
    _, daemon = start("intel", settings)
    producer.send(1)
    daemon.wait_for_picture(lambda picture: picture.size == SIZE)


def test_starved_frames_get_the_budget_of_the_measured_rate(producer, start):
    drivers, daemon = start("amd", {"fps": 240, "bitrate": "200k"})
    producer.start_run(scene="motion", rate=40)
    wait_for_setting(drivers, "fps", lambda fps: fps == 240)
    wait_for_setting(drivers, "fps", lambda fps: fps < 100)
    producer.stop_run()
    producer.start_run(scene="motion", rate=240)
    wait_for_setting(drivers, "fps", lambda fps: fps == 240)


def test_a_slow_source_with_bits_to_spare_gets_no_keyframes(producer, start):
    _, daemon = start("amd", {"fps": 240})
    producer.run(90, rate=30, patience=30)
    daemon.wait_for_number(90)
    assert keyframes(daemon) == 1


def test_a_fixed_quantiser_follows_the_ceiling_and_sharpens(producer, start):
    drivers, daemon = start("intel-cqp", {"bitrate": "100k"})
    producer.start_run(scene="motion")
    wait_for_setting(drivers, "qp", lambda qp: qp > 36)
    producer.stop_run()
    assert daemon.command("bitrate", "20M").returncode == 0
    producer.send(tiles())
    wait_for_setting(drivers, "qp", lambda qp: qp <= 20)
    daemon.wait_for_rgb(tiles())


BAD_INPUT = {
    "no node": ("", {}, "no render node .*--device /dev/dri"),
    "no permission": ("denied", {}, "renderD128: Permission denied: join the render group"),
    "no driver": ("driverless", {}, r"no VA driver .*\(virtio_gpu\).*install mesa-va-drivers"),
    "broken driver": ("intel", {"fail": f"vaInitialize={OPERATION_FAILED}"},
                      "iHD_drv_video.so init failed: install intel-media-va-driver"),
    "no encoder": ("decoder", {}, r"\(stand-in\) has no H.264 encoder: .*install"),
    "nvidia": ("nvidia", {}, "NVIDIA card.* nvenc"),
    "two nodes": ("denied,decoder", {}, "renderD128: Permission.*; /dev/dri/renderD129 .* no H"),
    "too large": ("amd", {"vaapi_max_size": 384},
                  r"400x192 is too large: set \[video\] size to 384x384 or less"),
    "no frame": ("intel-both", {"fail": f"vaEndPicture={OPERATION_FAILED}"},
                 r"end picture.*\(operation failed\): update the VA driver"),
}
bad_input = pytest.mark.parametrize("gpus, options, reason", BAD_INPUT.values(), ids=BAD_INPUT)


@bad_input
def test_bad_input_is_named_and_software_takes_over(start_producer, start, gpus, options, reason):
    producer = start_producer(WIDE)
    _, daemon = start(gpus, AUTO, **options)
    show(producer, daemon, 1)
    status = daemon.status()
    assert status["encoder"] == "software"
    assert re.search(reason, status["skipped"]["vaapi"])
    assert all(line.startswith("punktd: ") for line in daemon.log.splitlines())


@bad_input
def test_bad_input_ends_a_forced_vaapi(start_producer, start, gpus, options, reason):
    producer = start_producer(WIDE)
    _, daemon = start(gpus, **options)
    if "vaapi_max_size" in options:  # the rest is known before any frame
        producer.send(1)
    assert daemon.wait_for_exit() == 1
    assert re.search(reason, daemon.log)


def test_a_size_that_is_too_small_is_named(start_producer, start):
    _, daemon = start("amd", AUTO)
    start_producer((32, 32)).send(tiles(size=(32, 32)))
    daemon.wait_for_rgb(tiles(size=(32, 32)))
    assert "32x32 is too small: set [video] size to 64x64" in daemon.status()["skipped"]["vaapi"]


def test_a_gpu_index_without_a_node_is_named(producer, start):
    _, daemon = start("amd", {**AUTO, "gpu": 3})
    show(producer, daemon, 1)
    assert "renderD131: check [video] gpu" in daemon.status()["skipped"]["vaapi"]


@pytest.mark.parametrize("gpus, loaded", [("", False), ("amd", True)])
def test_libavcodec_is_loaded_only_by_an_engine_with_a_render_node(producer, start, gpus, loaded):
    _, daemon = start(gpus, AUTO)
    show(producer, daemon, 1)
    pids = [daemon.process.pid, daemon.status()["engine_pid"]]
    maps = [Path(f"/proc/{pid}/maps").read_text() for pid in pids]
    assert ["libavcodec" in each for each in maps] == [False, loaded]


@pytest.mark.parametrize("gpus, fault", [
    ("amd", "vaCreateImage=2"), ("amd", "vaPutImage=2"), ("amd", "vaBeginPicture=1"),
    ("intel", "vaEndPicture=24"), ("intel", "vaSyncBuffer=1"), ("intel", "vaSyncBuffer=hang")])
def test_a_failure_in_mid_stream_is_outlived(producer, start, gpus, fault):
    drivers, daemon = start(gpus, AUTO, fail=fault, on_cue=True)
    daemon.restarts_expected = True
    show(producer, daemon, 1)
    drivers.strike()
    producer.start_run(first=2, rate=20)
    daemon.wait_for(lambda status: status["engine_restarts"])
    wait_until(lambda: keyframes(daemon) > 1, "the new engine's keyframe")
    assert daemon.status()["encoder"] == "vaapi"
    daemon.stop()
    numbers = video.numbers(video.decode(daemon.recording))
    assert len(numbers) > 1 and numbers == sorted(numbers)


@both_vendors
def test_new_sizes_and_bitrates_leak_nothing(producer, start, gpus):
    """The stand-in aborts when a display is closed that still has objects."""
    drivers, daemon = start(gpus)

    def files_after(seeds):
        for seed in seeds:
            size = [(128, 96), SIZE][seed % 2]
            producer.offer(size=size)
            producer.send(tiles(seed, size))
            daemon.wait_for_rgb(tiles(seed, size))
            bitrate = [5, 30][seed % 2]
            assert daemon.command("bitrate", f"{bitrate}M").returncode == 0
            assert daemon.command("keyframe").returncode == 0
            wait_for_setting(drivers, "bitrate", lambda told: told == bitrate * 1e6)
        return open_files(daemon.status()["engine_pid"])

    producer.wait_for_consumer()
    first = files_after(range(2))
    assert files_after(range(2, 6)) <= first
    assert len(drivers.calls("vaInitialize")) == len(drivers.calls("vaTerminate")) + 1
