"""Frames for other CUDA programs, through the stand-in's IPC into a second process."""

import contextlib
import os
import signal
import socket
import stat
import time

import pytest

from harness import BUILD, formats, video, wait_until
from harness.processes import held, open_files
from harness.producer import arrow
from harness.reader import HEADER, Reader
from harness.daemon import STOP_LIMIT
from harness.stalls import retried, spoilable
from patterns import tiles
from test_cuda_loader import NO_DRIVER

pytest_plugins = ["standin.fixtures"]
pytestmark = pytest.mark.usefixtures("no_other_drivers")

ON_GPU = {"route": "upload", "encoder": "nvenc"}
ON_CPU = {"route": "cpu", "encoder": "software"}
BOTH = pytest.mark.parametrize("chain", [ON_GPU, ON_CPU], ids=["cuda slots", "host slots"])
# Its frames need a larger buffer than those of the usual size.
LARGE = (1920, 800)


class Sharing:
    """A daemon that shares frames, and its stand-ins."""

    def __init__(self, drivers, daemon, readers):
        self.drivers, self.daemon, self._readers = drivers, daemon, readers

    def connect(self):
        reader = Reader(self.daemon, self.drivers.env)
        return self._readers.enter_context(contextlib.closing(reader))

    def wait_for_readers(self, count):
        return self.daemon.wait_for(lambda status: status["share"]["readers"] == count)

    def freed_buffers(self):
        """For each, whether a reader still had it mapped."""
        return [call.notes["mapped"] == "1" for call in self.drivers.calls("cuMemFree")
                if "mapped" in call.notes]

    def reload(self, old, new):
        self.daemon.config.write_text(self.daemon.config.read_text().replace(old, new))
        assert self.daemon.command("reload").returncode == 0


@pytest.fixture
def start(standins, start_daemon):
    with contextlib.ExitStack() as readers:
        def start_sharing(chain=ON_GPU, drivers=(), **sections):
            drivers = standins(**dict(drivers))
            daemon = start_daemon(env=drivers.env, video=chain, share={"cuda": "yes"}, **sections)
            return Sharing(drivers, daemon, readers)
        yield start_sharing


def reading(sharing, producer, number=1):
    """A reader that holds a frame with this number, which the recording has too."""
    producer.send(number)
    sharing.daemon.wait_for_number(number)
    reader = sharing.connect()
    reader.read_until(number)
    return reader


@pytest.mark.parametrize("route", ["upload", "cpu"])
@pytest.mark.parametrize("encoder", ["nvenc", "software"])
def test_a_new_reader_gets_the_still_screen_and_then_its_changes(producer, start, route, encoder):
    sharing = start({"route": route, "encoder": encoder, "gpu": 1}, {"cuda_devices": 2})
    before = time.monotonic_ns()
    producer.send(tiles())
    sharing.daemon.wait_for_rgb(tiles())
    reader = sharing.connect()
    assert video.worst_block(reader.next_picture(), video.expected(tiles())) <= 1
    frame, status = reader.frame, sharing.daemon.status()
    assert (frame.width, frame.height, frame.depth, frame.chroma, frame.matrix) == (
        320, 192, 8, 420, 709)
    assert (frame.engine, frame.gpu) == (status["engine_pid"], b"\xab" * 15 + b"\1")
    assert before < frame.time < time.monotonic_ns()
    path = producer.desktop.runtime / "punktd" / "default.cuda"
    assert status["share"] == {"socket": str(path), "readers": 1, "error": None}

    producer.move_cursor((101, 57), bitmap=arrow())
    wanted = video.expected(video.with_cursor(tiles(), arrow(), (101, 57)))
    assert video.worst_block(reader.next_picture(), wanted) <= 2
    assert (reader.frame.number, reader.frame.handle) == (frame.number + 1, frame.handle)
    assert [call.pid for call in sharing.drivers.calls("cuCtxCreate")].count(frame.engine) == 1


@BOTH
def test_a_stuck_reader_keeps_its_frame_and_holds_up_nobody(producer, start, chain):
    sharing = start(chain)
    stuck = reading(sharing, producer)
    quick = [sharing.connect(), sharing.connect()]
    producer.start_run(frames=100, rate=200, first=2, patience=10)
    seen = quick[0].read_until(101)
    assert seen == sorted(set(seen))
    assert quick[1].read_until(101)
    producer.finish_run()
    sharing.daemon.wait_for_number(101)
    assert not stuck.has_message() and video.number(stuck.picture()) == 1
    assert stuck.read_until(101) == [101]


@pytest.mark.parametrize("chroma, depth", [(444, 8), (420, 10), (444, 10)])
def test_frames_have_the_streams_chroma_and_depth(producer, start, chroma, depth):
    coding = formats.Coding("hevc", chroma, depth)
    sharing = start({**ON_GPU, **coding._asdict()}, record={"path": "stream.hevc"})
    reader = sharing.connect()
    producer.send(tiles())
    picture = reader.next_picture()
    assert (reader.frame.chroma, reader.frame.depth) == (chroma, depth)
    assert formats.distance(picture, tiles() / 255, coding._replace(depth=8)) <= 1


def test_slots_of_every_format_and_memory_are_copied_whole(standins, bare_desktop):
    result = bare_desktop.run([BUILD / "tests" / "unit" / "test_share", "slots_*"], standins().env)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASSED  ] 1 test" in result.stdout + result.stderr


def test_readers_who_wait_together_share_one_upload(producer, start):
    sharing = start(ON_CPU)
    readers = [reading(sharing, producer), sharing.connect()]
    readers[1].receive()
    for reader in readers:
        reader.release()
    sharing.connect().receive()  # by which time the two have been heard
    before = len(sharing.drivers.calls("cuMemcpy2DAsync"))
    producer.send(2)
    for reader in readers:
        reader.receive()
        assert video.number(reader.picture()) == 2
    copies = sharing.drivers.calls("cuMemcpy2DAsync")[before:]
    assert [copy.notes["from"] for copy in copies] == ["pageable", "device"]


def test_capture_goes_on_over_a_slow_copy_which_is_then_made_again(desktop, producer, start):
    gate = desktop.folder / "gate"
    sharing = start(ON_CPU, {"cuda_gate": gate})
    reader = reading(sharing, producer)
    reader.release()
    gate.touch()
    producer.send(2)
    wait_until(lambda: gate.stat().st_size, "the copy to be half done")
    for number in (3, 4, 5):
        producer.send(number)
        sharing.daemon.wait_for_number(number)
    gate.unlink()
    reader.read_until(5)


def test_nothing_is_copied_or_kept_while_nobody_reads(producer, start):
    sharing = start(ON_CPU)
    producer.run(5)
    status = sharing.daemon.wait_for_count("captured", 1)
    assert sharing.drivers.calls() == []
    processes = (sharing.daemon.process.pid, status["engine_pid"])

    def come_and_go(number):
        reading(sharing, producer, number).close()
        sharing.wait_for_readers(0)
        wait_until(lambda: len(sharing.drivers.calls("cuCtxDestroy")) == number - 10, "the GPU")

    come_and_go(11)
    files = [open_files(pid) for pid in processes]
    come_and_go(12)
    assert sharing.freed_buffers() == [False, False]
    wait_until(lambda: all(open_files(pid) <= count for pid, count in zip(processes, files)),
               "descriptors to be closed")


def test_a_reader_alone_has_frames_captured_but_not_encoded(producer, start):
    sharing = start(record={"path": None})
    daemon = sharing.daemon
    producer.send(1)
    daemon.wait_for(lambda status: status["state"] == "idle")
    reader = sharing.connect()
    daemon.send_over_new_link(producer, 2)
    reader.read_until(2)
    before = daemon.wait_for(lambda status: status["state"] == "streaming")["frames"]
    for number in (3, 4, 5):
        producer.send(number)
        reader.read_until(number)
    after = daemon.wait_for_count("captured", before["captured"] + 3)["frames"]
    assert (after["encoded"], after["dropped"]) == (before["encoded"], 0)
    reader.close()
    daemon.wait_for(lambda status: status["state"] == "idle" and not status["engine_pid"])


@BOTH
def test_a_new_size_waits_for_the_lease_and_frees_nothing_that_is_mapped(producer, start, chain):
    sharing = start(chain)
    reader = reading(sharing, producer)
    producer.offer(size=LARGE)
    sharing.daemon.send_over_new_link(producer, 2)
    sharing.daemon.wait_for_number(2)
    old = reader.frame
    assert video.number(reader.picture()) == 1
    reader.read_until(2)
    assert (reader.frame.width, reader.frame.height) == LARGE and reader.frame.handle != old.handle
    assert sharing.freed_buffers() == []
    reader.release()
    assert wait_until(sharing.freed_buffers, "the old buffer to go") == [False]


@retried
def test_a_lease_outlives_the_context_that_the_engine_leaves(start_producer, start):
    # NVENC refuses the new size, so the engine takes its chain apart.
    producer, sharing = start_producer(), start({}, {"nvenc_max_size": 1024})
    reader = reading(sharing, producer)
    assert sharing.daemon.status()["encoder"] == "nvenc"
    producer.offer(size=LARGE)
    sharing.daemon.send_over_new_link(producer, 2)
    sharing.daemon.wait_for_number(2)
    assert sharing.daemon.status()["encoder"] != "nvenc"
    assert video.number(reader.picture()) == 1
    reader.read_until(2)
    reader.close()
    engine = reader.frame.engine
    sharing.wait_for_readers(0)
    wait_until(lambda: len(sharing.freed_buffers()) == 2, "both buffers to go")
    sharing.daemon.stop()
    producer.stop()
    calls = [call.name for call in sharing.drivers.calls("cuCtx(Create|Destroy)")
             if call.pid == engine]
    with spoilable(STOP_LIMIT / 2):
        assert calls.count("cuCtxCreate") == calls.count("cuCtxDestroy")


@pytest.mark.parametrize("how", ["killed", "reloaded"])
def test_readers_go_on_with_the_next_engine(producer, start, how):
    sharing = start({**ON_GPU, "gpu": "auto"})
    holding, asking = reading(sharing, producer), sharing.connect()
    asking.receive()
    asking.release()
    old = holding.frame
    if how == "killed":
        sharing.daemon.restarts_expected = True
        os.kill(old.engine, signal.SIGKILL)
    else:
        sharing.reload("gpu = auto", "gpu = 0")
    status = sharing.daemon.wait_for(lambda status: status["engine_pid"] not in (None, old.engine))
    sharing.daemon.send_over_new_link(producer, 2)
    assert asking.receive().engine == status["engine_pid"]
    assert video.number(asking.picture()) == 2
    assert video.number(holding.picture()) == 1 and sharing.freed_buffers() == []

    # Giving back the old engine's frame does not end the lease from the new one.
    holding.release(old)
    holding.receive()
    producer.send(3)
    asking.read_until(3)
    assert not holding.has_message() and video.number(holding.picture()) == 2
    holding.read_until(3)


def test_readers_that_send_nonsense_are_told_so_and_disconnected(producer, start):
    sharing = start()
    good = reading(sharing, producer)
    _, _, engine, number = good.frame[:4]
    release = HEADER.pack(1, 1, engine, number)
    for messages, reason in [
        ([b"hello"], "first 16 bytes"),
        ([release + b"\0"], "first 16 bytes"),
        ([bytes(100000)], "first 16 bytes"),
        ([HEADER.pack(2, 1, engine, number)], "speaks version 2"),
        ([HEADER.pack(1, 9, engine, number)], "type 9"),
        ([HEADER.pack(1, 1, 0, 0)], "frame 0, which it does not have"),
        ([HEADER.pack(1, 1, engine, number + 1)], "which it does not have"),
        ([HEADER.pack(1, 1, engine + 1, number)] * 1001, "frames of other engines"),
        ([release, release], "which it does not have"),
    ]:
        bad = sharing.connect()
        bad.receive()
        for message in messages:
            bad.socket.send(message)
        assert reason in bad.end()
        assert reason in sharing.daemon.log
        sharing.wait_for_readers(1)
    producer.send(2)
    good.read_until(2)


def test_a_reader_that_goes_on_talking_still_hears_why_it_is_sent_away(producer, start):
    sharing = start()
    reader = reading(sharing, producer)
    with held(reader.frame.engine):
        for message in (b"hello", b"hello again"):
            reader.socket.send(message)
    sharing.wait_for_readers(0)
    assert "first 16 bytes" in reader.end()


def test_sixteen_readers_are_served_and_the_next_is_told_the_limit(producer, start):
    sharing = start()
    readers = [reading(sharing, producer)] + [sharing.connect() for _ in range(15)]
    assert len({reader.frame or reader.receive() for reader in readers}) == 16
    assert "16 readers already" in sharing.connect().end()
    readers[0].close()
    sharing.wait_for_readers(15)
    sharing.connect().read_until(1)


def test_a_program_that_connects_over_and_over_does_not_cost_the_engine(producer, start):
    sharing = start()
    reader = reading(sharing, producer)
    path = sharing.daemon.status()["share"]["socket"]
    with held(reader.frame.engine):
        for _ in range(600):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as visitor:
                visitor.connect(path)
    engine = reader.frame.engine
    producer.send(2)
    reader.read_until(2)
    assert reader.frame.engine == engine


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to be another user")
def test_another_user_is_refused_even_if_the_files_let_them_in(desktop, start):
    path = start().daemon.status()["share"]["socket"]
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    os.chmod(path, 0o666)
    for folder in (desktop.folder, desktop.runtime, desktop.runtime / "punktd"):
        folder.chmod(0o711)
    program = ("import os, socket; os.setuid(65534); s = socket.socket(1, socket.SOCK_SEQPACKET); "
               f"s.connect({path!r}); print(s.recv(1024))")
    assert "only with the user who runs" in desktop.run(["/usr/bin/python3", "-c", program]).stdout


def test_a_reload_switches_sharing_off_and_on_and_spares_the_lease(producer, start):
    sharing = start()
    reader = reading(sharing, producer)
    path = sharing.daemon.status()["share"]["socket"]
    sharing.reload("cuda = yes", "cuda = no")
    assert "switched off" in reader.end()
    assert sharing.daemon.status()["share"] == {"socket": None, "readers": 0, "error": None}
    assert not os.path.exists(path)
    sharing.reload("cuda = no", "cuda = yes")
    second = reading(sharing, producer, 2)
    assert video.number(reader.picture()) == 1
    sharing.daemon.stop()
    assert "has stopped" in second.end() and not os.path.exists(path)
    assert video.number(second.picture()) == 2


@pytest.mark.parametrize("drivers, reason", [
    pytest.param({"names": []}, "libcuda.so.1: cannot open", marks=NO_DRIVER),
    ({"names": ["cuda-bare"]}, "no symbol cuIpcGetMemHandle"),
    ({"fail": "cuInit=803"}, "cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
])
def test_the_reader_and_the_status_are_told_why_it_cannot_work(producer, start, drivers, reason):
    sharing = start(ON_CPU, drivers)
    if drivers.get("names") == []:
        sharing.daemon.wait_for_log("cannot share frames: libcuda")
    producer.send(1)
    assert reason in sharing.connect().end()
    sharing.daemon.wait_for(lambda status: reason in (status["share"]["error"] or ""))
    producer.send(2)
    sharing.daemon.wait_for_number(2)


def test_each_call_that_fails_sends_one_reader_away_and_leaves_nothing_behind(producer, start):
    calls = ["cuInit", "cuDeviceGet", "cuCtxCreate", "cuCtxGetStreamPriorityRange",
             "cuStreamCreateWithPriority", "cuMemAlloc", "cuIpcGetMemHandle", "cuMemcpy2DAsync"]
    sharing = start(ON_CPU, {"fail": ",".join(f"{call}=2@1" for call in calls)})
    producer.send(1)
    for call in calls:
        assert f"{call}: CUDA_ERROR_OUT_OF_MEMORY" in sharing.connect().end()
    sharing.daemon.wait_for(lambda status: calls[-1] in (status["share"]["error"] or ""))
    reader = sharing.connect()
    reader.read_until(1)
    sharing.daemon.wait_for(lambda status: status["share"]["error"] is None)


def test_a_copy_that_hangs_costs_the_engine_but_not_the_reader(producer, start):
    sharing = start(ON_CPU, {"fail": "cuStreamSynchronize=hang", "on_cue": True})
    sharing.daemon.restarts_expected = True
    reader = reading(sharing, producer)
    sharing.drivers.strike()
    reader.release()
    producer.send(2)
    sharing.daemon.wait_for_log("replacing the engine: hung: a frame was not copied")
    sharing.daemon.send_over_new_link(producer, 3)
    reader.receive()
    assert video.number(reader.picture()) == 3
