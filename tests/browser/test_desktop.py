"""Chromium uses a real headless Mutter. A terminal on it shows what arrives."""

import base64
import contextlib
import re

import pytest

from harness import sound, wait_until
from harness.stalls import spoilable
from harness.viewer import Viewer
from private_desktop import FOOT, JOIN, PrivateDesktop
from remote_desktop import keep_devices, private_bus, types_keys, wait_for_typed

from .page import WATCH_MESSAGES, Page

SIZE = (640, 480)
RED, CYAN = (255, 0, 0), (0, 255, 255)
TEXT = "naïve 日本 🙂"
# Seconds of silence after which the keys of a viewer are released, as in viewer.c.
RELEASE_AFTER = 2

TERMINAL = [*FOOT, "--fullscreen", "sh", "-c"]
# A blinking cursor keeps frames coming: on a busy machine Mutter can lose the last of a burst.
TURN_RED = r"printf '\033]11;#ff0000\033\\\033[1 q'"
SHELL = rf""": >heard; {TURN_RED}
aqua() {{ printf '\033]11;#00ffff\033\\'; }}
while read -r line; do echo "$line" >>heard; eval "$line"; done"""
# Keeps what it is sent in the file `heard`, the mouse in pixels, and prints what goes into `say`.
LISTENER = rf"""stty raw -echo; rm -f say; mkfifo say; : >heard
while :; do cat say; done &
printf '\033[?1002h\033[?1016h'; {TURN_RED}; exec cat >heard"""

# Puts an analyser beside the speakers.
LISTEN = """{
    const connect = AudioNode.prototype.connect;
    AudioNode.prototype.connect = function (target) {
        connect.call(this, window.analyser = new AnalyserNode(this.context, {fftSize: 4096}));
        return connect.call(this, target);
    };
}"""
HEARS = """pitch => {
    if (!window.analyser)
        return false;
    const levels = new Float32Array(analyser.frequencyBinCount), samples = new Float32Array(4096);
    analyser.getFloatFrequencyData(levels);
    analyser.getFloatTimeDomainData(samples);
    const loudest = levels.indexOf(Math.max(...levels)) * analyser.context.sampleRate / 4096;
    return Math.abs(loudest - pitch) < 20 && Math.abs(Math.max(...samples) - 0.3) < 0.05;
}"""


class Session(Page):
    """A page that controls a desktop with one terminal."""

    def __init__(self, browser, desktop, start_host, script, *arguments):
        self.desktop = desktop
        self.private = PrivateDesktop(desktop, "--no-x11", *arguments, *TERMINAL, script)
        self.start_host = lambda size, **options: start_host(
            wrapper=JOIN, capture={"source": None, "node": None, "size": size}, **options)
        # The page's own size: Mutter 43 does not resize a window that is still opening.
        self.host = self.start_host("{}x{}".format(*SIZE))
        super().__init__(browser, self.host.link())
        self.wait_for_colour(RED, SIZE)
        self.wait_for_control()
        self._read = 0

    def hear(self, pattern):
        """Waits until what the terminal has got since the last time matches. Returns the match."""
        def news():
            return (self.desktop.folder / "heard").read_text(errors="replace")[self._read:]

        match = wait_for_typed(pattern, news)
        self._read += match.end()
        return match

    def enter(self, command):
        """Into the SHELL."""
        self.type(f"{command}\n")
        self.hear(re.escape(f"{command}\n"))

    def close(self):
        self.host.close()
        self.desktop.end(self.private.process)

    def hear_mouse(self, button, x, y, pressed=True):
        """As xterm numbers them: 0 is left, 2 right, and 32 more a drag."""
        match = self.hear(rf"(?:\x1b\[<3[2-4];[\d;]+M)*\x1b\[<{button};(\d+);(\d+){'mM'[pressed]}")
        assert (int(match[1]), int(match[2])) == pytest.approx((x, y), abs=2)

    def copy_there(self, text):
        """Makes the LISTENER's terminal copy text, which it may once it has had a key."""
        encoded = base64.b64encode(text.encode()).decode()
        (self.desktop.folder / "say").write_text(f"\x1b]52;c;{encoded}\a")

    def copy_here(self, text):
        """As another application would, without the page's leave."""
        self.browser.evaluate("""text => document.addEventListener("copy", event => {
            event.clipboardData.setData("text/plain", text);
            event.preventDefault();
        }, {once: true})""", text)
        self.browser.call("Runtime.evaluate", expression="document.execCommand('copy')",
                          userGesture=True)


@pytest.fixture
def start_session_in(bare_desktop, start_host):
    """Makes a Session, in place of the last."""
    def start(browser, *arguments):
        last.close()
        return last.enter_context(
            contextlib.closing(Session(browser, bare_desktop, start_host, *arguments)))

    with contextlib.ExitStack() as last:
        yield start


@pytest.fixture
def start_session(chromium, start_session_in):
    """The same in Chromium."""
    def start(*arguments, phone=False):
        chromium.resize(*SIZE, phone=phone)
        return start_session_in(chromium, *arguments)

    chromium.before_pages(WATCH_MESSAGES)
    return start


@types_keys
def test_commands_can_be_typed(bare_desktop, start_session):
    page = start_session(SHELL)
    page.enter("echo quiz @ 10 >typed")
    page.enter("aqua")
    page.wait_for_colour(CYAN)
    assert (bare_desktop.folder / "typed").read_text() == "quiz @ 10\n"


def test_the_mouse(chromium, start_session):
    page = start_session(LISTENER)
    for name, number in [("left", 0), ("middle", 1), ("right", 2)]:
        page.click(100, 300, name)
        page.hear_mouse(number, 100, 300)
        page.hear_mouse(number, 100, 300, pressed=False)
    page.mouse("Wheel", 100, 300, deltaX=0, deltaY=100)
    page.hear(r"(\x1b\[<65;[\d;]+M)+")

    page.use_tool("#lock")
    chromium.wait_for("() => document.pointerLockElement !== null")
    page.mouse("Moved", 200, 200)
    before = len(page.sent("motion"))
    page.mouse("Moved", 230, 190)
    assert page.sent("motion")[before:] == [{"type": "motion", "dx": 30, "dy": -10}]


@types_keys
def test_what_is_held_is_let_go_with_the_focus(chromium, start_session):
    page = start_session(LISTENER)
    page.key("ShiftLeft", True)
    page.press("KeyA")
    chromium.evaluate("() => document.activeElement.blur()")
    page.key("ShiftLeft", False)
    chromium.evaluate("() => document.getElementById('picture').focus()")
    page.press("KeyB")
    page.hear("Ab")


@types_keys
def test_the_clipboard_works_both_ways_without_permission_to_read(chromium, start_session):
    chromium.permit("clipboard-read", "denied")
    page = start_session(LISTENER)
    page.copy_here(TEXT)
    page.press("ControlLeft+ShiftLeft+KeyV")
    page.hear(TEXT)

    page.copy_there(f"<b>{TEXT}")
    chromium.wait_for("text => document.getElementById('clipboard-text').value === text",
                      f"<b>{TEXT}")
    page.press("ControlLeft+ShiftLeft+KeyV")
    page.hear(f"<b>{TEXT}")
    chromium.permit("clipboard-read")
    chromium.wait_for("async text => await navigator.clipboard.readText() === text", f"<b>{TEXT}")

    page.copy_here("x" * (4 * 1024 * 1024 + 1))
    page.press("ControlLeft+ShiftLeft+KeyV")
    chromium.wait_for("() => document.getElementById('toast').innerText.includes('4 MiB')")
    page.use_tool("#clipboard")
    chromium.evaluate("() => document.activeElement.select()")
    chromium.call("Input.insertText", text="by the panel")
    page.click_on("#clipboard-send")
    chromium.wait_for("() => document.getElementById('toast').innerText.includes('ready')")
    page.click_on("#clipboard-panel .close")
    page.press("ControlLeft+ShiftLeft+KeyV")
    page.hear("by the panel")


@types_keys
def test_a_paste_gives_ones_own_text_after_another_viewers(chromium, start_session):
    page = start_session(LISTENER)
    page.copy_here(TEXT)
    page.press("ControlLeft+ShiftLeft+KeyV")
    page.hear(TEXT)
    with contextlib.closing(Viewer(page.host.link())) as other:
        other.wait_for_state(clipboard=True)
        other.paste("another's")
        chromium.wait_for("() => !document.getElementById('clipboard-text').value")
    page.press("ControlLeft+ShiftLeft+KeyV")
    page.hear(TEXT)


@types_keys
def test_typing_goes_on_through_a_resize(chromium, start_session):
    def type_and_look():
        nonlocal typed
        page.press("KeyA")
        typed += 1
        return chromium.evaluate("() => document.getElementById('picture').width") == 500

    page, typed = start_session(LISTENER), 0
    page.key("ShiftLeft", True)
    chromium.resize(500, 320)
    wait_until(type_and_look, "the new size")
    page.key("ShiftLeft", False)
    page.press("KeyB")
    heard = page.hear(f"[Aa]{{{typed}}}b")[0]
    with spoilable(RELEASE_AFTER / 2):
        assert "a" not in heard


def test_the_monitor_follows_the_window(chromium, start_session):
    page = start_session(SHELL)
    for window, monitor in [((500, 320, 1), (500, 320)), ((800, 500, 2), (1600, 1000))]:
        chromium.resize(*window)
        page.wait_for_colour(RED, monitor)
        assert page.box("#picture") == [0, 0, *window[:2]]
    chromium.resize(240, 400, 3, phone=True)
    for_a_phone = {"type": "resize", "width": 960, "height": 1600, "scale": 2}
    wait_until(lambda: for_a_phone in page.sent("resize"), "a size that Mutter will scale")


@types_keys
def test_a_tone_is_heard_after_a_gesture(chromium, bare_desktop, start_session):
    chromium.before_pages(LISTEN)
    page = start_session(SHELL)
    sound.play(bare_desktop, sound.tone(1000), wrapper=JOIN)
    page.click_on("#unmute")
    chromium.wait_for(HEARS, 1000)
    assert not page.box("#unmute")
    page.enter("aqua")
    page.wait_for_colour(CYAN)
    page.use_tool("#sound")
    assert page.sent("sound") == [{"type": "sound", "on": False}]


def test_sound_comes_although_its_player_did_not_load_at_first(chromium, bare_desktop,
                                                               start_session):
    chromium.before_pages(LISTEN)
    chromium.before_pages("""AudioWorklet.prototype.addModule = function () {
        delete AudioWorklet.prototype.addModule;
        return this.addModule("missing.js").catch(error => { throw window.refusal = error; });
    }""")
    page = start_session(SHELL)
    sound.play(bare_desktop, sound.tone(1000), wrapper=JOIN)
    chromium.wait_for("() => Boolean(window.refusal)")
    page.click_on("#unmute")
    chromium.wait_for(HEARS, 1000)


@types_keys
def test_the_page_reconnects_after_a_restart(start_session):
    page = start_session(SHELL)
    address = re.search("//([^/]+)", page.host.link())[1]
    with private_bus(page.desktop) as bus:
        keep_devices(bus)
        page.host.stop()
        page.wait_for_notice("reconnecting")
        page.host = page.start_host("480x270", web={"listen": address})
        page.wait_for_colour(RED, SIZE)
        page.wait_for_control()
    page.enter("aqua")
    page.wait_for_colour(CYAN)


@types_keys
def test_a_phone(chromium, start_session):
    page = start_session(LISTENER, "--keyboard", "fr", phone=True)
    for seconds, button, x in [(0.1, 0, 50), (0.6, 2, 400)]:
        page.touch([(x, 200)], seconds=seconds)
        page.hear_mouse(button, x, 200)
        page.hear_mouse(button, x, 200, pressed=False)
    page.touch([(100, 300)], [(150, 320)], [(200, 340)])
    page.hear_mouse(0, 100, 300)
    page.hear_mouse(0, 200, 340, pressed=False)
    page.touch([(100, 300), (160, 300)], [(100, 280), (160, 280)], [(100, 200), (160, 200)])
    page.hear(r"(\x1b\[<65;[\d;]+M)+")
    wait_until(lambda: page.sent("wheel")[-1]["dy"] == 0, "the end of the gesture")

    page.touch([(300, 300), (340, 300)], [(280, 300), (360, 300)])
    chromium.wait_for("() => document.getElementById('picture').clientWidth === 2 * innerWidth")

    page.use_tool("#keyboard")
    chromium.call("Input.imeSetComposition", text="€éx", selectionStart=3, selectionEnd=3)
    chromium.call("Input.insertText", text="€éQ ")
    page.click_on("[data-code=ControlLeft]")
    chromium.call("Input.insertText", text="a")
    page.click_on("[data-code=ArrowUp]")
    page.hear(r"(\x1b\[<65;[\d;]+M)*€éx\x7fQ \x01\x1b\[A")
