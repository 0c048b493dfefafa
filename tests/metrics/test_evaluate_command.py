import json

import pytest

from cbr_fast.cli import main


@pytest.fixture
def evaluate(tmp_path, capsys):
    """Runs the command on one video's rows of (start, end, label, score): status, output, notes."""
    actions = [{"segment": [0, 10], "label": "wave"}, {"segment": [20, 30], "label": "jump"}]
    truth, found = tmp_path / "truth.json", tmp_path / "found.json"
    truth.write_text(
        json.dumps({"database": {"v": {"subset": "Validation", "duration": 60, "annotations": actions}}})
    )

    def run(rows, *options):
        detections = [
            {"segment": [start, end], "label": label, "score": score} for start, end, label, score in rows
        ]
        found.write_text(json.dumps({"results": {"v": detections}}))
        return main(["evaluate", str(found), "--annotations", str(truth), *options]), *capsys.readouterr()

    return run


def test_the_table_is_in_percent_and_names_the_protocol(evaluate):
    status, out, _ = evaluate([(0, 5, "wave", 1)], "--subset", "validation")
    assert status == 0
    assert "activitynet" in out
    precision, events = (table.splitlines() for table in out.split("\n\n"))
    assert precision[-1].split() == ["mAP", "50.00", "50.00", "50.00", "0.00", "0.00", "30.00"]
    assert events[-2].split() == ["all", "100.00", "50.00", "66.67", "1", "2", "-50%"]
    assert "marks no events" in events[-1]


def test_files_are_compared_side_by_side(evaluate, tmp_path, capsys):
    evaluate([(0, 10, "wave", 1)])
    marked = tmp_path / "marked.csv"
    marked.write_text("video,start,end,label,score,event\nv,0,10,wave,1,true\nv,20,30,jump,1,false\n")
    files = [str(tmp_path / "found.json"), str(marked)]

    def output(*options):
        assert main(["evaluate", *files, "--annotations", str(tmp_path / "truth.json"), *options]) == 0
        return capsys.readouterr().out

    scores = json.loads(output("--json"))
    assert list(scores) == files
    figures = [(score["average_mAP"], score["events"]["events"]) for score in scores.values()]
    assert figures == [(0.5, 1), (1, 1)]
    rows = [line.split() for line in output().splitlines()]
    assert ["jump", "0.00", "100.00"] in rows
    assert [files[1], *["100.00"] * 6] in rows
    assert [files[1], "100.00", "50.00", "66.67", "1", "2", "-50%"] in rows
    assert output("--proposals").splitlines()[-1].split() == [files[1], *["100.00"] * 4]


def test_json_is_in_fractions_and_notes_stay_off_it(evaluate):
    rows = [(0, 10, "wave", 1), (60, 50, "jump", 1), (20, 30, "spin", 1)]
    _, out, notes = evaluate(rows, "--json", "--tiou", "0.5", "0.75")
    score = json.loads(out)
    assert (score["protocol"], score["mAP"], score["average_mAP"]) == (
        "activitynet",
        {"0.5": 0.5, "0.75": 0.5},
        0.5,
    )
    assert "end before they start: 1 of 3" in notes
    assert "spin" in notes


def test_nothing_detected_scores_zero(evaluate):
    assert json.loads(evaluate([], "--json")[1])["average_mAP"] == 0


def test_proposals(evaluate):
    rows = [(0, 10, "action", 1)]
    assert json.loads(evaluate(rows, "--proposals", "--json")[1])["AR@F=1"] == 0.5
    assert evaluate(rows, "--proposals")[1].splitlines()[-1].split() == ["50.00"] * 4


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([(0, 10, "wave", 1)], ["--subset", "test"], "Validation"),
        ([(0, 10, "wave", 1)], ["--tiou", "50"], "at most 1"),
        ([(0, 10, "wave", float("nan"))], [], "found.json"),
        ([(0, 10, "action", 1)], [], "action"),
    ],
)
def test_mistakes_exit_with_the_cause(evaluate, rows, options, cause):
    status, out, notes = evaluate(rows, *options)
    assert (status, out) == (2, "")
    assert cause in notes


@pytest.mark.parametrize(
    ("annotations", "options", "tiou", "percent"),
    [
        *(
            ("official/test", ["--protocol", "thumos14"], f"0.{index + 1}", percent)
            for index, percent in enumerate(
                [60.09, 56.74, 50.12, 41.25, 30.98, 19.11, 9.87]
            )  # Table 5, CBR-TS
        ),
        ("annotations.json", ["--subset", "test"], "0.5", 31.31),
    ],
)
def test_the_authors_detections(real_data, capsys, annotations, options, tiou, percent):
    folder = real_data / "thumos14"
    files = [
        str(folder / f"cbr_detections/CBR_THUMOS-14_IoU{tiou}.txt"),
        "--annotations",
        str(folder / annotations),
    ]
    assert main(["evaluate", *files, *options, "--tiou", tiou, "--json"]) == 0
    assert 100 * json.loads(capsys.readouterr().out)["mAP"][tiou] == pytest.approx(percent, abs=0.005)
