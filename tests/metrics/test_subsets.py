"""Which videos `cbr evaluate` and `cbr report` score."""

import json
import re

import pytest

from cbr_fast.cli import main

MARKED = {"a": "train", "b": "Train", "c": "test", "d": "test"}
HELD_OUT_ONLY = MARKED | {"a": "", "b": ""}
SOME_UNPLACED = MARKED | {"b": ""}


@pytest.fixture(params=["evaluate", "report"])
def score(request, tmp_path, capsys):
    """Each video has one action, which the results find in the videos given. Gives mAP or None, and notes."""
    labels, found, page = tmp_path / "labels.csv", tmp_path / "found.csv", tmp_path / "report.html"

    def run(subsets, videos, *options):
        rows = "".join(f"{video},0,5,x,{subset}\n" for video, subset in subsets.items())
        labels.write_text("video,start,end,label,subset\n" + rows)
        found.write_text("video,start,end,label,score\n" + "".join(f"{v},0,5,x,0.5\n" for v in videos))
        output = ["--json"] if request.param == "evaluate" else ["--out", str(page)]
        status = main([request.param, str(found), "--annotations", str(labels), *output, *options])
        out, notes = capsys.readouterr()
        if status:
            return None, notes
        if request.param == "evaluate":
            return json.loads(out)["average_mAP"], notes
        return float(re.search(r'"averageMap":([\d.]+)', page.read_text("utf-8"))[1]), notes

    return run


@pytest.mark.parametrize(
    ("subsets", "videos", "options", "expected", "note"),
    [
        (MARKED, "abcd", ["--subset", "test"], 1, "Left out the results of 2 videos"),
        (MARKED, "abc", ["--subset", "all"], 0.75, "'d'"),
        (MARKED, "cd", [], 1, "subset 'test'"),
        (MARKED, "ab", [], 1, "subset 'train'"),
        (MARKED, "c", [], 0.5, "subset 'test'"),  # a table cannot name d, where nothing was found
        (MARKED, "ac", [], None, "'test' and in the subset 'train'.*--subset all"),
        (MARKED, "", [], None, "name no video.*--subset"),
        (MARKED, "ab", ["--subset", "test"], None, "another subset"),
        (MARKED, "z", [], None, "same names"),
        (HELD_OUT_ONLY, "ab", [], 1, "subset 'train'"),
        (HELD_OUT_ONLY, "abcd", [], None, "'test' and in the subset 'train'"),
        (HELD_OUT_ONLY, "abcd", ["--subset", "test"], 1, "Left out"),
        (SOME_UNPLACED, "ab", [], None, "no subset and in the subset 'train'"),
        (dict.fromkeys("ab", ""), "ab", [], 1, "^$"),
        (dict.fromkeys("ab", "test"), "ab", [], 1, "^$"),
    ],
)
def test_subsets_are_never_pooled_unasked(score, subsets, videos, options, expected, note):
    average, notes = score(subsets, videos, *options)
    assert average == expected
    assert re.search(note, notes)
    assert "no truth" not in notes
