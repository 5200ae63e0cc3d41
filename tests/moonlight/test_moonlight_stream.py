"""The picture and the sound that a Moonlight client gets."""

from harness import video

from . import wire


def test_a_client_gets_the_picture(start_producer, start_host):
    producer, host = start_producer(), start_host()
    player = host.play()
    producer.start_run(rate=60)
    player.wait_for_frames(20)
    assert [frame.number for frame in player.frames[:20]] == list(range(1, 21))
    assert player.frames[0].mark == wire.KEYFRAME
    numbers = video.numbers(video.pictures(player.stream()))
    assert len(numbers) > 1 and numbers == sorted(numbers)
