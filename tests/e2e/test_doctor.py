"""What `punktd doctor` and `punktd bench` print and return, over working and broken drivers."""

import getpass
import re
import socket
from collections import namedtuple

import pytest

from harness import TOOLS
from patterns import tiles
from standin.vaapi import with_gpus

pytest_plugins = ["standin.fixtures"]
pytestmark = pytest.mark.usefixtures("no_other_drivers")

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
NEW_MESA = TOOLS / "guest" / "usr"

# `ok` and `no` map each subject with that verdict to its text.
Report = namedtuple("Report", "code text ok no")


@pytest.fixture
def run(bare_desktop):
    def run_command(command, env, *options, **video):
        config = bare_desktop.new_path("host", ".conf")
        config.write_text("[video]\n" + "".join(f"{key} = {video[key]}\n" for key in video))
        env = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/dev/null", **env}
        return bare_desktop.run([bare_desktop.punktd, "--config", config, command, *options], env,
                                120)
    return run_command


@pytest.fixture
def doctor(run):
    def examine(env, *options, **video):
        result = run("doctor", env, *options, **video)
        findings = ({subject.strip(): text for subject, text in
                     re.findall(rf"(?m)^  {verdict}   (.{{20}}) (.*)", result.stdout)}
                    for verdict in ("ok", "no"))
        return Report(result.returncode, result.stdout, *findings)
    return examine


def working_pairs(report):
    return {subject for subject in report.ok if " from " in subject}


def test_without_a_gpu_software_works_and_the_rest_has_a_cause(doctor):
    report = doctor(NO_GPU)
    assert (report.code, working_pairs(report)) == (0, {"software from cpu"})
    assert "not decoded" not in report.text
    assert re.search("libcuda|CUDA finds no device", report.no["nvenc"])
    assert re.search("render node|VA driver", report.no["vaapi"])
    for route in ["vulkan", "egl"]:
        assert "install the GPU's driver" in report.no[f"software from {route}"]
    assert "There is no desktop to show yet" in report.text
    assert report.text.endswith("punktd can stream with encoder = auto and route = auto.\n")


@pytest.mark.parametrize("key, value", [("encoder", "nvenc"), ("route", "vulkan")])
def test_it_exits_1_when_the_forced_choice_cannot_work(doctor, key, value):
    report = doctor(NO_GPU, **{key: value})
    assert report.code == 1
    assert re.search(f"punktd cannot stream with .*{key} = {value}", report.text)


def test_nvenc_is_taken_through_a_new_bitrate_and_sharpening(standins, doctor):
    drivers = standins()
    report = doctor(drivers.env, encoder="nvenc")
    assert report.code == 0
    assert report.ok["nvenc from upload"] == "Stand-in GPU 0"
    assert report.ok["nvenc from cpu"].endswith("through host memory")
    told = {(call.notes["bitrate"], call.notes["fps"])
            for call in drivers.calls("nvEncReconfigureEncoder")}
    assert told >= {("9000000", "30"), ("9000000", "3.375")}


@pytest.mark.parametrize("codec, chroma, depth", [("hevc", 444, 10), ("av1", 420, 10)])
def test_it_examines_the_configured_format_and_lists_the_others(standins, doctor, codec, chroma,
                                                                depth):
    report = doctor(standins(nvenc_codecs=2).env, codec=codec, chroma=chroma, depth=depth)
    assert report.code == 0 and "not decoded" not in report.text
    assert "software from cpu" in report.ok
    assert ("nvenc from upload" in report.ok) == (codec == "hevc")
    assert re.search(r"nvenc +8-bit 4:2:0: h264 hevc; 8-bit 4:4:4: h264 hevc; 10-bit", report.text)
    assert re.search("software +" + "; ".join(["[-:\\w ]+: h264 hevc av1"] * 4), report.text)


def test_it_finds_the_card_that_the_daemon_would(standins, doctor):
    report = doctor(standins(cuda_devices=2, fail="nvEncOpenEncodeSessionEx=2@1").env)
    assert report.ok["nvenc from upload"] == "Stand-in GPU 1"


@pytest.mark.parametrize("gpus", ["amd", "intel"])
def test_vaapi_passes(standins, doctor, gpus):
    report = doctor(with_gpus(standins, gpus).env, encoder="vaapi")
    assert (report.code, "vaapi from cpu" in report.ok) == (0, True), report.text


@pytest.mark.skipif(not NEW_MESA.exists(), reason="needs the Mesa that `make guest` unpacks")
def test_it_makes_its_own_dmabuf_to_try_vulkan_with(doctor):
    report = doctor({**NO_GPU, "LD_LIBRARY_PATH": NEW_MESA / "lib" / "x86_64-linux-gnu",
                     "LD_PRELOAD": TOOLS / "unit" / "fake_udmabuf.so",
                     "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
                     "VK_ICD_FILENAMES": None,
                     "VK_DRIVER_FILES": next(NEW_MESA.glob("share/vulkan/icd.d/lvp_*")),
                     "VK_LAYER_PATH": TOOLS / "standin" / "layer",
                     "VK_INSTANCE_LAYERS": "VK_LAYER_PUNKTD_opaque_dmabuf"}, gpu=0)
    assert "software from vulkan" in working_pairs(report), report.text


@pytest.mark.parametrize("options, subject, cause", [
    ({"cuda_idle": 1}, "nvenc from upload",
     r"the first frame: the route's picture is wrong: at 16, 16, Y is \d+ instead of 219"),
    ({"nvenc_blank": 1}, "nvenc", "the first frame: the decoded picture is wrong: at 16, 16"),
    ({"fail": "cuLaunchKernel=crash"}, "nvenc from upload", r"the driver crashed \(Aborted\)"),
    ({"fail": "cuLaunchKernel=719@2"}, "nvenc from upload",
     "the second frame: cuLaunchKernel: CUDA_ERROR_LAUNCH_FAILED"),
    ({"fail": "nvEncReconfigureEncoder=8@2+"}, "nvenc", "a new bitrate: nvEncReconfigureEncoder"),
    ({"fail": "nvEncOpenEncodeSessionEx=2"}, "nvenc", "Stand-in GPU 0 has no NVENC"),
], ids=["wrong conversion", "wrong encode", "crash", "CUDA error", "NVENC error", "no NVENC"])
def test_a_broken_driver_is_caught_and_the_rest_is_still_tried(standins, doctor, options, subject,
                                                               cause):
    report = doctor(standins(**options).env, encoder="nvenc", route="upload")
    assert report.code == 1
    assert re.search(cause, report.no[subject])
    assert "software from cpu" in report.ok


@pytest.mark.parametrize("capabilities, enough", [
    (None, False), ("compute,utility", False), ("compute,video,graphics", True), ("all", True)])
def test_a_container_s_capabilities_are_judged(doctor, capabilities, enough):
    report = doctor({**NO_GPU, "NVIDIA_VISIBLE_DEVICES": "all",
                     "NVIDIA_DRIVER_CAPABILITIES": capabilities})
    text = (report.ok if enough else report.no)["container"]
    assert f"NVIDIA_DRIVER_CAPABILITIES is {capabilities or 'not set'}" in text


@pytest.mark.parametrize("variable, subject", [
    ("VK_DRIVER_FILES", "Vulkan ICD file"), ("VK_ICD_FILENAMES", "Vulkan ICD file"),
    ("__EGL_VENDOR_LIBRARY_FILENAMES", "EGL ICD file")])
def test_a_missing_icd_file_is_named(doctor, variable, subject):
    report = doctor({**NO_GPU, "VK_DRIVER_FILES": None, variable: "gone.json"})
    assert report.no[subject] == f"{variable} names no file that can be read"


def test_a_desktop_that_sends_no_dmabufs_is_named(producer, start_daemon, doctor):
    daemon = start_daemon(env=NO_GPU)
    producer.send(tiles())
    daemon.wait_for(lambda status: status["route"])
    assert "renders in software" in doctor(NO_GPU).no["desktop"]


def test_bench_times_each_pair_that_works(standins, run):
    result = run("bench", standins().env, size="192x128")
    assert result.returncode == 0
    assert result.stdout.startswith("192x128")
    rows = re.findall(r"(?m)^(\w+) +(\w+)((?: +\d+\.\d{3}){6})  \w", result.stdout)
    assert [row[:2] for row in rows] == [
        (encoder, route) for encoder in ("nvenc", "cuda", "software")
        for route in ("upload", "cpu")]
    for *_, figures in rows:
        times = [float(figure) for figure in figures.split()]
        assert all(p50 <= p99 for p50, p99 in zip(times[::2], times[1::2]))
        assert times[0] > 0 and times[4] > 0


def test_bench_leaves_out_a_pair_that_crashes(standins, run):
    result = run("bench", standins(fail="nvEncEncodePicture=crash@9").env, size="192x128")
    assert result.returncode == 0
    assert set(re.findall(r"(?m)^(\w+) +(?:upload|cpu) ", result.stdout)) == {"cuda", "software"}
    assert "punktd doctor says why" in result.stdout


def test_the_report_has_versions_and_each_pair_s_error_and_timings(standins, doctor):
    # The test cards fit, and a picture of the configured size does not.
    report = doctor(standins(nvenc_max_size=512).env, "--report", size="528x64")
    assert report.code == 0
    for subject in ["punktd", "system", "Linux", "PipeWire", "FFmpeg", "NVENC"]:
        assert re.search(rf"(?m)^ +{subject}  +.*\d", report.text.split("\n\n")[0])
    for pair in ["cuda from upload", "cuda from cpu", "software from cpu"]:
        found = re.search(rf"{pair} .*; decoded colours off by (\d) of 255\n +at 528x64 +"
                          r"convert [\d.]+ ms \(p99 [\d.]+\), encode ([\d.]+) ms", report.text)
        assert int(found[1]) <= 6 and float(found[2]) > 0
    assert re.search("ok   nvenc from upload .*\n  no     at 528x64 .*not 528x64", report.text)


def test_the_report_names_no_secret_person_or_machine(bare_desktop, run):
    user, host = getpass.getuser(), socket.gethostname()
    private = ["rtmps://live.example.org/app/key", "192.0.2.17", "2001:db8::17", "/srv/tenant/lib",
               "GPU-01234567-89ab-cdef-0123-456789abcdef", "tcp:host=desk.example.org", user, host]
    public = "550.54.14 /dev/dri/renderD128 5.15.153.1-generic 4:2:0 and/or"
    home = bare_desktop.folder / "Ada Lovelace"
    home.mkdir()
    (home / "libcuda.so.1").write_text("not a library")
    # The doctor quotes the first variable, and the loader's complaint the second.
    env = {"NVIDIA_VISIBLE_DEVICES": "all", "LD_LIBRARY_PATH": home, "HOME": home, "USER": user,
           "NVIDIA_DRIVER_CAPABILITIES": " ".join([*private, public]), "PUNKTD_DEBUG": 1}
    result = run("doctor", env, "--report", "--set", f"push.url={private[0]}", size="64x64",
                 encoder="nvenc")
    assert (result.returncode, result.stderr) == (1, "")
    assert f"is [url] [address] [address] [path] GPU-[id] [address] [user] [host] {public}:" \
        in result.stdout
    assert "[path]: file too short" in result.stdout
    assert not re.search(f"Lovelace|example|{bare_desktop.folder.name}", result.stdout)
