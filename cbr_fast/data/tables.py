"""Tables of segments: finding the delimiter and the header, and keeping names as text in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers, looks_numeric
from cbr_fast.data.text import open_text
from cbr_fast.errors import InputError

DELIMITERS = "\t;,|"
HEADER_SEARCH_ROWS = 30
_HEAD_CHARACTERS = 2**16

_TIME_UNITS = ("", "s", "sec", "secs", "second", "seconds")


_START_WORDS, _END_WORDS = ("start", "begin", "onset", "from"), ("end", "stop", "offset", "to")
BARE_BOUNDS = _START_WORDS + _END_WORDS  # headings that say nothing of a unit

Headings = Mapping[str, tuple[str, ...]]  # what a column holds -> the headings that it may have


def _time_headings(words: tuple[str, ...]) -> tuple[str, ...]:
    forms = ("{}", "{}time", "{}timestamp", "t{}", "time{}", "segment{}")
    return tuple(form.format(word) + unit for word in words for form in forms for unit in _TIME_UNITS)


def _frame_headings(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(form.format(word) for word in words for form in ("{}frame", "{}frames", "frame{}"))


# Headings in lower case, without spaces or punctuation. Where a table has several, the earliest wins.
HEADINGS = {
    "video": (
        "video",
        "videoid",
        "videoname",
        "videofile",
        "videopath",
        "filename",
        "file",
        "episode",
        "clip",
    ),
    "start": _time_headings(_START_WORDS),
    "end": _time_headings(_END_WORDS),
    "label": (
        "label",
        "labelname",
        "classname",
        "class",
        "action",
        "activity",
        "behavior",
        "behaviour",
        "category",
        "verbclass",
        "verb",
    ),
    "score": ("score", "confidence"),
    "subset": ("subset", "split"),
    "duration": ("videoduration",),  # a bare "duration" is as often the action's
    "fps": ("fps", "framerate"),
}
FRAME_HEADINGS = HEADINGS | {
    "start": _frame_headings(_START_WORDS),
    "end": _frame_headings(_END_WORDS),
    "label": (*HEADINGS["label"], "type"),
}
_REQUIRED = {"video", "start", "end"}
_TVSERIES_HEADER = ["video", "label", "start", "end"]
_NUMERIC_COLUMNS = ("start", "end", "score", "duration", "fps")
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def protect(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@dataclass(frozen=True)
class Table:
    headings: dict[str, str]  # each column of HEADINGS that is there -> the file's word for it
    rows: list[tuple[str, dict[str, str]]]  # where the row is, and its cell in each of those columns
    numbers: Numbers
    others: dict[str, list[str]]  # the cells of every other column, by its heading


def split_rows(
    path: Path, text: str | TextIO, delimiter: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with the lines on which they start."""
    lines = io.StringIO(text, newline="") if isinstance(text, str) else text
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotation marks from there on.") from error


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _columns(header: list[str], known: Headings) -> dict[str, int]:
    words = list(map(heading_key, header))
    columns = {}
    for column, headings in known.items():
        if heading := next((heading for heading in headings if heading in words), None):
            columns[column] = words.index(heading)
    return columns


def find_header(path: Path, text: str, known: Headings = HEADINGS) -> tuple[str, int, list[str]] | None:
    """The delimiter, line and cells of the first row that names a video, a start and an end."""
    for delimiter in DELIMITERS:
        for line, cells in islice(
            split_rows(path, text[:_HEAD_CHARACTERS], delimiter, False), HEADER_SEARCH_ROWS
        ):
            if _columns(cells, known).keys() >= _REQUIRED:
                return delimiter, line, cells
    return None


def header_of(path: Path, known: Headings = HEADINGS) -> tuple[str, int, list[str]] | None:
    """As `find_header`, reading only the start of the file."""
    with open_text(path) as file:
        return find_header(path, file.read(_HEAD_CHARACTERS), known)


def body_rows(
    path: Path, text: str | TextIO, delimiter: str, header_line: int, header: list[str]
) -> Iterator[tuple[str, list[str]]]:
    """Where each row below the header is, and a cell for each heading. Comments are passed over."""
    for line, cells in split_rows(path, text, delimiter):
        if line <= header_line or cells == header or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        where = f"{path}, line {line}"
        if len(cells) == 1 or any(cells[len(header) :]):
            raise InputError(
                f"{where}: expected {len(header)} cells, got {quoted(cells)}. "
                f"Separate cells with {delimiter!r}, and put quotation marks around any value that holds one."
            )
        yield where, [*map(unprotect, cells), *[""] * (len(header) - len(cells))]


def read_table(path: Path, text: str, known: Headings = HEADINGS) -> Table:
    found = find_header(path, text, known)
    delimiter, header_line, header = found or _implied_header(path, text)
    columns = _columns(header, known)
    for index in columns.values():
        if header.count(header[index]) > 1:
            raise InputError(f"{path}: two columns are headed {quoted(header[index])}. Rename one of them.")
    if not found and delimiter == "\t" and header == _TVSERIES_HEADER:  # flags and free text follow
        text = re.sub(r"((?:[^\t\r\n]*\t){3}[^\t\r\n]*)?[^\r\n]*", lambda line: line[1] or line[0], text)
    other_columns = {
        heading: index for index, heading in enumerate(header) if heading and index not in columns.values()
    }
    others: dict[str, list[str]] = {heading: [] for heading in other_columns}
    rows = []
    for where, cells in body_rows(path, text, delimiter, header_line, header):
        rows.append((where, {column: cells[index] for column, index in columns.items()}))
        for heading, index in other_columns.items():
            others[heading].append(cells[index])
    numeric = (row[column] for _, row in rows for column in _NUMERIC_COLUMNS if column in row)
    headings = {column: header[index] for column, index in columns.items()}
    return Table(headings, rows, Numbers(numeric, delimiter), others)


def _implied_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """Without a header, the place of the one word among the numbers tells a plain table from TVSeries'."""
    if not text.strip():
        raise InputError(f"{path} is empty.")
    for delimiter in DELIMITERS:
        rows = split_rows(path, text[:_HEAD_CHARACTERS], delimiter, False)
        below_titles = (row for row in rows if sum(map(bool, row[1])) > 2)
        line, cells = next(below_titles, (0, [""]))
        numeric = [looks_numeric(cell) for cell in cells[1:4]]
        if line <= HEADER_SEARCH_ROWS and not any(
            map(_has_numbers, text[:_HEAD_CHARACTERS].splitlines()[: line - 1])
        ):
            if numeric == [True, True, False] and not any(cells[4:]):
                return delimiter, line - 1, ["video", "start", "end", "label"]
            # Anything after the times but TVSeries' flags could be the label too.
            flagged = {*cells[4:6]} <= {"0", "1", ""}
            if numeric == [False, True, True] and (flagged or path.stem.upper().startswith("GT-")):
                return delimiter, line - 1, _TVSERIES_HEADER
    raise InputError(
        f"{path} has no header that names the columns video, start and end; it begins "
        f"{quoted(text.lstrip()[:200].splitlines()[0])}. "
        "Give it a first line such as video,start,end,label, with times in seconds or as H:MM:SS.ff."
    )


def _has_numbers(line: str) -> bool:
    """Whether a line could be a row with other delimiters, which must not pass for a title."""
    return sum(map(looks_numeric, re.split(r"[\s;,|]+", line))) > 1 and not line.startswith("#")
