"""Times punktd's recovery from each fault, and measures the CPU that it uses while it waits.

A time runs from the fault, or from the return of what was missing, to the next keyframe's arrival
in the recording. Each fault is a generator: it yields when the clock is to start.
"""

import argparse
import contextlib
import os
import random
import signal
import statistics
import time

from cpu_measure import cpu_seconds
from harness import HAS_NVIDIA, TIMEOUT, wait_until
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop
from private_desktop import PrivateDesktop
from standin.fixtures import Standins
from standin.portal import Portal, Service, node_id

SIZE = (1280, 720)
CPU = {"route": "cpu", "encoder": "software"}
FROM_DESKTOP = {"source": None, "node": None}
PARAMETER_SET = b"\0\0\1\x67"
# Long enough for the delay between attempts to have reached its longest.
OUTAGE = 4


def play(desktop):
    """A source that sends 60 frames a second to whoever links to it."""
    producer = Producer(desktop, size=SIZE)
    producer.start_run()
    return producer


def wait_for_stream(daemon):
    return daemon.wait_for(lambda status: status["state"] == "streaming")


def start_services(desktop):
    desktop.start_bus()
    desktop.start_pipewire()


def start_private(desktop):
    return PrivateDesktop(desktop, "--monitor", "{}x{}".format(*SIZE))


def engine_gets(how, video=CPU):
    def fault(desktop):
        start_services(desktop)
        daemon = Daemon(desktop, video=video)
        play(desktop)
        engine = wait_for_stream(daemon)["engine_pid"]
        yield daemon
        os.kill(engine, how)
    return fault


def driver_fails(call, **options):
    def fault(desktop):
        start_services(desktop)
        drivers = Standins(desktop, fail=call, on_cue=True, **options)
        daemon = Daemon(desktop, env=drivers.env)
        play(desktop)
        daemon.wait_for_count("encoded", 60)
        yield daemon
        drivers.strike()
    return fault


def driver_spins(desktop):
    start_services(desktop)
    drivers = Standins(desktop, fail="nvEncLockBitstream=spin", on_cue=True)
    daemon = Daemon(desktop, env=drivers.env)
    play(desktop)
    daemon.wait_for_count("encoded", 60)
    yield daemon
    with drivers.busy():
        drivers.strike()
        yield


def pipewire_restarts(desktop):
    start_services(desktop)
    daemon = Daemon(desktop, video=CPU)
    play(desktop)
    wait_for_stream(daemon)
    desktop.stop_pipewire()
    time.sleep(OUTAGE)
    yield daemon
    desktop.start_pipewire()
    play(desktop)


def desktop_starts_late(desktop):
    daemon = Daemon(desktop, video=CPU, capture=FROM_DESKTOP)
    time.sleep(OUTAGE)
    yield daemon
    start_private(desktop)


def compositor_restarts(desktop):
    private = start_private(desktop)
    daemon = Daemon(desktop, video=CPU, capture=FROM_DESKTOP)
    wait_for_stream(daemon)
    desktop.end(private.process)
    time.sleep(OUTAGE)
    yield daemon
    start_private(desktop)


def stream_through_portal(desktop):
    start_services(desktop)
    producer = Producer(desktop, size=SIZE)
    portal = Portal(desktop, node=node_id(desktop))
    daemon = Daemon(desktop, video=CPU, capture=FROM_DESKTOP)
    producer.start_run()
    wait_for_stream(daemon)
    return portal, daemon


def portal_restarts(desktop):
    portal, daemon = stream_through_portal(desktop)
    desktop.end(portal.front_end)
    time.sleep(OUTAGE)
    yield daemon
    portal.start_front_end()


def monitor_returns(desktop):
    start_services(desktop)
    producer = Producer(desktop, size=SIZE)
    mutter = Service(desktop, "mutter", node=node_id(desktop), monitors=["DP-1"])
    daemon = Daemon(desktop, video=CPU, capture={**FROM_DESKTOP, "monitor": "DP-1"})
    producer.start_run()
    wait_for_stream(daemon)
    mutter.set(monitors=[])
    time.sleep(OUTAGE)
    yield daemon
    mutter.set(monitors=["DP-1"])


FAILURES = [
    ("Engine killed", 2, engine_gets(signal.SIGKILL)),
    ("Engine stopped", 0.5, engine_gets(signal.SIGSTOP)),
    ("Engine hung in the encoder", 0.5, driver_fails("nvEncLockBitstream=hang")),
    ("Engine hung in the route", 0.5, driver_fails("cuLaunchKernel=hang")),
    ("Engine spinning in a driver", 5, driver_spins),
    ("CUDA error 999", 3, driver_fails("cuLaunchKernel=999")),
    ("NVENC failure", 3, driver_fails("nvEncEncodePicture=20")),
]
# With the real CUDA, whose start counts too.
GPU_FAILURES = [
    ("Engine killed, on the GPU", 2, engine_gets(signal.SIGKILL, video={})),
    ("Encoder hung, on the GPU", 0.5, driver_fails("nvEncLockBitstream=hang", names=["nvenc"])),
] if HAS_NVIDIA else []
OUTAGES = [
    ("PipeWire restarted", 3, pipewire_restarts),
    ("Compositor restarted", 3, compositor_restarts),
    ("Portal restarted", 3, portal_restarts),
    ("Monitor gone for a while", 3, monitor_returns),
    ("Started before the desktop", 3, desktop_starts_late),
]


def time_recovery(fault):
    with contextlib.closing(Desktop()) as desktop:
        steps = fault(desktop)
        daemon = next(steps)
        wait_until(daemon.recording.exists, "the recording")
        with daemon.recording.open("rb") as recording:
            # For the first keyframe to be written, and to meet the heartbeat in any phase.
            time.sleep(random.uniform(0.1, 0.3))
            recording.read()
            start, fresh = time.monotonic(), b""
            next(steps, None)
            while PARAMETER_SET not in (fresh := fresh[-3:] + recording.read()):
                assert time.monotonic() < start + TIMEOUT, daemon.log
                time.sleep(0.002)
            return time.monotonic() - start


def measure_waiting(fault, seconds=5):
    with contextlib.closing(Desktop()) as desktop:
        pid = next(fault(desktop)).process.pid
        before = cpu_seconds(pid)
        time.sleep(seconds)
        return (cpu_seconds(pid) - before) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--fault", default="", help="only those whose name has this in it")
    options = parser.parse_args()
    print(f"{'Fault':28}{'limit':>7}{'median':>9}{'worst':>9}   CPU while waiting (limit 1 %)")
    for name, limit, fault in FAILURES + GPU_FAILURES + OUTAGES:
        if options.fault.lower() not in name.lower():
            continue
        times = [time_recovery(fault) for _ in range(options.runs)]
        share = f"{measure_waiting(fault):.2%}" if (name, limit, fault) in OUTAGES else ""
        print(f"{name:28}{limit:5} s{statistics.median(times):7.2f} s{max(times):7.2f} s   {share}",
              flush=True)


if __name__ == "__main__":
    main()
