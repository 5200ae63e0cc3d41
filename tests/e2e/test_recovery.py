"""What is missing is waited for, and what dies is replaced."""

import os
import signal
import time

import pytest

from harness import video, wait_until
from harness.processes import cpu_share, freeze, is_alive, open_files, thread_stopped
from harness.producer import Producer
from patterns import SIZE, tiles


def assert_one_recording(daemon, numbers):
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == numbers


def test_pipewire_and_then_the_node_are_waited_for(bare_desktop, daemon):
    daemon.wait_for_detail("PipeWire", state="waiting")
    assert cpu_share(daemon.process.pid) < 0.2
    bare_desktop.start_bus()
    bare_desktop.start_pipewire()
    daemon.wait_for_detail("screen", state="waiting")
    Producer(bare_desktop).send(1)
    daemon.wait_for_number(1)


def test_no_other_node_is_ever_recorded(start_producer, daemon):
    others = [start_producer(name=name) for name in ["camera", "screen2"]]
    for number in [1, 2]:
        daemon.wait_for_detail("screen", state="waiting")
        assert not others[0].state(timeout=0.5)["negotiations"]
        screen = start_producer()
        screen.send(number)
        daemon.wait_for_number(number)
        screen.stop()
    assert [other.state()["negotiations"] for other in others] == [0, 0]
    assert_one_recording(daemon, [1, 2])


def test_a_restart_of_pipewire_is_outlived(desktop, start_producer, daemon):
    first = start_producer()
    first.send(1)
    daemon.wait_for_number(1)
    desktop.stop_pipewire()
    daemon.wait_for_detail("PipeWire", state="waiting")
    assert cpu_share(daemon.process.pid) < 0.2
    desktop.start_pipewire()
    start_producer().send(2)
    daemon.wait_for_number(2)
    assert_one_recording(daemon, [1, 2])


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_failed_engine_is_replaced_in_the_same_file(producer, daemon, fault):
    daemon.restarts_expected = True
    producer.run(5, patience=30)
    daemon.wait_for_number(5)
    before = daemon.wait_for_count("captured", 5)
    os.kill(before["engine_pid"], fault)
    daemon.wait_for_detail("first picture", state="waiting")
    daemon.send_over_new_link(producer, 6)
    daemon.wait_for_number(6)

    assert daemon.wait_for_count("captured", 6)["engine_restarts"] == 1
    assert not is_alive(before["engine_pid"])
    daemon.stop()
    numbers = [video.number(picture) for picture in video.decode(daemon.recording)]
    assert numbers == sorted(numbers)
    assert video.keyframe_flags(daemon.recording)[numbers.index(6)]


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
@pytest.mark.parametrize("how, code", [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)],
                         ids=["SIGTERM", "SIGKILL"])
def test_the_engine_never_outlives_the_daemon(producer, daemon, how, code, stopped):
    producer.send(1)
    engine = daemon.wait_for_count("encoded", 1)["engine_pid"]
    if stopped:
        freeze(engine)
    daemon.process.send_signal(how)
    assert daemon.wait_for_exit() == code
    wait_until(lambda: not is_alive(engine), "the engine's end")


def test_renegotiation_leaks_no_descriptors(producer, daemon):
    def files_after(changes):
        for size in [(128, 96), SIZE] * changes:
            producer.offer(size=size)
            producer.send(tiles(changes, size))
        daemon.wait_for_rgb(tiles(changes))
        return open_files(daemon.status()["engine_pid"])

    producer.wait_for_consumer()
    first = files_after(1)
    assert files_after(10) <= first


def test_no_frame_is_lost_after_the_whole_pool_was_held(start_producer, start_cpu_daemon):
    producer, daemon = start_producer(buffers=4), start_cpu_daemon(env={"PUNKTD_DEBUG": 1})
    producer.send(1)
    daemon.wait_for_number(1)
    with thread_stopped(daemon.status()["engine_pid"]):
        producer.run(12, rate=30, first=2)  # those that find no buffer are left out
    daemon.wait_for_log(r"(?s)a picture was lost.*stream: streaming")
    daemon.send_over_new_link(producer, 99)
    daemon.wait_for_number(99)


def test_a_source_that_falls_still_keeps_its_link(start_producer, daemon):
    producer = start_producer(buffers=4)
    link = producer.wait_for_consumer()["negotiations"]
    for number in range(1, 7):
        producer.send(number)
        daemon.wait_for_number(number)
        time.sleep(0.2)  # twice as long as a jam has to last
    assert producer.wait_for_consumer()["negotiations"] == link
