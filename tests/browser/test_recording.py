"""A recorded stream, decoded through WebCodecs."""

from patterns import tiles

from . import pictures


def test_a_recording_has_the_right_colours(browser, start_producer, start_daemon):
    producer, daemon = start_producer(), start_daemon(video={"route": "cpu", "encoder": "software"})
    for seed in range(2):
        producer.send(tiles(seed, side=32))
        daemon.wait_for_rgb(tiles(seed, side=32))
    daemon.stop()
    decoded = pictures.decode(browser, daemon.recording)
    assert pictures.difference(decoded[-1], tiles(1, side=32)) <= pictures.TOLERANCE
