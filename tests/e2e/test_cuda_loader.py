"""Each way in which CUDA can be unusable has its own reason, and software takes over."""

import ctypes
import re

import pytest

from patterns import tiles

pytestmark = pytest.mark.usefixtures("no_other_drivers")


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


SECOND_GPU = "GPU-abababab-abab-abab-abab-ababababab01"
NO_DRIVER = pytest.mark.skipif(has_driver(), reason="libcuda is installed")

# The stand-ins' options, the [video] section, and the reason.
TROUBLES = pytest.mark.parametrize("options, video, reason", [
    pytest.param({"names": ["nvenc"]}, {}, r"libcuda\.so\.1: cannot open.*libcuda\.so: cannot open",
                 id="no library", marks=NO_DRIVER),
    pytest.param({"names": ["cuda-old", "nvenc"]}, {}, "no symbol cuStreamCreateWithPriority",
                 id="missing symbol"),
    pytest.param({"fail": "cuInit=803"}, {}, "cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
                 id="cuInit fails"),
    pytest.param({"fail": "cuInit=100"}, {}, "CUDA finds no device", id="cuInit finds no device"),
    pytest.param({"cuda_devices": 0}, {}, "CUDA finds no device", id="no device is counted"),
    pytest.param({}, {"gpu": 1}, "gpu names none of CUDA's 1 device", id="no such index"),
    pytest.param({}, {"gpu": SECOND_GPU}, "gpu names none of CUDA's 1 device", id="no such UUID"),
    pytest.param({"fail": "cuCtxCreate=2"}, {}, "cuCtxCreate: CUDA_ERROR_OUT_OF_MEMORY",
                 id="no context"),
    pytest.param({"fail": "cuStreamCreateWithPriority=2"}, {},
                 "cuStreamCreateWithPriority: CUDA_ERROR_OUT_OF_MEMORY", id="no stream"),
])


def stream(producer, daemon):
    producer.send(tiles())
    daemon.wait_for_rgb(tiles())
    return daemon.status()


@TROUBLES
def test_software_takes_over_and_says_why(standins, producer, start_daemon, options, video, reason):
    daemon = start_daemon(env=standins(**options).env, video=video)
    status = stream(producer, daemon)
    assert (status["route"], status["encoder"]) == ("cpu", "software")
    assert re.search(reason, status["skipped"]["nvenc"])
    assert re.search(reason, daemon.log)


@TROUBLES
def test_forced_nvenc_fails_even_with_no_source(standins, start_daemon, options, video, reason):
    daemon = start_daemon(env=standins(**options).env, video={"encoder": "nvenc", **video})
    assert daemon.wait_for_exit() == 1
    assert re.search(reason, daemon.log)


@pytest.mark.parametrize("gpu, ordinal", [("auto", "0"), (1, "1"), (SECOND_GPU, "1")])
def test_the_chosen_gpu_gets_the_context(standins, producer, start_daemon, gpu, ordinal):
    drivers = standins(cuda_devices=3)
    daemon = start_daemon(env=drivers.env, video={"gpu": gpu})
    assert stream(producer, daemon)["encoder"] == "nvenc"
    assert {call.notes["ordinal"] for call in drivers.calls("cuCtxCreate")} == {ordinal}


def test_auto_goes_on_to_the_card_that_has_nvenc(standins, producer, start_daemon):
    drivers = standins(cuda_devices=3, fail="nvEncOpenEncodeSessionEx=2@1")
    status = stream(producer, start_daemon(env=drivers.env))
    assert (status["route"], status["encoder"]) == ("upload", "nvenc")
    calls = [call for call in drivers.calls("cuCtxCreate") if call.pid == status["engine_pid"]]
    assert [call.notes["ordinal"] for call in calls] == ["0", "1"]


def test_optional_symbols_may_be_missing(standins, producer, start_daemon):
    daemon = start_daemon(env=standins(names=["cuda-bare", "nvenc"]).env)
    status = stream(producer, daemon)
    assert (status["route"], status["encoder"]) == ("upload", "nvenc")
    assert "no symbol cuMemHostRegister" in daemon.log


def test_kernels_that_do_not_load_leave_nvenc_to_the_cpu_route(standins, producer, start_daemon):
    daemon = start_daemon(env=standins(fail="cuModuleLoadData=222").env)
    status = stream(producer, daemon)
    assert (status["route"], status["encoder"]) == ("cpu", "nvenc")
    assert "CUDA_ERROR_UNSUPPORTED_PTX_VERSION" in status["skipped"]["upload"]


def test_the_daemon_itself_never_calls_the_driver(standins, producer, start_daemon):
    drivers = standins()
    daemon = start_daemon(env=drivers.env)
    engine = stream(producer, daemon)["engine_pid"]
    callers = {call.pid for call in drivers.calls()}
    assert engine in callers and daemon.process.pid not in callers
