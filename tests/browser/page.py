"""The viewer in a tab, used as a person would use it."""

import string
import time

import numpy as np

from harness import wait_until

from . import pictures

PICTURE = pictures.WITH_PIXELS % """() => {
    const canvas = document.getElementById("picture");
    return document.getElementById("notice").hidden && pixels(canvas, canvas.width, canvas.height);
}"""
BOX = """selector => {
    const found = document.querySelector(selector), box = found.getBoundingClientRect();
    return found.checkVisibility() && [box.x, box.y, box.width, box.height];
}"""
# The middle of an element, once it has come to rest with nothing over it.
TARGET = """selector => {
    const found = document.querySelector(selector), box = found.getBoundingClientRect();
    const point = [box.x + box.width / 2, box.y + box.height / 2];
    return !document.getElementById("dock").getAnimations().length
        && found.contains(document.elementFromPoint(...point)) && point;
}"""
# Keeps what the page sends, apart from its chatter.
WATCH_MESSAGES = """{
    window.sent = [];
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) {
        const message = typeof data === "string" ? JSON.parse(data)
            : {type: "clipboard", text: new TextDecoder().decode(data.subarray(1))};
        if (!["hello", "ping", "ack"].includes(message.type))
            sent.push(message);
        send.call(this, data);
    };
}"""

# The keys that type each character.
US = {**{letter: f"Key{letter.upper()}" for letter in string.ascii_lowercase},
      **{digit: f"Digit{digit}" for digit in string.digits},
      " ": "Space", "\n": "Enter", ">": "ShiftLeft+Period", "@": "ShiftLeft+Digit2"}
MODIFIERS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}
BUTTONS = {"left": 1, "right": 2, "middle": 4}


class Page:
    """The methods for input need Chromium."""

    def __init__(self, browser, url):
        self.browser = browser
        self._modifiers = self._buttons = 0
        browser.open(url)

    def text(self, selector):
        return self.browser.evaluate("it => document.querySelector(it).innerText", selector)

    def box(self, selector):
        """The left, top, width and height of an element, or False while it is hidden."""
        return self.browser.evaluate(BOX, selector)

    def wait_for_notice(self, kind):
        """A key of NOTICES in notice.js, or "" for none."""
        def shown():
            return self.browser.evaluate("() => document.getElementById('notice').dataset.kind")
        wait_until(lambda: shown() == kind, lambda: f"the notice '{kind}', not '{shown()}'")

    def wait_for_picture(self, condition, describe=lambda rgb: rgb.shape):
        """Waits until condition(RGB array) holds for the canvas, with no notice over it."""
        newest = None

        def holds():
            nonlocal newest
            pixels = self.browser.evaluate(PICTURE)
            newest = pictures.to_rgb(pixels) if pixels else None
            return pixels and condition(newest)

        wait_until(holds, lambda: "another picture than "
                   f"{self.text('#notice') if newest is None else describe(newest)}")
        return newest

    def wait_for_rgb(self, wanted):
        self.wait_for_picture(
            lambda rgb: pictures.difference(rgb, wanted) <= pictures.TOLERANCE,
            lambda rgb: f"{rgb.shape}, which is {pictures.difference(rgb, wanted)} levels off")

    def wait_for_colour(self, colour, size=None):
        """Waits until most of the picture has this colour."""
        def median(rgb):
            return np.median(rgb[::8, ::8], axis=(0, 1)).reshape(1, 1, 3)

        self.wait_for_picture(lambda rgb: np.abs(median(rgb) - colour).max() <= 16
                              and size in (None, rgb.shape[1::-1]),
                              lambda rgb: f"{rgb.shape} of {median(rgb)}")

    def wait_for_control(self):
        self.browser.wait_for("() => document.getElementById('stage').matches('.controlled')")

    def key(self, code, down, **more):
        name = code.removesuffix("Left").removesuffix("Right")
        if name in MODIFIERS:
            self._modifiers = self._modifiers & ~MODIFIERS[name] | MODIFIERS[name] * down
        elif code.startswith("Key"):
            name = code[-1] if self._modifiers & MODIFIERS["Shift"] else code[-1].lower()
            more["windowsVirtualKeyCode"] = ord(code[-1])
        self.browser.call("Input.dispatchKeyEvent", **{
            "type": "rawKeyDown" if down else "keyUp", "code": code, "key": name,
            "modifiers": self._modifiers, **more})

    def press(self, chord):
        """Such as "ControlLeft+KeyV"."""
        codes = chord.split("+")
        for code in codes:
            self.key(code, True)
        for code in reversed(codes):
            self.key(code, False)

    def type(self, text):
        for character in text:
            self.press(US[character])

    def mouse(self, kind, x, y, button="none", **more):
        """`kind` is Moved, Pressed, Released or Wheel."""
        self._buttons ^= BUTTONS.get(button, 0)
        self.browser.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button=button,
                          buttons=self._buttons, clickCount=int(button != "none"), **more)

    def click(self, x, y, button="left"):
        self.mouse("Moved", x, y)
        self.mouse("Pressed", x, y, button)
        self.mouse("Released", x, y, button)

    def click_on(self, selector):
        self.click(*self.browser.wait_for(TARGET, selector))

    def use_tool(self, selector):
        """Brings out the toolbar, and clicks one of its buttons."""
        middle = self.browser.evaluate("() => innerWidth / 2")

        def reach():
            self.mouse("Moved", middle, 9)
            return self.browser.evaluate(TARGET, selector)

        self.click(*wait_until(reach, selector))

    def touch(self, *steps, seconds=0.01):
        """Each step lists the points at which there are fingers, and claims to take `seconds`."""
        start = time.time()
        for index, points in enumerate([*steps, []]):
            kind = "touchEnd" if not points else "touchMove" if index else "touchStart"
            fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)]
            self.browser.call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers,
                              timestamp=start + index * seconds)

    def sent(self, *types):
        """Needs WATCH_MESSAGES."""
        return [message for message in self.browser.evaluate("() => sent")
                if message["type"] in types]
