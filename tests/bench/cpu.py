"""Route `cpu` with x264 beside GStreamer, on the same scripted screen and at equal PSNR.

Run by `make bench-cpu`.
"""

import argparse
import contextlib
import functools
import os
import subprocess
from collections import namedtuple

from cpu_measure import measure_moving, measure_still
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop

SIZE = (1920, 1080)
MEGABITS = 20
RATE = 60
PSNR_TOLERANCE = 0.6  # dB: half a quantiser's step
FIRST_GUESS = 66  # of the peer's quantiser and its PSNR together

# The usual pipeline, with what makes its job equal punktd's: BT.709 4:2:0 (it would choose 4:4:4),
# one keyframe, and a sink that does not wait for the clock. Its finest quantiser sets its quality,
# and it has all the bits that this takes.
PEER = ("pipewiresrc target-object=screen ! videoconvert "
        "! video/x-raw,format=NV12,colorimetry=bt709 "
        "! x264enc tune=zerolatency speed-preset=ultrafast bitrate=100000 qp-min={qp} "
        "key-int-max=1000000 ! video/x-h264,stream-format=byte-stream ! fdsink sync=false")

# `cpu` and `delay` are the targets for CPU time and median delay, against the peer's.
Scene = namedtuple("Scene", "picture damage measure cpu delay")
SCENES = {
    "motion": Scene("motion", True, measure_moving, 0.5, 0.7),
    "desktop": Scene("desktop", True, measure_moving, 0.25, 0.4),
    "no-damage": Scene("desktop", False, measure_moving, 0.5, 0.5),
    "still": Scene("desktop", True, measure_still, None, None),
}


def start_punktd(desktop):
    video = {"route": "cpu", "encoder": "software", "bitrate": f"{MEGABITS}M", "fps": RATE}
    return Daemon(desktop, video=video, record={"path": "-"}, stdout=subprocess.PIPE).process


def start_peer(desktop, qp):
    return desktop.spawn(["gst-launch-1.0", "--quiet", "--no-position",
                          *PEER.format(qp=qp).split()], stdout=subprocess.PIPE)


def run(start, scene, rate, seconds):
    with contextlib.closing(Desktop()) as desktop:
        try:
            desktop.start_bus()
            desktop.start_pipewire()
            producer = Producer(desktop, SIZE, framerate=rate, damage_meta=scene.damage)
            return scene.measure(start(desktop), producer, scene.picture, rate, seconds)
        except Exception:
            print(desktop.logs())
            raise


def run_peer(scene, rate, seconds, psnr):
    """At the quantiser that comes nearest to this PSNR. Each step is worth about 1 dB."""
    runs, qp = {}, round(FIRST_GUESS - psnr)
    while qp not in runs and len(runs) < 4:
        runs[qp] = run(functools.partial(start_peer, qp=qp), scene, rate, seconds)
        qp = max(0, qp + round(runs[qp].psnr - psnr))
    return min(runs.values(), key=lambda figures: abs(figures.psnr - psnr))


def rows(scene, rate):
    """Each: a label, a field of Figures, the target in words, and its test."""
    def relative(ratio):
        return f"<= {ratio}x", lambda ours, peers: ours <= ratio * peers

    return [
        ("CPU a frame, ms", "cpu_time", *relative(scene.cpu)),
        ("median delay, ms", "median_delay", *relative(scene.delay)),
        ("p99 delay, ms", "p99_delay", "", None),
        ("frames a second", "rate", f"{rate}", lambda ours, _: ours >= 0.99 * rate),
        ("CPU, % of a core", "cpu_share", "<= 1", lambda ours, _: ours <= 1),
        ("last update shown", "shows_last", "yes", lambda ours, _: ours),
        ("luma PSNR, dB", "psnr", "equal", lambda ours, peers: abs(ours - peers) <= PSNR_TOLERANCE),
        ("bitrate, Mbit/s", "bitrate", f"<= {MEGABITS}", lambda ours, _: ours <= MEGABITS),
        ("PSS, MiB", "memory", "<= 96", lambda ours, _: ours <= 96),
    ]


def print_row(*cells):
    print("{:20}{:>9}{:>11}{:>8}  {:21}{}".format(*cells).rstrip(), flush=True)


def cell(value):
    return ("no", "yes")[value] if isinstance(value, bool) else f"{value:.2f}"


def report(name, rate, our_figures, peer_figures):
    print()
    print_row(name, "punktd", "GStreamer", "ratio", "target", "")
    for label, field, target, is_met in rows(SCENES[name], rate):
        ours, peers = getattr(our_figures, field), getattr(peer_figures, field)
        if ours is None:
            continue
        ratio = f"{ours / peers:.2f}x" if peers and field not in ("psnr", "shows_last") else ""
        verdict = "" if not is_met else "met" if is_met(ours, peers) else "MISSED"
        print_row("  " + label, cell(ours), cell(peers), ratio, target, verdict)
    if (peer_figures.rate or rate) < 0.97 * rate:
        print("  The peer cannot keep up, so its delay includes a queue: try a lower --rate.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", action="append", choices=SCENES, help="default: all")
    parser.add_argument("--seconds", type=float, default=10, help="for each run; default: 10")
    parser.add_argument("--rate", type=int, default=RATE, help=f"of the source; default: {RATE}")
    options = parser.parse_args()
    rate, seconds = options.rate, options.seconds
    if seconds < 1 or not 1 <= rate <= RATE:
        parser.error(f"expected at least 1 second, and a rate from 1 to {RATE}")

    print(f"{SIZE[0]}x{SIZE[1]} at {rate} frames a second, {MEGABITS}M, {seconds:g} s a run")
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    print(f"The peer: gst-launch-1.0 {PEER.format(qp='N')}")
    for name in options.scene or SCENES:
        ours = run(start_punktd, SCENES[name], rate, seconds)
        report(name, rate, ours, run_peer(SCENES[name], rate, seconds, ours.psnr))


if __name__ == "__main__":
    main()
