"""Going through the cases by keyboard, mouse and touch."""

import pytest
from report_cases import FOUND, MARKED, TO, TRUTH


def place(page):
    return page.texts("#video-name, #position")


def focus(page):
    return page.run("document.activeElement.id || document.activeElement.closest('table')?.id")


def test_without_annotations_the_page_starts_at_the_events(visit, write_report):
    page = visit(write_report({"empty": []} | MARKED))
    assert page.text("#video-name") == "one"
    assert page.texts("#cases > *") == [f"wave 0.60 0:01.0{TO}0:10.0 one", f"jump 0.30 1:10.0{TO}1:20.0 one"]
    assert not page.shows("#curves")
    page.click("#show-candidates")
    assert page.text("#cases-title") == "4 detections"


def test_a_low_score_is_drawn_fainter(visit, write_report):
    page = visit(write_report({"one": [(0, 40, "wave", 0.05), (60, 100, "wave", 0.99)]}))
    alphas = [
        page.get("canvas", f"getContext('2d').getImageData({x}, 43, 1, 1).data[3]")
        for x in (round(fraction * page.get("canvas", "width")) for fraction in (0.33, 0.93))
    ]
    assert alphas == pytest.approx([0.24 * 255, 0.99 * 255], abs=2)


def test_keys_step_through_every_video(visit, write_report):
    page = visit(write_report(FOUND))
    page.press("n")
    assert page.text("#details") == f"wave 0:00.00{TO}0:10.00 (10 s) Score 0.900"
    page.press("RIGHT", "n", "n", "n", "n")
    assert place(page) == ["two", "6 of 6"]
    page.press("n", "p", "LEFT")
    assert place(page) == ["one", "4 of 6"]
    assert page.text("#cases [aria-selected]").startswith("wave 0.40")
    page.fill("#search", "n")  # a box keeps its keys
    assert place(page) == ["one", "4 of 5"]


def test_next_goes_on_from_the_chosen_video_and_follows_the_order(visit, write_report):
    page = visit(write_report(FOUND))
    page.click("#videos > :last-child")
    page.click("#next")
    assert place(page) == ["two", "6 of 6"]
    page.choose("#case-order", "Lowest score")
    assert page.texts("#cases .score") == ["0.30", "0.40", "0.50", "0.60", "0.80", "0.90"]
    page.click("#next")
    assert "Score 0.900" in page.text("#details")


def test_next_goes_on_from_a_moment_that_was_clicked(visit, write_report):
    page = visit(write_report(FOUND))
    page.gesture(page.point(0.4), "down", "up")  # 32 s, where nothing is
    page.press("n")
    assert "0:40.00" in page.text("#details")


def test_errors_include_the_missed_actions(visit, write_report):
    page = visit(f"{write_report(FOUND, TRUTH).as_uri()}#score=0.5")
    page.choose("#outcome", "All errors")
    assert page.texts("#cases .muted:has(.swatch)") == ["Duplicate", "Missed", "Wrong class", "Missed"]


def test_long_lists_are_one_tab_stop_each_and_reach_every_item(visit, write_report):
    page = visit(write_report({f"clip{n}": [(n, n + 1, f"c{n % 30}", 0.5)] for n in range(300)}))
    stops = []
    for _ in range(20):
        page.press("TAB")
        stops.append(focus(page))
    assert stops.index("next") < 9
    assert [stops.count(name) for name in ("cases", "videos", "classes")] == [1, 1, 1]
    page.find("#cases").send_keys("")
    page.press("DOWN", "DOWN")
    assert place(page) == ["clip1", "2 of 300"]
    page.press("END", "UP")
    assert page.texts("#videos [aria-selected] .name") == ["clip298"]
    page.click("#videos-pager button")
    assert page.text("#video-name") == "clip249"
    page.find("#classes th button").send_keys("")
    page.press("DOWN", "DOWN", "RIGHT", "ENTER")
    assert (page.text("#cases-title"), place(page), focus(page)) == (
        "10 detections",
        ["clip1", "1 of 10"],
        "cases",
    )


def test_the_timeline_zooms_pans_and_describes(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    assert page.text("#range") == f"0:00.0{TO}1:40.0"
    page.gesture(page.point(0.05))
    assert page.text("#tooltip").startswith(f"wave 0:00.00{TO}0:10.00 (10 s) Score 0.900 · Correct")
    page.gesture(page.point(0.45))
    assert "True action · Missed" in page.text("#tooltip")
    page.press("+")
    assert page.text("#range") == f"0:25.0{TO}1:15.0"
    assert not page.shows("#tooltip")
    page.gesture(page.point(0.9), "down", page.point(0.1), "up")
    assert page.text("#range") == f"0:50.0{TO}1:40.0"
    page.click("#zoom-fit")
    page.gesture(page.point(0.45), "down", "up", "down", "up")
    assert page.text("#range") == f"0:30.0{TO}1:00.0"


def test_the_view_follows_the_steps(visit, write_report):
    page = visit(write_report({"long": [(100, 102, "wave", 1), (3000, 3004, "wave", 1)]}))
    page.press("n")
    assert page.text("#range") == f"1:21.0{TO}2:01.0"
    page.press("n")
    assert page.text("#range") == f"49:24.0{TO}50:04.0"


def test_no_detection_hides_another(visit, write_report):
    found = [(n, 90 + n, "wave", 0.9) for n in range(5)] + [(40, 50, "wave", 0.5)]
    page = visit(write_report({"one": found}, {"one": [(40, 50, "wave")]}))
    page.gesture(page.point(0.45, y=17 + 5 * 18), "down", "up")
    assert "Score 0.500 · Correct" in page.text("#details")


def test_ambiguous_stretches_have_a_key(visit, write_report):
    page = visit(write_report(FOUND, TRUTH | {"two": [(10, 20, "jump"), (30, 40, "Ambiguous")]}))
    assert not page.shows("#ambiguous-key")
    page.click("#videos > :last-child")
    assert page.shows("#ambiguous-key")


def test_a_narrow_window_cuts_no_name_and_takes_taps(visit, write_report):
    name, label = "video_test_0000004_" + "long" * 12, "A class with a rather long name, as some have"
    page = visit(write_report({name: [(50, 50.5, label, 1)]}, {name: [(0, 9, label)]}), width=390)
    page.gesture(page.point(0.52), "down", "up", kind="touch")  # a finger lands beside so short a bar
    page.expect(lambda: "Score 1.00 · Background" in page.text("#details"), True)
    assert page.get("html", "scrollWidth") <= 390
    names = "[...document.querySelectorAll('#review .name')]"
    assert page.run(f"{names}.every((name) => name.getBoundingClientRect().right <= 390)")
    assert page.get("#video-name", "scrollWidth") == page.get("#video-name", "clientWidth")
