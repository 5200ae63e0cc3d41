"""What daemon and engine cost on a still screen with one viewer, on each source. KWin and its
portal need KWin 6.

Usage: PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/desktops/still.py [SOURCE...]
"""

import contextlib
import sys
import time
from pathlib import Path

from desktops.kwin import KWinSession
from desktops.sessions import Session
from harness.processes import descendants
from harness.producer import Producer
from harness.viewer import Frame

SOURCES = ["gnome", "mutter", "sway", "x11", "kwin", "portal", "pipewire"]
SETTLING, SECONDS = 5, 15


def cpu_seconds(pid):
    """Of a process and its descendants. Clock ticks would be too coarse."""
    return sum(int(thread.read_text().split()[0]) for each in [pid, *descendants(pid)]
               for thread in Path(f"/proc/{each}/task").glob("*/schedstat")) / 1e9


def measure(kind, stack):
    session = stack.enter_context(KWinSession(monitors=1) if kind in ["kwin", "portal"]
                                  else Session("x11" if kind == "pipewire" else kind))
    capture = {}
    if kind == "portal":
        session.start_portal()
        capture = {"source": "portal"}
    elif kind == "pipewire":
        session.desktop.start_bus()
        session.desktop.start_pipewire()
        producer = Producer(session.desktop)
        capture = {"source": "pipewire", "node": producer.name}
    daemon = session.start_daemon(capture=capture)
    viewer = session.join(daemon)
    if kind == "pipewire":
        daemon.wait_for(lambda status: status["viewers"])
        producer.send()
    viewer.wait_for(Frame)
    session.wait_until_loaded()
    for _ in range(10 * SETTLING):
        viewer.sync()
        time.sleep(0.1)
    before = cpu_seconds(daemon.process.pid)
    time.sleep(SECONDS)
    share = (cpu_seconds(daemon.process.pid) - before) / SECONDS
    assert daemon.status()["viewers"], "the viewer has been dropped"
    return share


for each in sys.argv[1:] or SOURCES:
    with contextlib.ExitStack() as running:
        print(f"{each}: {measure(each, running):.2%} of a core", flush=True)
