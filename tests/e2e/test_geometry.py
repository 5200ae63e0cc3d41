"""Crop, odd sizes, limits, scaling, rotation and changes of size."""

import numpy as np
import pytest

from harness import video
from patterns import SIZE, noise, plain, tiles, transformed


def centred(rgb, size):
    left, top = (size[0] - rgb.shape[1]) // 2, (size[1] - rgb.shape[0]) // 2
    return np.pad(rgb, [(top, top), (left, left), (0, 0)])


def test_the_stream_follows_the_crop(producer, daemon):
    # The second differs only in its place, and its damage is no help.
    for x, y, width, height in [(32, 16, 160, 96), (65, 33, 160, 96), (0, 0, *SIZE)]:
        producer.send(tiles(), crop=(x, y, width, height), damage=[(0, 0, 2, 2)])
        daemon.wait_for_rgb(tiles()[y:y + height, x:x + width])


def test_an_empty_crop_means_the_whole_picture(producer, daemon):
    producer.send(tiles(), crop=(0, 0, 0, 0))
    daemon.wait_for_rgb(tiles())


@pytest.mark.parametrize("size", [(321, 193), (17, 17), (250, 131)], ids=str)
def test_an_odd_size_loses_a_line_and_shows_no_coloured_edge(start_producer, daemon, size):
    grey = tiles(size=size)[..., [0, 0, 0]]
    start_producer(size=size, stride=size[0] * 4 + 12).send(grey)
    picture = daemon.wait_for_rgb(grey)
    assert picture.size == (size[0] & ~1, size[1] & ~1)
    assert np.abs(np.array([picture.u, picture.v], int) - 128).max() <= 1


@pytest.mark.parametrize("size", [(160, 96), (256, 96), (160, 160)], ids=str)
def test_scaling_keeps_the_aspect_between_black_bars(producer, start_cpu_daemon, size):
    daemon = start_cpu_daemon(video={"size": "%dx%d" % size})
    producer.send(tiles())
    daemon.wait_for_rgb(centred(tiles()[::2, ::2], size))


def test_shrinking_averages_every_pixel(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"size": "80x48"})
    producer.send(noise())
    daemon.wait_for_rgb(noise().reshape(48, 4, 80, 4, 3).mean(axis=(1, 3)))


def test_enlarging_interpolates(start_producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"size": "256x128"})
    stripes = plain(0, (32, 16))
    stripes[:, 1::2] = 200
    start_producer(size=(32, 16)).send(stripes)
    row = np.interp((np.arange(256) + 0.5) / 8 - 0.5, np.arange(32), stripes[0, :, 0])
    daemon.wait_for_rgb(np.broadcast_to(row[:, None], (128, 256, 3)))


def test_a_fixed_size_outlasts_changes_of_the_source(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"size": "160x96"})
    for size in [SIZE, (192, 192), (320, 64)]:
        if size != producer.size:
            producer.offer(size=size)
        producer.send(tiles(size=size))
        daemon.wait_for_rgb(centred(tiles(size=size)[::2, ::2], (160, 96)))
    daemon.stop()
    assert {picture.size for picture in video.decode(daemon.recording)} == {(160, 96)}


def test_all_eight_transforms_come_out_upright(start_producer, daemon):
    producer = start_producer(size=None)
    for transform in [0, 2, 4, 6, 1, 3, 5, 7]:
        buffer = transformed(tiles(transform), transform)
        if producer.size != buffer.shape[1::-1]:
            producer.offer(size=buffer.shape[1::-1])
        producer.send(buffer, transform=transform)
        daemon.wait_for_rgb(tiles(transform))


def test_a_new_transform_alone_turns_the_picture(producer, daemon):
    for transform in [0, 2]:
        producer.send(tiles(), transform=transform, damage=[(0, 0, 2, 2)])
        daemon.wait_for_rgb(np.rot90(tiles(), transform))


@pytest.mark.parametrize("transform", [1, 7])
def test_crop_and_damage_are_in_the_buffers_coordinates(producer, start_cpu_daemon, transform):
    daemon = start_cpu_daemon(video={"size": "64x128"})
    buffer = tiles().copy()
    for damage in [(0, 0, *SIZE), (48, 32, 48, 16)]:
        buffer[32:48, 48:96] ^= 0x80
        producer.send(buffer, transform=transform, crop=(32, 16, 256, 128), damage=[damage])
        upright = np.rot90(buffer[16:144, 32:288], -transform)
        daemon.wait_for_rgb((np.fliplr(upright) if transform >= 4 else upright)[::2, ::2])


def test_size_changes_go_on_in_one_file(producer, daemon):
    sizes = [SIZE, (640, 368), (128, 208), SIZE]
    for seed, size in enumerate(sizes):
        if seed:
            producer.offer(size=size)
        producer.send(tiles(seed, size))
        daemon.wait_for_rgb(tiles(seed, size))
        daemon.wait_for(lambda status: (status["width"], status["height"]) == size)
    daemon.stop()
    parts = video.segments(daemon.recording)
    assert [video.decode(part)[0].size for part in parts] == sizes
    assert list(daemon.recording.parent.glob("*.h264")) == [daemon.recording]
