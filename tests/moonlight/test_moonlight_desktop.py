"""What Moonlight's clients do to a real headless Mutter."""

import re

from harness import wait_until
from harness.viewer import Viewer
from remote_desktop import types_keys

from . import wire
from .host import LISTENING_APP

KEY_A, KEY_B, KEY_C, KEY_BACKSLASH, SHIFT = 0x41, 0x42, 0x43, 0xdc, 1


def test_the_monitor_takes_the_first_clients_mode_and_goes_back(start_headless_host):
    host = start_headless_host()
    device = host.device()
    host.wait_for_monitor(480, 270, 60)
    for size, fps in ((320, 200), 120), ((256, 144), 59.94):
        player = host.play(device, size=size, fps=fps)
        host.wait_for_monitor(*size, fps)
        player.wait_for_frames()
        player.close()
        host.wait_for_monitor(480, 270, 60)
    first = host.play(device, size=(400, 240), fps=90)
    host.wait_for_monitor(400, 240, 90)
    second = host.play(device, size=(200, 120), fps=30)
    second.tap(KEY_A)
    second.wait_for_frames(5)
    assert host.monitor() == (400, 240, 90)
    first.close()
    host.wait_for_monitor(200, 120, 30)


@types_keys
def test_keys_text_and_the_pointer_arrive_once_and_only_if_allowed(start_headless_host):
    sections = {"app Terminal": {"command": LISTENING_APP},
                "web": {"listen": "127.0.0.1:0", "input": "no"}}
    host = start_headless_host(**sections)
    player = host.play(None, "Terminal", size=(480, 270))
    terminal = host.terminal()

    def is_clicked_at(x, y):
        player.send_input(5, ">hh2xhh", 250, 200, 1000, 1000)
        for kind in (8, 9):
            player.send_input(kind, "B", 1)
        player.wait_for_frames()
        return f"<0;{x + 1};{y + 1}m".encode() in terminal.unread()

    wait_until(lambda: is_clicked_at(120, 54), lambda: f"a click, not {terminal.unread()[-40:]}")
    overheard = player.tap(KEY_B)
    terminal.take(".*b")
    for packet in overheard:
        player.send_packet(packet)
    player.tap(KEY_A, SHIFT)
    player.send_input(0x17, "3s", b"x+Y")
    terminal.take(re.escape("Ax+Y"))
    # Android marks each key of a screen's keyboard as untranslated.
    for key in KEY_A, KEY_BACKSLASH, KEY_B:
        for kind in (3, 4):
            player.send_input(kind, "<BH3x", 1, 0x8000 | key)
    terminal.take(re.escape("a\\b"))
    player.send_input(7, ">hh", 10, -4)
    for kind in (8, 9):
        player.send_input(kind, "B", 3)
    assert terminal.take_click() == (2, (130, 50))
    for phase in (1, 2):  # of a pen, which moves the pointer here
        player.send_input(0x55000003, "<BB2x3fHB9x", phase, 1, 130.2 / 480, 50.2 / 270, 1, 0, 0)
    assert terminal.take_click() == (0, (130, 50))
    player.send_input(0x0a, ">hh2x", 120, 120)
    terminal.take(r"\x1b\[<64;131;51M")

    # Each protocol has its own say over input.
    viewer = host.keep(Viewer(host.daemon.link()))
    viewer.wait_for_state(input=False)
    sections["web"]["input"] = "yes"
    assert host.reload(moonlight={"input": "no"}, **sections).returncode == 0
    viewer.wait_for_state(input=True)
    player.tap(KEY_C)
    player.send(wire.INPUT, b"")
    player.wait_for_end()
    viewer.tap(30)
    terminal.take(r"(\x1b\[<64;131;51M)*a")
