"""Which frames are encoded, when, and with how many bits."""

import time

import pytest

from harness import video, wait_until
from harness.processes import cpu_share
from harness.stalls import retried, spoilable
from patterns import noise, tiles


def recorded_numbers(daemon, last, scene="numbered"):
    daemon.wait_for_number(last, scene)
    return video.numbers(video.pictures(daemon.recorded(), strict=False), scene)


def test_every_frame_comes_out_before_the_next_goes_in(producer, daemon):
    for number in range(1, 9):
        # Timestamps may be zero, or repeat.
        producer.send(number, pts=number // 4)
        daemon.wait_for_number(number)
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == list(range(1, 9))


def test_a_fast_source_with_two_buffers_is_never_torn_or_reordered(start_producer,
                                                                   start_cpu_daemon):
    daemon = start_cpu_daemon(video={"fps": 1000})
    producer = start_producer((640, 368), buffers=2)
    producer.start_run(rate=2000)
    wait_until(lambda: len(video.keyframe_flags(daemon.recorded())) >= 600, "600 frames")
    producer.stop_run()
    daemon.stop()
    numbers = video.numbers(video.pictures(daemon.recording))
    assert None not in numbers and numbers == sorted(numbers) and len(numbers) >= 500


@pytest.mark.alone
def test_a_faster_source_is_delivered_at_the_cap(patient_clock, producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"fps": 25})
    daemon.send_over_new_link(producer, 0)
    times = {frame.number: frame.time / 1e9
             for frame in producer.run(140, rate=70, patience=30)["frames"]}
    # The first few may go out early, and the last one late.
    shown = [times[n] for n in recorded_numbers(daemon, 140) if n in times][5:-1]
    assert (len(shown) - 1) / (shown[-1] - shown[0]) == pytest.approx(25, rel=0.02)
    daemon.wait_for_count("dropped", 50)


@pytest.mark.alone
def test_a_jittery_source_at_the_cap_loses_no_frame(patient_clock, producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"fps": 30})
    daemon.send_over_new_link(producer, 0)
    daemon.wait_for_number(0)
    producer.run(45, rate=29.97, jitter=0.008, patience=30)
    assert recorded_numbers(daemon, 45)[-45:] == list(range(1, 46))


def test_the_last_frame_of_a_capped_burst_is_not_lost(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"fps": 2})
    producer.run(20, rate=1000, patience=30)
    assert len(recorded_numbers(daemon, 20)) < 20


def test_a_still_picture_is_sharpened_and_then_costs_nothing(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"bitrate": "1M"})
    producer.send(1, scene="motion")
    status = daemon.wait_for_count("encoded", 2)
    assert cpu_share(daemon.process.pid, seconds=1.5) < 0.2
    daemon.stop()
    decoded, wanted = video.decode(daemon.recording), video.expected(producer.dump(1, "motion"))
    assert len(decoded) <= 4 and status["frames"]["captured"] == 1
    assert video.psnr(decoded[-1].y, wanted.y) > video.psnr(decoded[0].y, wanted.y) + 1


def test_overload_drops_frames_and_counts_them(start_producer, start_cpu_daemon):
    # A small change in a large picture is far more work to encode than to convert.
    daemon = start_cpu_daemon(video={"fps": 1000})
    start_producer(size=(2560, 1440)).run(60, rate=1000, scene="desktop", patience=30)
    numbers = recorded_numbers(daemon, 60, "desktop")
    shown = set(numbers)  # the last is encoded again, to sharpen it
    assert numbers == sorted(numbers) and len(shown) < 60
    daemon.wait_for(lambda status: status["frames"]["dropped"] == 60 - len(shown))


def bits_a_second(producer, daemon):
    """Of a second and a half of noise, which would take about 25M unrestrained."""
    before, start = len(daemon.recorded()), time.monotonic()
    for seed in range(90):
        producer.send(noise(seed))
        time.sleep(max(0, start + seed / 60 - time.monotonic()))
    return 8 * (len(daemon.recorded()) - before) / (time.monotonic() - start)


def test_noise_stays_under_the_ceiling_which_a_command_moves(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"bitrate": "4M"})

    @retried
    def exceed_the_next_ceiling():
        producer.send(tiles())
        daemon.wait_for_rgb(tiles())
        rate = bits_a_second(producer, daemon)
        # Beyond the rate, an encoder may spend what its buffer holds.
        assert rate < 4e6 * 1.1
        with spoilable(1, in_all=True):
            assert rate > 1e6 * 1.1

    exceed_the_next_ceiling()
    assert daemon.command("bitrate", "1M").returncode == 0
    daemon.wait_for(lambda status: status["bitrate"] == 1000000)
    assert bits_a_second(producer, daemon) < 1e6 * 1.1
    daemon.stop()
    assert video.keyframe_flags(daemon.recording).count(True) == 1
