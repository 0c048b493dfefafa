"""What may be overwritten, and what a failed write says."""

import errno
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from cbr_fast.data import write_results, write_summary
from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.results.rows import Row, from_rows
from cbr_fast.errors import InputError
from cbr_fast.workflows.outputs import check_output, check_video_outputs

ROWS = [Row("a b", 0, 1e-7, '=走る, "x"\ny', 1 / 3, True), Row("a b", 3, 4.5, "wave", 1, False)]
HEADER = "video,start,end,label,score\r\n"


@pytest.mark.parametrize("suffix", [".json", ".csv", ".TSV", ".txt", ".vtt"])
@pytest.mark.parametrize("rows", [ROWS, ROWS[:1], []], ids=["candidates", "events", "nothing"])
def test_earlier_results_are_replaced_unless_they_are_an_input(tmp_path, suffix, rows):
    out = tmp_path / f"r{suffix}"
    write_results(out, from_rows(rows))
    check_output(out, "results", [None, tmp_path / "labels.csv"])
    (tmp_path / "link").symlink_to(out)
    with pytest.raises(InputError, match="is an input"):
        check_output(out, "results", [tmp_path / "link"], overwrite=True)


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        ("results", "labels.csv", "video,start,end,label\r\na,0.0,1.5,x\r\n"),
        ("results", "labels.csv", HEADER + "a,0,1,x,1\r\n"),
        ("results", "labels.csv", HEADER + "a,0.0,1.5,x,1.0\r\na,2.0,3.5,x,0.85\r\n"),
        ("results", "added.csv", HEADER + "a,0.0,1.5,x,0.123456789\r\na,2,3,x,\r\n"),
        ("results", "pandas.csv", "video,start,end,label,score\na,0.0,1.5,x,0.123456789\n"),
        ("results", "summary.csv", "video,label,count,total_seconds\r\n"),
        ("results", "labels.json", '{"version": "1.3", "database": {}}'),
        ("results", "theirs.json", '{"version": "1.3", "results": {}}'),
        ("results", "notes.txt", "buy more of the milk\n"),
        ("results", "binary.txt", "\udcff\udcd8\x00"),
        ("results", "sub.vtt", "WEBVTT\n\n00:00:01.000 --> 00:00:02.000\nHello there\n"),
        ("summary", "results.csv", HEADER),
        ("summary", "counts.csv", "video,label,count\r\n"),
        ("model", "c.toml", "steps = 5\n"),
        ("report", "index.html", "<!doctype html><title>Mine</title>"),
    ],
)
def test_any_other_file_needs_overwrite(tmp_path, kind, name, content):
    out = tmp_path / name
    out.write_bytes(content.encode(errors="surrogateescape"))
    with pytest.raises(InputError, match=f"{name} exists.*overwrite"):
        check_output(out, kind, [])
    check_output(out, kind, [], overwrite=True)


@pytest.mark.parametrize("name", ["r.csv", "r.tsv", "r.txt", "r.vtt", "summary.csv"])
@pytest.mark.parametrize("edit", [(b"wave", b"walk"), (b"a b", b"a b c"), (b"", b"")])
def test_a_file_that_someone_has_saved_since_needs_overwrite(tmp_path, name, edit):
    out, kind = tmp_path / name, "summary" if "summary" in name else "results"
    (write_summary if kind == "summary" else write_results)(out, from_rows(ROWS))
    check_output(out, kind, [])
    out.write_bytes(out.read_bytes().replace(*edit))
    with pytest.raises(InputError, match="overwrite"):
        check_output(out, kind, [])


def test_models_and_summaries_are_recognised(tmp_path):
    save_file({"weight": np.zeros(1)}, tmp_path / "ours", {"cbr_fast_model": "{}"})
    save_file({"weight": np.zeros(1)}, tmp_path / "theirs")
    write_summary(tmp_path / "s.csv", from_rows(ROWS))
    check_output(tmp_path / "ours", "model", [])
    check_output(tmp_path / "s.csv", "summary", [])
    with pytest.raises(InputError, match="not a results"):
        check_output(tmp_path / "s.csv", "results", [])
    with pytest.raises(InputError, match="not a model"):
        check_output(tmp_path / "theirs", "model", [])


def test_each_videos_subtitles_are_checked(tmp_path):
    out, names = tmp_path / "sub.vtt", ["a b", "c/d"]
    write_results(out, from_rows(ROWS, names))
    check_video_outputs(out, names, [])
    own = tmp_path / "sub.c%2Fd.vtt"
    own.write_text(own.read_text() + "\n00:01.000 --> 00:02.000\nHello there\n")
    with pytest.raises(InputError, match=own.name):
        check_video_outputs(out, names, [])
    check_video_outputs(out, names, [], overwrite=True)
    check_video_outputs(out, names[1:], [])


def test_what_overwrite_never_allows(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    for name, cause in [("pipe.csv", "a pipe"), ("r.csv", "another use"), ("s.xlsx", r"end in \.csv")]:
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name, "summary", [tmp_path / "r.csv"], overwrite=True)


def test_a_full_disk_names_the_path(tmp_path):
    with pytest.raises(OSError) as raised, atomic_path(tmp_path / "r.csv") as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert str(raised.value) == f"Cannot write {tmp_path / 'r.csv'}: No space left on device."
    assert raised.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())
