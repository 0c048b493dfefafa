"""Results with a row on each line: tables, and THUMOS-14's text."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.results.marks import EventMarks
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import HEADINGS, UNLABELLED, Row, from_rows
from cbr_fast.data.results.streams import open_text
from cbr_fast.data.tables import find_header, read_table, unprotect
from cbr_fast.data.text import as_name
from cbr_fast.errors import InputError

Lines = Iterable[tuple[str, dict[str, str]]]  # where each row is, and its cell under each heading

THUMOS_FIELD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')
_HEAD_CHARACTERS = 2**16


def header_of(path: Path) -> tuple[str, int, list[str]] | None:
    """The delimiter, line and cells of the file's header."""
    with open_text(path) as file:
        return find_header(path, file.read(_HEAD_CHARACTERS))


def read_results_table(path: Path) -> Results:
    """A table with the headings that we write can be huge, so it is never held whole."""
    delimiter, header_line, header = header_of(path) or ("", 0, [])
    headings = [cell.casefold() for cell in header]
    if all(headings.count(heading) == 1 for heading in HEADINGS):
        return _read_twice(lambda: _table_lines(path, delimiter, header_line, header), delimiter)
    with open_text(path) as file:
        table = read_table(path, file.read())
    if "score" not in table.headings:
        raise InputError(f"{path} has no column of scores. Results need the header {','.join(HEADINGS)}.")
    return from_rows(_parse(table.rows, table.numbers))


def read_thumos(path: Path) -> Results:
    return _read_twice(lambda: _thumos_lines(path))


def _read_twice(lines: Callable[[], Lines], delimiter: str | None = None) -> Results:
    """The first pass learns the file's decimal mark."""
    numeric = (cells[heading] for _, cells in lines() for heading in ("start", "end", "score"))
    return from_rows(_parse(lines(), Numbers(numeric, delimiter)))


def _table_lines(path: Path, delimiter: str, header_line: int, header: list[str]) -> Lines:
    headings = [cell.casefold() for cell in header]
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        lines_read = 0
        try:
            for row in reader:
                line, lines_read = lines_read + 1, reader.line_num
                cells, where = [unprotect(cell.strip()) for cell in row] or [""], f"{path}, line {line}"
                is_blank_or_comment = not any(cells[1:]) and cells[0][:1] in ("", "#")
                if line <= header_line or cells == header or is_blank_or_comment:
                    continue
                if len(cells) == 1 or any(cells[len(header) :]):
                    raise InputError(
                        f"{where}: expected {len(header)} cells, got {quoted(cells)}. "
                        f"Put quotation marks around any value that holds {delimiter!r}."
                    )
                yield where, dict(zip(headings, cells + [""] * len(header), strict=False))
        except csv.Error as error:
            raise InputError(f"{path}, line {lines_read + 1}: {error}. Check the quotation marks.") from error


def _thumos_lines(path: Path) -> Lines:
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if not line:
                continue
            where = f"{path}, line {number}"
            try:
                fields = [json.loads(f) if f[0] == '"' else f for f in THUMOS_FIELD.findall(line)]
                yield where, dict(zip(HEADINGS, fields, strict=True))
            except ValueError as error:
                raise InputError(
                    f"{where}: expected 'video start end class score', got {quoted(line)}."
                ) from error


def _parse(lines: Lines, numbers: Numbers) -> Iterator[Row]:
    marks = EventMarks()
    for where, cells in lines:
        yield Row(
            as_name(cells["video"], "video", where),
            numbers.seconds(cells["start"], "start", where),
            numbers.seconds(cells["end"], "end", where),
            as_name(cells.get("label", UNLABELLED), "label", where),
            numbers.number(cells["score"], "score", where),
            marks.read(cells.get("event"), where),
        )
