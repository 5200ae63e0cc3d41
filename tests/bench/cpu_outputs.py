"""What a second output adds to punktd's CPU time. Run by `make bench-outputs`."""

import argparse
import contextlib
import os
import statistics
import time

import numpy as np

from cpu import MEGABITS, RATE, SIZE
from cpu_measure import WARM_UP, cpu_seconds
from harness import sound
from harness.containers import Server
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop

TARGET = 5  # per cent
NOISE = np.random.default_rng(1).uniform(-0.1, 0.1, sound.RATE)
SCHEMES = ["udp", "srt", "rtmp"]
RECORD = "mkv"
RUNS = [(RECORD,), *((RECORD, scheme) for scheme in SCHEMES), ("udp",)]


def measure(desktop, daemon, common, outputs, seconds):
    """Reloads the daemon with these outputs, and returns its CPU time a frame, in ms."""
    servers = [Server(desktop, scheme).start() for scheme in outputs if scheme != RECORD]
    daemon.config.write_text(common + "[record]\npath = take.mkv\n" * (RECORD in outputs)
                             + "".join(f"[push]\nurl = {server.url}\n" for server in servers))
    assert daemon.command("reload").returncode == 0
    daemon.wait_for(lambda status: [output["state"] for output in status["outputs"]]
                    == ["writing"] * len(outputs))
    time.sleep(WARM_UP)
    frames, cpu = daemon.status()["frames"]["encoded"], cpu_seconds(daemon.process.pid)
    time.sleep(seconds)
    cpu, status = cpu_seconds(daemon.process.pid) - cpu, daemon.status()
    assert not any(output["dropped"] or output["error"] for output in status["outputs"]), status
    for server in servers:
        server.stop()
        server.recording.unlink(missing_ok=True)
    return 1000 * cpu / (status["frames"]["encoded"] - frames)


def run(desktop, options):
    """For each set of outputs, a figure from each round. Taking turns evens out the machine."""
    desktop.start_bus()
    desktop.start_pipewire()
    sound.add_sink(desktop, "speakers")
    producer = Producer(desktop, SIZE, framerate=options.rate)
    daemon = Daemon(desktop, audio={"source": "speakers"}, record={"path": None}, video={
        "route": "cpu", "encoder": "software", "bitrate": f"{MEGABITS}M", "fps": options.rate})
    common = daemon.config.read_text()
    producer.start_run(scene=options.scene, rate=options.rate)
    figures = {outputs: [] for outputs in RUNS}
    for _ in range(options.rounds):
        player = sound.play(desktop, NOISE, target="speakers")
        for outputs, rounds in figures.items():
            rounds.append(measure(desktop, daemon, common, outputs, options.seconds))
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
    with contextlib.closing(Desktop()) as desktop:
        figures = run(desktop, options)

    print(f"{'CPU a frame, ms':28}{'alone':>8}{'both':>8}{'added':>9}  target")
    for first, scheme in [("udp", "udp"), *((RECORD, scheme) for scheme in SCHEMES)]:
        label = f"{scheme.upper()} push beside an .mkv" if first == RECORD else ".mkv beside UDP"
        alone, both = figures[(first,)], figures[(RECORD, scheme)]
        added = statistics.median(100 * (two / one - 1) for one, two in zip(alone, both))
        print(f"  {label:26}{statistics.median(alone):8.2f}{statistics.median(both):8.2f}"
              f"{added:+7.1f} %  <= {TARGET} %  {'met' if added <= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main()
