"""Puts one daemon through events in a seeded order, and compares what it holds before and after."""

import collections
import os
import random
import signal
import time

from harness import PUNKTD, processes, wait_until

# Set by `make soak`. Without them, each soak has its short form.
EVENTS = int(os.environ.get("PUNKTD_SOAK", 0))
SEED = int(os.environ.get("PUNKTD_SEED", 1))
MEMORY_GROWTH_MAX = 8 << 20
# The share of the events that comes after the last fault. A new engine would hide the leaks of the
# old one, so a single engine goes through these.
CALM = 0.3
# What is loaded, cached or grown on first use is no leak. Each change happens at least once.
WARM_UP = 0.03


class Soak:
    """A subclass names its methods in `changes` and `faults`, each with how often it is chosen.

    `sections` are those of the daemon's config.
    """

    changes, faults = {}, {}

    def __init__(self, daemon, sections):
        self.daemon, self.sections = daemon, sections
        self.random = random.Random(SEED)
        self.kills = 0
        self.counts, self.seconds = collections.Counter(), collections.Counter()
        daemon.restarts_expected = True

    def check(self):
        """Waits until all that should work does."""
        raise NotImplementedError

    def rest(self):
        """Brings the daemon to a state that is the same each time, and checks it."""
        raise NotImplementedError

    def engine(self):
        return self.daemon.wait_for(lambda status: status["engine_pid"])["engine_pid"]

    def kill_engine(self):
        engine = self.engine()
        os.kill(engine, signal.SIGKILL)
        self.kills += 1
        self.daemon.wait_for(lambda status: status["engine_restarts"] >= self.kills)

    def reload(self):
        """New settings also end the wait for the next engine, which each kill doubles."""
        video = self.sections["video"]
        video["fps"] = 25 if video.get("fps") != 25 else 30
        result = self.daemon.reload(**self.sections)
        assert result.returncode == 0, result.stderr

    def _play(self, weights, count):
        total = sum(weights.values())
        names = [name for name, weight in weights.items()
                 for _ in range(-(-count * weight // total))]
        # The order does not depend on the choices that the events make, which timing can change.
        random.Random(f"{SEED} {self.counts.total()}").shuffle(names)
        for name in names:
            start = time.monotonic()
            try:
                getattr(self, name)()
            except BaseException:
                print(f"event {self.counts.total() + 1} of seed {SEED} has failed: {name}")
                raise
            self.counts[name] += 1
            self.seconds[name] += time.monotonic() - start
            if self.counts.total() % 500 == 0:
                print(f"{self.counts.total()} events so far: {self.usage()}", flush=True)

    def warm_up(self, count):
        """For a run of that many events. It notes what the daemon holds then."""
        # A fault's gap fills buffers for the first time. Under a sanitizer memory is not measured.
        faults = {} if processes.is_sanitized(PUNKTD) else self.faults
        self._play({**self.changes, **faults}, int(count * WARM_UP) + 1)
        self.rest()
        if EVENTS:  # until the heap has been trimmed, a leak would have room to hide in
            time.sleep(2)
        self.before, self.descriptors = self.usage(), self._describe_descriptors()

    def _play_all(self, count):
        calm = int(count * CALM)
        self._play({**self.changes, **self.faults}, count - calm)
        self.check()
        engine = self.engine()
        self._play(self.changes, calm)
        self.rest()
        status = self.daemon.status()
        assert (status["engine_pid"], status["engine_restarts"]) == (engine, self.kills)

    def usage(self):
        pids = {"daemon": self.daemon.process.pid, "engine": self.engine()}
        wait_until(lambda: processes.is_asleep(pids["daemon"]), "it to close our connection")
        return {f"{name} {measure.__name__}": measure(pid) for name, pid in pids.items()
                for measure in (processes.memory, processes.open_files, processes.threads)}

    def _describe_descriptors(self):
        return processes.describe_files(self.daemon.process.pid)

    def excess(self):
        """What has grown by more than it may."""
        growth = {key: value - self.before[key] for key, value in self.usage().items()}
        memory = sum(max(growth.pop(f"{name} memory"), 0) for name in ("daemon", "engine"))
        # A sanitizer keeps what is freed. It has its own check for leaks, at the exit.
        if not processes.is_sanitized(PUNKTD):
            growth["memory"] = memory * (memory >= MEMORY_GROWTH_MAX)
        return {key: value for key, value in growth.items() if value > 0}

    def endure(self, count):
        """At least that many events, after which the daemon holds no more than before."""
        self._play_all(count)
        for name, times in self.counts.most_common():
            print(f"{times:6} x {name}: {self.seconds[name]:.0f} s")
        wait_until(lambda: not self.excess(),
                   lambda: f"a return to {self.before} from {self.usage()}\n"
                           f"before:\n{self.descriptors}\nafter:\n{self._describe_descriptors()}")
        print(f"{self.counts.total()} events\nbefore: {self.before}\nafter:  {self.usage()}")

    def run(self, count):
        self.warm_up(count)
        self.endure(count)
        self.daemon.stop()
