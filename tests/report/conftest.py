import json

import pytest
from browsing import Page, start_browser

from cbr_fast.cli import main


@pytest.fixture(
    scope="session",
    params=[pytest.param(name, marks=pytest.mark.browser) for name in ("chromium", "firefox")],
)
def browser(request):
    driver = start_browser(request.param)
    yield driver
    driver.quit()


@pytest.fixture
def visit(browser):
    """Opens a file or an address. The test fails on any script error or violation of the page's policy."""

    def check():
        assert browser.execute_script("return window.faults?.splice(0) ?? []") == []

    def open_page(place, width=1280):
        check()
        page = Page(browser, place if isinstance(place, str) else place.as_uri(), width)
        assert page.run("window.faults") == []
        return page

    yield open_page
    check()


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
