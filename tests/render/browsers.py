"""Chromium and Firefox behind the few calls that the tests of links, history and touch need."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PHONE = {"width": 390, "height": 740}


class Chromium:
    def __init__(self, page):
        self.goto, self.run, self.press = page.goto, page.evaluate, page.keyboard.press
        self.protocol = page.context.new_cdp_session(page)

    def touch(self, points):
        kinds = ["touchStart", *["touchMove"] * (len(points) - 1)]
        for kind, (x, y) in zip(kinds, points, strict=True):
            self.protocol.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        self.protocol.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class Firefox:
    """Through WebDriver BiDi, since Playwright drives only a build of its own."""

    def __init__(self, socket):
        self.socket, self.numbers = socket, count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", context=self.context, viewport=PHONE)

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        reply = json.loads(self.socket.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def run(self, code):
        expression = f"Promise.resolve({code}).then((value) => JSON.stringify(value ?? null))"
        reply = self.send("script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True)
        return json.loads(reply["result"]["value"])

    def _act(self, kind, actions, **more):
        self.send(
            "input.performActions",
            context=self.context,
            actions=[{"type": kind, "id": kind, "actions": actions, **more}],
        )

    def press(self, key):
        value = {"ArrowDown": "\ue015", "ArrowRight": "\ue014"}.get(key, key)
        self._act("key", [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")])

    def touch(self, points):
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y), "duration": 20} for x, y in points)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [first, down, *rest, up], parameters={"pointerType": "touch"})


@contextmanager
def chromium():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def firefox(profile):
    if not FIREFOX:
        pytest.skip("Firefox is not installed")
    preferences = {"dom.w3c_touch_events.enabled": 1, "remote.events.async.touch.enabled": True}
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in preferences.items()))
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0", "about:blank"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.kill()
