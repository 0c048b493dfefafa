import csv
import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from cbr_fast.data import (
    Annotations,
    Results,
    VideoAnnotations,
    align_results,
    check_results_path,
    is_for_people,
    read_annotations,
    read_results,
    text,
    write_results,
    write_summary,
)
from cbr_fast.data.results import read_text, summary
from cbr_fast.data.results.class_ids import THUMOS14_IDS
from cbr_fast.data.results.rows import Row, from_rows, to_rows
from cbr_fast.errors import InputError

FORMULAS = ["=1+1", "+x", "-YouTubeId", "@SUM(A1)", "\t=cmd", "'=x"]
AWKWARD = [*FORMULAS, 'say "hi", then; go', "two\nlines", "a\rb", "走る", "'tis", "007", "NA", "#1", "a\\"]
ENTRY = {"segment": [0, 1], "label": "x", "score": 1}


def truth(videos=("a",), classes=("wave",), **more):
    nothing = VideoAnnotations(np.empty((0, 2)), np.empty(0, dtype=np.int64))
    return Annotations(dict.fromkeys(videos, nothing), tuple(classes), **more)


def labels(results):
    return [row.label for row in to_rows(results)]


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tsv", ".TXT"])
@pytest.mark.parametrize("names", [AWKWARD, []], ids=["awkward", "empty"])
def test_round_trip(tmp_path, suffix, names):
    rows = [Row(name, 1.234, index / 3, name, 1e-7 * index) for index, name in enumerate(names)]
    path = tmp_path / f"r{suffix}"
    write_results(path, from_rows(rows))
    assert list(to_rows(read_results(path))) == rows


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tsv", ".txt"])
@pytest.mark.parametrize("name", AWKWARD)
def test_each_awkward_name_round_trips_alone(tmp_path, suffix, name):
    rows = [Row(name, 0, 1e22, "x", 0.5), Row("a", 1, 2, name, 1e-9)]
    write_results(tmp_path / f"r{suffix}", from_rows(rows))
    assert list(to_rows(read_results(tmp_path / f"r{suffix}"))) == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "Mine\n,video-id,t-start,t-end,class,confidence\n0,007, 0.5,2,走る b,0.25\n"),
        ("r.csv", "video;start;end;label;score\r\n007;0,5;2;走る b;0,25\r\n".encode("utf-16")),
        ("r.tsv", "\ufeffscore\tlabel\tvideo\tstart\tend\n0.25\t走る b\t007\t0.5\t2"),
        ("r.txt", '007 0.5 2 "\\u8d70\\u308b b" 0.25 \n'),
    ],
)
def test_plain_files_are_not_read_a_cell_at_a_time(write, monkeypatch, name, content):
    monkeypatch.delattr(read_text, "_read_cells")
    assert list(to_rows(read_results(write(name, content)))) == [Row("007", 0.5, 2, "走る b", 0.25)]


def test_scoring_a_table_loads_neither_torch_nor_pandas(write):
    files = write("r.csv", "video,start,end,label,score\na,0,1,x,1\n"), write("l.csv", "a,0,1,x\n")
    run = "main(['evaluate', sys.argv[1], '--annotations', sys.argv[2]])"
    heavy = "sys.modules.keys() & ['torch', 'pandas']"
    code = f"import sys; from cbr_fast.cli import main; print({run}, {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True).endswith("0 set()\n")


def test_the_message_about_actionformers_pickle_converts_it(write, monkeypatch):
    columns = {"video-id": ["a"], "t-start": [0.5], "t-end": [2.0], "label": np.array([7]), "score": [0.25]}
    path = write("eval_results.pkl", pickle.dumps(columns))
    with pytest.raises(InputError, match="is a pickle") as raised:
        read_results(path)
    monkeypatch.chdir(path.parent)
    exec(str(raised.value).partition("converts it: ")[2])
    assert list(to_rows(read_results("eval_results.csv"))) == [Row("a", 0.5, 2, "7", 0.25)]


def test_json_is_activitynets_and_keeps_videos_without_rows(tmp_path):
    write_results(tmp_path / "r.json", from_rows([Row("a", 1, 2, "wave", 0.5)], ["quiet"]))
    document = json.loads((tmp_path / "r.json").read_text())
    assert document["results"] == {"quiet": [], "a": [{"segment": [1, 2], "label": "wave", "score": 0.5}]}
    assert read_results(tmp_path / "r.json").video_names == ("quiet", "a")


def test_csv_holds_no_formula(tmp_path):
    write_results(tmp_path / "r.csv", from_rows([Row(name, 1, 2, name, 0.5) for name in FORMULAS]))
    with (tmp_path / "r.csv").open(newline="") as file:
        cells = [(row["video"], row["label"]) for row in csv.DictReader(file)]
    assert cells == [("'" + name,) * 2 for name in FORMULAS]


def test_webvtt_is_ordered_and_escaped(tmp_path):
    rows = [Row("a", 3599.9996, 3661.25, "<b>x</b> &\n\n--> y", 0.9), Row("a", 1.5, 4, "wave", 0.25)]
    write_results(tmp_path / "r.vtt", from_rows(rows))
    assert (tmp_path / "r.vtt").read_text() == (
        "WEBVTT\n\n00:00:01.500 --> 00:00:04.000\nwave (0.25)\n\n"
        "01:00:00.000 --> 01:01:01.250\n&lt;b&gt;x&lt;/b&gt; &amp; --&gt; y (0.90)\n"
    )


def test_webvtt_gives_each_video_a_file_in_the_same_folder(tmp_path):
    write_results(tmp_path / "r.vtt", from_rows([Row("../a", 1, 2, "wave", 1)], ["b"]))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r...%2Fa.vtt", "r.b.vtt"]


def test_a_refused_write_keeps_the_old_file(write):
    path = write("r.json", "old")
    with pytest.raises(InputError, match="'a' is not finite"):
        write_results(path, from_rows([Row("a", 0, 1, "wave", np.nan)]))
    assert path.read_text() == "old"
    with pytest.raises(InputError, match=r"\.json.*\.vtt"):
        check_results_path(path.with_suffix(".xlsx"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.json", '{"results": {"a": [{"segment": [NaN, NaN], "score": 1}]}}', "'a', row 1: the start"),
        ("r.json", '{"results": {"a": [{"segment": [0, 1], "score": NaN}]}}', "row 1: the score"),
        ("r.json", {"database": {"a": {"annotations": []}}}, "holds no results"),
        ("r.txt", "a 0 1 7 0.5\na 0 1 7 nan\n", "line 2: the score"),
        ("r.txt", "a 0 1\n", "line 1: expected 'video start end class score'"),
        ("r.csv", "video,start,end,label\na,0,1,x\n", "no column of scores"),
        ("r.json", '{"results": {"a": [], "b": [{"segment": [0, 1e999]}]}}', "'b', row 1"),
        ("r.json", '{"results": {"a": [], "a": []}}', "'a' appears twice"),
        ("r.json", '{"results":\n{"a": [],}}', "not valid JSON.*line 2"),
        ("r.json", "[" * 100_000, "no results|too deeply"),
        ("r.csv", "video,start,end,label,score\n\na,0,1,x,1\na,0,z,x,1\n", "line 4: the end"),
        ("r.csv", "video,start,end,label,score\na,0,1,x,y,1\n", "line 2: expected 5 cells"),
        ("r.csv", 'video,start,end,label,score\na,0,1,"x,1\n', "line 2: .*quotation"),
        ("r.csv", b"video,start,end,label,score\na,0,1,caf\xe9,1\n", "line 2: this is not UTF-8"),
        ("r.csv", "video,start,end,label,score,event\na,0,1,x,1,true\na,0,1,x,1,\n", "line 3: 'event'"),
        ("r.json", '{"results": {"a": [{"segment": [0, 1, 2], "score": 1}]}}', "row 1.*segment"),
        ("r.json", {"a": [ENTRY], "b": [ENTRY] * 1500 + [{"score": 1}]}, "'b', row 1501.*segment"),
        ("r.json", {"a": [ENTRY, ENTRY | {"label": " "}]}, "'a', row 2: the label"),
        ("r.json", {"a": [ENTRY | {"event": True}, ENTRY]}, "'a', row 2: 'event'"),
        ("r.csv", 'video,start,end,label,score,note\na,0,1,x,1,"so\na,2,3,x,1,\n', "line 2: .*quotation"),
        ("r.csv", "video,start,end,label,score\na,0,1,x,1\n,0,1,x,1\n", "line 3: the video"),
        ("r.csv", "video,start,end,label,score\na,0,1,x,inf\n", "line 2: the score"),
        ("r.txt", "a 0 1 7 0.5 \na b 0 1 7 0.5\n", "line 2: expected"),
        ("r.json", {"a": [ENTRY | {"label": None}]}, "'a', row 1.*label"),
        ("r.xlsx", "", "must end in"),
    ],
)
def test_bad_results(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_results(write(name, content))


def test_numbers_name_classes_only_when_one_numbering_explains_them_all(write):
    annotations = truth(classes=THUMOS14_IDS, class_ids={name: i for i, name in enumerate(THUMOS14_IDS)})

    def read(*ids):
        return read_results(write("r.txt", "".join(f"a 0 1 {i} 0.5\n" for i in ids)), annotations)

    assert labels(read(7, 97)) == ["BaseballPitch", "VolleyballSpiking"]
    assert labels(read(7)) == ["BaseballPitch"]
    assert labels(read(0, 7)) == ["BaseballPitch", "Diving"]
    with pytest.raises(InputError, match="None of the results' labels"):
        align_results(read(7, 20), annotations)
    actionformer = {"database": {"a": [{"segment": [0, 1], "label_id": 7, "scores": 1}]}}
    assert labels(read_results(write("r.json", actionformer), annotations)) == ["Diving"]


@pytest.mark.parametrize(
    ("annotations", "label", "written"),
    [
        (truth(classes=THUMOS14_IDS), "Diving", "26"),
        (truth(classes=["sit", "wave"], class_ids={"sit": 0, "wave": 1}), "wave", "1"),
        (truth(classes=["1", "2"], class_ids={"1": 0, "2": 1}), "1", "1"),
        (truth(), "wave", "wave"),
    ],
)
def test_thumos_text_round_trips_through_ids(tmp_path, annotations, label, written):
    write_results(tmp_path / "r.txt", from_rows([Row("a", 1, 2, label, 0.5)]), annotations)
    assert (tmp_path / "r.txt").read_text() == f"a 1.0 2.0 {written} 0.5\n"
    assert labels(read_results(tmp_path / "r.txt", annotations)) == [label]


@pytest.mark.parametrize("annotations", ["annotations.json", "official/test"])
def test_the_authors_detections(real_data, annotations):
    known = read_annotations(real_data / "thumos14" / annotations, "test")
    results = read_results(real_data / "thumos14/cbr_detections/CBR_THUMOS-14_IoU0.5.txt", known)
    assert labels(results)[:3] == ["BaseballPitch", "BasketballDunk", "CricketShot"]
    assert len(results.scores) == 12653
    assert results.segments[2, 0] > results.segments[2, 1]


def test_align_renames_what_is_plainly_the_same(caplog):
    rows = [Row("v_a", 0, 1, "Sit_down", 1), Row("clips/b.MP4", 0, 1, "jump", 1), Row("z", 0, 1, "jump", 1)]
    aligned = align_results(from_rows(rows), truth("abc", ["sit down"]))
    assert [(row.video, row.label) for row in to_rows(aligned)] == [
        ("a", "sit down"),
        ("b", "jump"),
        ("z", "jump"),
    ]
    assert all(name in caplog.text for name in ("'z'", "'c'", "'jump'"))


def test_align_joins_labels_that_differ_invisibly():
    rows = [Row("a", 0, 1, label, 1) for label in ("saut\u00e9 pan", "stir", "saute\u0301  pan")]
    aligned = align_results(from_rows(rows), truth("a", ["saut\u00e9 pan", "stir"]))
    assert labels(aligned) == ["saut\u00e9 pan", "stir", "saut\u00e9 pan"] and len(aligned.classes) == 2


def test_align_does_not_take_a_name_from_another_subset():
    results = from_rows([Row("v_a", 0, 1, "wave", 1)])
    with pytest.raises(InputError, match="another subset"):
        align_results(results, truth(other_videos=frozenset({"v_a"})))


def test_align_never_gives_a_silent_zero():
    with pytest.raises(InputError, match=r"videos \('x'\).*\('a'\)"):
        align_results(from_rows([Row("x", 0, 1, "wave", 1)]), truth())
    proposals = from_rows([Row("a", 0, 1, "action", 1)])
    with pytest.raises(InputError, match=r"labels \('action'\).*\('wave'\)"):
        align_results(proposals, truth())
    assert align_results(proposals, truth(), labels=False).classes == ("action",)


MARKED = [
    Row("a", 0, 2, "wave", 0.9, True),
    Row("a", 1, 2, "jump", 0.8, False),
    Row("b", 3, 4, "wave", 0.1, True),
]


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tsv"])
def test_event_marks_round_trip(tmp_path, suffix):
    write_results(tmp_path / f"r{suffix}", from_rows(MARKED))
    results = read_results(tmp_path / f"r{suffix}")
    assert list(to_rows(results)) == MARKED
    assert results.events().scores.tolist() == [0.9, 0.1]


def test_each_format_has_its_way_with_events(tmp_path):
    def written(name, results):
        write_results(tmp_path / name, results)
        return (tmp_path / name).read_text()

    results = from_rows(MARKED)
    assert [row["event"] for row in json.loads(written("r.json", results))["results"]["a"]] == [True, False]
    assert written("r.csv", results.events()).splitlines()[0] == "video,start,end,label,score"
    assert len(read_results(tmp_path / "r.csv").events().scores) == 2
    assert len(written("r.txt", results).splitlines()) == 3
    names = ["r.json", "r.txt", "r.CSV", "r.tsv", "r.vtt"]
    assert list(map(is_for_people, names)) == [False, False, True, True, True]


def test_marks_survive_a_spreadsheet(write):
    table = "My results\nVideo;Start;End;Label;Score;Event\na;0;2,5;x;0,9;TRUE\n;;;;;\na;1;2;x;0,8;FALSE\n"
    rows = list(to_rows(read_results(write("r.csv", table))))
    assert rows == [Row("a", 0, 2.5, "x", 0.9, True), Row("a", 1, 2, "x", 0.8, False)]


def test_other_tools_headings_and_their_use_of_the_word_event(write):
    expected = [Row("a", 0, 2, "x", 0.5)]
    table = "video-id,t-start,t-end,class,confidence\na,0,2,x,0.5\n"
    document = {"results": {"a": [{"segment": ["0", "2"], "label": "x", "score": 0.5, "event": "goal"}]}}
    assert list(to_rows(read_results(write("r.csv", table)))) == expected
    assert list(to_rows(read_results(write("r.json", document)))) == expected


@pytest.mark.parametrize("suffix", [".json", ".csv", ".txt"])
def test_a_name_with_stray_bytes_can_be_read_back(tmp_path, suffix):
    write_results(tmp_path / f"r{suffix}", from_rows([Row("caf\udce9", 0, 1, "x", 1)]))
    assert read_results(tmp_path / f"r{suffix}").video_names == ("caf\\udce9",)


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tsv", ".txt"])
def test_results_have_no_size_limit_and_take_little_memory(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1000)
    for module in ("rows", "read_json"):
        monkeypatch.setattr(f"cbr_fast.data.results.{module}.ROWS_AT_ONCE", 100)
    pytest.importorskip("pyarrow.csv")  # so that importing it does not count
    generator, count, path = np.random.default_rng(0), 6000, tmp_path / f"r{suffix}"
    videos, names = np.arange(count) // 100, tuple(f"v{index}" for index in range(count // 100))
    segments, scores = generator.random((count, 2)), generator.random(count)
    tracemalloc.start()
    write_results(path, Results(names, ("x",), videos, segments, scores, np.zeros(count, int)))
    read = read_results(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.array_equal(read.segments, segments) and np.array_equal(read.scores, scores)
    assert peak < 300 * count


def test_the_summary_counts_events_and_shows_zeros(tmp_path, monkeypatch):
    results = from_rows([*MARKED, Row("a", 5, 5.5, "wave", 0.7, True)], ["=quiet"])
    write_summary(tmp_path / "s.csv", results)
    assert (tmp_path / "s.csv").read_text().splitlines() == [
        "video,label,count,total_seconds",
        "'=quiet,jump,0,0.0",
        "'=quiet,wave,0,0.0",
        "a,jump,0,0.0",
        "a,wave,2,2.5",
        "b,jump,0,0.0",
        "b,wave,1,1.0",
    ]
    monkeypatch.setattr(summary, "SPREADSHEET_ROWS", 6)
    write_summary(tmp_path / "s.csv", results)
    assert (tmp_path / "s.csv").read_text().splitlines()[1:] == ["a,wave,2,2.5", "b,wave,1,1.0"]


@pytest.mark.parametrize(
    ("ids", "numbers", "expected", "note"),
    [
        ([0, 1, 2], [1, 2], ["jump", "kick"], "plus 1"),
        ([0, 1, 2], [1, 2, 3], ["jump", "kick", "spin"], "plus 1"),
        ([1, 2, 3], [0, 1], ["jump", "kick"], "minus 1"),
        ([7, 9, 12], [1, 2, 3], ["jump", "kick", "spin"], "counted from 1"),
        ([], [0, 1], ["jump", "kick"], "counted from 0"),
        ([0, 1, 2], [None, 1, 2], ["kick", "spin"], None),
        ([0, 1, 2], [None, None, None, 1], ["kick"], "fit too"),
        ([7, 9, 12], [3, 1, 1], ["3", "1", "1"], None),
    ],
)
def test_the_true_actions_show_how_classes_are_numbered(write, caplog, ids, numbers, expected, note):
    """The detection with the nth number lies on the nth action, and there are three."""
    classes = ("jump", "kick", "spin")
    video = VideoAnnotations(np.array([[0.0, 5], [10, 15], [20, 25]]), np.arange(3))
    annotations = Annotations({"g": video}, classes, dict(zip(classes, ids, strict=False)))
    lines = [
        f"g {10 * i} {10 * i + 5} {number} 0.9\n" for i, number in enumerate(numbers) if number is not None
    ]
    assert labels(read_results(write("r.txt", "".join(lines)), annotations)) == expected
    assert note in caplog.text if note else not caplog.text
