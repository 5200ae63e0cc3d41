"""What a second output adds to punktd's CPU time. Run by `make bench-outputs`."""

import argparse
import contextlib
import os
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from cpu import MEGABITS, RATE, SIZE
from cpu_measure import WARM_UP, cpu_seconds, own_cpu_seconds
from harness import sound
from harness.containers import Server
from harness.daemon import Daemon
from harness.producer import Producer
from harness.services import Desktop

TARGET = 5  # per cent
NOISE = np.random.default_rng(1).uniform(-0.1, 0.1, sound.RATE)
RECORD = "mkv"
# Not among the packages that `make bench` installs, since Debian would start a web server.
NGINX_RTMP = Path("/usr/lib/nginx/modules/ngx_rtmp_module.so")
PUSHES = {"udp": "UDP", "srt": "SRT", "rtmp": "RTMP to FFmpeg",
          **({"nginx": "RTMP to nginx"} if NGINX_RTMP.exists() else {})}
RUNS = [(RECORD,), *((RECORD, push) for push in PUSHES), ("udp",)]


@contextlib.contextmanager
def serving(desktop, push):
    """Gives the URL. nginx asks for RTMP chunks of 4096 bytes, and FFmpeg for 128."""
    server = Server(desktop, "rtmp" if push == "nginx" else push)
    if push == "nginx":
        (desktop.folder / "nginx.conf").write_text(
            f"load_module {NGINX_RTMP}; daemon off; master_process off; pid nginx.pid; events {{}}"
            f"rtmp {{ access_log off; server {{ listen {urlsplit(server.url).netloc};"
            "application live { live on; } } }")
        process = desktop.spawn(["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"])
    else:
        process = server.start().process
    yield server.url
    process.kill()
    desktop.end(process)
    if server.recording:
        server.recording.unlink(missing_ok=True)


def measure(desktop, daemon, common, outputs, seconds):
    """Reloads the daemon with these outputs. Returns the CPU time a frame, in ms, of both processes
    and of the daemon alone."""
    def used():
        return np.array([cpu_seconds(daemon.process.pid), own_cpu_seconds(daemon.process.pid)])

    with contextlib.ExitStack() as servers:
        sections = ["[record]\npath = take.mkv\n" if output == RECORD else
                    f"[push]\nurl = {servers.enter_context(serving(desktop, output))}\n"
                    for output in outputs]
        daemon.config.write_text(common + "".join(sections))
        assert daemon.command("reload").returncode == 0
        daemon.wait_for(lambda status: [output["state"] for output in status["outputs"]]
                        == ["writing"] * len(outputs))
        time.sleep(WARM_UP)
        frames, cpu = daemon.status()["frames"]["encoded"], used()
        time.sleep(seconds)
        cpu, status = used() - cpu, daemon.status()
    assert not any(output["dropped"] or output["error"] for output in status["outputs"]), status
    return 1000 * cpu / (status["frames"]["encoded"] - frames)


def run(desktop, options):
    """For each set of outputs, a figure from each round. Taking turns evens out the machine."""
    desktop.start_bus()
    desktop.start_pipewire()
    sound.add_sink(desktop, "speakers")
    producer = Producer(desktop, SIZE, framerate=options.rate)
    daemon = Daemon(desktop, audio={"source": "speakers"}, record={"path": None}, video={
        "route": "cpu", "encoder": "software", "bitrate": f"{MEGABITS}M", "fps": options.rate})
    common = daemon.config.read_text()
    producer.start_run(scene=options.scene, rate=options.rate)
    figures = {outputs: [] for outputs in RUNS}
    for _ in range(options.rounds):
        player = sound.play(desktop, NOISE, target="speakers")
        for outputs, rounds in figures.items():
            rounds.append(measure(desktop, daemon, common, outputs, options.seconds))
        desktop.end(player)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", choices=["motion", "desktop"], default="motion")
    parser.add_argument("--seconds", type=float, default=4, help="for each run; default: 4")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--rate", type=int, default=RATE, help=f"of the source; default: {RATE}")
    options = parser.parse_args()

    print(f"{SIZE[0]}x{SIZE[1]} at {options.rate} frames a second, {MEGABITS}M, {options.scene}, "
          f"with sound; the median of {options.rounds} rounds of {options.seconds:g} s")
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    with contextlib.closing(Desktop()) as desktop:
        figures = run(desktop, options)

    # Outputs run in the daemon. The engine's time drifts by more than they add.
    print(f"{'CPU a frame, ms':32}{'alone':>8}{'both':>8}{'added':>9}{'in the daemon':>15}  target")
    for first, push in [("udp", "udp"), *((RECORD, push) for push in PUSHES)]:
        label = f"{PUSHES[push]} beside an .mkv" if first == RECORD else ".mkv beside UDP"
        alone, both = np.array(figures[(first,)]), np.array(figures[(RECORD, push)])
        added, own = np.median(100 * (both - alone) / alone[:, :1], axis=0)
        print(f"  {label:30}{np.median(alone[:, 0]):8.2f}{np.median(both[:, 0]):8.2f}"
              f"{added:+7.1f} %{own:+13.1f} %  <= {TARGET} %  "
              f"{'met' if max(added, own) <= TARGET else 'MISSED'}")
    if "nginx" not in PUSHES:
        print("  RTMP to nginx: skipped, since libnginx-mod-rtmp is not installed")


if __name__ == "__main__":
    main()
