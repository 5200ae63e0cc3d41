"""How many 1080p60 streams this machine carries, each with a daemon of its own, as in a fleet.
The frames are in shared memory, and the route and the encoder are those that `auto` picks."""

import argparse
import contextlib
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from harness.daemon import Daemon
from harness.processes import cpu_seconds
from harness.producer import Producer
from harness.services import Desktop

SIZE, RATE = (1920, 1080), 60
COUNTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]
STARTS_AT_ONCE = 4
ENOUGH = 0.97  # of the frames, for the slowest stream


class Stream:
    def __init__(self, stack, video):
        desktop = stack.enter_context(contextlib.closing(Desktop()))
        desktop.start_bus()
        desktop.start_pipewire()
        self.producer = Producer(desktop, SIZE, buffers=4)
        self.daemon = stack.enter_context(contextlib.closing(Daemon(desktop, video=video)))
        self.producer.send(0)
        self.daemon.wait_for_count("encoded", 1)

    def sample(self):
        return {**self.daemon.status(), "time": time.monotonic(),
                "cpu": cpu_seconds(self.daemon.process.pid)}


def pick():
    """Left at `auto`, each daemon would try the faster pairs again, often in its first minutes."""
    with contextlib.ExitStack() as stack:
        status = Stream(stack, {}).daemon.status()
    return {key: status[key] for key in ("route", "encoder")}


def gpu_mib():
    if not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def measure(streams, scene, seconds):
    """Prints a row, and returns whether every stream has kept up."""
    def per_second(read):
        return [(read(end) - read(start)) / (end["time"] - start["time"])
                for start, end in zip(before, after)]

    for each in streams:
        each.producer.start_run(scene=scene, rate=RATE)
    time.sleep(2)
    before = [each.sample() for each in streams]
    time.sleep(seconds)
    after = [each.sample() for each in streams]
    for each in streams:
        each.producer.stop_run()

    rate = min(per_second(lambda sample: sample["frames"]["encoded"]))
    cores = sum(per_second(lambda sample: sample["cpu"]))
    delays = [max(each["latency"]["total"][rank] for each in after) for rank in ("p50", "p99")]
    print(f"{len(streams):7} {scene:8}{rate:10.1f}{delays[0]:10.1f} /{delays[1]:6.1f}{cores:8.2f}"
          f"{gpu_mib():9}", flush=True)
    return rate >= RATE * ENOUGH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=18,
                        help="of each row; with fewer, its delays include earlier rows' frames")
    parser.add_argument("--counts", type=int, nargs="+", default=COUNTS, help="of streams to try")
    options = parser.parse_args()
    carried, streams = {"desktop": 0, "motion": 0}, []
    scenes = list(carried)
    video = pick()
    print("Route {route}, encoder {encoder}".format(**video))
    print("Streams Scene    Least fps  Worst delay, ms   Cores  GPU MiB")
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(STARTS_AT_ONCE) as pool:
        for count in sorted(options.counts):
            streams += pool.map(lambda _: Stream(stack, video), range(len(streams), count))
            scenes = [scene for scene in scenes if measure(streams, scene, options.seconds)]
            carried.update(dict.fromkeys(scenes, count))
            if not scenes:
                break
    print("\nIt carries {desktop} with a window that scrolls, and {motion} in full motion. The "
          "sources draw on the same processors.".format(**carried))


main()
