"""What a second output adds to punktd's CPU time. Run by `make bench-outputs`."""

import argparse
import contextlib
import os
import socket
import statistics
import time

import numpy as np

from cpu import MEGABITS, RATE, SIZE
from cpu_measure import WARM_UP, cpu_seconds
from harness import sound
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop

TARGET = 5  # per cent
NOISE = np.random.default_rng(1).uniform(-0.1, 0.1, sound.RATE)
BOTH = ("record", "push")


def measure(daemon, kinds, destinations, seconds):
    """Reloads the daemon with these outputs, and returns its CPU time a frame, in ms."""
    daemon.config.write_text(destinations["common"] + "".join(destinations[k] for k in kinds))
    assert daemon.command("reload").returncode == 0
    daemon.wait_for(lambda status: [output["state"] for output in status["outputs"]]
                    == ["writing"] * len(kinds))
    time.sleep(WARM_UP)
    frames, cpu = daemon.status()["frames"]["encoded"], cpu_seconds(daemon.process.pid)
    time.sleep(seconds)
    cpu, status = cpu_seconds(daemon.process.pid) - cpu, daemon.status()
    assert not any(output["dropped"] or output["error"] for output in status["outputs"]), status
    return 1000 * cpu / (status["frames"]["encoded"] - frames)


def run(desktop, port, options):
    """For each set of outputs, a figure from each round. Taking turns evens out the machine."""
    desktop.start_bus()
    desktop.start_pipewire()
    sound.add_sink(desktop, "speakers")
    producer = Producer(desktop, SIZE, framerate=options.rate)
    daemon = Daemon(desktop, audio={"source": "speakers"}, record={"path": None}, video={
        "route": "cpu", "encoder": "software", "bitrate": f"{MEGABITS}M", "fps": options.rate})
    destinations = {"common": daemon.config.read_text(), "record": "[record]\npath = take.mkv\n",
                    "push": f"[push]\nurl = udp://127.0.0.1:{port}\n"}
    producer.start_run(scene=options.scene, rate=options.rate)
    figures = {kinds: [] for kinds in [("record",), BOTH, ("push",)]}
    for _ in range(options.rounds):
        player = sound.play(desktop, NOISE, target="speakers")
        for kinds, rounds in figures.items():
            rounds.append(measure(daemon, kinds, destinations, options.seconds))
        desktop.end(player)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", choices=["motion", "desktop"], default="motion")
    parser.add_argument("--seconds", type=float, default=4, help="for each run; default: 4")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--rate", type=int, default=RATE, help=f"of the source; default: {RATE}")
    options = parser.parse_args()

    print(f"{SIZE[0]}x{SIZE[1]} at {options.rate} frames a second, {MEGABITS}M, {options.scene}, "
          f"with sound; the median of {options.rounds} rounds of {options.seconds:g} s")
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    with contextlib.closing(Desktop()) as desktop, socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        figures = run(desktop, server.getsockname()[1], options)

    print(f"{'CPU a frame, ms':28}{'alone':>8}{'both':>8}{'added':>9}  target")
    for first, label in [("push", ".mkv beside a UDP push"), ("record", "UDP push beside an .mkv")]:
        alone, both = figures[(first,)], figures[BOTH]
        added = statistics.median(100 * (two / one - 1) for one, two in zip(alone, both))
        print(f"  {label:26}{statistics.median(alone):8.2f}{statistics.median(both):8.2f}"
              f"{added:+7.1f} %  <= {TARGET} %  {'met' if added <= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main()
