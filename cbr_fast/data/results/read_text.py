"""Results with a row on each line: tables, and THUMOS-14's text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.results.marks import EventMarks
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import HEADINGS, UNLABELLED, Row, from_rows
from cbr_fast.data.tables import body_rows, header_of, read_table
from cbr_fast.data.text import as_name, open_text
from cbr_fast.errors import InputError

Lines = Iterable[tuple[str, dict[str, str]]]  # where each row is, and its cell under each heading

THUMOS_FIELD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')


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
        for where, cells in body_rows(path, file, delimiter, header_line, header):
            yield where, dict(zip(headings, cells, strict=False))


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
