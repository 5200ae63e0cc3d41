"""The `cuda` encoder beside x264 ultrafast: time for a frame, and bits at equal PSNR."""

import argparse
import contextlib
import os
import subprocess
from pathlib import Path

import numpy as np

from harness import LAYER, TOOLS
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop

SCENES = ("motion", "desktop", "camera")
QUANTISERS = (16, 22, 28, 34, 40)
TIMED_QUANTISER = 22
TIMES = ("P frame", 0, "wall"), ("keyframe", 1, "wall"), ("CPU time", 0, "cpu")
ENCODERS = {"cuda": "#d9480f", "x264": "#1864ab"}
COLUMNS = [("encoder", "U4"), ("qp", int), ("key", int), ("bytes", int), ("wall", float),
           ("cpu", float), ("error", float)]


def measure(scene, size, frames):
    """The frames of each encoder."""
    command = [TOOLS / "bench" / "h264", scene, *size.split("x"), frames, *QUANTISERS]
    lines = subprocess.check_output([str(word) for word in command], text=True).splitlines()
    table = np.loadtxt(lines, dtype=COLUMNS)
    return {name: table[table["encoder"] == name] for name in ENCODERS}


def curve(frames):
    """Mbit/s at 60 frames a second, and PSNR, from the coarsest quantiser up."""
    runs = [frames[frames["qp"] == qp] for qp in reversed(QUANTISERS)]
    return (np.array([run["bytes"].mean() * 8 * 60 / 1e6 for run in runs]),
            np.array([10 * np.log10(255 ** 2 / run["error"].mean()) for run in runs]))


def bits_ratios(ours, theirs):
    """At even steps over the PSNR that both reach."""
    psnrs = np.linspace(max(ours[1][0], theirs[1][0]), min(ours[1][-1], theirs[1][-1]), 50)
    ours, theirs = (np.interp(psnrs, psnr, np.log(rate)) for rate, psnr in (ours, theirs))
    return np.exp(ours - theirs)


def report(scene, frames):
    ratios = bits_ratios(curve(frames["cuda"]), curve(frames["x264"]))
    print(f"{scene}: bits at equal PSNR {np.exp(np.log(ratios).mean()):.2f}x "
          f"({ratios.min():.2f}x to {ratios.max():.2f}x)")
    for title, key, column in TIMES:
        ours, theirs = (each[column][(each["key"] == key) & (each["qp"] == TIMED_QUANTISER)] / 1000
                        for each in frames.values())
        # The mean, for a CPU clock that ticks coarsely.
        middle = np.mean if column == "cpu" else np.median
        print(f"  {title:9} {middle(ours):6.3f} ms (worst {ours.max():6.3f}), x264 "
              f"{middle(theirs):6.3f} ms: {middle(ours) / middle(theirs):.3f}x")


def stream(size, rate=120, frames=1200):
    """The shipped binary, from PipeWire through route vulkan to a file."""
    with contextlib.closing(Desktop()) as desktop:
        desktop.start_bus()
        desktop.start_pipewire()
        producer = Producer(desktop, size, memory="tiled", buffers=4)
        settings = {"route": "vulkan", "encoder": "cuda", "fps": rate, "bitrate": "100M"}
        with contextlib.closing(Daemon(desktop, env=LAYER, video=settings)) as daemon:
            producer.run(16, rate=30, scene="motion", patience=5)
            before = daemon.wait_for_count("captured", 16)["frames"]["dropped"]
            run = producer.run(frames, rate=rate, scene="motion", first=17)
            status = daemon.wait_for_count("captured", 16 + run["sent"])
    seconds = (run["frames"][-1].time - run["frames"][0].time) / 1e9
    total = status["latency"]["total"]
    print(f"To a file: {frames} frames at {(run['sent'] - 1) / seconds:.1f} a second, "
          f"{status['frames']['dropped'] - before + run['starved']} dropped; from queueing to "
          f"packet {total['p50']:.2f} ms (p99 {total['p99']:.2f})")


def panel(scene, curves):
    rates, psnrs = (np.concatenate(values) for values in zip(*curves.values()))

    def x_of(rate):
        return 45 + 230 * np.log(rate / rates.min()) / np.log(rates.max() / rates.min())

    def y_of(psnr):
        return 215 - 175 * (psnr - psnrs.min()) / (psnrs.max() - psnrs.min())

    yield f'<text x="160" y="20" font-weight="bold">{scene}</text>'
    yield '<text x="160" y="258">Mbit/s at 60 fps</text><text x="20" y="20">dB</text>'
    for rate in (step * 10.0 ** power for power in range(-1, 4) for step in (1, 2, 5)):
        if rates.min() <= rate <= rates.max():
            yield (f'<path d="M{x_of(rate):.0f} 30V225" stroke="#ddd"/>'
                   f'<text x="{x_of(rate):.0f}" y="240">{rate:g}</text>')
    for psnr in range(int(psnrs.min()) // 5 * 5 + 5, int(psnrs.max()) + 1, 5):
        yield (f'<path d="M35 {y_of(psnr):.0f}H285" stroke="#ddd"/>'
               f'<text x="20" y="{y_of(psnr) + 4:.0f}">{psnr}</text>')
    for row, (name, colour) in enumerate(ENCODERS.items()):
        points = " ".join(f"{x_of(rate):.1f},{y_of(psnr):.1f}" for rate, psnr in zip(*curves[name]))
        yield (f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
               f'<text x="255" y="{195 + 16 * row}" fill="{colour}">{name}</text>')


def plot(scenes):
    yield ('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 270" font-family="sans-serif" '
           'font-size="12" text-anchor="middle"><rect width="900" height="270" fill="#fff"/>')
    for column, (scene, frames) in enumerate(scenes.items()):
        yield f'<g transform="translate({300 * column})">'
        yield from panel(scene, {name: curve(each) for name, each in frames.items()})
        yield "</g>"
    yield "</svg>\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="3840x2160")
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--scene", choices=SCENES, action="append")
    parser.add_argument("--plot", type=Path, help="where to write the curves, as SVG")
    options = parser.parse_args()
    if not os.path.exists("/dev/nvidiactl"):
        print("The cuda encoder's benchmark is skipped: it needs an NVIDIA GPU.")
        return
    scenes = {}
    for scene in options.scene or SCENES:
        scenes[scene] = measure(scene, options.size, options.frames)
        report(scene, scenes[scene])
    stream(tuple(map(int, options.size.split("x"))))
    if options.plot:
        options.plot.write_text("\n".join(plot(scenes)))


if __name__ == "__main__":
    main()
