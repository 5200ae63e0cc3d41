"""Drives headless Chromium (DevTools protocol) and Firefox (WebDriver BiDi) over a WebSocket."""

import base64
import json
import os
import re
import shutil

import pytest

from . import TIMEOUT, wait_until
from .services import Desktop


class Browser:
    """One tab of a browser with a profile of its own, which resolves no host name."""

    programs = ()

    def __init__(self):
        program = next(filter(None, map(shutil.which, self.programs)), None)
        if not program:
            pytest.skip(f"{self.programs[0]} is not installed")
        websocket = pytest.importorskip("websocket")
        self.home = Desktop()
        self.events = []
        self._calls = 0
        try:
            self._socket = websocket.create_connection(self._start(program), 4 * TIMEOUT,
                                                       suppress_origin=True,
                                                       skip_utf8_validation=True,
                                                       http_no_proxy=["127.0.0.1"])
            self._attach()
        except BaseException:
            self.home.close()
            raise

    def _spawn(self, command):
        """Returns the address on which the browser says that it listens."""
        def announcement():
            assert process.poll() is None, f"{command[0]} has ended:\n{log.read_text()}"
            return re.search(r"listening on (ws://\S+)\n", log.read_text())

        process = self.home.spawn(command, {"TMPDIR": self.home.folder})
        log = process.log
        return wait_until(announcement, lambda: f"{command[0]} to start:\n{log.read_text()}",
                          4 * TIMEOUT)[1]

    def _call(self, method, params, **envelope):
        self._calls += 1
        self._socket.send(json.dumps({"id": self._calls, "method": method, "params": params,
                                      **envelope}))
        while (reply := json.loads(self._socket.recv())).get("id") != self._calls:
            self.events.append(reply)
        assert "error" not in reply, f"{method}: {reply}"
        return reply["result"]

    def evaluate(self, function, *arguments):
        """Calls a JavaScript function, given as text, and awaits it. Values travel as JSON."""
        call = f"({function})(...{json.dumps(arguments)})"
        return json.loads(self._evaluate(f"(async () => JSON.stringify(await {call} ?? null))()"))

    def wait_for(self, function, *arguments):
        """Returns the function's first true value."""
        return wait_until(lambda: self.evaluate(function, *arguments), f"{function} {arguments}")

    def open_blank(self):
        """Opens an empty page that counts as a secure context."""
        page = self.home.new_path("blank", ".html")
        page.write_text("<!doctype html>")
        self.open(page.as_uri())

    def close(self):
        self._socket.shutdown()
        self.home.close()


class Chromium(Browser):
    programs = ("chromium", "google-chrome")
    # A name for this machine that, unlike its address, is not a secure context.
    INSECURE_HOST = "insecure.test"

    def _start(self, program):
        return self._spawn([
            program, "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
            "--remote-debugging-port=0", f"--user-data-dir={self.home.folder}/profile",
            "--disable-background-networking", "--disable-component-update", "--disable-sync",
            "--disable-quic", "--no-proxy-server", "--disable-extensions",
            "--password-store=basic", "--force-color-profile=srgb",
            # A mouse, which a headless browser otherwise says that it lacks.
            "--blink-settings=primaryHoverType=2,availableHoverTypes=2,"
            "primaryPointerType=4,availablePointerTypes=4",
            f"--host-resolver-rules=MAP {self.INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, "
            "EXCLUDE 127.0.0.1",
            *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"])

    def _attach(self):
        self._context = None
        self.new_tab()

    def new_tab(self):
        """Replaces the tab with one that remembers nothing."""
        if self._context:
            self._call("Target.disposeBrowserContext", self._context)
        self._context = self._call("Target.createBrowserContext", {})
        target = self._call("Target.createTarget", {"url": "about:blank", **self._context})
        self._tab = self._call("Target.attachToTarget", {**target, "flatten": True})
        self.events.clear()
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        return self._call(method, params, **self._tab)

    def _evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply["result"].get("description")
        return reply["result"]["value"]

    def _load(self, method, **params):
        def loads():
            self.call("Page.enable")  # any answer brings the events before it
            return sum(event.get("method") == "Page.loadEventFired" for event in self.events)

        before = loads()
        # There is no loader when only the part after # changes.
        if "loaderId" in self.call(method, **params) or method == "Page.reload":
            wait_until(lambda: loads() > before, "the page to load")

    def open(self, url):
        self._load("Page.navigate", url=url)

    def before_pages(self, script):
        """Runs a script at the start of each page that this tab opens."""
        self.call("Page.addScriptToEvaluateOnNewDocument", source=script)

    def reload(self):
        self._load("Page.reload")

    def resize(self, width, height, scale=1, phone=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=phone)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone, maxTouchPoints=5)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def permit(self, permission, setting="granted"):
        self._call("Browser.setPermission",
                   {"permission": {"name": permission}, "setting": setting, **self._context})

    def errors(self):
        """Uncaught exceptions, and what the content security policy has refused."""
        self.call("Page.enable")
        return [event["params"] for event in self.events
                if event.get("method") == "Runtime.exceptionThrown"
                or event.get("params", {}).get("entry", {}).get("source") == "security"]


class Firefox(Browser):
    programs = ("firefox-esr", "firefox")
    SHIFT, CONTROL = "\ue008", "\ue009"
    PREFERENCES = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "media.gmp-manager.updateEnabled": False,
        "dom.ipc.processPrelaunch.enabled": False,
        "dom.events.testing.asyncClipboard": True,  # a test may copy with no gesture
    }

    def _start(self, program):
        profile = self.home.folder / "profile"
        profile.mkdir()
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n'
            for name, value in self.PREFERENCES.items()))
        return self._spawn([program, "--headless", "--no-remote", "--profile", profile,
                            "--remote-debugging-port=0"]) + "/session"

    def _attach(self):
        self._call("session.new", {"capabilities": {"alwaysMatch": {"acceptInsecureCerts": True}}})
        self._call("session.subscribe", {"events": ["log.entryAdded"]})
        self._tab = None
        self.new_tab()

    def new_tab(self):
        """Replaces the tab with one that remembers nothing."""
        if self._tab:
            self.call("browsingContext.close")
        self._tab = {"context": self._call("browsingContext.create", {"type": "tab"})["context"]}
        self.events.clear()

    def call(self, method, **params):
        return self._call(method, {**params, **self._tab})

    def _evaluate(self, expression):
        reply = self._call("script.evaluate",
                           {"expression": expression, "target": self._tab, "awaitPromise": True})
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return reply["result"]["value"]

    def open(self, url):
        self.call("browsingContext.navigate", url=url, wait="complete")

    def press(self, *keys):
        """Holds the keys down together. Each is a character, or one of the modifiers above."""
        steps = [*(("keyDown", key) for key in keys), *(("keyUp", key) for key in reversed(keys))]
        self.call("input.performActions", actions=[{
            "type": "key", "id": "keyboard",
            "actions": [{"type": kind, "value": key} for kind, key in steps]}])

    def resize(self, width, height, scale=1):
        self.call("browsingContext.setViewport", viewport={"width": width, "height": height},
                  devicePixelRatio=scale)

    def screenshot(self):
        return base64.b64decode(self.call("browsingContext.captureScreenshot")["data"])

    def errors(self):
        """Uncaught exceptions. A refused connection is logged like one, but names no Error."""
        self.evaluate("() => 0")
        return [event["params"]["text"] for event in self.events
                if event.get("method") == "log.entryAdded"
                and event["params"]["type"] == "javascript" and "Error" in event["params"]["text"]]
