"""Drives the scripted PipeWire source in tests/producer."""

import subprocess
from collections import namedtuple

import numpy as np

from . import TIMEOUT

# The number in the pixels of a buffer that has no picture. It must never be seen.
STALE = 0xDEAD

# A frame of a run: when it was queued (ns of CLOCK_MONOTONIC), and where its cursor was.
Sent = namedtuple("Sent", "number time x y")


def arrow(side=24):
    """A cursor as premultiplied RGBA: a white triangle on a half-transparent shadow."""
    y, x = np.mgrid[:side, :side]
    bitmap = np.zeros((side, side, 4), np.uint8)
    bitmap[x <= y + 3] = (0, 0, 0, 128)
    bitmap[x <= y] = 255
    return bitmap


def _word(value):
    if isinstance(value, (tuple, list)):
        return ",".join(_word(item) for item in value)
    return str(int(value) if isinstance(value, bool) else value)


class Producer:
    """A Video/Source node. With size=None there is no node yet, but dump() works.

    Options of the offer, with their defaults:
      format="BGRx"     BGRA, RGBx, RGBA, xRGB, ARGB, xBGR, ABGR, xRGB_210LE, ARGB_210LE,
                        xBGR_210LE, ABGR_210LE. Alpha is junk.
      memory="memfd"    memptr; udmabuf (linear, needs /dev/udmabuf); tiled (needs a GPU, and the
                        consumer the Vulkan layer); unimportable (called a dmabuf, but a pipe)
      shared_too=True   offers memfds as the alternative to those three
      explicit_sync=False    offers timelines with them (PipeWire 1.2)
      stride, offset=0, mapoffset=0    in bytes; the padding is junk
      maxsize           a size to claim for the memfd instead of the true one
      hollow=False      the first pool reaches the consumer with no memory
      unsealed=False    memfds that can be shrunk
      buffers=8         2 to 8; GStreamer's pipewiresrc insists on 8
      hdr=False         says that the pixels are BT.2020 PQ
      follows=False     leaves the graph's cycles to others; only for a run with no patience
      framerate=0       the rate to announce
      cursor_meta=384   the side of the largest cursor; 0 for no such metadata
      header_meta, damage_meta, crop_meta, transform_meta    True
    """

    def __init__(self, desktop, size=(320, 192), name="screen", env=None, **offer):
        self.desktop = desktop
        self.name = name
        self.process = desktop.spawn([desktop.tools / "producer", name], env, bufsize=0,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._offer = {}
        self._run_log = None
        self.size = size
        if size:
            self.offer(size=size, **offer)

    def offer(self, **changes):
        """Renegotiates. The size or the format must change; other options are kept."""
        self._offer.update(changes)
        self.size = self._offer["size"]
        self.command("offer", **self._offer)

    def state(self, timeout=0):
        """`streaming` and `negotiations`; while streaming also `memory`, `modifier`, `buffers`,
        whether the consumer took `cursor_meta`, `damage_meta` and `explicit_sync`, and how many
        release points it owes (`unreleased`)."""
        return self.command("state", timeout=timeout)

    def wait_for_consumer(self):
        state = self.state(TIMEOUT)
        assert state["streaming"], f"nothing consumes {self.name}"
        return state

    def send(self, picture=0, **options):
        """Waits for a consumer and a buffer, sends one frame, and returns the time of queueing.

        The picture is an RGB array, a 2-D array of words in the offered format, or the number of
        a frame of `scene` (see scene.h). Options:
          damage=[(x, y, w, h), ...]    the whole picture when absent
          crop=(x, y, w, h), transform=0..7, pts, header_flags
          gap=N             sequence numbers to leave out
          empty             "size", "corrupted" or "both": how the buffer says it has no picture
          cursor=(x, y), hotspot=(x, y), cursor_id    without any, the id is 0
          bitmap            rows x columns x 4 bytes, premultiplied, in bitmap_format="RGBA"
          bitmap_stride     pads its rows with junk
          hold              for udmabuf: the pixels are junk until complete(), and the consumer
                            is told so by a "fence", or by an acquire "point" that has none yet
          lost              fills the buffer, which then never arrives
          shrink            cuts an unsealed memfd to nothing, which ends the use of its pool
        Lies, which leave the memory as it is:
          chunk_size, chunk_offset, chunk_stride; any crop or damage
          claim_size=(w, h), claim_stride, claim_format, claim_bitmap_offset, claim_pixels_offset
        """
        if isinstance(picture, np.ndarray) and picture.ndim == 2:
            options.update(picture=self._write("picture", picture.astype("<u4").view(np.uint8)),
                           packed=True)
        elif isinstance(picture, np.ndarray):
            assert picture.shape == (self.size[1], self.size[0], 3)
            options["picture"] = self._write("picture", picture[..., [2, 1, 0, 0]])
        else:
            options["number"] = picture
        return self.command("frame", timeout=TIMEOUT, **self._with_bitmap(options))["time"]

    def complete(self):
        """Finishes the frames that are held, and returns how many there were."""
        return self.command("complete")["completed"]

    def move_cursor(self, position, empty="both", **options):
        """Sends a buffer with no picture. Its pixels are those of frame STALE."""
        return self.send(STALE, cursor=position, empty=empty, **options)

    def hide_cursor(self, **options):
        """Sends an empty bitmap."""
        return self.move_cursor((0, 0), bitmap_size=(0, 0), **options)

    def start_run(self, **options):
        """Plays a scene in the background, once there is a consumer. Options:

          scene="numbered", rate=60, first=1
          frames        endless when absent
          jitter=0      seconds by which a frame may be early or late
          patience=0    seconds to wait for a buffer before a frame is left out
          bitmap        a cursor, which moves with every frame; hotspot
        """
        self.wait_for_consumer()
        self._run_log = self.desktop.new_path("run", ".txt")
        self._ask("run", log=self._run_log, **self._with_bitmap(options))

    def finish_run(self, timeout=None):
        """Waits for the run's end. Returns how many frames were `sent`, left out for want of a
        buffer (`starved`) or of a consumer (`unheard`), and `frames`, a list of Sent."""
        result = self._reply(timeout or 2 * TIMEOUT)
        lines = self._run_log.read_text().splitlines()
        return {**result, "frames": [Sent(*map(int, line.split())) for line in lines]}

    def stop_run(self):
        """Ends the run now, and returns what finish_run does."""
        self._ask("state")
        result = self.finish_run()
        self._reply(TIMEOUT)
        return result

    def run(self, frames, rate=60, **options):
        self.start_run(frames=frames, rate=rate, **options)
        return self.finish_run(frames / rate + 2 * TIMEOUT)

    def dump(self, number, scene="numbered", size=None):
        """A frame of a scene as an RGB array."""
        width, height = size or self.size
        path = self.desktop.folder / f"{self.name}.dump"
        self.command("dump", scene=scene, number=number, size=(width, height), file=path)
        return np.fromfile(path, np.uint8).reshape(height, width, 4)[..., 2::-1]

    def stop(self):
        """Removes the node."""
        self.desktop.end(self.process)

    def command(self, command, **options):
        self._ask(command, **options)
        return self._reply(2 * TIMEOUT)

    def _write(self, kind, array):
        path = self.desktop.folder / f"{self.name}.{kind}"
        path.write_bytes(array.astype(np.uint8).tobytes())
        return path

    def _with_bitmap(self, options):
        if options.get("bitmap") is None:
            return options
        height, width, _ = options["bitmap"].shape
        padding = options.get("bitmap_stride", width * 4) - width * 4
        rows = np.pad(options["bitmap"].reshape(height, width * 4), ((0, 0), (0, padding)),
                      constant_values=0xA5)
        return {**options, "bitmap": self._write("bitmap", rows), "bitmap_size": (width, height)}

    def _ask(self, command, **options):
        words = [f"{key}={_word(value)}" for key, value in options.items() if value is not None]
        self.process.write_line("\t".join([command, *words]))

    def _reply(self, timeout):
        line = self.process.read_line(timeout)
        assert line.startswith("ok"), f"producer: {line or 'ended'}"
        pairs = (word.split("=") for word in line.split()[1:])
        return {key: int(value) if value.isdigit() else value for key, value in pairs}
