"""What each headless session costs, with its panel and terminal, at 1920x1080 and with no GPU.

Usage: PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/desktops/measure.py SESSION...
"""

import re
import statistics
import sys
import time
from pathlib import Path

from desktops.sessions import Session
from harness.keys import KEY_A
from harness.processes import descendants
from harness.viewer import Frame

SECONDS = 4
SCROLL = """
import itertools, time
for line in itertools.count():
    print(f"{line:6} " + "The quick brown fox jumps over the lazy dog. " * 4, flush=True)
    time.sleep(1 / 120)
"""


def memory(session):
    """The proportional set size, in MiB, of all that has this desktop's folder. D-Bus lets go of
    the programs that it starts."""
    folder, total = str(session.desktop.runtime).encode(), 0
    started = set(descendants(session.process.pid))
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if int(process.name) in started or folder in (process / "environ").read_bytes():
                total += int(re.search(r"Pss: *(\d+)", (process / "smaps_rollup").read_text())[1])
        except (OSError, TypeError):
            pass
    return total / 1024


def watch(viewer, seconds):
    """The frames of that while."""
    before, end = len(viewer.frames), time.monotonic() + seconds
    while time.monotonic() < end:
        viewer.sync()
        time.sleep(0.005)
    return viewer.frames[before:]


def echo_delay(viewer):
    """From a key to the frame with its echo, in ms."""
    watch(viewer, 0.3)
    pressed = time.monotonic() * 1000
    viewer.tap(KEY_A)
    return viewer.wait_for(Frame).received - pressed


def ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


def measure(kind):
    began = time.monotonic()
    with Session(kind, ["--monitor", "1920x1080"], program=()) as session:
        session.wait_until_loaded()
        session.private.wait_for({"sway": "waybar", "plasma": "plasmashell"}.get(kind, "foot"))
        start = time.monotonic() - began
        time.sleep(SECONDS)
        print(f"{kind}: starts in {start:.1f} s, takes {memory(session):.0f} MiB", flush=True)
        if kind == "plasma":
            return  # it gives no picture without a GPU
        daemon = session.start_daemon(capture={"size": "1920x1080"})
        viewer = session.join(daemon)
        viewer.wait_for(Frame)
        watch(viewer, 2)
        delay = statistics.median(echo_delay(viewer) for _ in range(9))
        session.spawn(["foot", "--window-size-pixels=1600x900", sys.executable, "-c", SCROLL])
        watch(viewer, 2)
        before = ticks(session.pid)
        frames = len(watch(viewer, SECONDS))
        print(f"  a key shows after {delay:.0f} ms\n"
              f"  scrolling: {frames / SECONDS:.0f} frames a second, and for each "
              f"{(ticks(session.pid) - before) * 10 / frames:.1f} ms of the compositor's CPU time")


for each in sys.argv[1:]:
    measure(each)
