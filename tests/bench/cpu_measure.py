"""Measures a program that captures a scripted screen and writes H.264 to a pipe."""

import fcntl
import os
import re
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import video, wait_until

WARM_UP = 1  # seconds
PSNR_SAMPLES = 30


@dataclass
class Figures:
    """None where a scene has no such figure."""
    memory: float  # MiB
    psnr: float  # dB
    bitrate: float  # Mbit/s
    cpu_share: float = None  # % of a core
    shows_last: bool = None
    cpu_time: float = None  # ms a frame
    median_delay: float = None  # ms
    p99_delay: float = None
    rate: float = None


class Reader(threading.Thread):
    """Empties a pipe, and notes when each part came."""

    def __init__(self, pipe):
        super().__init__(daemon=True)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        self.pipe = pipe
        self.parts, self.times = [], []
        self.start()

    def run(self):
        while part := os.read(self.pipe.fileno(), 1 << 20):
            self.times.append(time.monotonic_ns())
            self.parts.append(part)

    def drain(self):
        """The stream so far, and for each frame its length and the time of its last byte."""
        wait_until(lambda: self.parts and time.monotonic_ns() - self.times[-1] > 5e8, "silence")
        stream = b"".join(self.parts)
        probe = "ffprobe -v error -f h264 -show_entries packet=size -of default=nw=1:nk=1 -"
        lengths = list(map(int, subprocess.check_output(probe.split(), input=stream).split()))
        parts = np.searchsorted(np.cumsum([len(part) for part in self.parts]), np.cumsum(lengths))
        return stream, [(length, self.times[part]) for length, part in zip(lengths, parts)]

    def frames(self):
        """For each, its length, the time of its last byte, and its picture."""
        stream, packets = self.drain()
        for packet, picture in zip(packets, video.pictures(stream), strict=True):
            yield *packet, picture


def family(pid):
    children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for child in path.read_text().split()]
    return [pid] + [each for child in children for each in family(child)]


def own_cpu_seconds(pid):
    # The clock that clock_getcpuclockid() gives: unlike /proc, it is exact.
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds(pid):
    """With its children's."""
    return sum(map(own_cpu_seconds, family(pid)))


def memory(pid):
    """PSS in MiB, without the producer's buffers."""
    smaps = "".join(Path(f"/proc/{each}/smaps").read_text() for each in family(pid))
    mappings = re.findall(r"^([0-9a-f]+-[^\n]*).*?^Pss: +(\d+)", smaps, re.MULTILINE | re.DOTALL)
    return sum(int(size) for name, size in mappings if "memfd:producer" not in name) / 1024


def luma_psnr(producer, scene, planes):
    """Over luma planes, given by their frame's number."""
    wanted = [video.expected(producer.dump(number, scene)).y for number in planes]
    return video.psnr(np.array(list(planes.values())), np.array(wanted))


def measure_moving(process, producer, scene, rate, seconds, reader=None):
    reader = reader or Reader(process.stdout)
    producer.start_run(scene=scene, rate=rate, frames=round((WARM_UP + seconds) * rate))
    time.sleep(WARM_UP)
    start, cpu = time.monotonic_ns(), cpu_seconds(process.pid)
    queued = {frame.number: frame.time for frame in producer.finish_run(seconds + 60)["frames"]}
    end, cpu = time.monotonic_ns(), cpu_seconds(process.pid) - cpu
    resident = memory(process.pid)

    size, arrivals, delays, planes = 0, [], [], {}
    for length, arrival, picture in reader.frames():
        number = video.number(picture, scene)
        sent = queued.pop(number, None)
        if start < arrival <= end:
            size += length
            if sent:
                if len(delays) % max(1, round(seconds * rate / PSNR_SAMPLES)) == 0:
                    planes[number] = picture.y
                arrivals.append(arrival / 1e9)
                delays.append((arrival - sent) / 1e6)
    elapsed = (end - start) / 1e9
    return Figures(resident, luma_psnr(producer, scene, planes), size * 8 / elapsed / 1e6,
                   cpu_time=1000 * cpu / len(delays), median_delay=np.median(delays),
                   p99_delay=np.percentile(delays, 99), rate=1 / np.diff(arrivals).mean())


def measure_still(process, producer, scene, rate, seconds):
    """The scene plays for a second, and the time counts from a second after its last frame."""
    reader = Reader(process.stdout)
    last = producer.run(rate, scene=scene, rate=rate, patience=10)["frames"][-1].number
    time.sleep(WARM_UP)
    start, cpu = time.monotonic_ns(), cpu_seconds(process.pid)
    time.sleep(seconds)
    cpu, resident = cpu_seconds(process.pid) - cpu, memory(process.pid)
    stream, packets = reader.drain()

    for picture in video.pictures(stream):
        pass
    size = sum(length for length, arrival in packets if arrival > start)
    return Figures(resident, luma_psnr(producer, scene, {last: picture.y}),
                   size * 8 / seconds / 1e6, cpu_share=100 * cpu / seconds,
                   shows_last=video.number(picture, scene) == last)
