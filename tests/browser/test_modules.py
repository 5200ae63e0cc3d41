"""Parts of the page by themselves, for what a desktop cannot readily bring about."""

import re
from pathlib import Path

import pytest

from .page import Page

PER_MS = 48

# Plays 10 ms packets that count up, each at its time of arrival, to a sound card with its own
# clock. Gives the buffer's level after each block, and the number of silent blocks.
PLAY = """async (arrivals, speed) => {
    const buffer = new (await import("./jitter-buffer.js")).JitterBuffer();
    const levels = [];
    let next = 0, silent = 0, last = 0, backwards = false;
    for (let now = 0; next < arrivals.length; now += 128 / 48 / speed) {
        for (; arrivals[next] <= now; next++) {
            const packet = Float32Array.from({length: 480}, (_, i) => next * 480 + i + 1);
            buffer.write([packet, packet]);
        }
        const block = [new Float32Array(128), new Float32Array(128)];
        buffer.read(block);
        silent += last && !block[0][0];
        backwards ||= block[1].some(sample => sample && sample <= last);
        last = block[0][127] || last;
        levels.push(buffer.level);
    }
    return {most: Math.max(...levels), final: levels.at(-1), silent, backwards};
}"""

# Gives what a Keyboard sends for some events, each [type, code, key, the other fields].
TYPE = """async (events, kind = "key") => {
    const sent = [], target = document.createElement("div");
    const keyboard = new (await import("./keyboard.js")).Keyboard(
        ({type, code, down = true}) =>
            type.replace("press", "key") === kind && sent.push(down ? code : -code),
        target, () => {});
    keyboard.enabled = true;
    for (const [type, code, key, more] of events) {
        if (type === "blur")
            keyboard.forget();
        else
            target.dispatchEvent(new KeyboardEvent(`key${type}`, {code, key, ...more}));
    }
    return sent;
}"""

# For each list of messages from the host, how many pings a Connection then waits for another.
WAIT = """async lists => {
    let tick, socket, isClosed;
    window.setInterval = callback => { tick = callback; };
    window.WebSocket = class {
        constructor() { socket = this; }
        send() {}
        close() {}
    };
    (await import("./messages.js")).on("page:closed", () => { isClosed = true; });
    const connection = new (await import("./connection.js")).Connection();
    const counts = [];
    sessionStorage.setItem("punktd-token", "any");
    for (const messages of lists) {
        await connection.open();
        await socket.onmessage({data: JSON.stringify({type: "challenge", nonce: "00"})});
        for (const each of messages)
            socket.onmessage({data: each.type ? JSON.stringify(each) : Uint8Array.of(each).buffer});
        let pings = 0;
        for (isClosed = false; !isClosed; pings++)
            tick();
        counts.push(pings - 1);
    }
    return counts;
}"""

# Opens a decoder, fails it with each error in turn, and gives what each new one is asked to use.
FAIL = """async names => {
    const asked = [];
    let fail;
    Object.defineProperty(document, "hidden", {value: true});
    window.VideoDecoder = class {
        constructor({error}) { fail = error; }
        configure({hardwareAcceleration}) { asked.push(hardwareAcceleration); }
        decode() {}
    };
    const video = new (await import("./video.js")).Video(() => {}, {failed() {}});
    video.setFormat({codec: "avc1.64002a"});
    for (const name of names) {
        video.decode({keyframe: true, seq: 1, data: new Uint8Array(1)});
        fail(new DOMException("", name));
    }
    return asked;
}"""


@pytest.fixture
def open_page(chromium, page_files):
    return lambda: Page(chromium, page_files).browser


def test_sound_stays_close_behind(open_page):
    browser = open_page()
    steady = list(range(0, 20000, 10))
    clumped = browser.evaluate(PLAY, [time // 20 * 20 for time in steady], 1)
    assert clumped["silent"] == 0 and clumped["most"] <= 60 * PER_MS

    stalled = browser.evaluate(PLAY, [3000 if 2000 < time < 3000 else time for time in steady], 1)
    slow_card = browser.evaluate(PLAY, steady, 0.99)
    for result in (stalled, slow_card):
        assert result["most"] <= 250 * PER_MS and result["final"] <= 90 * PER_MS
        assert not result["backwards"]


def test_key_codes_are_the_kernel_s(open_page):
    ours = open_page().evaluate(
        "async () => Object.fromEntries((await import('./keycodes.js')).EVDEV)")
    header = Path("/usr/include/linux/input-event-codes.h").read_text()
    kernel = {name: int(code) for name, code in re.findall(r"#define KEY_(\w+)\s+(\d+)\s", header)}
    renamed = dict(pair.split(":") for pair in """
        Escape:ESC BracketLeft:LEFTBRACE BracketRight:RIGHTBRACE Quote:APOSTROPHE Backquote:GRAVE
        ControlLeft:LEFTCTRL ControlRight:RIGHTCTRL Period:DOT NumpadMultiply:KPASTERISK
        NumpadSubtract:KPMINUS NumpadAdd:KPPLUS NumpadDecimal:KPDOT NumpadDivide:KPSLASH
        IntlBackslash:102ND Lang1:HANGEUL Lang2:HANJA Lang3:KATAKANA Lang4:HIRAGANA
        Lang5:ZENKAKUHANKAKU Convert:HENKAN NonConvert:MUHENKAN KanaMode:KATAKANAHIRAGANA
        PrintScreen:SYSRQ AudioVolumeMute:MUTE ContextMenu:COMPOSE Select:FRONT BrowserHome:HOMEPAGE
        MediaTrackNext:NEXTSONG MediaTrackPrevious:PREVIOUSSONG MediaStop:STOPCD""".split())

    def kernel_name(name):
        plain = re.sub("^(Key|Digit|Arrow|Intl|Audio|Media|Browser)", "", name)
        return renamed.get(name) or re.sub("(.+)(Left|Right)", r"\2\1",
                                           plain).replace("Numpad", "KP").upper()

    assert len(ours) > 105 and ours == {name: kernel[kernel_name(name)] for name in ours}


@pytest.mark.parametrize("platform, events, sent", [
    ("Linux x86_64", [("down", "KeyA", "a"), ("down", "KeyA", "a", {"repeat": True}),
                      ("up", "KeyA", "a"), ("up", "KeyB", "b")], [30, -30]),
    ("MacIntel", [("down", "MetaLeft", "Meta", {"metaKey": True}),
                  ("down", "KeyX", "x", {"metaKey": True}), ("up", "MetaLeft", "Meta")],
     [29, 45, -45, -29]),
    ("Win32", [("down", "ControlLeft", "Control"), ("down", "AltRight", "AltGraph"),
               ("down", "Digit0", "@")], [29, -29, 11]),
], ids=["repeats", "Command", "AltGr"])
def test_each_system_s_keyboard(chromium, open_page, platform, events, sent):
    chromium.before_pages(f"Object.defineProperty(navigator, 'platform', {{value: '{platform}'}});"
                          "Object.defineProperty(Event.prototype, 'timeStamp', {value: 0})")
    assert open_page().evaluate(TYPE, events) == sent


def test_the_locks_are_sent_with_the_first_key_after_each_absence(open_page):
    events = [("down", "KeyA", "a", {"modifierNumLock": True}), ("down", "KeyB", "b"), ("blur",),
              ("down", "KeyA", "A", {"modifierCapsLock": True}), ("blur",),
              ("down", "CapsLock", "CapsLock")]
    assert open_page().evaluate(TYPE, events, "lock") == [-58, 69, -58, -69, -58, -69]


def test_a_large_clipboard_may_take_a_minute_to_come(chromium, page_files):
    chromium.open(page_files + "icon.svg")  # the page has a Connection of its own
    bulk, clipboard = {"type": "bulk"}, 4
    assert chromium.evaluate(WAIT, [[bulk], [], [bulk, clipboard]]) == [120, 20, 20]


def test_a_decoder_that_the_browser_takes_back_has_not_failed(open_page):
    errors = [*["QuotaExceededError"] * 3, "EncodingError", "EncodingError"]
    assert open_page().evaluate(FAIL, errors) == [*["no-preference"] * 4, "prefer-software"]


def test_a_list_keeps_the_rows_that_have_not_changed(chromium, page_files):
    """Each row is named after its item and the step that made it."""
    chromium.open(page_files + "dom.js")
    assert chromium.evaluate("""async steps => {
        const {create, showRows} = await import("./dom.js");
        const list = document.body.appendChild(create("ul", {id: "list"}));
        return steps.map((items, step) => {
            showRows("list", [...items], item => create("li", {}, `${item}${step}`));
            return list.textContent;
        });
    }""", ["bd", "abcd", "acc", "ca", ""]) == ["b0d0", "a1b0c1d0", "a1c1c2", "c3a1", ""]
