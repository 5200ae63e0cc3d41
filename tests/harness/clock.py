"""A clock that stands still while the machine is busy or stalled, for the tests of a rate.

On it a wait for a deadline takes its full time and work next to none, so a program keeps the pace
that it aims for on any machine. All programs share one processor with the clock's keeper, which
runs last of all and lets time go on a little at each turn. tests/standin/clock.c shows them that
time.
"""

import contextlib
import os
import struct
import subprocess
import sys
import time

from . import TOOLS

# In the file: how far the clock is behind the real one, and where it will stand still, in ns.
KEEPER = """
import contextlib, mmap, os, select, sys, time
STEP = 250_000
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
# Where the kernel shares time out by session, a policy counts only within one.
with contextlib.suppress(OSError), open("/proc/self/autogroup", "w") as session:
    session.write("19")
shared = memoryview(mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)).cast("q")
while not select.select([0], [], [], STEP / 1e9)[0]:
    real = time.monotonic_ns()
    now = min(real - shared[0], shared[1])
    shared[0] = real - now
    shared[1] = now + 2 * STEP
"""


@contextlib.contextmanager
def patient(desktop):
    """What starts on the desktop from now on runs on the clock. The test's own time stays real."""
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(processors)])
    try:
        file = desktop.new_path("clock", "")
        file.write_bytes(struct.pack("qq", 0, time.monotonic_ns()))
        desktop.spawn([sys.executable, "-ISc", KEEPER, file], stdin=subprocess.PIPE)
        desktop.env.update(LD_PRELOAD=str(TOOLS / "standin" / "clock.so"), STANDIN_CLOCK=str(file))
        yield
    finally:
        os.sched_setaffinity(0, processors)
