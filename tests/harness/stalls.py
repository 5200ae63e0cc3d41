"""For the tests of punktd's own deadlines, which a stalled machine can make it miss.

Where a test can wait for a condition, it does that instead. A test runs again only if a witness, a
process that has nothing to do with punktd, was itself kept from running.
"""

import contextlib
import functools
import os
import subprocess
import sys
import warnings

TRIES = 4

# Sleeps in short steps on one processor. Answers each line with its longest delay so far, and with
# the sum of those that were longer than a wake-up takes.
WITNESS = """
import os, select, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
longest, total, last, step = 0, 0, time.monotonic(), 0.002
print(flush=True)
while True:
    asked = select.select([0], [], [], step)[0]
    now = time.monotonic()
    delay, last = now - last - step, now
    longest = max(longest, delay)
    total += delay if delay > 0.002 else 0
    if asked:
        if not os.read(0, 1):
            break
        print(longest, total, flush=True)
"""

_witnesses = []


class Spoiled(AssertionError):
    """A failure that a stall of the machine explains."""


@contextlib.contextmanager
def _witnessed():
    with contextlib.ExitStack() as processes:
        processes.callback(_witnesses.clear)
        for processor in sorted(os.sched_getaffinity(0))[:8]:
            _witnesses.append(processes.enter_context(subprocess.Popen(
                [sys.executable, "-ISc", WITNESS, str(processor)], bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)))
        for witness in _witnesses:
            witness.stdout.readline()
        yield


def _stall(in_all):
    for witness in _witnesses:
        witness.stdin.write(b"\n")
    return max(float(witness.stdout.readline().split()[in_all]) for witness in _witnesses)


@contextlib.contextmanager
def spoilable(seconds, in_all=False):
    """Around assertions that a stall of this length can break, inside a function that is retried.
    Without such a stall, their failure is final. With `in_all`, short stalls add up, as they do
    for a rate."""
    try:
        yield
    except AssertionError as failure:
        stall = _stall(in_all)
        if stall >= seconds:
            raise Spoiled(f"the machine stalled for {stall:.3f} s: {failure}") from failure
        raise


def retried(function):
    """Decorates a test, or a part of one, to run again if it is spoiled."""
    @functools.wraps(function)
    def run(*arguments, **options):
        for tries_left in reversed(range(TRIES)):
            try:
                with _witnessed():
                    return function(*arguments, **options)
            except Spoiled as failure:
                if not tries_left:
                    raise
                warnings.warn(f"{function.__name__} runs again: {str(failure)[:200]}")
    return run
