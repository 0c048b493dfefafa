"""Tables of segments: finding the delimiter and the header, and keeping names as text in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.text import open_text
from cbr_fast.errors import InputError

DELIMITERS = "\t;,|"
HEADER_SEARCH_ROWS = 30
_HEAD_CHARACTERS = 2**16

Header = tuple[str, int, list[str]]  # the delimiter, the line and the cells
Headings = Mapping[str, Sequence[str]]  # what a column holds -> the headings that it may have, best first
_Body = tuple[Sequence[int], list[list[str]]]  # the line of each row, and the cells of each column

_STARTS, _ENDS = "start begin onset from init", "end stop offset to finish"
_SECONDS = ("", "s", "sec", "secs", "second", "seconds", "ssmsec", "hhmmssms")
_ANY_UNIT = (*_SECONDS, "ms", "msec", "millis", "milliseconds", "frame", "frames")
_LABELS = "label labelname classname class action activity behavior behaviour category verbclass verb"


def time_headings(words: str, units: Sequence[str] = _ANY_UNIT) -> list[str]:
    forms = ("{}", "{}time", "{}timestamp", "t{}", "time{}", "segment{}")
    timed = [form.format(word) + unit for unit in units for word in words.split() for form in forms]
    return timed + [f"frame{word}" for word in words.split() if "frame" in units]


# Headings are in lower case, without spaces or punctuation.
HEADINGS: dict[str, Sequence[str]] = {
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
    "start": time_headings(_STARTS, _SECONDS),
    "end": time_headings(_ENDS, _SECONDS),
    "label": _LABELS.split(),
    "score": ("score", "confidence"),
}
# Tables of labels may also count frames or milliseconds, and say more about their videos.
FRAME_HEADINGS = HEADINGS | {
    "video": (*HEADINGS["video"], "recording", "mediafile", "audiofile"),
    "start": time_headings(_STARTS),
    "end": time_headings(_ENDS),
    "duration": time_headings("duration length"),
    "label": (*HEADINGS["label"], "eventlabel", "annotation", "phase", "event", "type"),
    "label_id": ("labelid", "labelidx", "classid", "typeidx"),
    "subset": ("subset", "split"),
    "video_duration": ("videoduration",),
    "fps": ("fps", "framerate"),
}
_NUMERIC_COLUMNS = ("start", "end", "time", "duration", "score", "video_duration", "fps")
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

    def other_cells(self, row: int) -> dict[str, str]:
        return {heading: cells[row] for heading, cells in self.others.items()}


@dataclass(frozen=True)
class TableByColumn:
    """A table that may have millions of rows, and so has no object for each."""

    path: Path
    delimiter: str
    lines: Sequence[int]  # of each row
    headings: dict[str, str]
    cells: dict[str, list[str]]  # of each column in ``headings``
    others: dict[str, list[str]]

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(chain(*(self.cells.get(column, ()) for column in _NUMERIC_COLUMNS)), self.delimiter)

    def by_row(self) -> Table:
        rows = [
            (self.where(row), {column: cells[row] for column, cells in self.cells.items()})
            for row in range(len(self.lines))
        ]
        return Table(self.headings, rows, self.numbers, self.others)


def split_rows(path: Path, text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with the lines on which they start."""
    lines = io.StringIO(text, newline="")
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


def find_columns(header: list[str], known: Headings) -> dict[str, int]:
    places = {heading_key(heading): index for index, heading in reversed(list(enumerate(header)))}
    found = {column: [places[key] for key in keys if key in places] for column, keys in known.items()}
    return {column: indices[0] for column, indices in found.items() if indices}


def first_rows(path: Path, text: str, delimiters: str = DELIMITERS) -> Iterator[Header]:
    """The rows that could be a header, as each delimiter would split them."""
    for delimiter in delimiters:
        rows = split_rows(path, text[:_HEAD_CHARACTERS], delimiter, False)
        yield from ((delimiter, *row) for row in islice(rows, HEADER_SEARCH_ROWS))


def header_of(path: Path, known: Headings = HEADINGS) -> Header | None:
    """The first row that names a video, a start and an end. Only the start of the file is read."""
    with open_text(path) as file:
        head = file.read(_HEAD_CHARACTERS)
    required, letters = {"video", "start", "end"}, re.sub(r"[\W\d_]+", "", head.casefold())
    if not all(any(word in letters for word in known[column]) for column in required):
        return None  # every table of features is asked, and going through its cells is slower than reading it
    rows = first_rows(path, head)
    return next((row for row in rows if find_columns(row[2], known).keys() >= required), None)


def read_table(path: Path, text: str, header: Header, known: Headings = HEADINGS) -> TableByColumn:
    delimiter, _, names = header
    places = find_columns(names, known)
    for index in places.values():
        if names.count(names[index]) > 1:
            raise InputError(f"{path}: two columns are headed {quoted(names[index])}. Rename one of them.")
    lines, cells = _plain_body(text, *header) or _body(path, text, *header)
    return TableByColumn(
        path,
        delimiter,
        lines,
        headings={column: names[index] for column, index in places.items()},
        cells={column: cells[index] for column, index in places.items()},
        others={name: cells[i] for i, name in enumerate(names) if name and i not in places.values()},
    )


def _body(path: Path, text: str, delimiter: str, header_line: int, header: list[str]) -> _Body:
    """Comments, empty rows and repeats of the header are passed over."""
    lines, rows = [], []
    for line, cells in split_rows(path, text, delimiter):
        if line <= header_line or cells == header or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if len(cells) == 1 or any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: expected {len(header)} cells, got {quoted(cells)}. "
                f"Separate cells with {delimiter!r}, and put quotation marks around any value that holds one."
            )
        lines.append(line)
        rows.append(cells + [""] * (len(header) - len(cells)))
    return lines, [[unprotect(row[index]) for row in rows] for index in range(len(header))]


def _plain_body(text: str, delimiter: str, header_line: int, header: list[str]) -> _Body | None:
    """The same in a tenth of the time, if no row needs any of that care."""
    text, width = text.replace("\r\n", "\n").rstrip("\n"), len(header)
    if delimiter == " " or width == 1 or any(mark in text for mark in "\"'#\r"):
        return None
    lines = text.split("\n")[header_line:]
    if set(map(str.count, lines, repeat(delimiter))) != {width - 1}:
        return None
    cells = list(map(str.strip, delimiter.join(lines).split(delimiter)))
    columns = [cells[index::width] for index in range(width)]
    if "" in columns[0] or header[0] in columns[0]:
        return None
    return range(header_line + 1, header_line + 1 + len(lines)), columns
