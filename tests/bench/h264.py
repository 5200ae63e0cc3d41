"""The `cuda` encoder beside x264 veryfast: bits at equal PSNR, and the time for a frame."""

import argparse
import contextlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench import footage
from gpu import decoder
from harness import BUILD, EGL_LAYER, HAS_NVIDIA, TOOLS, video
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop

SCENES = ("motion", "desktop", "camera")
QUANTISERS = (18, 23, 28, 33, 38)
TIMED_QUANTISER = 22
WARMING_QUANTISER = 20  # the first pass loads the kernels and grows the packet's buffer
TIMES = ("P frame", 0, "wall"), ("keyframe", 1, "wall"), ("CPU time", 0, "cpu")
ENCODERS = {"cuda": "#d9480f", "x264": "#1864ab"}
COLUMNS = [("encoder", "U4"), ("qp", int), ("key", int), ("bytes", int), ("wall", float),
           ("cpu", float), ("error", float)]
ALL_CORES = 0
PANELS_ACROSS = 5


def measure(*arguments, pictures=b""):
    """The frames of each encoder."""
    command = [str(word) for word in (TOOLS / "bench" / "h264", *arguments)]
    lines = subprocess.check_output(command, input=pictures).decode().splitlines()
    table = np.loadtxt(lines, dtype=COLUMNS)
    return {name: table[table["encoder"] == name] for name in ENCODERS}


def measure_clip(path):
    """x264 has one thread, with which it needs the fewest bits."""
    pictures = list((video if shutil.which("ffmpeg") else decoder).pictures(path.read_bytes()))
    height, width = pictures[0].y.shape
    nv12 = b"".join(y.tobytes() + np.dstack([u, v]).tobytes() for y, u, v in pictures)
    frames = measure("-", width, height, len(pictures), 1, *QUANTISERS, pictures=nv12)
    return {name: curve(each) for name, each in frames.items()}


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


def report_bits(clip, curves):
    ratios = bits_ratios(curves["cuda"], curves["x264"])
    print(f"{clip:9} bits at equal PSNR {np.exp(np.log(ratios).mean()):.2f}x "
          f"({ratios.min():.2f}x to {ratios.max():.2f}x)")


def report_times(scene, frames):
    print(f"{scene}:")
    for title, key, column in TIMES:
        ours, theirs = (each[column][(each["key"] == key) & (each["qp"] == TIMED_QUANTISER)] / 1000
                        for each in frames.values())
        # The mean, for a CPU clock that ticks coarsely.
        middle = np.mean if column == "cpu" else np.median
        print(f"  {title:9} {middle(ours):6.3f} ms (worst {ours.max():6.3f}), x264 "
              f"{middle(theirs):6.3f} ms: {middle(ours) / middle(theirs):.3f}x")


def stream(size, frames=600, **settings):
    """The shipped binary, from PipeWire to a file."""
    rate = settings.get("fps", 60)
    with contextlib.closing(Desktop()) as desktop:
        desktop.start_bus()
        desktop.start_pipewire()
        producer = Producer(desktop, size, memory="tiled", buffers=4)
        video_settings = {"encoder": "cuda", **settings}
        with contextlib.closing(Daemon(desktop, env=EGL_LAYER, video=video_settings)) as daemon:
            producer.run(16, rate=30, scene="motion", patience=5)
            before = daemon.wait_for_count("captured", 16)["frames"]["dropped"]
            run = producer.run(frames, rate=rate, scene="motion", first=17)
            status = daemon.wait_for_count("captured", 16 + run["sent"])
    seconds = (run["frames"][-1].time - run["frames"][0].time) / 1e9
    print(f"To a file with {settings or 'the defaults'}, by route {status['route']}: {frames} "
          f"frames at {(run['sent'] - 1) / seconds:.1f} a second, "
          f"{status['frames']['dropped'] - before + run['starved']} dropped")
    for stage in ("encode", "total"):
        print("  {:9} {p50:6.3f} ms (p99 {p99:6.3f})".format(stage, **status["latency"][stage]))


def panel(clip, curves):
    rates, psnrs = (np.concatenate(values) for values in zip(*curves.values()))

    def x_of(rate):
        return 45 + 230 * np.log(rate / rates.min()) / np.log(rates.max() / rates.min())

    def y_of(psnr):
        return 215 - 175 * (psnr - psnrs.min()) / (psnrs.max() - psnrs.min())

    yield f'<text x="160" y="20" font-weight="bold">{clip}</text>'
    yield '<text x="160" y="258">Mbit/s at 60 fps</text><text x="20" y="20">dB</text>'
    for rate in (step * 10.0 ** power for power in range(-2, 4) for step in (1, 2, 5)):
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


def plot(clips):
    width, height = 300 * PANELS_ACROSS, 270 * -(-len(clips) // PANELS_ACROSS)
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
           'font-family="sans-serif" font-size="14" text-anchor="middle">'
           f'<rect width="{width}" height="{height}" fill="#fff"/>')
    for number, (clip, curves) in enumerate(clips.items()):
        row, column = divmod(number, PANELS_ACROSS)
        yield f'<g transform="translate({300 * column} {270 * row})">'
        yield from panel(clip, curves)
        yield "</g>"
    yield "</svg>\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="3840x2160")
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--scene", choices=SCENES, action="append")
    parser.add_argument("--clip", type=Path, action="append", help="H.264, in place of the usual")
    parser.add_argument("--footage", type=Path, default=BUILD / "footage",
                        help="where the usual clips are kept")
    parser.add_argument("--plot", type=Path, help="where to write the curves, as SVG")
    options = parser.parse_args()
    if not HAS_NVIDIA:
        print("The cuda encoder's benchmark is skipped: it needs an NVIDIA GPU.")
        return
    paths = options.clip or [footage.fetch(name, options.footage) for name in footage.NAMES]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clips = dict(zip((path.stem for path in paths), pool.map(measure_clip, paths)))
    for clip, curves in clips.items():
        report_bits(clip, curves)
    if options.plot:
        options.plot.write_text("\n".join(plot(clips)))

    size = tuple(map(int, options.size.split("x")))
    for scene in options.scene or SCENES:
        report_times(scene, measure(scene, *size, options.frames, ALL_CORES, WARMING_QUANTISER,
                                    TIMED_QUANTISER))
    stream(size)
    stream(size, fps=120, bitrate="100M")


if __name__ == "__main__":
    main()
