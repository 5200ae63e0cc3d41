"""For the tests of punktd's own deadlines, which a busy machine can make it miss.

Where a test can wait for a condition, it does that instead.
"""

import contextlib
import functools
import warnings


class Spoiled(AssertionError):
    """A failure that a stall would explain."""


@contextlib.contextmanager
def spoilable(stalled=True):
    """Around assertions that a stall can break. Where there is a sign of one, `stalled` says
    whether it was seen; a function is asked after the failure."""
    try:
        yield
    except AssertionError as failure:
        if stalled() if callable(stalled) else stalled:
            raise Spoiled(str(failure)) from failure
        raise


def retried(tries=4):
    """Decorates a test, or a part of one, to run again if it is spoiled. Any other failure is
    final. A busy machine spoils a run now and then, but a fault spoils them all."""
    def decorate(function):
        @functools.wraps(function)
        def run(*arguments, **options):
            for _ in range(tries - 1):
                try:
                    return function(*arguments, **options)
                except Spoiled as failure:
                    warnings.warn(f"{function.__name__} runs again after: {str(failure)[:200]}")
            return function(*arguments, **options)
        return run
    return decorate
