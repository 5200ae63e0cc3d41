"""The GPU routes beside their baselines, in one run. Needs an NVIDIA GPU; NVENC is not used."""

import contextlib
import itertools
import os
import subprocess
import sys

from harness import EGL_LAYER, HAS_NVIDIA, TOOLS
from harness.daemon import Daemon
from harness.producer import Producer, arrow
from harness.services import Desktop

PROGRAM = TOOLS / "bench" / "gpu"
SIZES = {"1080p": (1920, 1080), "4K": (3840, 2160), "8K": (7680, 4320)}
# What, against what, and the ratio to stay under at 4K.
RATIOS = [("direct-paced", "gl-paced", 0.15), ("direct-drawn-paced", "gl-drawn-paced", 0.28),
          ("busy-direct-paced", "busy-gl-ordered-paced", 0.55),
          ("vulkan", "gl", 0.35), ("vulkan-paced", "gl-paced", 0.5),
          ("busy-vulkan-paced", "busy-gl-paced", 0.65),
          ("busy-vulkan-paced", "busy-gl-ordered-paced", 0.65), ("busy-vulkan", "busy-gl", 0.65),
          ("cursor", "vulkan", 0.2), ("upload", "unpinned", 0.2),
          ("upload-desktop", "unpinned", 0.05), ("kernel", "copy", 1.0)]


def measure(size, *more):
    output = subprocess.check_output([PROGRAM, *map(str, size), *more], text=True,
                                     env={**os.environ, **EGL_LAYER})
    rows = map(str.split, output.splitlines())
    return {name: (float(p50), float(p99)) for name, p50, p99 in rows}


def measure_beside_a_hog(size):
    with subprocess.Popen([PROGRAM, "hog"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hog:
        hog.stdout.readline()
        times = measure(size, "vulkan")
    return {f"busy-{name}": time for name, time in times.items() if "memory" not in name}


def stream(size, route, rate=240, frames=1024):
    """From the producer's queueing to the encoder's input, through PipeWire and the engine."""
    with contextlib.closing(Desktop()) as desktop:
        desktop.punktd = TOOLS / "bench" / "punktd-sink"
        desktop.start_bus()
        desktop.start_pipewire()
        producer = Producer(desktop, size, memory="tiled", buffers=4, damage_meta=False)
        video = {"fps": rate, "route": route}
        with contextlib.closing(Daemon(desktop, env=EGL_LAYER, video=video)) as daemon:
            producer.run(16, rate=30, patience=5, bitmap=arrow())
            before = daemon.wait_for_count("captured", 16)["frames"]["dropped"]
            run = producer.run(frames, rate=rate, first=17, bitmap=arrow())
            status = daemon.wait_for_count("captured", 16 + run["sent"])
    assert status["route"] == route, status
    return status["latency"], status["frames"]["dropped"] - before + run["starved"]


def main():
    if not HAS_NVIDIA:
        print("The GPU benchmarks are skipped: there is no NVIDIA GPU.")
        return
    sizes = {name: SIZES[name] for name in sys.argv[1:] or SIZES}
    times = {name: {**measure(size), **measure_beside_a_hog(size)} for name, size in sizes.items()}
    print(f"{'p50 / p99, µs (memory: MiB)':36}", *(f"{name:>17}" for name in sizes))
    for row in next(iter(times.values())):
        print(f"{row:36}", *("{:8.1f} /{:7.1f}".format(*times[name][row]) for name in sizes))
    print()
    for ours, theirs, target in RATIOS:
        ratios = (f"{times[name][ours][0] / times[name][theirs][0]:7.3f}" for name in sizes)
        print(f"{ours + ' / ' + theirs:52}", *ratios, f"  (target at 4K: {target})")
    print("\nThrough PipeWire at 240 frames a second, p50 / p99 in ms (target at 4K: p99 under 1)")
    for (name, size), route in itertools.product(sizes.items(), ["direct", "vulkan"]):
        latency, dropped = stream(size, route)
        stages = (f"{stage} {each['p50']:.3f} / {each['p99']:.3f},"
                  for stage, each in latency.items())
        print(f"{name:6}{route:7}", *stages, f"{dropped} dropped")


if __name__ == "__main__":
    main()
