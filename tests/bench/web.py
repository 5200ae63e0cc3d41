"""Measures the web server with viewers that only read and acknowledge. All of the picture moves."""

import argparse
import contextlib
import statistics
import threading
import time
from urllib.parse import urlsplit

from cpu_measure import own_cpu_seconds
from harness import video, wait_until
from harness.daemon import Daemon
from harness.producer import Producer
from harness.proxy import Proxy
from harness.services import Desktop
from harness.viewer import Closed, Frame, Viewer

MBIT = 1_000_000
WARM_UP = 3  # seconds
DELAY_LIMIT = 150  # ms
SLOW_FOR, FAST_FOR = 8, 14  # seconds


def now():
    return time.monotonic() * 1000


class Watcher(threading.Thread):
    """Reads a viewer's frames. Without `keep`, a frame's `data` is only its length."""

    def __init__(self, link, keep=False, **options):
        super().__init__(daemon=True)
        self.viewer, self.keep, self.frames = Viewer(link, **options), keep, []
        self.start()

    def run(self):
        with contextlib.suppress(OSError):
            while not isinstance(message := self.viewer.receive(), Closed):
                if isinstance(message, Frame):
                    self.frames.append(message._replace(data=len(message.data)))
                if not self.keep:
                    self.viewer.frames.clear()

    def between(self, start, end):
        return [frame for frame in self.frames if start <= frame.received < end]

    def bitrate(self, start, end):
        """In Mbit/s."""
        return sum(frame.data for frame in self.between(start, end)) * 8 / (end - start) / 1000


@contextlib.contextmanager
def serving(options, size=(1920, 1080), bitrate="20M", record=None, codec="h264"):
    with contextlib.closing(Desktop()) as desktop:
        desktop.start_bus()
        desktop.start_pipewire()
        producer = Producer(desktop, size=options.size or size)
        web = {"listen": "127.0.0.1:0"}
        if options.tls:
            web["certificate"] = both = desktop.folder / "bench.pem"
            desktop.run(["openssl", "req", "-x509", "-nodes", "-subj", "/CN=bench",
                         "-keyout", both, "-out", both])
        with contextlib.closing(Daemon(desktop, web=web, record={"path": record},
                                       video={"bitrate": bitrate, "codec": codec},
                                       audio={"source": "none"})) as daemon:
            yield daemon, producer


def warm_up(producer, watchers, scene="motion"):
    producer.start_run(scene=scene, rate=60)
    wait_until(lambda: all(watcher.frames for watcher in watchers), "a picture")
    time.sleep(WARM_UP)


def measure_viewers(options, count):
    # The server's work is in packets and bytes. A small picture that is hard to compress gives it
    # 60 and 20 Mbit a second (encoders aim a tenth below the ceiling), and leaves it the cores.
    with serving(options, (640, 360), "22.3M") as (daemon, producer):
        link = daemon.link()
        watchers = [Watcher(link) for _ in range(count)]
        warm_up(producer, watchers, "paging")
        start, cpu = now(), own_cpu_seconds(daemon.process.pid)
        time.sleep(options.seconds)
        end, cpu = now(), own_cpu_seconds(daemon.process.pid) - cpu
        status = daemon.status()
    send = status["latency"]["send"]
    slowest = min(watchers, key=lambda watcher: watcher.bitrate(start, end))
    print(f"{count:7} {slowest.bitrate(start, end):14.1f} "
          f"{1000 * len(slowest.between(start, end)) / (end - start):9.1f} "
          f"{sum(viewer['skipped'] for viewer in status['viewers']):8} "
          f"{100_000 * cpu / (end - start):13.1f} % {send['p50']:12.3f} {send['p99']:8.3f}")


def measure_joining(options):
    def join(link):
        start, viewer = now(), Viewer(link)
        frame = viewer.wait_for(Frame)
        return viewer, frame.received - start, frame

    with serving(options) as (daemon, producer):
        link = daemon.link()
        producer.start_run(scene="motion", rate=60)
        daemon.wait_for(lambda status: status["state"] == "idle")
        first, cold, frame = join(link)
        watcher = Watcher(link)
        first.close()
        producer.stop_run()
        time.sleep(WARM_UP)
        _, still, _ = join(link)
        watcher.viewer.close()
    print(f"A first frame (limit: 1000 ms): {cold:.0f} ms with no engine running, "
          f"{still:.0f} ms of a still screen.")
    print(f"Of the former, {cold - frame.received + frame.arrived:.0f} ms passed until the engine "
          f"had a picture, {frame.taken - frame.arrived:.0f} until it was converted and the "
          f"encoder open, and {frame.encoded - frame.taken:.0f} in the encoder.\n")


def delay_of(frame):
    return frame.received - (frame.drawn or frame.sent)


def quality_by_second(watcher, producer, origin, seconds):
    """Luma PSNR of the first frame in each second since `origin`."""
    found = {}
    frames = watcher.viewer.frames
    for frame, picture in zip(frames, video.pictures(b"".join(frame.data for frame in frames))):
        second = int((frame.received - origin) // 1000)
        number = video.number(picture, "motion") if second in seconds else None
        if second not in found and number is not None:
            found[second] = video.psnr(picture.y, video.expected(producer.dump(number, "motion")).y)
    return found


def measure_slow_link(options):
    with serving(options) as (daemon, producer):
        link = daemon.link()
        proxy = Proxy(urlsplit(link).port, 20 * MBIT)
        watcher = Watcher(link, keep=True, port=proxy.port)
        warm_up(producer, [watcher])
        time.sleep(WARM_UP)
        slowed, proxy.speed = now(), 3 * MBIT
        time.sleep(SLOW_FOR)
        freed, proxy.speed = now(), 20 * MBIT
        time.sleep(FAST_FOR)
        producer.stop_run()
        daemon.stop()
        watcher.join()
        seconds = range(-WARM_UP, SLOW_FOR + FAST_FOR)
        quality = quality_by_second(watcher, producer, slowed, seconds)

    print("\nsecond  link  Mbit/s  frames  worst delay, ms  PSNR, dB")
    for second in seconds:
        span = slowed + 1000 * second, slowed + 1000 * (second + 1)
        frames = watcher.between(*span)
        print(f"{second:6} {3 if 0 <= second < SLOW_FOR else 20:5} {watcher.bitrate(*span):7.1f} "
              f"{len(frames):7} {max(map(delay_of, frames), default=0):16.0f} "
              f"{quality.get(second, 0):9.1f}")

    late = [frame.received for frame in watcher.between(slowed, freed)
            if delay_of(frame) > DELAY_LIMIT]
    settled = (max(late, default=slowed) - slowed) / 1000
    print(f"\nThe last frame over {DELAY_LIMIT} ms came {settled:.1f} s after the link slowed "
          "(limit: 2 s).")
    before = statistics.mean(psnr for second, psnr in quality.items() if second < 0)
    back = [second - SLOW_FOR for second in range(SLOW_FOR, SLOW_FOR + FAST_FOR - 2)
            if statistics.median(quality.get(second + i, 0) for i in range(3)) >= before - 1
            and quality.get(second, 0) >= before - 1]
    print("The picture had returned to within 1 dB of its former quality "
          f"{f'{back[0]} s' if back else 'at no time'} after the link recovered (limit: 10 s).")


def print_link(title, watcher, seconds, each_second=lambda: None):
    start, estimates = now(), []
    for _ in range(seconds):
        each_second()
        time.sleep(1)
        estimates.append(watcher.viewer.latest["stats"]["estimate"] / MBIT)
    frames = watcher.between(start, now())
    delays = statistics.quantiles(map(delay_of, frames), n=100)
    freeze = max(b.received - a.received for a, b in zip(frames, frames[1:]))
    print(f"{title:42} {len(frames) / seconds:8.1f} {delays[49]:6.0f} {delays[98]:5.0f} "
          f"{freeze:10.0f} {sum(frame.keyframe for frame in frames):9} "
          f"{min(estimates):8.1f} to {max(estimates):.1f}")


def measure_streams(options):
    """The viewer with control on a slow link, in `desktop`, with others beside it."""
    @contextlib.contextmanager
    def watching(speed, **settings):
        with serving(options, **settings) as (daemon, producer):
            link = daemon.link()
            watcher = Watcher(link, port=Proxy(urlsplit(link).port, speed * MBIT).port,
                              decodes=[{"codec": "h264"}])
            warm_up(producer, [watcher], "desktop")
            yield daemon, watcher

    print(f"{'':42} frames/s  delay, ms  freeze, ms  keyframes  estimate, Mbit/s")
    with watching(3) as (daemon, watcher):
        print_link("3 Mbit/s", watcher, SLOW_FOR)
        Watcher(daemon.link("--view-only"))
        print_link("3 Mbit/s, beside a fast guest", watcher, SLOW_FOR)
    with watching(3, record="take.mkv", codec="hevc") as (daemon, watcher):
        print_link("3 Mbit/s, beside an HEVC recording", watcher, SLOW_FOR)
    with watching(8, bitrate="5M") as (daemon, watcher):
        print_link("8 Mbit/s, 5M, with a keyframe each second", watcher, SLOW_FOR,
                   lambda: daemon.command("keyframe"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["joining", "viewers", "link", "streams"])
    parser.add_argument("--seconds", type=float, default=20, help="for each number of viewers")
    parser.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))))
    parser.add_argument("--tls", action="store_true")
    options = parser.parse_args()
    if options.only in (None, "joining"):
        measure_joining(options)
    if options.only in (None, "viewers"):
        print("Limits: encoder to socket 1 ms (p99) for one viewer; 25 % of a core for 16.")
        print("viewers  Mbit/s, least  frames/s  skipped  CPU, no engine  to socket, p50  p99, ms")
        for count in (1, 16):
            measure_viewers(options, count)
    if options.only in (None, "link"):
        measure_slow_link(options)
    if options.only in (None, "streams"):
        measure_streams(options)


if __name__ == "__main__":
    main()
