"""Driving Chromium and Firefox through Selenium, and serving a folder to them."""

import contextlib
import json
import os
import re
import shutil
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

_CHROMIUM_FLAGS = "--headless --disable-gpu --disable-quic --disable-background-networking --mute-audio"
# Runs before the page's own script.
_COLLECT_FAULTS = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.violatedDirective));
}"""


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CBR_REQUIRE_BROWSERS") else pytest.skip)(f"no {names[0]} on PATH")
    return found


def start_browser(name):
    """A headless "chromium" or "firefox". Given both programs' paths, Selenium downloads nothing."""
    webdriver = pytest.importorskip("selenium.webdriver")
    if name == "chromium":
        options, start = webdriver.ChromeOptions(), webdriver.Chrome
        options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
        service = webdriver.ChromeService(_program("chromedriver"))
        flags = _CHROMIUM_FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    else:
        options, start = webdriver.FirefoxOptions(), webdriver.Firefox
        options.binary_location = _program("firefox-esr", "firefox")
        service, flags = webdriver.FirefoxService(_program("geckodriver")), ["--headless"]
    for flag in flags:
        options.add_argument(flag)
    options.enable_bidi = True
    driver = start(options=options, service=service)
    driver.script.add_preload_script(_COLLECT_FAULTS)
    return driver


class Page:
    """What a reader can do and see. Places are CSS selectors."""

    def __init__(self, driver, url, width=1280):
        self.driver = driver
        driver.get("about:blank")
        viewport = {"width": width, "height": 1000}
        driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=viewport)
        driver.get(url)

    def run(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, place):
        return self.driver.find_element("css selector", place)

    def get(self, place, name):
        return self.run(f"document.querySelector({json.dumps(place)}).{name}")

    def texts(self, place):
        """The visible text of each element, with single spaces."""
        texts = self.run("[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", place)
        return [" ".join(text.split()) for text in texts]

    def text(self, place):
        [text] = self.texts(place)
        return text

    def shows(self, place):
        return self.get(place, "checkVisibility()")

    def totals(self):
        """Correct, wrong class, badly placed, duplicate, background, (ignored,) missed."""
        return [int(text.replace(",", "")) for text in self.texts("#totals b")]

    def click(self, place):
        self.find(place).click()

    def fill(self, place, text):
        from selenium.webdriver import Keys

        self.find(place).send_keys(Keys.CONTROL, "a")
        self.find(place).send_keys(text)

    def choose(self, place, title):
        from selenium.webdriver.support.select import Select

        Select(self.find(place)).select_by_visible_text(title)

    def press(self, *keys):
        """Characters, or names such as "TAB"."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def point(self, fraction, lane=0, y=17):
        """A point of the timeline, ``y`` pixels down a lane. The default lies on its first tier."""
        box = self.run(
            "document.querySelectorAll('#lanes .track')[arguments[0]].getBoundingClientRect()", lane
        )
        return round(box["x"] + fraction * box["width"]), round(box["y"] + y)

    def gesture(self, *steps, kind="mouse"):
        """Each step is a point to move to, "down" or "up"."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder
        from selenium.webdriver.common.actions.pointer_input import PointerInput

        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        for step in steps:
            if isinstance(step, str):
                getattr(actions.pointer_action, f"pointer_{step}")()
            else:
                actions.pointer_action.move_to_location(*step)
        actions.perform()

    def expect(self, read, expected):
        """Waits for what happens in its own time, such as playing or going back."""
        deadline = time.monotonic() + 20
        while read() != expected and time.monotonic() < deadline:
            time.sleep(0.02)
        assert (seen := read()) == expected, f"{seen!r} is not {expected!r}"


class _Files(SimpleHTTPRequestHandler):
    """Python's own server, which ignores ranges."""

    def log_request(self, *_):
        self.server.requested.append(self.path)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # browsers hang up on videos
            super().handle()


class _FilesInParts(_Files):
    def do_GET(self):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return super().do_GET()
        data = Path(self.translate_path(self.path)).read_bytes()
        first, last = int(wanted[1]), int(wanted[2] or len(data) - 1)
        self.send_response(206)
        self.send_header("Content-Type", self.guess_type(self.path))
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
        self.send_header("Content-Length", last + 1 - first)
        self.end_headers()
        self.wfile.write(data[first : last + 1])


@contextlib.contextmanager
def serving(folder, ranges):
    """Gives the folder's address on this machine, and the list of the paths that are asked for."""
    handler = partial(_FilesInParts if ranges else _Files, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requested = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.requested
        finally:
            server.shutdown()
