import json
import shutil

import pytest

from cbr_fast.cli import main


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails on any script error, policy violation or request beyond local files."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1280, "height": 1000}), []
    context.set_default_timeout(10_000)

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and faults.append(message)
        )
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def write_report(tmp_path):
    """Runs the command on {video: [(start, end, label, score[, event])]}, and on truth with no score."""

    def entries(rows):
        return [
            dict(zip(["label", "score", "event"], row[2:], strict=False), segment=row[:2]) for row in rows
        ]

    def write(found, truth=None, options=(), out="report.html", status=0):
        results, annotations = tmp_path / "results.json", tmp_path / "truth.json"
        results.write_text(json.dumps({"results": {name: entries(rows) for name, rows in found.items()}}))
        if truth is not None:
            database = {name: {"duration": 100, "annotations": entries(rows)} for name, rows in truth.items()}
            annotations.write_text(json.dumps({"database": database}))
            options = [*options, "--annotations", annotations]
        assert main(list(map(str, ["report", results, "--out", tmp_path / out, *options]))) == status
        return tmp_path / out

    return write
