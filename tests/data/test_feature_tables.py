from unittest.mock import Mock

import numpy as np
import pyarrow.csv
import pytest

from cbr_fast.data import Timing, load_dataset, open_features
from cbr_fast.errors import InputError

ROWS = np.random.default_rng(0).standard_normal((60, 3)).round(3)
FRAMES = np.arange(60)


def table(header="x,y,z", rows=ROWS, before=None, after=None):
    cells = [[*map(str, row)] for row in rows.tolist()]
    for index, row in enumerate(cells):
        row[:0] = [] if before is None else [str(before[index])]
        row += [] if after is None else [str(after[index])]
    return "\n".join([header] * bool(header) + [",".join(row).replace("nan", "") for row in cells]) + "\n"


@pytest.fixture
def load(tmp_path, write):
    def load(*tables, rate=10, like=None):
        files = [write(f"f/{name}.csv", text) for name, text in zip("ab", tables, strict=False)]
        labels = write("l.csv", "video,start,end,label\na,1,2,rear\nb,1,2,rear\n")
        return load_dataset(files, labels, Timing(rate=rate), like=like)

    return load


SAVED_FORMS = {
    "plain": table(),
    "title": "Cage 4,,\n,,\n" + table(),
    "units": table("x,y,z\ng,g,g"),
    "comment mark": table("# x,y,z"),
    "decimal commas": table().replace(",", ";").replace(".", ","),
    "doubled returns": table().replace("\n", "\r\r\n"),
    "trailing empties": table().replace("\n", ",\n") + ",,,\n\n",
    "elapsed": table("seconds_elapsed,x,y,z", before=FRAMES / 10),
    "time last": table("x,y,z,Time (s)", after=FRAMES / 10),
    "milliseconds": table("t,x,y,z", before=FRAMES * 100),
    "epoch nanoseconds": table("time,x,y,z", before=FRAMES * 10**8 + 17 * 10**17),
    "jitter": table("time,x,y,z", before=FRAMES / 10 + 0.02 * np.sin(FRAMES * 2)),
    "whole seconds": table("time,x,y,z", before=(FRAMES + 4) // 10 + 1_700_000_000),
    "iso over midnight": table("Zeit,x,y,z", before=np.datetime64("2024-01-01T23:59:58.000") + FRAMES * 100),
    "frame id": table("x,y,z,frame_id", after=FRAMES + 1),
    "pandas' index": table(",x,y,z", before=FRAMES),
    "unknown clock": table("x,y,z,horloge", after=FRAMES / 10 + 1.7e9),
    "label": table("x,y,z,label", after=FRAMES // 30),
    "label id": table("activityID,x,y,z", before=FRAMES // 30),
    "times of day": table(
        "at,x,y,z",
        before=[f"12:59:{58 + f / 10:04.1f}" if f < 20 else f"01:00:{f / 10 - 2:04.1f}" for f in FRAMES],
    ),
    "minutes": table("at,x,y,z", before=[f"10:{f / 10:04.1f}" for f in FRAMES]),
    "local dates": table("at,x,y,z", before=[f"31/01/2024 9:30:{f / 10:04.1f}" for f in FRAMES]),
    "zones": table("at,x,y,z", before=[f"2024-01-31 09:30:{f / 10:04.1f}+01:00" for f in FRAMES]),
    "aligned": table().replace(",", "   "),
    "aligned comment mark": table("# x,y,z").replace(",", "   "),
    "aligned comments": table("# Cage 4\n% time,x,y,z", before=FRAMES / 10).replace(",", " "),
    "padded lines": "  " + table().replace(",", "   ").replace("\n", "  \r\n "),
    "aligned later": table().replace(",", " ", 9).replace(",", "  "),
    "aligned text": table("x,y,z,remark", after=["still", '"far  off"'] * 30).replace(",", "  "),
    "blank line by a clock": table("time,x,y,z", before=FRAMES / 10).replace("\n3.0,", "\n\n3.0,"),
    "UTF-8 with a mark": table("x,y,z,remark", after=["très"] * 60).encode("utf-8-sig"),
    "old Mac": table().replace("\n", "\r"),
    "UTF-16": table().encode("utf-16"),
    "some trailing empties": table().replace("\n", ",\n", 9),
    "open quotation mark": table("x,y,z,remark", after=['"so'] + ["still"] * 59),
    "empty column": table("x,y,z,notes", after=[""] * 60),
    "text": table("x,y,z,remark", after=["still", '"fast, far"'] * 30),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_only_the_measurements_become_features(load, form):
    dataset = load(SAVED_FORMS[form])
    assert dataset.kind.columns == ("x", "y", "z")
    np.testing.assert_allclose(dataset.videos[0].features[:], ROWS, atol=1e-6)


@pytest.mark.parametrize(("between", "decimal"), [(",", "."), (", ", "."), (";", ","), ("\t", ",")])
@pytest.mark.parametrize(
    "mark",
    ["", "NaN", "-nan", "NA", "<NA>", "#N/A", "#N/A N/A", "NULL", "None", "1.#IND", "-1.#IND", "-1.#QNAN"],
)
def test_a_mark_for_a_missing_value_is_a_gap(load, monkeypatch, mark, between, decimal):
    monkeypatch.delattr("cbr_fast.data.features.cells.math")  # which only reading a cell at a time needs
    rows = ROWS.copy()
    rows[30, 1] = 123456
    text = table(rows=rows).replace(",", between).replace(".", decimal).replace(f"123456{decimal}0", mark)
    rows[30, 1] = (rows[29, 1] + rows[31, 1]) / 2
    np.testing.assert_allclose(load(text).videos[0].features[:], rows, atol=1e-6)


def test_two_spaces_enclose_a_gap_unless_the_cells_are_padded(load):
    rows = ROWS.copy()
    rows[30, 1] = np.nan
    found = load(table(rows=rows).replace(",", " ")).videos[0].features[:]
    assert found[30, 1] == pytest.approx((ROWS[29, 1] + ROWS[31, 1]) / 2)
    with pytest.raises(InputError, match="line 32: 2 values"):
        load(table(rows=rows).replace(",", "  "))


@pytest.mark.parametrize(("between", "mark"), [(", ", ""), (",", "#N/A N/A"), (",", "NaT")])
def test_timestamps_keep_their_dates(load, between, mark):
    days = [f"{day}T09:00:00" for day in np.datetime64("2024-01-01") + FRAMES]
    days[30] = mark
    found = load(table("x,y,z,at", after=days).replace(",", between), rate=1 / 86400).videos[0].features[:]
    np.testing.assert_allclose(found[31:], ROWS[31:], atol=1e-6)
    with pytest.raises(InputError, match="rows a second, not 10"):
        load(table("x,y,z,at", after=days).replace(",", between))


def test_a_long_aligned_table_is_not_read_a_line_at_a_time(tmp_path, monkeypatch):
    monkeypatch.delattr("cbr_fast.data.features.cells.Body._evened")
    rows = np.random.default_rng(0).standard_normal((20_000, 5)).round(3)
    np.savetxt(tmp_path / "a.csv", rows, "%9.3f", newline=" \n")
    found = open_features(tmp_path / "a.csv").videos["a"].read()
    np.testing.assert_array_equal(found, rows.astype(np.float32))


def test_arrows_threads_hold_none_of_pythons_memory(write, monkeypatch):
    """One that lets go of it while Python exits aborts the process."""
    data = table().encode()
    monkeypatch.setattr("cbr_fast.data.features.delimited.utf8_bytes", lambda _: data)
    monkeypatch.setattr("pyarrow.csv.read_csv", read := Mock(wraps=pyarrow.csv.read_csv))
    open_features(write("a.csv", data))
    assert not np.shares_memory(*(np.frombuffer(each, np.uint8) for each in (read.call_args.args[0], data)))


def test_a_counter_needs_no_heading(load):
    np.testing.assert_allclose(load(table("", before=FRAMES)).videos[0].features[:], ROWS, atol=1e-6)


def test_a_steady_walk_in_one_video_is_no_clock(load):
    walk = np.c_[FRAMES * 2.5, ROWS[:, 1:]]
    kind = load(table(rows=walk), table()).kind
    assert kind.columns == ("x", "y", "z")
    assert load(table(rows=walk), like=kind).videos[0].features[1:2][0, 0] == 2.5


def test_deeplabcut(write):
    header = "scorer,DLC,DLC,DLC\nbodyparts,nose,nose,nose\ncoords,x,y,likelihood"
    path = write("aDLC_resnet50_demoshuffle1_1000.csv", table(header, before=FRAMES))
    dataset = load_dataset(path, write("l.csv", "a,1,2,rear\n"), Timing(rate=10))
    assert dataset.kind.columns == ("nose x", "nose y", "nose likelihood")
    np.testing.assert_allclose(dataset.videos[0].features[:], ROWS, atol=1e-6)


@pytest.mark.parametrize("text", ["0,1\n0.5,2\n3,4\n", "0,1\n1,0\n0,1\n", "0,1,2\n2,1,0\n1,1,1\n0,0,0\n"])
def test_a_first_row_of_small_numbers_is_kept(write, text):
    assert open_features(write("a.csv", text)).videos["a"].rows == text.count("\n")


def test_columns_are_matched_by_heading(load):
    reordered = table("Y,x,z", ROWS[:, [1, 0, 2]])
    both = load(table(), reordered)
    held_to = load(table("Y,x,z,extra", ROWS[:, [1, 0, 2, 0]]), like=both.kind)
    for video in (both.videos[1], held_to.videos[0]):
        np.testing.assert_allclose(video.features[:], ROWS, atol=1e-6)
    with pytest.raises(InputError, match=r"b\.csv lacks 'z' and has 'w'"):
        load(table(), table("x,y,w"))
    with pytest.raises(InputError, match=r"model was trained on.*lacks 'z'"):
        load(table("x,y,w"), like=both.kind)


def test_each_stream_has_its_own_headings(write):
    def load(second, like=None):
        files = [write("wrist/a.csv", table()), write("hip/a.csv", second)]
        return load_dataset(files, write("l.csv", "a,1,2,rear\n"), Timing(rate=10), like=like)

    kind = load(table()).kind
    assert kind.columns[2:4] == ("wrist: z", "hip: x")
    found = load(table("z,y,x", ROWS[:, ::-1]), kind).videos[0].features[:]
    np.testing.assert_allclose(found, np.c_[ROWS, ROWS], atol=1e-6)


def with_gap(form, first, count):
    kept = (first > FRAMES) | (first + count <= FRAMES)
    emptied = np.where(kept[:, None], ROWS, np.nan)
    return {
        "empty rows": table(rows=emptied),
        "no header": table("", emptied),
        "empty cells": table(rows=np.c_[ROWS[:, :2], emptied[:, 2]]),
        "empty times": table("time,x,y,z", emptied, np.where(kept, FRAMES / 10, np.nan)),
        "skipped times": table("time,x,y,z", ROWS[kept], FRAMES[kept] / 10),
        "skipped frames": table("frame,x,y,z", ROWS[kept], FRAMES[kept]),
    }[form]


@pytest.mark.parametrize(
    "form", ["empty rows", "no header", "empty cells", "empty times", "skipped times", "skipped frames"]
)
def test_gaps_keep_their_time(load, caplog, form):
    found = load(with_gap(form, 20, 10)).videos[0].features[:]
    np.testing.assert_allclose(found[30:], ROWS[30:], atol=1e-6)
    np.testing.assert_allclose(found[19:31, 2], np.linspace(ROWS[19, 2], ROWS[30, 2], 12), atol=1e-6)
    assert caplog.text.count("Bridged the missing values of 10 rows") == 1
    with pytest.raises(InputError, match=r"over 10 rows.*Fill"):
        load(with_gap(form, 20, 11))


@pytest.mark.parametrize("form", ["empty rows", "no header", "empty times"])
def test_a_gap_at_the_start_keeps_its_time(load, form):
    np.testing.assert_allclose(load(with_gap(form, 0, 3)).videos[0].features[3:], ROWS[3:], atol=1e-6)


def test_a_clock_that_drifts_still_places_its_rows(load):
    times = np.arange(3000) / 10.2
    found = load(table("time,x", np.sin(times)[:, None].round(4), times)).videos[0].features[:]
    np.testing.assert_allclose(found[:, 0], np.sin(np.arange(2941) / 10), atol=0.06)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("time,x,y,z", before=FRAMES / 25), "25 rows a second, not 10.*`rate=25`"),
        (table("time,x,y,z", before=FRAMES % 30 / 10), "goes from 2.9 to 0"),
        (table("frame,x,y,z", before=FRAMES // 2), "one row for each moment"),
        (table().replace("\n", "\n\n"), "line 4 is blank"),
        (table() + "1,2\n", "line 62: 2 values"),
        (table() + "1,2,3,4\n", "line 62: 4 values"),
        ("x;y\n" + "0,25;0,5\n" * 9 + "none;1,5\n1.234;2\n" + "0,25;0,5\n" * 9, "line 12.*thousands"),
        (table("x,y,z,remark", after=["still"] * 59 + ["très"]).encode("cp1252"), "line 61.*not UTF-8"),
        ("#DIV/0!,0.5,0.5\n" + table(""), "line 1.*DIV"),
        (SAVED_FORMS["iso over midnight"] + "Total,1,2,3\n", "line 62.*Total"),
        (table("x,y,z,Rear", after=FRAMES // 30), "'Rear' has a class's name"),
        (table("time,label", (FRAMES // 30)[:, None], FRAMES / 10), "no column of features"),
    ],
    ids=range(12),
)
def test_a_table_that_could_be_misread_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
