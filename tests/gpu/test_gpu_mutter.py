"""The main job: a real Mutter, with a terminal that scrolls at 4K, into the `cuda` encoder."""

import json
import shutil
import time

import numpy as np
import pytest

from harness import video, wait_until
from harness.mutter import Mutter, terminal
from harness.processes import cpu_share

UHD, SECONDS, BITS = (3840, 2160), 4, 16

# Each line starts with its number, as black and white cells. Once a second it notes how many pixels
# a cell has. The lines come faster than any monitor refreshes.
SCROLL = f"""
import fcntl, itertools, json, os, struct, termios, this, time
words = "".join(this.d.get(letter, letter) for letter in this.s).split() * 3
print("\\033[?25l", end="")
for number in itertools.count():
    rows, columns, width, height = struct.unpack("4H", fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8)))
    if number % 200 == 0:
        with open("cell.new", "w") as file:
            json.dump([width // columns, height // rows], file)
        os.rename("cell.new", "cell")
    cells = "".join("\\033[48;5;%dm  " % (16, 231)[number >> bit & 1] for bit in range({BITS}))
    text = " ".join(words[number * 7 % 137:])[:columns - 2 * {BITS} - 9]
    os.write(1, ("\\n%s\\033[0;%dm %6d %s" % (cells, 91 + number % 7, number, text)).encode())
    time.sleep(0.005)
"""
SCROLLER = terminal(SCROLL, "--override=pad=0x0", "--font=monospace:pixelsize=28")


def line_numbers(picture, cell):
    """Of all lines but the last, which may be half written."""
    width, height = cell
    marks = picture.y[height // 2:-2 * height:height, width:2 * BITS * width:2 * width]
    return (marks > 128) @ (1 << np.arange(BITS))


@pytest.mark.skipif(not (shutil.which("mutter") and shutil.which("foot")),
                    reason="needs Mutter and foot")
def test_a_scrolling_terminal_is_recorded_whole_and_in_order(desktop, start_daemon):
    mutter = Mutter(desktop)
    daemon = start_daemon(capture={"source": "mutter", "node": None, "size": "%dx%d" % UHD},
                          video={"encoder": "cuda"})
    daemon.wait_for_count("encoded", 1)
    scroller = mutter.spawn(SCROLLER)
    # By then the window has opened, and is full.
    daemon.wait_for_count("encoded", 100)
    wait_until((desktop.folder / "cell").exists, "the terminal")

    first = len(video.keyframe_flags(daemon.recording))
    before, start = daemon.status()["frames"], time.monotonic()
    time.sleep(SECONDS)
    status, elapsed = daemon.status(), time.monotonic() - start
    cores = {"terminal": cpu_share(scroller.pid, 0.5), "Mutter": cpu_share(mutter.process.pid, 0.5),
             "punktd": cpu_share(daemon.process.pid, 0.5)}
    daemon.stop()
    rates = {name: round((count - before[name]) / elapsed, 1)
             for name, count in status["frames"].items()}
    print(f"route {status['route']}; frames a second: {rates}; delay in ms: {status['latency']}")
    print(f"cores in use: {cores}")
    assert status["route"] != "cpu" and status["encoder"] == "cuda"
    assert rates["refused"] == 0

    cell, tops = json.loads((desktop.folder / "cell").read_text()), []
    for index, picture in enumerate(video.pictures(daemon.recording)):
        assert picture.size == UHD
        if index >= first:
            numbers = line_numbers(picture, cell)
            assert np.all(np.diff(numbers) == 1), f"frame {index} has the lines {numbers}"
            tops.append(numbers[0])
    assert tops == sorted(tops) and len(set(tops)) >= 0.9 * rates["encoded"] * SECONDS > 0
