"""The page's counts, tables and curves."""

import pytest
from report_cases import FOUND, MARKED, TO, TRUTH

from cbr_fast.report import content
from cbr_fast.workflows.evaluate import compare_detections, evaluate
from cbr_fast.workflows.report import report


def test_the_counts_follow_score_threshold_and_class(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    assert page.get("#score-value", "value") == "0.8"  # the best F1
    assert page.totals() == [2, 0, 0, 0, 0, 2]
    page.fill("#score-value", "0.85")
    assert page.totals() == [1, 0, 0, 0, 0, 3]
    page.find("#score").send_keys("")
    page.press("HOME")
    assert page.totals() == [2, 1, 1, 1, 1, 2]
    page.choose("#tiou", "0.4")
    assert page.totals() == [3, 1, 0, 1, 1, 1]
    page.choose("#class", "jump")
    assert page.totals() == [1, 0, 0, 0, 1, 1]


def test_the_arrows_of_the_score_box_take_small_steps(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    page.fill("#score-value", "0.8")
    page.press("UP")
    assert (page.get("#score-value", "value"), page.totals()[0]) == ("0.81", 1)


def test_a_class_is_the_scope_of_every_figure_and_of_the_video(visit, write_report):
    page = visit(f"{write_report(FOUND, TRUTH).as_uri()}#video=two&tiou=0.4&score=0")
    page.choose("#class", "wave")
    assert page.text("#scope") == "wave"
    assert page.texts("#figures dt")[1] == "AP at 0.4"
    # The AP is 75% at two of the five thresholds, and 50% at the others.
    assert page.texts("#figures dd") == ["60.0%", "75.0%", "50.0%", "100.0%"]
    assert page.texts("#video-name, #videos .name, #lanes .name, #curves .name") == [
        "one",
        "wave",
        "one",
        "wave",
    ]


def test_curves_and_table(visit, write_report):
    page = visit(f"{write_report(FOUND, TRUTH).as_uri()}#tiou=0.4&score=0&class=wave")
    assert page.texts("#classes tr")[2] == "wave 75.0% 50.0% 100.0% 2 2 1 0 1 0 0"
    grid = page.run(
        "(({x, y, width, height}) => [x, y, width, height])(arguments[0].getBBox())", page.find("path.grid")
    )
    x, y = (page.get("circle", f"getAttribute('{name}')") for name in ("cx", "cy"))
    assert (float(x) - grid[0]) / grid[2] == pytest.approx(1)  # recall
    assert 1 - (float(y) - grid[1]) / grid[3] == pytest.approx(0.5)  # precision
    assert page.get(".curve", "getAttribute('d')").endswith(f"{x},{y}")


def test_videos_show_their_errors_and_are_ordered_and_searched(visit, write_report):
    page = visit(write_report(FOUND | {"a": []}, TRUTH | {"a": [(0, 1, "wave")]}))
    page.choose("#video-order", "Most errors")
    assert page.texts("#videos > *") == [
        "one 1 of 3 found 2 errors",
        "a 0 of 1 found 1 error",
        "two 1 of 1 found 0 errors",
    ]
    page.fill("#search", "TW")
    assert page.texts("#video-name, #lanes .name") == ["two", "jump"]
    page.fill("#search", "none")
    assert page.text("#videos") == "There is no video with “none” in its name."


def test_the_confusion_table_names_the_class_and_leads_to_its_cases(visit, write_report):
    truth = {"one": [(0, 10, "a"), (10, 20, "b"), (30, 40, "c")], "two": [(0, 10, "b"), (20, 30, "a")]}
    found = {
        "one": [(0, 10, "a", 1), (8, 18, "c", 1), (50, 60, "b", 1)],  # the second lies more on b than on a
        "two": [(0, 10, "c", 1), (20, 30, "c", 1)],
    }
    page = visit(write_report(found, truth))
    assert page.texts("#confusion tbody tr") == ["a 1 0 1 1", "b 0 0 2 2", "c 0 0 0 1", "Background 0 1 0"]
    page.click("#confusion [title='b, detected as c'] button")
    assert page.texts("#cases .spread:nth-child(2)") == [
        f"0:08.0{TO}0:18.0 Wrong class",
        f"0:00.0{TO}0:10.0 Wrong class",
    ]
    assert f"True action: b 0:10.00{TO}0:20.00, tIoU 0.67" in page.text("#details")
    assert page.texts("#lanes .name") == ["b", "c"]
    page.click("#true-class")
    assert page.text("#cases-title") == "3 detections"
    page.click("#confusion [title='a: Missed'] button")
    assert page.texts("#video-name, #cases-title") == ["two", "1 missed action"]


def test_many_classes_sort_and_their_confusions_are_listed(visit, write_report):
    truth = {"one": [(10 * n, 10 * n + 5, f"c{n}") for n in range(200)]}
    found = {"one": [(10 * n, 10 * n + 5, "c7" if n < 60 else f"c{n}", 1) for n in range(200)]}
    page = visit(write_report(found, truth))
    assert page.texts("#classes tbody th")[:3] == ["c0", "c1", "c2"]
    page.click("#classes th:nth-child(7) button")
    assert page.texts("#classes [aria-sort], #classes tbody tr:first-child th") == ["Wrong class", "c7"]
    page.press("ENTER")  # the heading keeps the focus
    assert page.texts("#classes tbody th")[-1] == "c7"
    assert "50 commonest of 59" in page.text("#confusion-note")
    page.click("#classes tbody tr:last-child th button")
    assert len(page.texts("#confusion tbody tr")) == 59
    page.click("#confusion tbody tr:last-child button")
    assert page.texts("#cases-title, #true-class-name") == ["1 detection", "c59"]


@pytest.mark.parametrize("truth", [None, TRUTH], ids=["unscored", "scored"])
def test_nothing_detected(visit, write_report, truth):
    page = visit(write_report({"one": [], "two": []}, truth))
    page.press("n", "r", " ", "+")
    assert "0 detections" in page.text("#subtitle")
    assert page.totals() == ([0, 0, 0, 0, 0, 4] if truth else [])


def test_results_without_videos(visit, write_report):
    assert not visit(write_report({})).shows("#review")


def test_names_and_labels_stay_text(visit, write_report):
    name, label = "<img src=x onerror=alert(1)> $script", "</script><!--<script><b>&amp;_#% 挥手"
    page = visit(write_report({name: [(0, 90, label, 1)]}, {name: [(0, 90, label)], "z": [(0, 9, "z")]}))
    page.press("n")
    page = visit(page.run("location.href"))
    page.gesture(page.point(0.5))
    for place in ("#video-name", "#videos .name", "#cases .muted .name"):
        assert page.get(place, "textContent") == name
    for place in ("#lanes", "#tooltip", "#details", "#cases", "#curves", "#classes", "#confusion"):
        assert page.get(f"{place} .name", "textContent") == label
    assert label in page.texts("#class option")
    assert page.texts("img") == []


def test_thumos14_agrees_with_evaluate(visit, real_data, tmp_path):
    results = real_data / "thumos14/cbr_detections/CBR_THUMOS-14_IoU0.5.txt"
    settings = {"annotations": real_data / "thumos14/official/test", "protocol": "thumos14"}
    page = visit(f"{report(results, tmp_path / 'report.html', **settings).path.as_uri()}#score=0")
    score = evaluate(results, **settings)
    assert page.texts("#figures dd")[1] == f"{score.by_threshold[0.5]:.1%}" == "31.0%"
    assert len(page.texts("#curves figure")) == 20
    *detections, missed = page.totals()
    assert sum(detections) == score.detection_count
    assert detections[0] + missed == score.truth_count
    confused = page.texts("#confusion [style*=wrong-class]")
    assert sum(int(count.replace(",", "")) for count in confused) == detections[1]


def test_proposals_match_any_class(visit, write_report):
    page = visit(write_report({"one": [(0, 10, "action", 1), (20, 30, "action", 1)]}, TRUTH, ["--proposals"]))
    assert page.totals() == [2, 0, 0, 0, 0, 2]
    assert not page.shows("#confusion")


def test_the_page_opens_on_the_events(visit, write_report, tmp_path):
    page = visit(write_report(MARKED, TRUTH))
    [evaluation] = compare_detections([tmp_path / "results.json"], tmp_path / "truth.json")
    figures = [f"{figure:.1%}" for figure in (evaluation.events.precision, evaluation.events.recall)]
    assert page.texts("#figures dd")[2:] == figures == ["50.0%", "25.0%"]
    assert page.totals() == [1, 0, 0, 0, 1, 3]
    page.fill("#score-value", "0")
    assert page.get("#show-candidates", "checked")
    assert page.totals() == [2, 0, 0, 1, 1, 2]
    page.click("#show-events")
    assert page.totals() == [1, 0, 0, 0, 1, 3]


@pytest.mark.parametrize("found", [FOUND, MARKED], ids=["unmarked", "marked"])
def test_a_page_that_leaves_out_low_scores_keeps_its_figures(visit, write_report, monkeypatch, found):
    def figures(page):
        opening = page.totals()
        page.fill("#score-value", "0.6")
        curves = page.run("[...document.querySelectorAll('.curve')].map((curve) => curve.getAttribute('d'))")
        return opening if found is MARKED else None, page.totals(), page.text("#figures"), curves

    whole = visit(write_report(found, TRUTH))
    assert not whole.shows("#held")
    expected = figures(whole)
    monkeypatch.setattr(content, "CANDIDATES_HELD", 3)
    cut = visit(write_report(found, TRUTH, out="cut.html"))
    assert "the best 3 of" in cut.text("#held")
    assert figures(cut) == expected
