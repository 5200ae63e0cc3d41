"""Only what changed is converted and encoded, and nothing is left stale."""

import numpy as np
import pytest

from harness import video
from harness.producer import arrow
from patterns import SIZE, tiles


def lie_about_damage(producer, screen, shade):
    """As a desktop does that forgets its monitor's scale."""
    screen[128:176, 192:272] = shade
    producer.send(screen, damage=[(96, 64, 40, 24)])


@pytest.mark.parametrize("empty", [None, "both", "corrupted"],
                         ids=["then nothing", "then a cursor as on Mutter", "and as on KWin"])
def test_wrong_damage_leaves_no_stale_pixels(producer, daemon, empty):
    screen = tiles().copy()
    producer.send(screen)
    daemon.wait_for_rgb(screen)
    # Right after a frame that was read in full, the damage is believed at first.
    producer.send(screen)
    lie_about_damage(producer, screen, 255)
    if empty:
        producer.move_cursor((0, 0), empty=empty)
    daemon.wait_for_rgb(screen)
    lie_about_damage(producer, screen, 0)
    daemon.wait_for_rgb(screen)


def test_after_a_gap_in_the_sequence_everything_has_changed(producer, daemon):
    for seed in range(5):
        producer.send(tiles(seed), gap=1, damage=[(0, 0, 2, 2)])
        daemon.wait_for_rgb(tiles(seed))


@pytest.mark.parametrize("marks", [{"damage": [(0, 0, *SIZE)]}, {"header_flags": 2}],
                         ids=["with damage", "with a corrupted header"])
def test_after_a_picture_that_failed_everything_has_changed(producer, daemon, marks):
    producer.send(tiles(1))
    producer.send(tiles(2), empty="corrupted", **marks)
    producer.send(tiles(2), damage=[(0, 0, 2, 2)])
    daemon.wait_for_rgb(tiles(2))


def test_mutters_picture_that_a_cursor_overtook_is_shown_with_no_new_link(start_producer, daemon):
    producer = start_producer(env={"PIPEWIRE_PROPS": "{media.name=meta-screen-cast-src}"})
    daemon.send_over_new_link(producer, tiles(1))
    links = producer.wait_for_consumer()["negotiations"]
    producer.send(tiles(2), lost=True)
    producer.move_cursor(SIZE)
    daemon.wait_for_rgb(tiles(2))
    assert producer.wait_for_consumer()["negotiations"] == links


@pytest.mark.parametrize("damage_meta", [True, False])
def test_an_unchanged_frame_is_not_encoded(start_producer, daemon, damage_meta):
    producer = start_producer(damage_meta=damage_meta)
    producer.run(30, scene="still", patience=30)
    still = producer.dump(0, "still")
    daemon.wait_for_count("captured", 30)
    producer.send(tiles())
    daemon.wait_for_rgb(tiles())
    daemon.stop()
    repeats = [picture for picture in video.decode(daemon.recording)
               if video.psnr(picture, video.expected(still)) > 25]
    assert 1 <= len(repeats) <= 4


def test_without_damage_metadata_one_changed_pixel_is_found(start_producer, daemon):
    producer = start_producer(damage_meta=False)
    screen = np.zeros_like(tiles())
    producer.send(screen)
    for x, y in [(0, 0), (SIZE[0] - 1, SIZE[1] - 1), (127, 64)]:
        screen[y, x] = 255
        producer.send(screen)
        daemon.wait_for_picture(lambda picture: picture.y[y, x] > 180)


class RandomScreen:
    """Paints rectangles, moves the cursor, and now and then loses a frame on the way."""

    def __init__(self, producer, seed):
        self.producer = producer
        self.random = np.random.default_rng(seed)
        self.pixels = tiles(seed).copy()
        self.cursor = (0, 0)
        self.lost = 0
        self.history = []  # what should be seen after each buffer
        self.send(bitmap=arrow())

    def point(self, margin=0):
        return tuple(int(self.random.integers(-margin, side + margin)) for side in SIZE)

    def paint(self):
        x, y = self.point()
        area = self.pixels[y:y + self.random.integers(1, 60), x:x + self.random.integers(1, 60)]
        area[:] = self.random.integers(0, 256, 3)
        return x, y, area.shape[1], area.shape[0]

    def send(self, empty=None, **options):
        self.producer.send(self.pixels, cursor=self.cursor, gap=self.lost, empty=empty, **options)
        self.lost = 0
        if not empty:
            self.last_sent = self.pixels.copy()
        self.history.append(video.with_cursor(self.last_sent, arrow(), self.cursor))

    def step(self):
        if self.random.random() < 0.5:
            self.cursor = self.point(margin=20)
        if self.random.random() < 0.05:
            self.paint()
            self.lost += 1
        elif self.random.random() < 0.3:
            self.send(empty="both")
        else:
            self.send(damage=[self.paint() for _ in range(self.random.integers(1, 6))])


@pytest.mark.parametrize("seed, damage_meta, fps", [(1, True, 1000), (2, True, 50), (3, False, 60)])
def test_random_damage_drops_and_cursor_moves_leave_no_stale_block(
        start_producer, start_cpu_daemon, seed, damage_meta, fps):
    daemon = start_cpu_daemon(video={"fps": fps, "bitrate": "100M"})
    screen = RandomScreen(start_producer(damage_meta=damage_meta), seed)
    for _ in range(120):
        screen.step()
    daemon.wait_for_rgb(screen.history[-1], tolerance=6)
    daemon.stop()

    # Every frame counts, because sharpening would repair the last one.
    history = map(video.expected, screen.history)
    wanted = next(history)
    for index, picture in enumerate(video.decode(daemon.recording)):
        while video.worst_block(picture, wanted) > 6:
            wanted = next(history, None)
            assert wanted, f"frame {index} shows what was never on the screen"
