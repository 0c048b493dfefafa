"""The own files of THUMOS-14, TVSeries, Charades and MS-TCN."""

import re
from collections.abc import Iterator
from pathlib import Path

from cbr_fast.data.annotations.file import Entry, LabelFile, media_path
from cbr_fast.data.annotations.table import first_row, read_rows
from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.tables import FRAME_HEADINGS, Header
from cbr_fast.data.text import as_label, as_name, as_number, numbered_lines, read_text
from cbr_fast.errors import InputError

THUMOS_FILE = re.compile(r"(?:(.+)_(train|training|val|validation|test)|detclasslist)\.txt", re.IGNORECASE)
TVSERIES_FILE = re.compile(r"GT-(\w+)\.txt", re.IGNORECASE)
_THUMOS_LINE = re.compile(r"\s*[^\t\r\n]+(?:[ \t]+\d(?:[\d.,:]*\d)?){2}[ \t]*(?:\r|\n|\Z)")
_CHARADES = {"video": ["id"], "actions": ["actions"], "video_duration": ["length"]}


def read_class_list(path: Path) -> dict[int, str]:
    """Lines of ``id name``: THUMOS-14's detclasslist.txt and MS-TCN's mapping.txt."""
    names: dict[int, str] = {}
    for number, line in numbered_lines(read_text(path)):
        match = re.fullmatch(r"(-?[0-9]{1,9})\s+(.+)", line)
        if not match or names.setdefault(int(match[1]), match[2]) != match[2]:
            raise InputError(f"{path}, line {number}: expected a new id and a name, got {quoted(line)}.")
    return names


def is_thumos(file: LabelFile) -> bool:
    return bool(THUMOS_FILE.fullmatch(file.path.name) and _THUMOS_LINE.match(file.text[:500]))


def read_thumos(file: LabelFile) -> Iterator[Entry]:
    """Lines of ``video start end``, in a file for each class and subset."""
    named = THUMOS_FILE.fullmatch(file.path.name)
    label, subset = named.groups() if named else (file.path.stem, None)
    for number, name in [(None, label)] if label else read_class_list(file.path).items():
        yield Entry(str(file.path), None, None, name, number)
    rows = [(number, line.rsplit(maxsplit=2)) for number, line in numbered_lines(file.text) if label]
    numbers, ticks = Numbers(cell for _, cells in rows for cell in cells[1:]), file.ticks_a_second()
    for number, cells in rows:
        where = f"{file.path}, line {number}"
        if len(cells) != 3:
            raise InputError(f"{where}: expected a video, a start and an end, got {quoted(' '.join(cells))}.")
        start, end = numbers.seconds(cells[1], "start", where), numbers.seconds(cells[2], "end", where)
        yield Entry(where, cells[0], (start / ticks, end / ticks), label, subset=subset)


def is_tvseries(file: LabelFile) -> bool:
    """Anything after the times but its flags could be the label too."""
    row = first_row(file, r".t[in]{2}.*")
    return bool(row and (TVSERIES_FILE.fullmatch(file.path.name) or {*row[2][4:6]} <= {"0", "1", ""}))


def read_tvseries(file: LabelFile) -> Iterator[Entry]:
    delimiter, line, _ = first_row(file, ".*") or ("\t", 1, [])
    if delimiter == "\t":  # free text follows, whose quotation marks need not pair up
        file.text = re.sub(r"((?:[^\t\r\n]*\t){3}[^\t\r\n]*)[^\r\n]*", r"\1", file.text)
    names = ["video", "label", "start", "end", *[""] * 13]
    table = file.table(FRAME_HEADINGS, (delimiter, line - 1, names))
    named = TVSERIES_FILE.fullmatch(file.path.name)
    return (entry._replace(subset=named[1] if named else None) for entry in read_rows(file, table))


def charades_header(file: LabelFile) -> Header | None:
    return file.header(_CHARADES, *_CHARADES)


def read_charades(file: LabelFile) -> Iterator[Entry]:
    """A row for each video, whose actions are ``class start end`` items joined by semicolons."""
    table = file.table(_CHARADES, charades_header(file))
    for index, (where, row) in enumerate(table.rows):
        with file.problems.gather():
            name = as_name(row["video"], "video", where)
            duration = table.numbers.seconds(row["video_duration"], "length", where)
            yield Entry(where, name, duration=duration, attributes=table.other_cells(index))
            for action in filter(str.strip, row["actions"].split(";")):
                label, start, end = ["", "", *action.rsplit(maxsplit=2)][-3:]
                segment = as_number(start, "start", where), as_number(end, "end", where)
                yield Entry(where, name, segment, as_label(label, where))


def bundled_videos(path: Path) -> list[str]:
    lines = (line for _, line in numbered_lines(read_text(path)) if not line.startswith("#"))
    return [media_path(line.removesuffix(".txt")).name for line in lines]


def read_bundle(file: LabelFile) -> Iterator[Entry]:
    """The subset is the first word of a name such as ``train.split1.bundle``."""
    subset = file.path.name.partition(".")[0]
    return (
        Entry(str(file.path), name, subset=subset, only_listed=True) for name in bundled_videos(file.path)
    )
