"""Puts one daemon through many changes, and compares what it holds before and after."""

import os
import signal
import time
from collections import namedtuple

from harness import PUNKTD, processes, wait_until

Counts = namedtuple("Counts", "reconnects sizes viewers kills")

# $PUNKTD_SOAK has the four counts, in that order and with commas between them.
COUNTS = Counts(*map(int, os.environ.get("PUNKTD_SOAK", "8,16,16,5").split(",")))
# What is loaded, cached or grown on first use is not a leak.
WARM_UP = Counts(2, 4, 2, 1)
MEMORY_GROWTH_MAX = 8 << 20
# Each kill doubles the wait for the next engine, up to 5 s. New settings end that.
KILLS_BETWEEN_RELOADS = 4


class Soak:
    """`start_source(size)` makes the producer, and `start_daemon(**sections)` the daemon.

    A subclass says how to look at the stream, in `wait_to_see(number)`.
    """

    def __init__(self, start_source, sizes, start_daemon, **sections):
        self.start_source = start_source
        self.sizes = sizes
        self.sections = sections
        self.producer = start_source(sizes[0])
        self.daemon = start_daemon(**sections)
        self.daemon.restarts_expected = True
        self.number = self.kills = 0
        self.status = self.daemon.status()
        self.show()

    def wait_to_see(self, number):
        raise NotImplementedError

    def visit(self, index):
        raise NotImplementedError

    def show(self):
        """Sends a new picture, and waits until it has been read."""
        self.number += 1
        captured = self.status["frames"]["captured"]
        size = tuple(side // 2 * 2 for side in self.producer.size)
        last_sent = float("-inf")

        def was_read(status):
            nonlocal last_sent
            if (status["frames"]["captured"] > captured and status["state"] == "streaming"
                    and (status["width"], status["height"]) == size):
                return True
            # A link that has just been replaced loses a frame, where a compositor would repaint.
            if time.monotonic() - last_sent > 1:
                self.producer.send(self.number, cursor=(40, 40))
                last_sent = time.monotonic()
            return False

        self.status = self.daemon.wait_for(was_read)

    def reconnect(self, _):
        self.producer.stop()
        self.status = self.daemon.wait_for(lambda status: status["state"] == "waiting")
        self.producer = self.start_source(self.producer.size)
        self.show()

    def resize(self, index):
        """No two changes in a row, and few in a run, are to the same size."""
        width, height = self.sizes[(index + 1) % len(self.sizes)]
        self.producer.offer(size=(width + 2 + 2 * (index % 23), height + index % 19))
        self.show()

    def follow_new_engine(self, old):
        self.status = self.daemon.wait_for(lambda status: status["engine_pid"] not in (None, old)
                                           and "first picture" in status["detail"])
        self.show()

    def kill(self, _):
        os.kill(self.status["engine_pid"], signal.SIGKILL)
        self.follow_new_engine(self.status["engine_pid"])
        self.kills += 1
        if self.kills % KILLS_BETWEEN_RELOADS == 0:
            video = self.sections["video"]
            video["fps"] = 50 if video.get("fps") != 50 else 60
            result = self.daemon.reload(**self.sections)
            assert result.returncode == 0, result.stderr
            self.status = self.daemon.wait_for(lambda status: any(
                stream["fps"] == video["fps"] and stream["encoded"]
                for stream in status["streams"]))
            self.show()

    def repeat(self, step, count):
        start = time.monotonic()
        for index in range(count):
            step(index)
        self.wait_to_see(self.number)
        print(f"{count} x {step.__name__}: {time.monotonic() - start:.0f} s; {self.usage()}")

    def endure(self, counts):
        """The kills come first, so that one engine goes through all the rest."""
        self.repeat(self.kill, counts.kills)
        engine = self.status["engine_pid"]
        self.repeat(self.reconnect, counts.reconnects)
        self.repeat(self.resize, counts.sizes)
        self.producer.offer(size=self.sizes[0])
        self.show()
        if counts.viewers:
            self.repeat(self.visit, counts.viewers)
        self.wait_to_see(self.number)
        status = self.daemon.status()
        assert (status["engine_pid"], status["engine_restarts"]) == (engine, self.kills)

    def usage(self):
        pids = {"daemon": self.daemon.process.pid, "engine": self.status["engine_pid"]}
        return {f"{name} {measure.__name__}": measure(pid) for name, pid in pids.items()
                for measure in (processes.memory, processes.open_files, processes.threads)}

    def excess(self, before, after):
        """What has grown by more than it may."""
        growth = {key: after[key] - before[key] for key in before}
        memory = sum(max(growth.pop(f"{name} memory"), 0) for name in ("daemon", "engine"))
        # A sanitizer keeps what is freed. It has its own check for leaks, at the exit.
        if not processes.is_sanitized(PUNKTD):
            growth["memory"] = memory * (memory >= MEMORY_GROWTH_MAX)
        return {key: value for key, value in growth.items() if value > 0}

    def run(self, counts):
        self.endure(Counts(*map(min, WARM_UP, counts)))
        before = self.usage()
        self.endure(counts)
        wait_until(lambda: not self.excess(before, self.usage()),
                   lambda: f"the growth {self.excess(before, self.usage())} to be given back")
        print(f"before: {before}\nafter:  {self.usage()}")
        self.daemon.stop()
