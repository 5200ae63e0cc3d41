"""The delay from the producer's queueing to Chromium's draw, and from a key to its pixel.

A frame counts as drawn once its pixels can be read from the page's canvas. What a screen would add
is not measured. Run by `make bench-browser`.
"""

import argparse
import contextlib
import os
import random
import time

import numpy as np

from browser.page import Page
from harness.browsers import Chromium
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop
from private_desktop import JOIN, PrivateDesktop

WARM_UP = 1

# Notes when each frame has arrived and is drawn, and what window.read(context) finds in it.
PROBE = """{
    Object.assign(window, {draws: [], keys: [], read: () => null});
    const arrivals = new Map();
    const decode = VideoDecoder.prototype.decode;
    VideoDecoder.prototype.decode = function (chunk) {
        arrivals.set(chunk.timestamp, performance.now());
        decode.call(this, chunk);
    };
    const draw = CanvasRenderingContext2D.prototype.drawImage;
    CanvasRenderingContext2D.prototype.drawImage = function (frame, ...place) {
        draw.call(this, frame, ...place);
        draws.push([read(this), arrivals.get(frame.timestamp), performance.now()]);
    };
    addEventListener("keydown", event => keys.push(event.timeStamp), {capture: true});
}"""
READ_STRIPE = """(left, top, width) => {
    window.read = context => {
        const row = context.getImageData(left, top + 8, width, 1).data;
        return Array.from({length: 16}, (_, bit) => row[Math.floor((bit + 0.5) * width / 16) * 4])
            .reduce((number, level, bit) => number | (level > 128) << bit, 0);
    };
}"""
READ_CORNER = "() => { window.read = context => context.getImageData(4, 8, 1, 1).data[1] > 128; }"

# A terminal whose first cell changes between black and white with each key.
ECHO = r"""stty raw -echo; printf '\033]11;#ff0000\033\\\033[?25l'
while read -rn1; do printf '\033[H\033[48;5;%dm  ' $((++keys % 2 ? 231 : 16)); done"""


@contextlib.contextmanager
def new_desktop(browser, size):
    browser.new_tab()
    browser.resize(*size)
    browser.before_pages(PROBE)
    with contextlib.closing(Desktop()) as desktop:
        try:
            yield desktop
        except Exception:
            print(desktop.logs())
            raise


def start_host(desktop, **options):
    return Daemon(desktop, record={"path": None}, web={"listen": "127.0.0.1:0"}, **options)


def clock_offset(browser):
    """CLOCK_MONOTONIC less the page's clock, in ms, from the quickest of many round trips."""
    def sample():
        before, page = time.monotonic(), browser.evaluate("() => performance.now()")
        after = time.monotonic()
        return after - before, (before + after) * 500 - page
    return min(sample() for _ in range(100))[1]


def print_row(label, delays):
    print(f"  {label:34}{np.median(delays):8.1f}{np.percentile(delays, 99):8.1f}", flush=True)


def describe(host):
    return "route {route}, encoder {encoder}".format(**host.status())


def measure_frames(browser, scene, size, rate, seconds):
    with new_desktop(browser, size) as desktop:
        desktop.start_bus()
        desktop.start_pipewire()
        producer, host = Producer(desktop, size, framerate=rate), start_host(desktop)
        Page(browser, host.link()).wait_for_notice("waiting")
        window = ((size[0] - 400) // 2, (size[1] - 240) // 2, 400)
        browser.evaluate(READ_STRIPE, *(window if scene == "desktop" else (0, 0, size[0])))
        offset = clock_offset(browser)
        run = producer.run(int((WARM_UP + seconds) * rate), rate, scene=scene)
        time.sleep(0.5)
        first_draws = {draw[0]: draw[1:] for draw in reversed(browser.evaluate("() => draws"))}
        sent = [frame for frame in run["frames"] if frame.number > WARM_UP * rate]
        delays = np.array([np.add(first_draws[frame.number], offset - frame.time / 1e6)
                           for frame in sent if frame.number in first_draws])
        print(f"\n{scene}: {len(delays)} of {len(sent)} frames drawn; {describe(host)}")
        if len(delays):
            print_row("queued to received by the page", delays[:, 0])
            print_row("the browser's decoding and drawing", delays[:, 1] - delays[:, 0])
            print_row("queued to drawn", delays[:, 1])


def measure_keys(browser, size, seconds):
    with new_desktop(browser, size) as desktop:
        PrivateDesktop(desktop, "--no-x11", "foot", "--fullscreen", "--override=pad=0x0",
                       "bash", "-c", ECHO)
        host = start_host(desktop, wrapper=JOIN, capture={"source": None, "node": None,
                                                          "size": "{}x{}".format(*size)})
        page = Page(browser, host.link())
        page.wait_for_colour((255, 0, 0), size)
        page.wait_for_control()
        browser.evaluate(READ_CORNER)
        time.sleep(WARM_UP)
        delays = []
        for count in range(1, int(5 * seconds) + 1):
            page.press("KeyA")
            # Uneven, so that keys fall anywhere in the compositor's frame.
            time.sleep(random.uniform(0.15, 0.25))
            delays.append(browser.wait_for(
                "lit => draws.find(draw => draw[2] > keys.at(-1) && draw[0] === lit)?.[2]"
                " - keys.at(-1)", count % 2 == 1))
        print(f"\na terminal on headless Mutter: {len(delays)} keys; {describe(host)}")
        print_row("key to pixel", delays)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="1920x1080", help="at least 400x240; default: 1920x1080")
    parser.add_argument("--rate", type=int, default=60, help="of the source; default: 60")
    parser.add_argument("--seconds", type=float, default=10, help="for each run; default: 10")
    options = parser.parse_args()
    size = tuple(map(int, options.size.split("x")))

    print(f"{options.size} at {options.rate} frames a second, {options.seconds:g} s a run")
    print(f"{len(os.sched_getaffinity(0))} cores for the desktop, punktd and Chromium, which "
          f"decodes in software; load {os.getloadavg()[0]:.1f}")
    print(f"\n{'delay, ms':36}{'median':>8}{'p99':>8}")
    with contextlib.closing(Chromium()) as browser:
        for scene in ("desktop", "motion"):
            measure_frames(browser, scene, size, options.rate, options.seconds)
        measure_keys(browser, size, options.seconds)


if __name__ == "__main__":
    main()
