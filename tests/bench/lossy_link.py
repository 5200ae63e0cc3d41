"""Measures Moonlight's transport and the browser's between two network namespaces, and what it
costs to send to Moonlight. The clients are in this program's namespace, which must be a new one.

A frame is shown once it is whole and all that it refers to was shown. Its delay runs from its
arrival in the engine until then.
"""

import argparse
import contextlib
import socket
import statistics
import subprocess
import time
from collections import namedtuple

from cpu_measure import own_cpu_seconds
from harness import TIMEOUT, TOOLS, wait_until
from harness.daemon import Daemon
from harness.processes import name
from harness.producer import Producer
from harness.services import Desktop
from moonlight import wire
from moonlight.device import Device
from moonlight.player import Player
from web import MBIT, WARM_UP, Watcher

HOST, CLIENT, PORT = "192.0.2.1", "192.0.2.2", 47989
ONE_WAY = 10  # ms
BITRATE = 20 * MBIT
LOSSES = [0, 1, 3, 5]

# Times are in seconds.
Shown = namedtuple("Shown", "time delay keyframe size")


class Rig:
    """A daemon at the far end of the cable, and a device that has paired with it."""

    def __init__(self, stack, size, scene):
        desktop = stack.enter_context(contextlib.closing(Desktop()))
        far = desktop.spawn(["unshare", "--net", "sleep", "infinity"]).pid
        wait_until(lambda: name(far) == "sleep", "the namespace")
        inside = ["nsenter", f"--target={far}", "--net"]
        self._cable = desktop.spawn([TOOLS / "bench/cable", far, ONE_WAY], bufsize=0,
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._cable.read_line(TIMEOUT) == "ready\n", desktop.logs()
        for wrapper, address in [([], CLIENT), (inside, HOST)]:
            for words in [f"address add {address}/24 dev cable", "link set cable up qlen 8192"]:
                subprocess.run([*wrapper, "ip", *words.split()], check=True)
        desktop.start_bus()
        desktop.start_pipewire()
        producer = Producer(desktop, size=size)
        self.daemon = stack.enter_context(contextlib.closing(Daemon(
            desktop, wrapper=inside, record={"path": None}, video={"bitrate": BITRATE},
            web={"listen": f"{HOST}:0"}, moonlight={"listen": f"{HOST}:{PORT}"})))
        producer.start_run(scene=scene, rate=60)
        wait_until(lambda: self.daemon.status()["moonlight"]["formats"], "the encoder's formats")
        self.size, self.device = size, Device((HOST, PORT), desktop.folder)
        self.device.pair(self.daemon)

    def lose(self, percent):
        self._cable.write_line(percent / 100)

    def play(self, kind, bitrate):
        reply, key = self.device.launch()
        return contextlib.closing(
            kind(reply["sessionUrl0"], key, size=self.size, bitrate=bitrate).start())


@contextlib.contextmanager
def moonlight(rig):
    """Gives a function that returns the frames shown so far."""
    def shown():
        # The host's clock starts at its first frame. The quickest first packet took ONE_WAY.
        origin = min((each.began - each.time / 90000 - each.host_delay for each in player.frames),
                     default=0) - ONE_WAY / 1000
        return [Shown(each.arrived, each.arrived - each.time / 90000 - origin,
                      each.mark == wire.KEYFRAME, len(each.data)) for each in player.frames]

    with rig.play(Player, BITRATE) as player:
        yield shown


@contextlib.contextmanager
def browser(rig):
    watcher = Watcher(rig.daemon.link(), address=HOST)
    with contextlib.closing(watcher.viewer):
        yield lambda: [Shown(each.received / 1000, (each.received - each.arrived) / 1000,
                             each.keyframe, each.data) for each in watcher.frames]
        watcher.viewer.socket.send_close()
        watcher.join()


def measure_loss(rig, transport, percent, seconds):
    with transport(rig) as shown:
        wait_until(shown, "a picture")
        rig.lose(percent)
        time.sleep(WARM_UP)
        before, start = rig.daemon.status(), time.monotonic()
        time.sleep(seconds)
        after, end = rig.daemon.status(), time.monotonic()
        frames = [each for each in shown() if start <= each.time < end]
        rig.lose(0)
    rig.daemon.wait_for(lambda status: not status["viewers"])
    encoded = after["frames"]["encoded"] - before["frames"]["encoded"]
    times = [start, *(each.time for each in frames), end]
    delays = statistics.quantiles([1000 * each.delay for each in frames], n=100, method="inclusive")
    send = after["moonlight" if transport is moonlight else "latency"]["send"]
    print(f"{percent:2} % {transport.__name__:10} {len(frames) / (end - start):8.1f} "
          f"{min(100 * len(frames) / encoded, 100):8.1f} % "
          f"{8 * sum(each.size for each in frames) / (end - start) / MBIT:7.1f} "
          f"{delays[49]:10.1f} {delays[98]:7.1f} {sum(each.keyframe for each in frames):10} "
          f"{1000 * max(b - a for a, b in zip(times, times[1:])):7.0f} "
          f"{send['p50']:15.3f} {send['p99']:6.3f}", flush=True)


class Counter(Player):
    """Python could not read this much."""

    def _take_video(self, datagram):
        self.bytes += len(datagram)


def measure_cpu(rig, seconds):
    with rig.play(Counter, 180 * MBIT) as player:  # Encoders stay below their ceiling.
        player.wait(lambda: player.bytes, "a picture")
        time.sleep(WARM_UP)
        pid = rig.daemon.process.pid
        start, cpu, received = time.monotonic(), own_cpu_seconds(pid), player.bytes
        time.sleep(seconds)
        took = time.monotonic() - start
        cpu, received = own_cpu_seconds(pid) - cpu, player.bytes - received
        send = rig.daemon.status()["moonlight"]["send"]
    print(f"\n{8 * received / took / MBIT:.0f} Mbit/s with parity and encryption take "
          f"{100 * cpu / took:.1f} % of a core, without the engine (limit: 15 % for 150).")
    print(f"At that rate a frame's first packet leaves {send['p50']:.3f} ms after the encoder "
          f"(p99: {send['p99']:.3f} ms).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["loss", "cpu"])
    # The status has the last 1024 times to the socket. With less, they include the stream's start.
    parser.add_argument("--seconds", type=float, default=14.5, help="for each line")
    parser.add_argument("--loss", type=int, nargs="+", default=LOSSES, help="in percent")
    parser.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))))
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("run it with `make bench-moonlight`, which makes a network namespace")
    if options.only != "cpu":
        print(f"{2 * ONE_WAY} ms of round trip, and a ceiling of {BITRATE // MBIT} Mbit/s that "
              "includes parity; the table counts the picture alone.\nLimits for Moonlight: 0.3 ms "
              "(p99) from the encoder to the socket; at 3 %, 99 % shown, no keyframe, and no "
              "freeze over 100 ms.")
        print("loss transport  frames/s  of encoded  Mbit/s  delay: p50     p99  keyframes  freeze"
              "  to socket: p50    p99 (ms)")
        with contextlib.ExitStack() as stack:
            rig = Rig(stack, options.size or (1920, 1080), "paging")
            for percent in options.loss:
                for transport in (moonlight, browser):
                    measure_loss(rig, transport, percent, options.seconds)
    if options.only != "loss":
        # The daemon's work is in packets and bytes, which a smaller picture gives it too.
        with contextlib.ExitStack() as stack:
            measure_cpu(Rig(stack, options.size or (800, 450), "noise"), options.seconds)


if __name__ == "__main__":
    main()
