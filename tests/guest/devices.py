"""Usage: python3 -m guest.devices CASE DRIVER

Runs in the guest, and reads the kernel's devices as a game or a compositor would.
"""

import contextlib
import ctypes
import os
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

import evdev
from evdev import ecodes, ff

from harness import TIMEOUT, wait_until
from harness.parts import Driver
from harness.services import Desktop

PAD = "Microsoft X-Box 360 pad"
SDL_INIT_GAMECONTROLLER = 0x2000
# In SDL's order: A, B, X, Y, Back, Guide, Start, the sticks, the bumpers, up, down, left, right.
BUTTON_BITS = [12, 13, 14, 15, 5, 10, 4, 6, 7, 8, 9, 0, 1, 2, 3]


def paths(name):
    """From /proc, which lists only whole devices. /sys also shows one that is half made or gone."""
    listing = Path("/proc/bus/input/devices").read_text()
    return sorted(f"/dev/input/{node}" for node in re.findall(
        rf'^N: Name="{name}.*?^H: [^\n]*(event\d+)', listing, re.MULTILINE | re.DOTALL))


def is_joystick(path):
    return any(Path(f"/sys/class/input/{Path(path).name}/device").glob("js*"))


def read(device):
    """The next report, as {name of the code: value}."""
    report = {}
    while select.select([device], [], [], TIMEOUT)[0]:
        event = device.read_one()
        if event.type == ecodes.EV_SYN:
            return report
        report[event.type, event.code] = event.value
    raise AssertionError(f"{device.name} is silent")


def expect(device, **values):
    wanted = {(ecodes.ecodes.get("EV_" + name[:3], ecodes.EV_KEY), ecodes.ecodes[name]): value
              for name, value in values.items()}
    got = read(device)
    assert got == wanted, f"{device.name}: {got} is not {values}"


def sdl(driver):
    library = ctypes.CDLL("libSDL2-2.0.so.0")
    library.SDL_GameControllerOpen.restype = ctypes.c_void_p
    library.SDL_GameControllerName.restype = ctypes.c_char_p
    library.SDL_GameControllerGetAxis.restype = ctypes.c_int16
    library.SDL_GameControllerGetButton.restype = ctypes.c_uint8
    os.environ.update(SDL_JOYSTICK_DISABLE_UDEV="1", SDL_JOYSTICK_HIDAPI="0")
    assert library.SDL_Init(SDL_INIT_GAMECONTROLLER) == 0

    def count():
        library.SDL_GameControllerUpdate()
        return library.SDL_NumJoysticks()

    def state(*fields):
        driver.send("gamepad", 3, 1, *fields)
        library.SDL_GameControllerUpdate()
        return ([each for each in range(15) if library.SDL_GameControllerGetButton(pad, each)],
                [library.SDL_GameControllerGetAxis(pad, each) for each in range(6)])

    assert count() == 0
    driver.send("gamepad", 3, 1)
    wait_until(count, "SDL to find the pad")
    pad = ctypes.c_void_p(library.SDL_GameControllerOpen(0))
    assert b"360" in library.SDL_GameControllerName(pad)
    for button, bit in enumerate(BUTTON_BITS):
        assert state(1 << bit)[0] == [button], button
    for fields, wanted in [((255, 0, 32767, 32767, -32768, -32768),
                            [32767, -32767, -32768, 32767, 32767, 0]),
                           ((0, 128, -1000, -2000, 3000, 4000),
                            [-1000, 2000, 3000, -4000, 0, 16448])]:
        axes = state(0, *fields)[1]
        assert all(abs(a - b) <= 1 for a, b in zip(axes, wanted)), axes
    for motors in [(40000, 123), (1, 65535), (0, 0)]:
        assert library.SDL_GameControllerRumble(pad, *motors, 60000) == 0
        assert driver.report() == "rumble 0 3 {} {}".format(*motors)
    driver.send("gamepad", 3, 0)
    wait_until(lambda: count() == 0, "SDL to lose the pad")


def upload(pad, low, high, length, delay=0):
    return pad.upload_effect(ff.Effect(
        ecodes.FF_RUMBLE, -1, 0, ff.Trigger(0, 0), ff.Replay(length, delay),
        ff.EffectType(ff_rumble_effect=ff.Rumble(low, high))))


def rumble(driver):
    def felt(*motors):
        for low, high in motors:
            report = driver.report()
            assert report == f"rumble 1 0 {low} {high}", report

    driver.send("gamepad", 0, 1)
    first = paths(PAD)
    driver.send("gamepad", 0, 1, holder=1)
    assert is_joystick(*first)
    pad = evdev.InputDevice(*set(paths(PAD)) - set(first))
    driver.send("gamepad", 0, 1, 1 << 13)
    driver.send("gamepad", 0, 1, 1 << 12 | 1 << 2, 7, 0, 0, 100, holder=1)
    expect(pad, BTN_A=1, ABS_HAT0X=-1, ABS_Z=7, ABS_Y=-100)

    endless, short = upload(pad, 60000, 10, 0), upload(pad, 10000, 20, 300, 300)
    pad.write(ecodes.EV_FF, endless, 1)
    pad.write(ecodes.EV_FF, short, 2)
    felt((60000, 10), *[(65535, 30), (60000, 10)] * 2)
    pad.write(ecodes.EV_FF, ecodes.FF_GAIN, 65535 // 5)
    felt((12000, 2))
    pad.close()  # as a game that crashes
    felt((0, 0))


def limit(driver):
    for holder, count in enumerate([15, 2]):
        for code in range(count):
            driver.send("gamepad", code, 1, holder=holder)
    driver.send("gamepad", 1, 1, 1, holder=1)
    assert len(paths(PAD)) == 16 and driver.log.count("16 are plugged in") == 1
    driver.do("leave", 0)
    assert len(paths(PAD)) == 1
    for plugged in [0, 1]:
        driver.send("gamepad", 1, plugged, holder=1)
    assert len(paths(PAD)) == 2
    driver.process.kill()
    wait_until(lambda: not paths(PAD), "the pads to go with their process")


def log_in(user, kind):
    """Writes what logind would about the session on the machine's own screen."""
    for path, text in [("seats/seat0", f"ACTIVE=1\nACTIVE_UID={user}\n"),
                       ("sessions/1", f"TYPE={kind}\n")]:
        file = Path("/run/systemd") / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def open_device(name, kind):
    path, = paths(f"punktd {name}")
    found = subprocess.check_output(["udevadm", "test-builtin", "input_id",
                                     f"/sys/class/input/{Path(path).name}"], text=True)
    assert f"ID_INPUT_{kind}=1" in found, found
    assert not is_joystick(path), f"games would take the {name} for a joystick"
    return evdev.InputDevice(path)


def desktop_input(driver):
    for user, kind, headless in [(1000, "wayland", 0), (0, "tty", 0), (0, "wayland", 1)]:
        log_in(user, kind)
        driver.do("lack", headless)
        assert driver.ask("input") == "0" and not paths("punktd")
    nested = Driver(DESKTOP, env={"DBUS_SESSION_BUS_ADDRESS": "unix:path=/tmp/dbus-a"},
                    program=sys.argv[2])
    nested.do("lack", 0)
    assert nested.ask("input") == "0" and "a session bus of its own" in nested.log

    driver.do("lack", 0)
    keyboard, mouse = open_device("keyboard", "KEYBOARD"), open_device("mouse", "MOUSE")
    pointer, screen = open_device("pointer", "MOUSE"), open_device("touchscreen", "TOUCHSCREEN")
    driver.send("text", ord("!"))
    for key in [{"KEY_LEFTSHIFT": 1}, {"KEY_1": 1}, {"KEY_1": 0}, {"KEY_LEFTSHIFT": 0}]:
        expect(keyboard, **key)
    driver.send("by", 0, 0, 3, -2)
    expect(mouse, REL_X=3, REL_Y=-2)
    for coarse in [{}, {"REL_WHEEL": -1}]:
        driver.send("wheel", 0, 0, 0, 0.5)
        expect(mouse, REL_WHEEL_HI_RES=-60, **coarse)
    driver.send("button", ecodes.BTN_SIDE, 1)
    expect(mouse, BTN_SIDE=1)
    driver.send("to", 0, 0, 0.25, 0.5)
    expect(pointer, ABS_X=8192, ABS_Y=16384)
    driver.send("touch", 9, 1, 0.5, 0.25)
    expect(screen, ABS_MT_SLOT=1, ABS_MT_TRACKING_ID=0, ABS_MT_POSITION_X=16384,
           ABS_MT_POSITION_Y=8192, BTN_TOUCH=1)
    driver.send("touch", 9, 0)
    expect(screen, ABS_MT_TRACKING_ID=-1, BTN_TOUCH=0)
    driver.send("pen", 0, 1, 0.5, 0.5)
    pen = open_device("pen", "TABLET")
    driver.send("pen", 5, 1, 0.75, 0.5, 1, -30)
    expect(pen, ABS_X=24576, ABS_PRESSURE=4095, ABS_TILT_X=-30, BTN_STYLUS=1, BTN_TOUCH=1)
    driver.do("leave", 0)
    expect(pen, ABS_PRESSURE=0, BTN_TOOL_PEN=0, BTN_STYLUS=0, BTN_TOUCH=0)
    expect(mouse, BTN_SIDE=0)

    # Someone else logs in at the machine, and gets nothing but the release.
    driver.send("key", ecodes.KEY_A, 1)
    log_in(1000, "wayland")
    for key, pressed in [(ecodes.KEY_B, 1), (ecodes.KEY_A, 0)]:
        driver.send("key", key, pressed)
    expect(keyboard, KEY_A=1)
    expect(keyboard, KEY_A=0)


def check_browser_pad(daemon):
    def send(**fields):
        viewer.send("gamepad", code=2, **fields)
        viewer.sync()

    from harness.viewer import Viewer

    with contextlib.closing(Viewer(daemon.link("--view-only"))) as viewer:
        send(down=True)
        assert not paths(PAD)
    with contextlib.closing(Viewer(daemon.link())) as viewer:
        send(down=True)
        pad = evdev.InputDevice(*paths(PAD))
        send(down=True, buttons=1 << 15, triggers=[9, 0], sticks=[0, 100, 0, 0])
        expect(pad, BTN_Y=1, ABS_Z=9, ABS_Y=-100)
        pad.write(ecodes.EV_FF, upload(pad, 0x1234, 0x5678, 0), 1)
        viewer.wait_for("rumble", code=2, low=0x1234, high=0x5678)
    wait_until(lambda: not paths(PAD), "the pad to go with its viewer")


def moonlight(_):
    """From Moonlight and a browser to the kernel and back, under a portal that takes no input."""
    def send(present, buttons):
        player.send_input(0x0c, "<5H2B4h3H", 0x1a, 2, present, 0x14, buttons, 9, 0, 0, 100, 0, 0,
                          0x9c, 0, 0x55)

    from harness.daemon import Daemon  # Its imports take the guest a while.
    from harness.producer import Producer
    from moonlight.host import Host
    from standin.portal import Portal, node_id

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    log_in(0, "wayland")
    DESKTOP.start_bus()
    DESKTOP.start_pipewire()
    Producer(DESKTOP, size=(128, 64))
    Portal(DESKTOP, node=node_id(DESKTOP), devices=0, size=[800, 400])
    with contextlib.ExitStack() as stack:
        host = Host(lambda **options: Daemon(DESKTOP, **options), stack,
                    capture={"source": None, "node": None}, audio={"source": "none"},
                    web={"listen": "127.0.0.1:0"})
        player = host.play(size=(128, 64), fps=1)
        host.daemon.wait_for_log("input goes through uinput")
        keyboard = open_device("keyboard", "KEYBOARD")
        player.tap(ord("A"))
        expect(keyboard, KEY_A=1)
        check_browser_pad(host.daemon)
        send(4, 0)
        pad = evdev.InputDevice(*wait_until(lambda: paths(PAD), "a pad"))
        send(4, 1 << 15)
        # A reader that is quick to open the pad gets its first state too.
        wait_until(lambda: read(pad).get((ecodes.EV_KEY, ecodes.BTN_Y)) == 1, "the button")
        assert [pad.absinfo(axis).value for axis in (ecodes.ABS_Z, ecodes.ABS_Y)] == [9, -100]
        pad.write(ecodes.EV_FF, upload(pad, 0x1234, 0x5678, 0), 1)
        assert player.wait_for_message(0x10b) == bytes.fromhex("00000000 0200 3412 7856")
        send(0, 0)
        wait_until(lambda: not paths(PAD), "the pad to be unplugged")
        send(4, 0)
        wait_until(lambda: paths(PAD), "the pad again")
    wait_until(lambda: not paths(PAD), "the pad to go with its client")


if __name__ == "__main__":
    assert "share=" in Path("/proc/cmdline").read_text(), "this is for the guest alone"
    shutil.rmtree("/run/user", ignore_errors=True)
    Path("/run/user").mkdir()
    with contextlib.closing(Desktop(runtime=Path("/run/user/0"))) as DESKTOP:
        try:
            globals()[sys.argv[1]](Driver(DESKTOP, program=sys.argv[2]))
        finally:
            print(DESKTOP.logs(), file=sys.stderr)
