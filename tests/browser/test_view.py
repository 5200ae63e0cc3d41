"""How a real desktop looks in Chromium: its size, its pointer, the gestures and the settings."""

import contextlib
import os
import re

import numpy as np
import pytest

from harness import containers, sound, wait_until
from harness.viewer import Viewer
from private_desktop import FOOT, JOIN, PrivateDesktop
from remote_desktop import LISTEN, Terminal, keep_devices, private_bus, scales

from .page import WATCH_MESSAGES, Page

SIZE = (800, 500)
# It scrolls by a line for each 10 pixels, and its cells have as many at any scale.
TERMINAL = [*FOOT, "--maximized", "--override=csd.preferred=none",
            "--override=scrollback.multiplier=1", "--override=dpi-aware=yes", "sh", "-c", LISTEN]
PRESSED = "it => document.querySelector(it).ariaPressed === 'true'"
CURSOR = "() => document.getElementById('stage').style.cursor"
CHOOSE = """(name, value) => {
    const menu = document.getElementById(`choose-${name}`);
    menu.value = value;
    menu.dispatchEvent(new Event("change"));
    return menu.checkVisibility() && !menu.selectedOptions[0].disabled;
}"""


class View(Page):
    """A page that controls a desktop which one terminal fills."""

    def wait_for_size(self, size):
        self.browser.wait_for("""([width, height]) => {
            const canvas = document.getElementById("picture");
            return canvas.width === width && canvas.height === height;
        }""", size)

    def choose(self, **settings):
        for name, value in settings.items():
            assert self.browser.evaluate(CHOOSE, name, value)

    def wait_for_pointer_in_picture(self, wanted=True):
        """The terminal is empty but for its own cursor, in the corner."""
        self.wait_for_picture(lambda rgb: (np.ptp(rgb[:, 32:, 1]) > 100) == wanted)

    def rows(self):
        self.terminal.show("\x1b[18t")
        return int(self.terminal.take(r"\x1b\[8;(\d+);\d+t")[1])


@pytest.fixture
def open_view(chromium, bare_desktop, start_host):
    def open_at(*window, **options):
        private = PrivateDesktop(bare_desktop, "--no-x11", *TERMINAL)
        stack.callback(bare_desktop.end, private.process)
        host = start_host(wrapper=JOIN, video={"fps": 10},
                          capture={"source": None, "node": None, "size": "{}x{}".format(*SIZE)})
        stack.callback(host.close)
        terminal, bus = Terminal(bare_desktop), stack.enter_context(private_bus(bare_desktop))
        keep_devices(bus)
        chromium.resize(*window, **options)
        chromium.before_pages(WATCH_MESSAGES)
        page = View(chromium, host.link())
        page.private, page.host, page.terminal, page.bus = private, host, terminal, bus
        page.wait_for_control()
        return page

    with contextlib.ExitStack() as stack:
        yield open_at


def test_the_monitor_follows_the_screens_density(chromium, open_view):
    def fits(height, scale):
        picture = chromium.evaluate("() => document.getElementById('picture').height")
        return scales(page.bus) == [scale] and 0 <= height * scale - picture <= 4

    page = open_view(*SIZE, 2)
    for window, scale in [((*SIZE, 2), 2), ((820, 520, 1.25), 2), ((820, 520, 1), 1),
                          ((500, 320, 1.5), 1)]:
        chromium.resize(*window)
        # Chromium does not look at media queries again for an emulated ratio alone.
        for media in ("screen", ""):
            chromium.call("Emulation.setEmulatedMedia", media=media)
        wait_until(lambda: fits(window[1], scale), lambda: f"a fit for {window}, not "
                   f"{scales(page.bus)} in {page.box('#picture')}")
        assert page.box("#picture")[2:] == pytest.approx(window[:2], abs=4)


def test_fingers_and_a_phones_keyboard(chromium, open_view):
    page = open_view(*SIZE, phone=True)
    page.touch([(400, 400)])
    assert page.terminal.take_click() == (0, pytest.approx((400, 400), abs=2))
    page.use_tool("#keyboard")
    chromium.resize(SIZE[0], 250, phone=True)
    wait_until(lambda: page.box("#stage")[3] < 250, "the keyboard to take its room")
    wait_until(lambda: 0 < page.box("#picture")[1] + 400 < page.box("#stage")[3],
               "the place of the tap to stay in sight")
    assert page.box("#picture")[2:] == list(SIZE)
    chromium.resize(*SIZE, phone=True)
    page.use_tool("#keyboard")
    wait_until(lambda: page.box("#picture") == [0, 0, *SIZE], "the whole picture")

    page.touch(*([(300, y), (400, y)] for y in range(400, 299, -25)))
    wait_until(lambda: page.sent("wheel")[-1]["dy"] == 0, "the end of the gesture")
    assert sum(each["dy"] for each in page.sent("wheel")) == pytest.approx(100 * 12, abs=1)
    page.touch([(400, 100)])
    # The terminal may drop the part of a line that is left at each pause.
    page.terminal.take(r"(\x1b\[<65;[\d;]+M){8,10}\x1b\[<0;[\d;]+M\x1b\[<0;[\d;]+m")

    page.touch([(360, 250), (440, 250)], [(320, 250), (480, 250)])
    left, top, width, _ = page.box("#picture")
    assert width == pytest.approx(2 * SIZE[0], abs=1)
    page.touch([(300, 300)], [(320, 310)], [(400, 350)])
    assert page.box("#picture")[:2] == pytest.approx([left + 100, top + 50], abs=1)
    page.touch(*([(x, 300), (x, 400)] for x in range(400, 299, -20)))
    assert page.box("#picture")[:2] == pytest.approx([left, top + 50], abs=1)
    # Neither has reached the desktop, and a drag still can.
    page.touch([(300, 300)], [(350, 300)], seconds=0.6)
    assert page.terminal.take_click() == (0, pytest.approx(((300 - left) / 2, (250 - top) / 2),
                                                           abs=2))

    chromium.resize(320, 240, phone=True)
    wait_until(lambda: page.box("#sound")[0] >= 0 and sum(page.box("#full-screen")[::2]) <= 320,
               "every button to fit a narrow screen")


def test_the_browser_draws_the_pointer_unless_it_has_none(chromium, open_view):
    def costs_nothing():
        before = page.host.status()["frames"]["encoded"]
        for x in range(200, 301, 25):
            page.click(x, 200)
            assert page.terminal.take_click() == (0, pytest.approx((x, 200), abs=2))
        return page.host.status()["frames"]["encoded"] == before

    def hotspot_y():
        shape = re.search(r"data:.* \d+ (\d+), default$", chromium.evaluate(CURSOR))
        return int(shape[1]) if shape else -1

    page = open_view(*SIZE)
    # Before any click: after one, foot 1.21 names a serial for which Mutter ignores a new shape.
    page.mouse("Moved", 100, 200)
    page.terminal.show("\x1b[?1000l")
    wait_until(lambda: hotspot_y() > 8, "an I-beam")
    page.terminal.show("\x1b[?1000h")
    wait_until(lambda: 0 <= hotspot_y() < 8, "an arrow")

    wait_until(costs_nothing, "moves that cost no frame")
    page.wait_for_pointer_in_picture(False)
    assert not page.box("#cursor")
    assert not chromium.evaluate("() => document.getElementById('cursor-field').hidden")

    with contextlib.closing(Viewer(page.host.link())) as other:
        other.send("pointer", x=0.75, y=0.5)
        other.sync()
    wait_until(lambda: (box := page.box("#cursor")) and 0 < 600 - box[0] < box[2]
               and 0 < 250 - box[1] < box[3], "the pointer where another has put it")

    path = page.host.command("record", "start", "take.h264").stdout.strip()
    wait_until(lambda: os.path.exists(path) and os.path.getsize(path)
               and any(np.ptp(picture.y[:, 32:]) > 100
                       for picture in containers.decode(path, strict=False)),
               "the pointer in a recording")
    assert page.host.command("record", "stop").returncode == 0
    page.wait_for_pointer_in_picture(False)

    page.touch([(100, 400)])
    page.wait_for_pointer_in_picture()
    page.mouse("Moved", 400, 300)
    page.wait_for_pointer_in_picture(False)
    page.use_tool("#lock")
    page.wait_for_pointer_in_picture()
    chromium.wait_for(f"() => !({CURSOR})()")

    chromium.open("about:blank")
    guest = View(chromium, page.host.link("--view-only"))
    guest.wait_for_pointer_in_picture()
    assert not guest.box("#settings") and not chromium.evaluate(CURSOR)


def test_settings_take_effect_and_are_remembered(chromium, open_view):
    def has_choices():
        streams = page.host.status()["streams"]
        return [(each["width"], each["fps"], each["bitrate"], each["chroma"])
                for each in streams] == [(1280, 15, 1000000, 444)]

    page = open_view(*SIZE)
    page.use_tool("#settings")
    page.choose(size="1280x720", fps=15, bitrate=1000000, chroma=444)
    for _ in range(2):
        wait_until(has_choices, lambda: f"the choices in {page.host.status()['streams']}")
        page.wait_for_size((1280, 720))
        wait_until(lambda: page.rows() == 72, "the monitor to have that size")
        chromium.reload()
    page.wait_for_control()
    page.use_tool("#settings")
    assert "1280 × 720 · H.264 4:4:4" in page.text("#settings-now")
    page.choose(size="")
    page.wait_for_size(SIZE)


def test_another_monitor_can_be_chosen(chromium, bare_desktop, start_host):
    private = PrivateDesktop(bare_desktop, "--no-x11", "--monitor", "480x270", "--monitor",
                             "320x200")
    host = start_host(wrapper=JOIN, capture={"source": None, "node": None})
    with contextlib.closing(host):
        page = View(chromium, host.link())
        page.wait_for_size((480, 270))
        page.use_tool("#settings")
        wait_until(lambda: page.box("#choose-monitor"), "a choice")
        page.choose(monitor="Meta-1")
        page.wait_for_size((320, 200))
        chromium.reload()
        page.wait_for_size((320, 200))
    bare_desktop.end(private.process)


def test_the_sound_button_and_a_desktop_that_stops(chromium, bare_desktop, open_view):
    page = open_view(*SIZE)
    sound.play(bare_desktop, sound.tone(1000), wrapper=JOIN)
    wait_until(lambda: page.box("#unmute"), "the browser to hold the sound back")
    assert not chromium.evaluate(PRESSED, "#sound")
    page.use_tool("#sound")
    chromium.wait_for(PRESSED, "#sound")
    assert not page.box("#unmute")
    page.use_tool("#sound")
    assert page.sent("sound")[-1] == {"type": "sound", "on": False}
    chromium.reload()
    page.wait_for_control()
    page.use_tool("#sound")
    assert page.sent("sound") == [{"type": "sound", "on": True}]

    chromium.evaluate("""() => new MutationObserver(() => {
        window.saidViewOnly ||= !document.getElementById("view-only").hidden;
    }).observe(document.body, {attributes: true, subtree: true})""")
    page.private.process.terminate()
    page.wait_for_notice("waiting")
    assert not chromium.evaluate("() => window.saidViewOnly")


def test_it_can_be_installed_as_an_app(chromium, start_host):
    Page(chromium, start_host().link())
    errors = chromium.call("Page.getInstallabilityErrors")["installabilityErrors"]
    # The tests' tabs are private ones, which Chromium names beside anything else that is amiss.
    assert [error["errorId"] for error in errors] == ["in-incognito"]
