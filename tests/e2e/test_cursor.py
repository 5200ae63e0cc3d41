"""The cursor that the source sends as metadata."""

import numpy as np
import pytest

from harness import video
from harness.producer import STALE, arrow
from patterns import SIZE, plain, tiles

BACKGROUND = tiles()


def block(colour, size=(32, 32)):
    return np.full((size[1], size[0], 4), colour, np.uint8)


def test_the_bitmap_is_blended_as_premultiplied(producer, daemon):
    # Half-transparent white over grey 100 is 178. Taken as straight alpha, it would be 114.
    producer.send(plain(100), cursor=(64, 32), bitmap=block((128, 128, 128, 128)))
    wanted = plain(100)
    wanted[32:64, 64:96] = 178
    daemon.wait_for_rgb(wanted)


@pytest.mark.parametrize("name", ["RGBA", "BGRA", "ARGB", "ABGR"])
def test_the_bitmaps_channel_order_and_stride(producer, daemon, name):
    bitmap = block((200, 90, 0, 220), (30, 20))
    producer.send(BACKGROUND, cursor=(50, 40), bitmap_format=name, bitmap_stride=140,
                  bitmap=bitmap[..., ["RGBA".index(channel) for channel in name]])
    daemon.wait_for_rgb(video.with_cursor(BACKGROUND, bitmap, (50, 40)))


def test_the_hotspot_is_subtracted_and_kept_through_moves(producer, daemon):
    producer.send(BACKGROUND, cursor=(101, 75), hotspot=(7, 19), bitmap=arrow())
    daemon.wait_for_rgb(video.with_cursor(BACKGROUND, arrow(), (101, 75), (7, 19)))
    # A hotspot means something only beside a bitmap: Mutter sends 0, 0 with a plain move.
    producer.move_cursor((200, 120))
    daemon.wait_for_rgb(video.with_cursor(BACKGROUND, arrow(), (200, 120), (7, 19)))


def test_it_is_clipped_at_every_edge(producer, daemon):
    bitmap = np.dstack([tiles(1, (32, 32), side=8), np.full((32, 32), 255, np.uint8)])
    producer.send(BACKGROUND, cursor=(0, 0), bitmap=bitmap)
    width, height = SIZE
    for position in [(-13, -9), (width - 11, -20), (width - 20, height - 7), (-22, height - 15),
                     (width, height), (90, 90), (-2**31, 2**31 - 1)]:
        producer.move_cursor(position)
        daemon.wait_for_rgb(video.with_cursor(BACKGROUND, bitmap, position))


def test_an_empty_bitmap_hides_it_until_the_next_one(producer, daemon):
    producer.send(BACKGROUND, cursor=(50, 50), bitmap=arrow())
    daemon.wait_for_rgb(video.with_cursor(BACKGROUND, arrow(), (50, 50)))
    producer.hide_cursor()
    daemon.wait_for_rgb(BACKGROUND)
    producer.move_cursor((80, 20), bitmap=arrow(48))
    daemon.wait_for_rgb(video.with_cursor(BACKGROUND, arrow(48), (80, 20)))


def test_a_bitmap_with_no_format_keeps_the_last_and_moves_it(producer, daemon):
    producer.send(BACKGROUND, cursor=(50, 50), bitmap=arrow(40))
    producer.move_cursor((180, 90), bitmap=arrow(16), claim_format=0)
    daemon.wait_for_rgb(video.with_cursor(BACKGROUND, arrow(40), (180, 90)))


def test_a_new_bitmap_in_the_same_place_is_drawn(producer, daemon):
    producer.send(BACKGROUND)
    for bitmap in [block((255, 0, 0, 255)), block((0, 0, 255, 255)), arrow(16)]:
        producer.move_cursor((50, 50), bitmap=bitmap)
        daemon.wait_for_rgb(video.with_cursor(BACKGROUND, bitmap, (50, 50)))


def test_what_changes_under_it_shows_when_it_leaves(producer, daemon):
    producer.send(BACKGROUND, cursor=(64, 64), bitmap=arrow())
    changed = BACKGROUND.copy()
    changed[64:80, 64:80] ^= 0x80
    producer.send(changed, cursor=(64, 64), damage=[(64, 64, 16, 16)])
    daemon.wait_for_rgb(video.with_cursor(changed, arrow(), (64, 64)))
    producer.move_cursor((200, 100))
    daemon.wait_for_rgb(video.with_cursor(changed, arrow(), (200, 100)))


@pytest.mark.parametrize("empty", ["size", "corrupted"])
def test_a_cursor_only_buffer_is_never_shown(producer, daemon, empty):
    producer.send(7, cursor=(10, 30), bitmap=arrow())
    for x in range(20, 201, 20):
        producer.move_cursor((x, 30), empty=empty)
    daemon.wait_for_rgb(video.with_cursor(producer.dump(7), arrow(), (200, 30)))
    daemon.stop()
    assert video.numbers(video.decode(daemon.recording)) == [7], f"{STALE} is a stale buffer"


def test_it_is_scaled_and_placed_with_the_picture(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(video={"size": "224x96"})
    bitmap = block((255, 255, 255, 255), (48, 32))
    producer.send(BACKGROUND, cursor=(0, 0), hotspot=(8, 12), bitmap=bitmap)
    # At the right edge it must not reach into the bar.
    for position in [(100, 60), (304, 100)]:
        producer.move_cursor(position)
        wanted = video.with_cursor(BACKGROUND, bitmap, position, (8, 12))[::2, ::2]
        daemon.wait_for_rgb(np.pad(wanted, [(0, 0), (32, 32), (0, 0)]))


def test_it_is_cropped_and_turned_with_the_picture(producer, daemon):
    producer.send(BACKGROUND, crop=(32, 16, 256, 128), transform=1, cursor=(100, 60),
                  hotspot=(4, 10), bitmap=arrow(40))
    buffer = video.with_cursor(BACKGROUND, arrow(40), (100, 60), (4, 10))
    daemon.wait_for_rgb(np.rot90(buffer[16:144, 32:288], -1))


def test_cursor_no_leaves_it_out(producer, start_cpu_daemon):
    daemon = start_cpu_daemon(capture={"cursor": "no"})
    producer.send(BACKGROUND, cursor=(50, 50), bitmap=arrow())
    daemon.wait_for_rgb(BACKGROUND)
