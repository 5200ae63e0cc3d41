"""punktd beside other recorders and hosts on real desktops, at equal PSNR.

Run by `make bench-desktops`. A window shows a scripted scene, and a delay runs from the moment the
compositor has drawn a frame until its last byte has been read.
"""

import argparse
import contextlib
import os
import subprocess
import time
from collections import namedtuple
from types import SimpleNamespace

from cpu_measure import Reader, cpu_seconds, measure_moving, own_cpu_seconds
from desktops.sessions import Session
from harness import TIMEOUT, TOOLS
from harness.daemon import Daemon
from harness.producer import Producer, Sent
from vnc import VncReader

RATE = 60
FIRST_GUESS = 66  # of a peer's quantiser and its PSNR together

# Both recorders get x264's quickest settings, BT.709 4:2:0, one keyframe and no buffering.
WF_RECORDER = ("wf-recorder --muxer=h264 --codec=libx264 "
               "--filter=scale=out_color_matrix=bt709:out_range=tv:flags=neighbor,"
               "format=yuv420p "
               "-p preset=ultrafast -p tune=zerolatency -p g=1000000 -p crf=-1 -p qp={qp} "
               "--file=pipe:{fd}")
GNOME_PIPELINE = ("videoconvert n-threads=2 ! video/x-raw,format=NV12,colorimetry=bt709 "
                  "! x264enc tune=zerolatency speed-preset=ultrafast bitrate=100000 qp-min={qp} "
                  "key-int-max=1000000 ! video/x-h264,stream-format=byte-stream ! tee name=both "
                  "! filesink location={fifo} buffer-mode=unbuffered async=false both.")
# The recording lasts as long as the connection that asked for it.
ASK_GNOME = """
import dbus, signal, sys
name = "org.gnome.Shell.Screencast"
bus = dbus.SessionBus()
service = bus.get_object(name, "/org/gnome/Shell/Screencast")
options = {"pipeline": sys.argv[1], "framerate": 60, "draw-cursor": False}
started, _ = service.Screencast("/dev/null", options, dbus_interface=name, signature="sa{sv}")
assert started
print(bus.call_blocking("org.freedesktop.DBus", "/", "org.freedesktop.DBus",
                        "GetConnectionUnixProcessID", "s", [name]), flush=True)
signal.pause()
"""

Recorder = namedtuple("Recorder", "process reader")


class SceneWindow:
    """Stands where cpu_measure has the producer."""

    def __init__(self, session, scene, size):
        self._session, self._size = session, size
        self._painter = Producer(session.desktop, size=None)
        self._process = session.spawn([TOOLS / "bench/scene_window", scene, *size], bufsize=0,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.read_line(TIMEOUT) == "ready\n"
        self.compositor_share = None  # % of a core, in the last run

    def start_run(self, scene, rate, frames):
        self._started = time.monotonic(), own_cpu_seconds(self._session.pid)
        self._process.write_line(frames / rate)

    def finish_run(self, timeout):
        time.sleep(0.5)
        lines = list(iter(lambda: self._process.read_line(timeout).split(), []))
        start, cpu = self._started
        self.compositor_share = (100 * (own_cpu_seconds(self._session.pid) - cpu)
                                 / (time.monotonic() - start))
        return {"frames": [Sent(int(number), int(drawn), 0, 0) for number, drawn in lines]}

    def dump(self, number, scene):
        return self._painter.dump(number, scene, size=self._size)


def punktd(session, _):
    monitor = {"monitor": "Meta-0"} if session.kind == "gnome" else {}
    daemon = session.enter_context(contextlib.closing(Daemon(
        session.desktop, capture={"source": None, "node": None, "cursor": "no", **monitor},
        video={"route": "cpu", "encoder": "software", "bitrate": "20M", "fps": RATE},
        audio={"source": "none"}, record={"path": "-"}, stdout=subprocess.PIPE)))
    return Recorder(daemon.process, Reader(daemon.process.stdout))


def wf_recorder(session, qp):
    ours, theirs = os.pipe()
    process = session.spawn(WF_RECORDER.format(qp=qp, fd=theirs).split(), pass_fds=[theirs])
    os.close(theirs)
    return Recorder(process, Reader(open(ours, "rb")))


def wayvnc(session, quality):
    path = session.desktop.new_path("vnc", ".socket")
    process = session.spawn(["wayvnc", "--max-fps=1000", "--disable-input", "--unix-socket", path])
    return Recorder(process, VncReader(path, quality))


def gnome_recorder(session, qp):
    fifo = session.desktop.new_path("gnome", ".h264")
    os.mkfifo(fifo)
    reader = Reader(open(fifo, "r+b", buffering=0))
    asker = session.spawn(["/usr/bin/python3", "-c", ASK_GNOME,
                           GNOME_PIPELINE.format(qp=qp, fifo=fifo)],
                          stdout=subprocess.PIPE, bufsize=0)
    return Recorder(SimpleNamespace(pid=int(asker.read_line(TIMEOUT))), reader)


def run(kind, start, setting, scene, options):
    with Session(kind, ["--no-x11", "--monitor", "{}x{}".format(*options.size)]) as session:
        try:
            window = SceneWindow(session, scene, options.size)
            process, reader = start(session, setting)
            time.sleep(2)  # for GNOME's animations, and each program's start
            figures = measure_moving(process, window, scene, RATE, options.seconds, reader)
            before = cpu_seconds(process.pid)
            time.sleep(2)
            figures.cpu_share = 50 * (cpu_seconds(process.pid) - before)
            return figures, window.compositor_share
        except Exception:
            print(session.desktop.logs())
            raise


def nearest_run(kind, start, scene, options, psnr):
    """A step of x264's quantiser is worth about 1 dB. wayvnc has two qualities of JPEG and a
    lossless one, and gets whichever takes the fewest bits."""
    if start is wayvnc:
        runs = [run(kind, start, quality, scene, options) for quality in (0, 9, None)]
        return min(runs, key=lambda each: each[0].bitrate / each[0].rate)
    runs, qp = {}, round(FIRST_GUESS - psnr)
    while qp not in runs and len(runs) < 4:
        runs[qp] = run(kind, start, qp, scene, options)
        qp = max(1, qp + round(runs[qp][0].psnr - psnr))
    return min(runs.values(), key=lambda each: abs(each[0].psnr - psnr))


def print_row(name, figures, compositor, ours=None):
    def ratio(field):
        return f"({getattr(ours, field) / getattr(figures, field):.2f}x)" if ours else ""

    print(f"  {name:15}{figures.rate:8.1f}{figures.cpu_time:9.2f} {ratio('cpu_time'):8}"
          f"{figures.median_delay:7.2f} {ratio('median_delay'):8}{figures.bitrate:8.1f} "
          f"{ratio('bitrate'):8}{figures.psnr:6.1f}{figures.cpu_share:10.2f}{compositor:14.0f}",
          flush=True)


PEERS = {"sway": [wf_recorder, wayvnc], "gnome": [gnome_recorder]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--desktop", action="append", choices=PEERS, help="default: both")
    parser.add_argument("--scene", action="append", choices=["motion", "desktop"])
    parser.add_argument("--seconds", type=float, default=5, help="for each run")
    parser.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))),
                        default=(1920, 1080))
    options = parser.parse_args()
    print("In brackets: punktd's figure as a share of the peer's. Limits: 0.6x a recorder's CPU "
          "time and delay,\nunder 1x wayvnc's bits, and 0.5 % of a core when still.")
    for kind in options.desktop or PEERS:
        for scene in options.scene or ["motion", "desktop"]:
            print(f"\n{kind + ', ' + scene:17}frames/s   CPU a frame, ms     delay, ms"
                  "           Mbit/s   PSNR  still, %  compositor, %")
            ours, compositor = run(kind, punktd, None, scene, options)
            print_row("punktd", ours, compositor)
            for start in PEERS[kind]:
                theirs, compositor = nearest_run(kind, start, scene, options, ours.psnr)
                print_row(start.__name__, theirs, compositor, ours)


if __name__ == "__main__":
    main()
