"""The soak on the scripted source. It needs no desktop, and so runs on any machine with a GPU."""

import time

from . import Soak


class ScriptedSoak(Soak):
    """`start_source(size)` makes the producer, and `start_daemon(**sections)` the daemon."""

    changes = {"reconnect": 10, "resize": 10}
    faults = {"kill_engine": 2, "reload": 2, "restart_pipewire": 1}

    def __init__(self, start_source, sizes, start_daemon, **sections):
        self.start_source, self.sizes = start_source, sizes
        self.producer = start_source(sizes[0])
        super().__init__(start_daemon(**sections), sections)
        self.number = 0
        self.show()

    def show(self):
        """Sends a new picture, and waits until it has been read."""
        self.number += 1
        captured = self.daemon.status()["frames"]["captured"]
        size = tuple(side // 2 * 2 for side in self.producer.size)
        last_sent = float("-inf")

        def was_read(status):
            nonlocal last_sent
            if (status["frames"]["captured"] > captured and status["state"] == "streaming"
                    and (status["width"], status["height"]) == size and last_sent > 0):
                return True
            # A link that has just been replaced loses a frame, where a compositor would repaint.
            if time.monotonic() - last_sent > 1:
                self.producer.send(self.number, cursor=(40, 40))
                last_sent = time.monotonic()
            return False

        self.daemon.wait_for(was_read)

    def _replace_source(self, meanwhile=lambda: None):
        self.producer.stop()
        self.daemon.wait_for(lambda status: status["state"] == "waiting")
        meanwhile()
        self.producer = self.start_source(self.producer.size)
        self.show()

    def reconnect(self):
        self._replace_source()

    def restart_pipewire(self):
        desktop = self.daemon.desktop
        self._replace_source(lambda: (desktop.stop_pipewire(), desktop.start_pipewire()))

    def resize(self):
        """No two changes in a row, and few in a run, are to the same size."""
        index = self.counts["resize"]
        width, height = self.sizes[(index + 1) % len(self.sizes)]
        self.producer.offer(size=(width + 2 + 2 * (index % 23), height + index % 19))
        self.show()

    def kill_engine(self):
        super().kill_engine()
        self.daemon.wait_for(lambda status: status["engine_pid"]
                             and "first picture" in status["detail"])
        self.show()

    def reload(self):
        super().reload()
        self.daemon.wait_for(lambda status: any(
            stream["fps"] == self.sections["video"]["fps"] and stream["encoded"]
            for stream in status["streams"]))
        self.show()

    def check(self):
        self.show()
        self.daemon.wait_for_number(self.number)

    def rest(self):
        if self.producer.size != self.sizes[0]:
            self.producer.offer(size=self.sizes[0])
        self.check()
