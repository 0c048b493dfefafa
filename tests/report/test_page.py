"""The page in headless Chromium."""

import shutil

import pytest

from cbr_fast.report import content
from cbr_fast.workflows.evaluate import compare_detections, evaluate
from cbr_fast.workflows.report import report

TRUTH = {"one": [(0, 10, "wave"), (20, 30, "jump"), (40, 50, "wave")], "two": [(10, 20, "jump")]}
FOUND = {
    "one": [
        (0, 10, "wave", 0.9),
        (1, 10, "wave", 0.6),  # duplicate
        (20, 30, "wave", 0.5),  # wrong class
        (40, 44, "wave", 0.4),  # badly placed at tIoU 0.5, correct at 0.4
        (70, 80, "jump", 0.3),  # background
    ],
    "two": [(10, 20, "jump", 0.8)],
}


def totals(page):
    """Correct, wrong class, badly placed, duplicate, background, (ignored,) missed."""
    return [int(text.replace(",", "")) for text in page.locator("#totals b").all_inner_texts()]


def point_at(page, fraction, lane=0):
    box = page.locator("#lanes canvas").nth(lane).bounding_box()
    return box["x"] + fraction * box["width"], box["y"] + box["height"] / 2


def test_the_counts_follow_score_threshold_and_class(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    assert page.input_value("#score-value") == "0.8"  # the best F1
    assert totals(page) == [2, 0, 0, 0, 0, 2]
    page.locator("#score").fill("0.85")
    assert totals(page) == [1, 0, 0, 0, 0, 3]
    page.locator("#score").fill("0")
    assert totals(page) == [2, 1, 1, 1, 1, 2]
    page.select_option("#tiou", label="0.4")
    assert totals(page) == [3, 1, 0, 1, 1, 1]
    assert page.locator("#videos .muted").all_text_contents() == ["2 of 3", "1 of 1"]
    page.select_option("#class", label="jump")
    assert totals(page) == [1, 0, 0, 0, 1, 1]


def test_curves_and_table(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    page.select_option("#tiou", label="0.4")
    page.fill("#score-value", "0")
    row = page.locator("#errors tr", has_text="wave").inner_text()
    assert row.split() == ["wave", "75.0%", "2", "2", "1", "0", "1", "0", "0"]
    curve = page.locator("figure", has_text="wave")
    grid, dot = (
        curve.locator(part).evaluate("e => { const b = e.getBBox(); return [b.x, b.y, b.width, b.height] }")
        for part in (".grid", "circle")
    )
    assert (dot[0] + dot[2] / 2 - grid[0]) / grid[2] == pytest.approx(1)  # recall
    assert 1 - (dot[1] + dot[3] / 2 - grid[1]) / grid[3] == pytest.approx(0.5)  # precision
    end = ",".join(curve.locator("circle").get_attribute(name) for name in ("cx", "cy"))
    assert curve.locator(".curve").get_attribute("d").endswith(end)


def test_the_timeline_zooms_pans_and_describes(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    assert page.inner_text("#range") == "0:00.0 \N{EN DASH} 1:40.0"
    page.mouse.move(*point_at(page, 0.05))
    assert page.inner_text("#tooltip").splitlines() == [
        "wave",
        "0:00.00 \N{EN DASH} 0:10.00",
        "Score 0.900 · Correct",
    ]
    page.mouse.move(*point_at(page, 0.45))
    assert "True action · Missed" in page.inner_text("#tooltip")
    page.click("#zoom-in")
    assert page.inner_text("#range") == "0:25.0 \N{EN DASH} 1:15.0"
    page.mouse.move(*point_at(page, 0.9))
    page.mouse.down()
    page.mouse.move(*point_at(page, 0.1))
    page.mouse.up()
    assert page.inner_text("#range") == "0:50.0 \N{EN DASH} 1:40.0"
    page.click("#zoom-fit")
    page.mouse.dblclick(*point_at(page, 0.45))
    assert page.inner_text("#range") == "0:30.0 \N{EN DASH} 1:00.0"


def test_videos_are_searched_and_chosen(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    page.fill("#search", "TW")
    page.click("#videos button")
    assert page.inner_text("#video-name") == "two"
    assert page.locator("#lanes .name").all_inner_texts() == ["jump"]


def test_without_annotations(visit, write_report):
    page = visit(write_report(FOUND))
    assert page.inner_text("#totals") == "6 detections shown"
    assert page.locator("#curves").is_hidden()
    page.fill("#score-value", "0.55")
    assert page.inner_text("#totals") == "3 detections shown"
    assert page.locator("#lanes .name").all_inner_texts() == ["wave"]


@pytest.mark.parametrize("truth", [None, TRUTH])
def test_nothing_detected(visit, write_report, truth):
    page = visit(write_report({"one": [], "two": []}, truth))
    assert "0 detections" in page.inner_text("#subtitle")
    assert totals(page) == ([0, 0, 0, 0, 0, 4] if truth else [])


def test_names_and_labels_stay_text(visit, write_report):
    name, label = "<img src=x onerror=alert(1)> $script", "</script><!--<script><b>&amp; 挥手"
    page = visit(write_report({name: [(0, 90, label, 1)]}, {name: [(0, 90, label)]}))
    page.mouse.move(*point_at(page, 0.5))
    for place in ("#video-name", "#videos .name"):
        assert page.text_content(place) == name
    for place in ("#lanes .name", "#tooltip b", "#curves .name", "#errors .name", "#class option:last-child"):
        assert page.text_content(place) == label
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("linked", [True, False])
def test_a_click_seeks_the_video(visit, write_report, real_data, tmp_path, linked):
    video = shutil.copy(real_data / "videos/book.mkv", tmp_path / "take #1 (50%).mkv")
    options = ["--videos", tmp_path] if linked else []
    page = visit(write_report({video.stem: [(1.5, 90, "book", 1)]}, options=options, out="out/report.html"))
    if not linked:
        page.set_input_files("#video-file", video)
    player = page.locator("#player")
    player.evaluate(
        "v => v.readyState || new Promise((ok, fail) => { v.onloadeddata = ok; v.onerror = fail })"
    )
    page.mouse.click(*point_at(page, 0.5))
    assert player.evaluate("v => v.currentTime") == 1.5
    assert page.locator("#playhead").is_visible()


def test_thumos14_agrees_with_evaluate(visit, real_data, tmp_path):
    results = real_data / "thumos14/cbr_detections/CBR_THUMOS-14_IoU0.5.txt"
    settings = {"annotations": real_data / "thumos14/official/test", "protocol": "thumos14"}
    page, score = (
        visit(report(results, tmp_path / "report.html", **settings).path),
        evaluate(results, **settings),
    )
    assert page.locator("#figures dd").nth(1).inner_text() == f"{score.by_threshold[0.5]:.1%}" == "31.0%"
    assert page.locator("#curves figure").count() == 20
    page.fill("#score-value", "0")
    *detections, missed = totals(page)
    assert sum(detections) == score.detection_count
    assert detections[0] + missed == score.truth_count


def test_proposals_match_any_class(visit, write_report):
    page = visit(write_report({"one": [(0, 10, "action", 1), (20, 30, "action", 1)]}, TRUTH, ["--proposals"]))
    assert totals(page) == [2, 0, 0, 0, 0, 2]


# The first candidate is no event, though it scores best and would take the action from the second.
MARKED = {
    "one": [(0, 10, "wave", 0.9, False), (1, 10, "wave", 0.6, True), (70, 80, "jump", 0.3, True)],
    "two": [(10, 20, "jump", 0.2, False)],
}


def test_the_page_opens_on_the_events(visit, write_report, tmp_path):
    page = visit(write_report(MARKED, TRUTH))
    [evaluation] = compare_detections([tmp_path / "results.json"], tmp_path / "truth.json")
    figures = [f"{figure:.1%}" for figure in (evaluation.events.precision, evaluation.events.recall)]
    assert page.locator("#figures dd").all_inner_texts()[2:] == figures == ["50.0%", "25.0%"]
    assert totals(page) == [1, 0, 0, 0, 1, 3]
    page.mouse.move(*point_at(page, 0.05))
    assert "Score 0.600 · Correct" in page.inner_text("#tooltip")
    page.fill("#score-value", "0")
    assert page.is_checked("#show-candidates")
    assert totals(page) == [2, 0, 0, 1, 1, 2]
    page.check("#show-events")
    assert totals(page) == [1, 0, 0, 0, 1, 3]


def test_events_without_annotations(visit, write_report):
    page = visit(write_report(MARKED))
    assert page.inner_text("#totals") == "2 events shown"
    page.check("#show-candidates")
    assert page.inner_text("#totals") == "4 detections shown"


@pytest.mark.parametrize("found", [FOUND, MARKED], ids=["unmarked", "marked"])
def test_a_page_that_leaves_out_low_scores_keeps_its_figures(visit, write_report, monkeypatch, found):
    def figures(page):
        opening = totals(page)
        page.fill("#score-value", "0.6")
        curves = [curve.get_attribute("d") for curve in page.locator(".curve").all()]
        return opening if found is MARKED else None, totals(page), page.inner_text("#figures"), curves

    whole = visit(write_report(found, TRUTH))
    monkeypatch.setattr(content, "CANDIDATES_HELD", 3)
    cut = visit(write_report(found, TRUTH, out="cut.html"))
    assert whole.is_hidden("#held")
    assert "the best 3 of" in cut.inner_text("#held")
    assert figures(cut) == figures(whole)
