"""The microphone, from Chromium's fake device to a real PipeWire; and gamepads."""

import contextlib
import wave

import numpy as np

from harness import sound, wait_until
from harness.browsers import Chromium
from harness.microphone import NODE, Recorder, wait_for_sources

MELODY = [500, 1000, 1500]
WATCH_TRACKS = """{
    window.tracks = [];
    const devices = navigator.mediaDevices, ask = devices.getUserMedia.bind(devices);
    devices.getUserMedia = async wishes => {
        const stream = await ask(wishes);
        tracks.push(...stream.getTracks());
        return stream;
    };
}"""
# No browser can be given a pad without the hardware.
FAKE_PAD = """async () => {
    window.messages = await import("./messages.js");
    window.sent = [];
    window.felt = [];
    window.pad = {
        connected: true, mapping: "standard", axes: [0, 0, 0, 0],
        buttons: Array.from({length: 17}, () => ({pressed: false, value: 0})),
        vibrationActuator: {
            playEffect: async (kind, effect) =>
                felt.push([kind, effect.strongMagnitude, effect.weakMagnitude]),
            reset: async () => felt.push("reset"),
        },
    };
    navigator.getGamepads = () => [null, pad, {...pad, mapping: ""}];
    messages.on("page:send", message => sent.push(message));
    new (await import("./gamepads.js")).Gamepads();
}"""
# In the standard mapping's order: A, B, X, Y, the bumpers, the triggers, Back, Start, the sticks,
# up, down, left, right, Guide.
XINPUT = [0x1000, 0x2000, 0x4000, 0x8000, 0x100, 0x200, 0, 0, 0x20, 0x10, 0x40, 0x80, 1, 2, 4, 8,
          0x400]


class SpeakingChromium(Chromium):
    def _spawn(self, command):
        """Noise suppression leaves little of a tone that does not change."""
        path = self.home.new_path("speech", ".wav")
        notes = [sound.tone(pitch)[:sound.RATE * 2 // 5] for pitch in MELODY]
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, sound.RATE, 0, "NONE", ""))
            file.writeframes((np.concatenate(notes) * 32767).astype("<i2").tobytes())
        return super()._spawn([*command, "--use-fake-device-for-media-stream",
                               f"--use-file-for-fake-audio-capture={path}"])


def loudest(samples):
    """The pitch of each tenth of a second. The browser changes their levels."""
    length = sound.RATE // 10
    windows = samples[:len(samples) // length * length].reshape(-1, length)
    return [10 * int(np.abs(np.fft.rfft(window)).argmax()) for window in windows]


def test_the_microphone_is_heard_on_the_desktop_while_its_button_is_on(desktop, view_producer):
    def wait_for_tracks(*states):
        browser.wait_for("states => tracks.map(track => track.readyState).join() === states",
                         ",".join(states))
        assert browser.evaluate("() => document.getElementById('microphone').ariaPressed") == \
            str("live" in states).lower()

    with contextlib.closing(SpeakingChromium()) as browser:
        browser.before_pages(WATCH_TRACKS)
        page = view_producer(browser)
        # These move the toolbar's buttons, and the first brings a toast of its own.
        wait_until(lambda: page.box("#view-only") and page.box("#people"), "the whole toolbar")
        browser.permit("microphone", "denied")
        page.use_tool("#microphone")
        wait_until(lambda: "does not let this page" in page.text("#toast"),
                   lambda: f"the refusal, not {page.text('#toast')}")

        browser.permit("microphone")
        page.use_tool("#microphone")
        wait_for_sources(desktop, NODE)
        recorder = Recorder(desktop, NODE)
        wait_until(lambda: all(loudest(recorder.samples()).count(pitch) > 2 for pitch in MELODY),
                   lambda: f"the melody, not {loudest(recorder.samples())}")
        wait_for_tracks("live")
        page.use_tool("#microphone")
        wait_for_sources(desktop)
        wait_for_tracks("ended")

        page.use_tool("#microphone")
        wait_for_sources(desktop, NODE)
        assert page.host.reload(record={"path": None},
                                video={"route": "cpu", "encoder": "software"},
                                web={"listen": "127.0.0.1:0", "microphone": "no"}).returncode == 0
        wait_for_tracks("ended", "ended")
        assert not page.box("#microphone") and not browser.errors()


def test_a_gamepad_is_sent_as_an_xbox_pad_and_rumbles(chromium, page_files):
    def wait_for_message(**fields):
        def last():
            return chromium.evaluate("() => sent.at(-1)")

        wanted = {"type": "gamepad", "code": 1, **fields}
        wait_until(lambda: last() == wanted, lambda: f"{wanted}, not {last()}")

    rest = {"down": True, "buttons": 0, "triggers": [0, 0], "sticks": [0, 0, 0, 0]}
    chromium.open(page_files + "messages.js")
    chromium.evaluate(FAKE_PAD)
    chromium.evaluate("() => messages.deliver('page:shown', {input: false})")
    assert chromium.evaluate("() => sent") == []
    chromium.evaluate("() => messages.deliver('page:shown', {input: true})")
    wait_for_message(**rest)
    for index, bit in enumerate(XINPUT):
        chromium.evaluate("""index => pad.buttons.forEach((button, each) => Object.assign(
            button, {pressed: each === index, value: Number(each === index)}))""", index)
        wait_for_message(**{**rest, "buttons": bit,
                            "triggers": [255 * (index == 6), 255 * (index == 7)]})
    chromium.evaluate("() => { pad.axes = [1, 1, -0.25, -1]; }")
    held = {**rest, "buttons": XINPUT[-1], "sticks": [32767, -32767, -8192, 32767]}
    wait_for_message(**held)
    chromium.evaluate("() => { sent.length = 0; }")
    wait_for_message(**held)  # again, in case the host has let go of it

    chromium.evaluate("() => messages.deliver('rumble', {code: 1, low: 65535, high: 13107})")
    chromium.wait_for("() => felt.length >= 2")  # it lasts until the next
    assert chromium.evaluate("() => felt[1]") == ["dual-rumble", 1, 0.2]
    chromium.evaluate("() => messages.deliver('page:disconnected')")
    assert chromium.evaluate("() => felt.at(-1)") == "reset"
    wait_for_message(**held)
    chromium.evaluate("() => { sent.length = 0; }")
    wait_for_message(**held)
    chromium.evaluate("() => { pad.connected = false; }")
    wait_for_message(down=False)
