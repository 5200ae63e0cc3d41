"""Typing and the clipboard, from real browsers over a slow link to a Mutter with the US layout."""

import contextlib
import functools
import os
import re
import signal
import struct
import sys
import time
import zlib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import wait_until
from harness.processes import freeze
from private_desktop import JOIN
from remote_desktop import TEXT, Application, Mistyped, private_bus, types_keys

from .slow_link import ROUND_TRIP, SlowLink
from .test_desktop import LISTENER, RED, SIZE, Session

SHIFT, ALT_GR = ("ShiftLeft", "Shift"), ("AltRight", "AltGraph")
# Each stroke has the keys that are held, as their places and what they mean on that keyboard.
GERMAN = {"z": [("KeyY", "z")], "y": [("KeyZ", "y")], "Z": [SHIFT, ("KeyY", "Z")],
          "@": [ALT_GR, ("KeyQ", "@")], "ü": [("BracketLeft", "ü")], "ß": [("Minus", "ß")],
          "/": [SHIFT, ("Digit7", "/")], "#": [("Backslash", "#")], "e": [("KeyE", "e")]}
FRENCH = {"a": [("KeyQ", "a")], "é": [("Digit2", "é")], "1": [SHIFT, ("Digit1", "1")],
          "&": [("Digit1", "&")], "m": [("Semicolon", "m")], "€": [ALT_GR, ("KeyE", "€")]}
AS_A_MAC = "Object.defineProperty(navigator, 'platform', {value: 'MacIntel'})"
FIELD = "document.getElementById('clipboard-text')"
# Browsers refuse a read during which the clipboard changes.
READ_TEXT = "text => navigator.clipboard.readText().then(read => read === text, () => false)"
# The width of the image on the device's clipboard.
IMAGE_WIDTH = """async () => {
    const [item] = await navigator.clipboard.read().catch(() => []);
    return item?.getType("image/png").then(createImageBitmap).then(image => image.width, () => 0);
}"""
COPY_IMAGE = """async width => {
    const canvas = new OffscreenCanvas(width, 8);
    canvas.getContext("2d");
    await navigator.clipboard.write(
        [new ClipboardItem({"image/png": await canvas.convertToBlob()})]);
}"""
COUNT_CLIPS = """{
    window.clips = 0;
    window.WebSocket = class extends WebSocket {
        constructor(url) {
            super(url);
            this.addEventListener("message", ({data}) =>
                clips += typeof data !== "string" && new Uint8Array(data)[0] === 4);
        }
    };
}"""


def png(width, size=0):
    """One row of pixels, and a comment that brings it to so many bytes."""
    def chunk(kind, data):
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    start = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIB4x", width, 1, 8))
    end = chunk(b"IDAT", zlib.compress(bytes(1 + width))) + chunk(b"IEND", b"")
    return start + chunk(b"juNk", bytes(max(size - len(start + end) - 12, 0))) + end


class Distant(Session):
    """A Session whose page is at the far end of a SlowLink."""

    def __init__(self, stack, browser, desktop, start_host):
        def start_with_link(**options):
            host = start_host(**options)
            url = host.link()
            self.link = stack.enter_context(contextlib.closing(SlowLink(urlsplit(url).port)))
            host.link = lambda: url.replace(f":{urlsplit(url).port}", f":{self.link.port}")
            return host

        super().__init__(browser, desktop, start_with_link, LISTENER)
        stack.callback(self.close)
        self.bus = stack.enter_context(private_bus(desktop))

    def strike(self, keys, **more):
        for code, key in keys:
            self.key(code, True, key=key, **more)
        for code, key in reversed(keys):
            self.key(code, False, key=key)

    def compose(self, *steps):
        """As an input method does. The last step is the result."""
        for text in steps[:-1]:
            self.browser.call("Input.imeSetComposition", text=text, selectionStart=len(text),
                              selectionEnd=len(text))
        self.browser.call("Input.insertText", text=steps[-1])

    def hear_only(self, text):
        """The key that follows shows that nothing else has come."""
        self.press("Escape")
        self.hear(re.escape(text) + "\x1b")

    def wait_for_toast(self, words):
        wait_until(lambda: words in self.text("#toast"),
                   lambda: f"{words!r} in {self.text('#toast')!r}")

    def open_entry(self):
        self.desktop.spawn([*JOIN, sys.executable, Path(__file__).with_name("entry.py")],
                           {"LC_ALL": "C.UTF-8", "GDK_GL": "disable", "NO_AT_BRIDGE": 1,
                            "GIO_USE_VFS": "local"})
        self.wait_for_entry("")

    def wait_for_entry(self, text):
        path = self.desktop.folder / "entry"
        wait_until(path.exists, "the field")
        try:
            wait_until(lambda: path.read_text() == text, lambda: f"{text}, not {path.read_text()}")
        except AssertionError as failure:
            raise Mistyped(failure) from None


@pytest.fixture
def start_distant(bare_desktop, start_host):
    """Makes a Distant, in place of the last."""
    def start(browser, web=(), **device):
        stack.close()
        (bare_desktop.folder / "entry").unlink(missing_ok=True)
        browser.resize(*SIZE, **device)
        return Distant(stack, browser, bare_desktop, functools.partial(start_host, web=web))

    with contextlib.ExitStack() as stack:
        yield start


def read_clipboard(application, kind=TEXT):
    with wait_until(lambda: application.start_paste(kind), f"{kind} on the clipboard") as pipe:
        os.set_blocking(pipe.fileno(), True)
        return pipe.readall()


@types_keys
def test_text_arrives_as_typed_and_games_get_places(chromium, start_distant):
    page = start_distant(chromium)
    for layout in (GERMAN, FRENCH):
        for keys in layout.values():
            page.strike(keys)
        page.hear_only("".join(layout))

    # The clipboard was borrowed for those that the layout lacks, and is empty again.
    assert not Application(page.bus).start_paste()

    page.strike([("Equal", "Dead")])
    page.compose("´", "á")
    page.compose("n", "に", "にほん", "日本")
    page.strike([("CapsLock", "CapsLock")])
    page.strike([("KeyY", "Z")])
    page.strike([("ControlLeft", "Control"), ("KeyY", "z")])
    page.hear_only("á日本Z\x19")

    # A key that is held repeats, whichever side has to do that.
    page.key("KeyY", True, key="z")
    page.key("KeyY", True, key="z", autoRepeat=True)
    page.key("KeyY", False, key="z")
    page.key("KeyA", True)
    page.hear("zzaaa")
    page.key("KeyA", False)
    page.press("Escape")
    page.hear("a*\x1b")

    page.use_tool("#lock")
    chromium.wait_for("() => document.pointerLockElement !== null")
    page.strike([("KeyW", "z")])
    page.strike([("Equal", "Dead")])
    page.hear("w=")


@types_keys
def test_text_arrives_with_two_scripts_on_the_desktop_and_no_clipboard(chromium, bare_desktop,
                                                                       start_distant):
    # GNOME adds the last by itself.
    bare_desktop.env["XKB_DEFAULT_LAYOUT"] = "us,ru,us"
    chromium.before_pages(COUNT_CLIPS)
    page = start_distant(chromium, web={"clipboard": "no"})
    page.copy_here("not for the desktop")
    for keys in [("KeyA", "a"), ("KeyA", "ф"), ("Slash", "."), ("Digit2", "é")]:
        page.strike([keys])
    page.hear_only("aф.é")
    page.press("ControlLeft+KeyV")
    page.hear("\x16")
    assert not Application(page.bus).start_paste() and not chromium.evaluate("() => clips")


@types_keys
def test_a_stall_changes_nothing_that_is_typed(chromium, start_distant):
    page = start_distant(chromium)
    # After 2 s the host lets go of Control too.
    for held, heard, seconds in [(["KeyA"], "a", 1.5), (["ControlLeft", "KeyB"], "\x02", 2.5)]:
        for code in held:
            page.key(code, True)
        time.sleep(ROUND_TRIP / 4)
        with page.link.stalled():
            page.key(held[-1], False)
            page.press("KeyE")
            for code in held[:-1]:
                page.key(code, False)
            time.sleep(seconds)
        page.hear_only(heard + ("e" if heard == "a" else "\x05"))

    with page.link.stalled():
        for repeats in [False, True, True, True]:
            page.key("Backspace", True, autoRepeat=repeats)
        page.key("Backspace", False)
    page.hear_only("\x7f" * 4)

    # Nor does a compositor that is held up for longer than a paste is waited for.
    compositor = page.private.find("mutter")
    freeze(compositor)
    try:
        page.compose("üb")
        time.sleep(2)
    finally:
        os.kill(compositor, signal.SIGCONT)
    page.hear_only("üb")


@types_keys
def test_a_phone_types_anything_and_the_clipboard_stays(chromium, start_distant):
    page = start_distant(chromium, phone=True)
    copier, paster = Application(page.bus), Application(page.bus)
    copier.offer("application/x-one", "application/x-two")
    page.wait_for_toast("stays on the desktop")

    page.use_tool("#keyboard")
    page.compose("é")
    for data in [b"one", b"two"]:
        with copier.next_reader() as pipe:
            pipe.write(data)
    page.compose("ü“👍🏽")
    page.key("Backspace", True, windowsVirtualKeyCode=8)
    page.key("Backspace", False)
    page.compose("teh", "the ")
    page.press("ControlLeft+KeyC")
    page.hear_only("éü“👍🏽\x7fteh\x7f\x7fhe \x03")
    for name in ["one", "two"]:
        assert read_clipboard(paster, f"application/x-{name}") == name.encode()


@types_keys
def test_a_paste_gives_what_was_just_cut(chromium, start_distant):
    page = start_distant(chromium)
    page.open_entry()
    page.copy_here("older")
    page.type("cut")
    page.strike(GERMAN["ü"])
    page.wait_for_entry("cutü")
    with page.link.stalled():
        for chord in ["KeyA", "KeyX", "KeyV", "KeyV"]:
            page.press(f"ControlLeft+{chord}")
    page.wait_for_entry("cutücutü")
    chromium.permit("clipboard-read")
    chromium.wait_for(READ_TEXT, "cutü")

    page.copy_here("newer")
    page.press("ControlLeft+KeyV")
    page.wait_for_entry("cutücutünewer")

    # A clipboard that is too large to be saved is not borrowed.
    hoarder = Application(page.bus)
    hoarder.offer("application/x-large")
    page.wait_for_toast("stays on the desktop")
    page.strike(GERMAN["ß"])
    with hoarder.next_reader() as pipe, contextlib.suppress(BrokenPipeError):
        pipe.write(bytes(33 << 20))
    page.wait_for_entry("cutücutünewerß")


@types_keys
def test_typing_goes_on_in_the_window_behind_a_dialog(chromium, start_distant):
    page = start_distant(chromium)
    page.open_entry()
    page.strike(GERMAN["ü"])
    page.wait_for_entry("ü")
    page.press("Enter")
    page.wait_for_colour(RED)
    page.strike(GERMAN["ß"])
    page.hear_only("ß")


@types_keys
def test_command_c_on_a_mac_copies(chromium, start_distant):
    chromium.before_pages(AS_A_MAC)
    chromium.permit("clipboard-read")
    page = start_distant(chromium)
    page.strike([("AltLeft", "Alt"), ("KeyL", "@")])
    page.hear("@")
    (page.desktop.folder / "say").write_text("\x1b[?1002lword")
    page.wait_for_picture(lambda rgb: rgb[:12, :24, 1].max() > 100)
    for _ in range(2):
        page.click(10, 6)
    page.press("MetaLeft+KeyC")
    chromium.wait_for(READ_TEXT, "word")
    page.press("ControlLeft+KeyA")
    assert "\x03" not in page.hear(".*\x01")[0]

    page.open_entry()
    page.type("field")
    for chord in ["MetaLeft+KeyA", "MetaLeft+KeyC"]:
        page.press(chord)
    chromium.wait_for(READ_TEXT, "field")


@types_keys
def test_the_panel_through_reloads_and_with_large_clips(chromium, start_distant):
    def copy_by_the_panel(text):
        page.copy_here("other")
        page.click_on("#clipboard-copy")
        chromium.wait_for(READ_TEXT, text)

    chromium.before_pages(COUNT_CLIPS)
    page = start_distant(chromium)
    application = Application(page.bus)
    long = "line\r\n" * 20000
    application.copy(long.encode())
    chromium.wait_for("() => clips")
    chromium.reload()
    page.wait_for_control()
    page.use_tool("#clipboard")
    chromium.wait_for(f"() => {FIELD}.placeholder.startsWith('A long text')")
    page.click_on("#clipboard-send")
    page.wait_for_toast("ready to paste")
    assert read_clipboard(application) == long.encode()
    chromium.permit("clipboard-read")
    copy_by_the_panel(long)

    page.click_on("#clipboard-text")
    page.compose("be")
    with page.link.broken():
        page.wait_for_notice("reconnecting")
        page.compose("twe")
    page.wait_for_control()
    page.compose("en")
    page.click_on("#clipboard-send")
    wait_until(lambda: read_clipboard(application) == b"between", "the panel's text")
    page.click_on("#clipboard-panel .close")

    application.copy(b"x" * ((4 << 20) + 1))
    page.wait_for_toast("larger than 4 MiB")

    chromium.evaluate("() => { document.hasFocus = () => false; window.before = clips; }")
    application.copy(b"while away")
    chromium.wait_for("() => clips > before")
    assert chromium.evaluate(READ_TEXT, "between")
    chromium.evaluate("() => { delete document.hasFocus; dispatchEvent(new Event('focus')); }")
    chromium.wait_for(READ_TEXT, "while away")

    application.copy(png(7, 32 << 20), "image/png", readers=2)
    wait_until(lambda: chromium.evaluate(IMAGE_WIDTH) == 7, "the image")
    page.use_tool("#clipboard")
    page.click_on("#clipboard-send")
    assert read_clipboard(application, "image/png") == png(7, 32 << 20)


@types_keys
def test_an_image_is_pasted(chromium, start_distant):
    page = start_distant(chromium)
    chromium.permit("clipboard-read")
    chromium.evaluate(COPY_IMAGE, 9)
    page.press("ControlLeft+KeyV")
    page.hear("\x16")
    assert read_clipboard(Application(page.bus), "image/png")[16:20] == struct.pack(">I", 9)


@types_keys
def test_firefox_types_and_pastes(firefox, start_distant):
    """Without a screen, its clipboard holds no images."""
    page = start_distant(firefox)
    for character in "aé@ü":
        firefox.press(character)
    firefox.evaluate("text => navigator.clipboard.writeText(text)", "naïve 日本")
    with page.link.stalled():
        firefox.press(firefox.CONTROL, firefox.SHIFT, "V")
        firefox.press("b")
    page.hear("aé@ünaïve 日本b")

    page.copy_there("from there")
    firefox.wait_for(READ_TEXT, "from there")
