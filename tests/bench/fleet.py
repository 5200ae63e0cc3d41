"""Eight sway desktops of one user, each with its punktd and a viewer: that no picture, sound,
clipboard or input crosses over, and the memory and CPU time of each."""

import argparse
import contextlib
import ctypes
import os
import re
import select
import statistics
import time
from pathlib import Path

import numpy as np

from harness import sound, video, wait_until
from harness.daemon import Daemon
from harness.keys import KEY_1
from harness.processes import descendants
from harness.services import Desktop
from harness.viewer import Clipboard, Closed, Viewer, token_of
from private_desktop import SCRIPT, PrivateDesktop

COUNT = 8
LEFT_BUTTON, REPEATS = 272, 5
# A terminal of one colour that keeps its keys and clicks in a file.
WITNESS = r"printf '\033]11;#%s\033\\\033[?1000h\033[?1006h' $0; stty raw -echo; exec cat >$1"
SCROLL = """while :; do
    echo $((line += 1)) $(seq -s ' ' $line $((line + 35))); sleep 0.03
done"""
QUIETEST = 40  # dB by which another desktop's tone must be below a viewer's own


def colour(number):
    return [64 + 128 * (number >> bit & 1) for bit in range(3)]


def pitch(number):
    return (number + 1) * sound.PITCH_STEP


class Instance:
    def __init__(self, machine, stack, number):
        self.machine, self.number, self.name = machine, number, f"desk{number}"
        self.join = [SCRIPT, "--name", self.name, "--join"]
        self.desktop = PrivateDesktop(machine, "--name", self.name, session="sway")
        self.desktop.wait_for("waybar")
        self.daemon = stack.enter_context(contextlib.closing(Daemon(
            machine, arguments=["--name", self.name], config="[web]\nlisten = 127.0.0.1:0\n")))
        self.viewer = None
        self.clipboards = []
        self.received = machine.folder / f"{self.name}.input"

    def spawn(self, *command):
        return self.machine.spawn([*self.join, *command], {"LC_ALL": "C.UTF-8"})

    def output(self, *command):
        return self.machine.run([*self.join, *command]).stdout

    def open_terminal(self, *command):
        process = self.spawn("foot", "--app-id=bench", "--fullscreen", "sh", "-c", *command)
        wait_until(lambda: '"bench"' in self.output("swaymsg", "-t", "get_tree"), "the terminal")
        return process

    def processes(self):
        """punktd's, and the desktop's. Orphans are known by the desktop's folder."""
        folder = f"{self.machine.runtime}/punktd-desktop-{self.name}"
        own = {self.daemon.process.pid, *descendants(self.daemon.process.pid)}
        desktop = {self.desktop.process.pid, *descendants(self.desktop.process.pid)}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (folder in os.readlink(process / "cwd")
                        or folder.encode() in (process / "environ").read_bytes()):
                    desktop.add(int(process.name))
        return own, desktop - own


def watch(fleet, seconds):
    """Lets every viewer read and acknowledge for a while."""
    sockets = {each.viewer.socket.sock: each for each in fleet if each.viewer}
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for ready in select.select(sockets, [], [], left)[0]:
            message = sockets[ready].viewer.receive()
            assert not isinstance(message, Closed), message
            if isinstance(message, Clipboard):
                sockets[ready].clipboards.append(message.text)


def watch_until(fleet, condition, what):
    wait_until(lambda: watch(fleet, 0.1) or all(map(condition, fleet)), what)


def connect(fleet, **hello):
    for each in fleet:
        if each.viewer:
            each.viewer.close()
            each.viewer = None
    for each in fleet:
        each.viewer = Viewer(each.daemon.link(), **hello)
        watch(fleet, 0.1)
    watch_until(fleet, lambda each: each.viewer.frames and each.viewer.latest["state"]["input"]
                and each.viewer.latest["state"]["clipboard"], "pictures")


def total(pids, file, read):
    def one(pid):
        with contextlib.suppress(OSError, TypeError):
            return read(Path(f"/proc/{pid}/{file}").read_text())
    return sum(one(pid) or 0 for pid in pids)


def cpu_ms(pids):
    """With the children that they have reaped."""
    ticks = total(pids, "stat", lambda text: sum(map(int, text.rpartition(")")[2].split()[11:15])))
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def pss_mib(pids):
    return total(pids, "smaps_rollup", lambda text: int(re.search(r"Pss: *(\d+)", text)[1])) / 1024


def measure(fleet, title, seconds, per_frame=False):
    def counts():
        return np.array([[*map(cpu_ms, group), len(each.viewer.frames) if per_frame else 0]
                         for each, group in zip(fleet, groups)])

    groups = []
    for each in fleet:
        groups.append(each.processes())
        watch(fleet, 0.5)
    before, began = counts(), time.monotonic()
    watch(fleet, seconds)
    used, seconds = counts() - before, time.monotonic() - began
    unit = "ms a frame" if per_frame else "ms a second"
    print(f"\n{title}\n{'':8}{'punktd MiB':>12}{'desktop MiB':>13}{'punktd ' + unit:>20}"
          f"{'desktop ' + unit:>21}")
    rows = {each.name: [*map(pss_mib, group), *(spent / (frames if per_frame else seconds))]
            for each, group, spent, frames in zip(fleet, groups, used[:, :2], used[:, 2])}
    rows["median"] = [statistics.median(column) for column in zip(*rows.values())]
    for name, row in rows.items():
        print("{:8}{:12.0f}{:13.0f}{:20.1f}{:21.1f}".format(name, *row), flush=True)


def check_pictures(each):
    """No frame has the colour of another desktop, and the last has its own."""
    colours = [video.expected(np.full((2, 2, 3), colour(number))).at(0, 0)
               for number in range(COUNT)]
    shown = [[number for number, wanted in enumerate(colours)
              if np.abs(np.subtract(picture.at(1800, 900), wanted)).max() <= 8]
             for picture in video.pictures(b"".join(frame.data for frame in each.viewer.frames))]
    assert shown[-1] == [each.number] and set(sum(shown, [])) == {each.number}, (each.name, shown)


def decode_opus(packets):
    opus = ctypes.CDLL("libopus.so.0")
    decoder = ctypes.create_string_buffer(opus.opus_decoder_get_size(1))
    assert opus.opus_decoder_init(decoder, sound.RATE, 1) == 0
    samples = (ctypes.c_float * 480)()
    for _, data in packets:
        assert opus.opus_decode_float(decoder, data, len(data), samples, 480, 0) == 480
        yield np.array(samples)


def sound_margin(each):
    """In dB. The median leaves out the clicks of a player that a busy machine has held up."""
    samples = np.concatenate(list(decode_opus(each.viewer.sounds)))
    length = sound.RATE // 50
    windows = samples[:len(samples) // length * length].reshape(-1, length)
    levels = np.abs(np.fft.rfft(windows * np.hanning(length))) * 4 / length
    tones = levels[:, [pitch(number) // 50 for number in range(COUNT)]]
    tones = np.median(tones[tones.max(axis=1) > 0.1], axis=0)
    margin = 20 * np.log10(tones[each.number] / np.delete(tones, each.number).max())
    assert margin > QUIETEST, (each.name, tones)
    return margin


def check_input(fleet):
    """Each gets its own digit, and as many clicks as that says."""
    def received(each):
        text = each.received.read_text()
        return re.sub(r"\x1b\[<[\d;]+[Mm]", "", text), text.count("m")

    def sent(each):
        return str(each.number + 1) * REPEATS, each.number + 1

    for each in fleet:
        each.viewer.send("pointer", x=0.5, y=0.5)
        for down in [True, False] * (each.number + 1):
            each.viewer.send("button", code=LEFT_BUTTON, down=down)
    for each in fleet * REPEATS:
        each.viewer.tap(KEY_1 + each.number)
    watch_until(fleet, lambda each: received(each) == sent(each),
                lambda: f"other input than {list(map(received, fleet))}")


def check_clipboards(fleet):
    for each in fleet:
        each.spawn("wl-copy", "--foreground", f"from {each.name}")
    watch_until(fleet, lambda each: any(each.clipboards), "the desktops' clipboards")
    for each in fleet:
        each.viewer.paste(f"to {each.name}")
    watch_until(fleet, lambda each: each.output("wl-paste", "-n") == f"to {each.name}", "pastes")
    for each in fleet:
        assert set(filter(None, each.clipboards)) == {f"from {each.name}"}, each.clipboards


def check_links(fleet):
    for each, other in zip(fleet, fleet[1:] + fleet[:1]):
        with contextlib.closing(Viewer(each.daemon.link(),
                                       token=token_of(other.daemon.link()))) as viewer:
            assert isinstance(viewer.receive(), Closed)


def check_crosstalk(fleet):
    programs = []
    for each in fleet:
        programs += [each.open_terminal(WITNESS, bytes(colour(each.number)).hex(), each.received),
                     sound.play(each.machine, sound.tone(pitch(each.number)), wrapper=each.join)]
        watch(fleet, 0.1)
    connect(fleet, sound=True)
    check_clipboards(fleet)
    check_input(fleet)
    watch_until(fleet, lambda each: len(each.viewer.sounds) > 300, "sound")
    for program in programs:
        fleet[0].machine.end(program)
    for each in fleet:
        each.viewer.close()
        check_pictures(each)
    check_links(fleet)
    print("\nNo crosstalk in picture, clipboard, keys, clicks or links. Other desktops' tones are "
          f"{min(map(sound_margin, fleet)):.0f} dB or more below a viewer's own.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each measurement")
    seconds = parser.parse_args().seconds
    with contextlib.ExitStack() as stack:
        machine = stack.enter_context(contextlib.closing(Desktop()))
        fleet = [Instance(machine, stack, number) for number in range(COUNT)]
        for each in fleet:
            each.daemon.wait_for(lambda status: status["state"] == "idle")
        measure(fleet, "No viewer", seconds)
        connect(fleet, sound=True)
        watch(fleet, 5)
        status = fleet[0].daemon.status()
        print("\n{width}x{height}, route {route}, encoder {encoder}".format(**status))
        measure(fleet, "A viewer with sound, and a still desktop", seconds)
        terminals = []
        for each in fleet:
            terminals.append(each.open_terminal(SCROLL))
            watch(fleet, 0.1)
        watch(fleet, 10)
        measure(fleet, "A full-screen terminal scrolls on each", seconds, per_frame=True)
        for terminal in terminals:
            machine.end(terminal)
        check_crosstalk(fleet)


main()
