"""Results with a row on each line: tables, and THUMOS-14's text.

Arrow reads a file that is plain throughout. Any other is read a cell at a time, which takes what people and
spreadsheets make of a table, and names the line at fault.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import (
    HEADINGS,
    UNLABELLED,
    UNMARKED,
    Row,
    event_marks,
    from_columns,
    from_rows,
)
from cbr_fast.data.tables import header_of, read_table, unprotect
from cbr_fast.data.text import as_name, as_number, numbered_lines, open_text
from cbr_fast.errors import InputError

Lines = Sequence[tuple[str, dict[str, str]]]  # where each row is, and its cell under each heading

_NUMBERS = ("start", "end", "score")
_THUMOS_FIELD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')


def read_results_table(path: Path) -> Results:
    if not (header := header_of(path)):
        raise InputError(f"{path} has no header that names the columns video, start and end.")
    delimiter, header_line, words = header
    with suppress(ValueError):
        known = {word: name for name, word in read_table(path, "", header).headings.items()}
        columns = [known.get(word, word.casefold()) for word in words]
        return _read_plain(path, columns, delimiter, header_line, _table_name)
    with open_text(path) as file:
        table = read_table(path, file.read(), header).by_row()
    if "score" not in table.headings:
        raise InputError(f"{path} has no column of scores. Results need the header {','.join(HEADINGS)}.")
    marks = next((cells for word, cells in table.others.items() if word.casefold() == "event"), [])
    return _read_cells(table.rows, table.numbers, marks)


def read_thumos(path: Path) -> Results:
    with open_text(path) as file:
        first = file.readline()
        with suppress(ValueError):
            columns = [*HEADINGS, "margin"] if first.rstrip("\r\n").endswith(" ") else list(HEADINGS)
            return _read_plain(path, columns, "\t" if "\t" in first else " ", 0, _thumos_name)
        text = first + file.read()
    lines = []
    for number, line in numbered_lines(text):
        where = f"{path}, line {number}"
        try:
            fields = [json.loads(f) if f[0] == '"' else f for f in _THUMOS_FIELD.findall(line)]
            lines.append((where, dict(zip(HEADINGS, fields, strict=True))))
        except ValueError as error:
            expected = "'video start end class score'"
            raise InputError(f"{where}: expected {expected}, got {quoted(line)}.") from error
    return _read_cells(lines, Numbers(cells[name] for _, cells in lines for name in _NUMBERS), [])


def _read_cells(lines: Lines, numbers: Numbers, marks: list[str]) -> Results:
    is_event = event_marks(_marks(marks), lambda row: lines[row][0])
    return from_rows(
        Row(
            as_name(cells["video"], "video", where),
            numbers.seconds(cells["start"], "start", where),
            numbers.seconds(cells["end"], "end", where),
            as_name(cells.get("label", UNLABELLED), "label", where),
            numbers.number(cells["score"], "score", where),
            None if is_event is None else is_event[row],
        )
        for row, (where, cells) in enumerate(lines)
    )


def _marks(cells: Sequence[str]) -> np.ndarray:
    return np.array([{"true": 1, "false": 0}.get(cell.lower(), UNMARKED) for cell in cells], np.int8)


def _read_plain(
    path: Path, columns: list[str], delimiter: str, header_line: int, tidy: Callable[[str], str]
) -> Results:
    """Raises ValueError at anything unusual."""
    import pyarrow as pa
    from pyarrow import csv

    if len(set(columns)) < len(columns):
        raise ValueError("a heading is repeated")
    # The last column is always read, since a quotation mark left open there would swallow lines unseen.
    texts = {"video", "label", "event", columns[-1]}.intersection(columns).difference(_NUMBERS)
    types = dict.fromkeys(texts, pa.dictionary(pa.int32(), pa.string()))
    types |= dict.fromkeys(_NUMBERS, pa.float64())
    with open_text(path) as file:
        decimal_mark = "," if delimiter in ";\t" and re.search(r"\b0,\d", file.read(2**12)) else "."
        layout = csv.ReadOptions(skip_rows=header_line, column_names=columns, encoding=file.encoding)
    layout.use_threads = False  # each thread would hold blocks of the file
    values = csv.ConvertOptions(column_types=types, include_columns=list(types), decimal_point=decimal_mark)
    values.include_missing_columns = True  # as NaN
    table = csv.read_csv(path, layout, csv.ParseOptions(delimiter=delimiter), values).combine_chunks()
    [batch] = table.to_batches()
    numbers = batch.select(_NUMBERS).to_tensor(null_to_nan=True).to_numpy()
    as_number(abs(numbers).max(), "number", str(path))
    coded: dict[str, tuple[list[str], np.ndarray]] = {
        name: ([*map(tidy, batch[name].dictionary.to_pylist())], np.from_dlpack(batch[name].indices))
        for name in texts  # Arrow's to_numpy would import pandas
    }
    videos, labels = coded["video"], coded.get("label", ([UNLABELLED], np.zeros(len(numbers), np.int64)))
    if not all(map(str.strip, (*videos[0], *labels[0]))) or any(coded.get("margin", ([],))[0]):
        raise ValueError("a cell is missing, or is one too many")
    marks = _marks(coded["event"][0])[coded["event"][1]] if "event" in coded else _marks(())
    return from_columns(videos, labels, numbers, event_marks(marks, str))


def _table_name(cell: str) -> str:
    if re.search(r'[\r\n]|^ +"', cell):
        raise ValueError("Arrow may have taken a quotation mark amiss")
    return unprotect(cell.strip())


def _thumos_name(field: str) -> str:
    """Arrow has taken off any quotation marks, so only a space shows that a backslash is an escape."""
    if "\\" in field and " " not in field:
        raise ValueError("the backslash may be an escape")
    return json.loads(f'"{field}"')
