"""Numbers that point outside their memory are refused and counted, and the stream goes on."""

from harness import video
from harness.producer import STALE, arrow
from patterns import SIZE, tiles

WIDTH, HEIGHT = SIZE
INT_MAX, UINT_MAX = 2**31 - 1, 2**32 - 1

BUFFERS = [
    {"chunk_offset": 4},
    {"chunk_offset": UINT_MAX - 3},
    {"chunk_stride": WIDTH * 4 + 4},
    {"chunk_stride": WIDTH * 4 - 4},
    {"chunk_stride": -WIDTH * 4},
    {"chunk_stride": INT_MAX - 3},
    {"crop": (2, 0, WIDTH, HEIGHT)},
    {"crop": (0, -2, WIDTH, HEIGHT)},
    {"crop": (INT_MAX, 0, 64, 64)},
    {"crop": (64, 64, UINT_MAX, UINT_MAX)},
]
DAMAGE = [(WIDTH - 8, 0, 16, 16), (0, HEIGHT, 16, 16), (-8, 0, 16, 16), (INT_MAX, INT_MAX, 16, 16),
          (16, 16, UINT_MAX, UINT_MAX)]
CURSORS = [
    {"claim_size": (24, 100000)},
    {"claim_size": (1025, 1), "claim_stride": 4100},
    {"claim_size": (UINT_MAX, UINT_MAX)},
    {"claim_stride": 24 * 4 - 4},
    {"claim_stride": INT_MAX},
    {"claim_stride": -24 * 4},
    {"claim_bitmap_offset": UINT_MAX - 7},
    {"claim_pixels_offset": UINT_MAX - 7},
    {"claim_pixels_offset": 384 * 384 * 4},
]


def test_a_lying_buffer_is_ignored(producer, daemon):
    producer.send(1)
    daemon.wait_for_number(1)
    for count, lie in enumerate(BUFFERS, 1):
        producer.send(STALE, **lie)
        assert daemon.wait_for_count("refused", count)["frames"]["refused"] == count, lie
    producer.send(2)
    daemon.wait_for_number(2)
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2]


def test_what_a_refused_buffer_changed_is_not_lost(producer, daemon):
    producer.send(tiles(1))
    producer.send(tiles(2), chunk_offset=4)
    producer.send(tiles(2), damage=[(0, 0, 2, 2)])
    daemon.wait_for_rgb(tiles(2))


def test_memory_that_is_smaller_than_it_claims_is_not_read(start_producer, daemon):
    producer = start_producer(maxsize=WIDTH * HEIGHT * 16)
    producer.send(STALE, chunk_offset=WIDTH * HEIGHT * 8)
    daemon.wait_for_count("refused", 1)
    producer.offer(format="RGBx", maxsize=None)
    producer.send(1)
    daemon.wait_for_number(1)


def test_a_link_whose_buffers_have_no_memory_is_replaced(start_producer, daemon):
    producer = start_producer(hollow=True)
    daemon.send_over_new_link(producer, 1)
    daemon.wait_for_number(1)
    assert producer.state()["negotiations"] > 1


def test_memory_that_shrinks_costs_an_engine_and_nothing_else(start_producer, start_cpu_daemon):
    producer = start_producer(unsealed=True)
    daemon = start_cpu_daemon(env={"ASAN_OPTIONS": "handle_sigbus=0"})
    daemon.restarts_expected = True
    producer.send(1)
    for count in [1, 2, 3]:
        daemon.wait_for_number(count)
        producer.send(STALE, shrink=True)
        daemon.wait_for(lambda status: status["engine_restarts"] == count
                        and "first picture" in status["detail"])
        daemon.send_over_new_link(producer, count + 1)
    daemon.wait_for_number(4)
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [1, 2, 3, 4]
    assert "Bus error" in daemon.log


def test_lying_damage_counts_as_the_whole_picture(producer, daemon):
    producer.send(tiles())
    for count, lie in enumerate(DAMAGE, 1):
        producer.send(tiles(count), damage=[(0, 0, 2, 2), lie])
        daemon.wait_for_rgb(tiles(count))
        assert daemon.wait_for_count("refused", count)["frames"]["refused"] == count, lie


def test_a_lying_cursor_is_ignored_and_its_picture_is_not(producer, daemon):
    producer.send(tiles(), cursor=(50, 50), bitmap=arrow(40))
    for count, lie in enumerate(CURSORS, 1):
        producer.send(tiles(count), cursor=(50, 50), bitmap=arrow(24), **lie)
        assert daemon.wait_for_count("refused", count)["frames"]["refused"] == count, lie
    daemon.wait_for_rgb(video.with_cursor(tiles(len(CURSORS)), arrow(40), (50, 50)))
