"""What /proc says about a process."""

import contextlib
import ctypes
import functools
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from . import wait_until


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def _stat(pid):
    """The fields after the name: the state comes first."""
    return _read(pid, "stat").rpartition(")")[2].split()


def is_alive(pid):
    return _stat(pid)[:1] not in ([], ["Z"])


def is_asleep(pid):
    return _stat(pid)[:1] == ["S"]


def freeze(pid):
    """Sends SIGSTOP and waits for its effect: until then, other threads of the process run on."""
    def is_frozen():
        return all(_stat(f"{pid}/task/{thread}")[:1] in ([], ["T"], ["Z"])
                   for thread in os.listdir(f"/proc/{pid}/task"))

    os.kill(pid, signal.SIGSTOP)
    wait_until(is_frozen, f"process {pid} to stop")


def name(pid):
    return _read(pid, "comm").strip()


def descendants(pid):
    children = [int(entry) for entry in os.listdir("/proc")
                if entry.isdigit() and _stat(entry)[1:2] == [str(pid)]]
    return children + [each for child in children for each in descendants(child)]


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def describe_files(pid):
    """For a report: what it has open."""
    return subprocess.run(f"ls -l /proc/{pid}/fd | cut -d' ' -f9-; ss -anp | grep pid={pid},",
                          shell=True, capture_output=True, text=True).stdout


def threads(pid):
    return len(os.listdir(f"/proc/{pid}/task"))


def threads_named(pid, wanted):
    return [int(thread) for thread in os.listdir(f"/proc/{pid}/task") if name(thread) == wanted]


def crash_thread(pid, wanted):
    """A signal that is sent to a thread's id goes to that thread, if it can take it."""
    found = wait_until(lambda: threads_named(pid, wanted), f"the thread {wanted}")
    os.kill(found[0], signal.SIGABRT)


def memory(pid):
    """The bytes that it has touched, without the pages of files, which come and go."""
    sizes = re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", _read(pid, "status"))
    assert sizes, f"process {pid} has ended"
    return sum(map(int, sizes)) << 10


@functools.cache
def is_sanitized(program):
    return re.search(rb"__[at]san_init", program.read_bytes()) is not None


def cpu_seconds(pid):
    """Of a process and its descendants, with the children that they have reaped."""
    ticks = sum(int(field) for each in [pid, *descendants(pid)] for field in _stat(each)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def cpu_share(pid, seconds=1):
    """The part of a core that they use over the next while."""
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - before) / seconds


@contextlib.contextmanager
def thread_stopped(thread):
    """The other threads of its process run on. That has to be a descendant."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, thread, None, None) == ptrace(interrupt, thread, None, None) == 0
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


@contextlib.contextmanager
def held(pid):
    """Stops all threads as a debugger does. An engine that a signal stops is soon replaced."""
    with contextlib.ExitStack() as stops:
        for thread in os.listdir(f"/proc/{pid}/task"):
            stops.enter_context(thread_stopped(int(thread)))
        yield
