"""Features as a table of numbers, one row a line: its header, and which of its columns are what."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np

from cbr_fast.data.features.cells import TIME_OF_DAY, Body, as_matrix, is_number, is_text, split
from cbr_fast.data.features.clock import Clock
from cbr_fast.data.features.headings import Role, role_of, tick_seconds
from cbr_fast.data.features.stored import Columns, StoredArray, Unpacked
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.tables import DELIMITERS, HEADER_SEARCH_ROWS
from cbr_fast.data.text import utf8_bytes
from cbr_fast.errors import InputError

_NO_VALUE = DELIMITERS.encode() + b' "\r'
_COMMENT_MARK = re.compile(rb"^ *(?:#+|%+|//) +")  # between spaces, it would be a cell and shift the headings
_CLOCK_ROLES = ("time", "dates", "counter", "index")  # the best first
_SAMPLE_BYTES = 2**14
_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 50
_EVEN_RISE_ROWS = 20  # fewer may rise evenly by chance


def list_delimited(path: Path) -> dict[str, StoredArray]:
    values, columns, clock = _parse(path)
    take = Unpacked(partial(_values, path), values)
    rows_first = bool(columns.headings or clock)
    return {"": StoredArray(path, values.shape, take, rows_first=rows_first, columns=columns, clock=clock)}


def _values(path: Path) -> np.ndarray:
    return _parse(path)[0]


def _parse(path: Path) -> tuple[np.ndarray, Columns, Clock | None]:
    header, body = _cut(path)
    table, blank = body.table()
    headings = (header + [""] * table.num_columns)[: table.num_columns]
    names = [heading or f"column {index}" for index, heading in enumerate(headings, 1)]
    roles: list[Role] = []
    for index, (heading, kind) in enumerate(zip(headings, map(str, table.schema.types), strict=True)):
        role: Role = role_of(heading) if heading or (header and index == 0) else "feature"
        if kind not in ("double", "int64") and role != "label":
            role = "dates" if kind.startswith("timestamp") else _role_of_cells(table[index]) or role
            if role == "text" and not header:
                raise InputError(f"{path} has text in column {index + 1}. Give the table a header.")
            if role not in ("dates", "text", "empty"):
                table = table.set_column(index, str(index), body.as_numbers(table[index], role))
        roles.append(role)

    def exact(index: int) -> np.ndarray:
        return as_matrix(table.select([index]), np.float64)[:, 0]

    clock = None
    if (best := next((role for role in _CLOCK_ROLES if role in roles), None)) is not None:
        index = roles.index(best)
        clock = _clock(names[index], best, body.seconds(table[index]) if best == "dates" else exact(index))
    if blank and clock is None:  # skipping it, or not, would shift later actions
        raise InputError(f"{path}, line {blank} is blank. Remove it, or fill it if a row is missing.")
    kept = [index for index, role in enumerate(roles) if role == "feature"]
    if not kept:
        raise InputError(f"{path} has no column of features, only clocks, labels or text.")
    values = as_matrix(table.select(kept), np.float32)
    start = values[:_EVEN_RISE_ROWS]
    may_rise = np.flatnonzero(~(start[1:] < start[:-1]).any(axis=0)).tolist()
    named = not all(headings[index].isdecimal() or not headings[index] for index in kept)
    columns = Columns(
        headings=_distinct([names[index] for index in kept]) if named else (),
        left_out=tuple(filter(None, compress(headings, (role != "feature" for role in roles)))),
        rising={i: Clock(names[kept[i]], own) for i in may_rise if _rises_evenly(own := exact(kept[i]))},
    )
    return values, columns, clock


def _cut(path: Path) -> tuple[list[str], Body]:
    """The headings, if there are any, and the lines below them."""
    data = utf8_bytes(path)
    data, end = data if b"\n" in data else data.replace(b"\r", b"\n"), len(data)
    while not data[(last := data.rfind(b"\n", 0, end) + 1) : end].strip(_NO_VALUE):
        if last == 0:
            raise InputError(f"{path} is empty; expected rows of features.")
        end = last - 1
    # The later of the last lines are below any title.
    lines = data[data.rfind(b"\n", 0, max(last - _SAMPLE_BYTES, 0)) + 1 : end].split(b"\n")
    lines = [line for line in lines[len(lines) // 2 :] if line.strip(_NO_VALUE)]
    unquoted = re.sub(r'"[^"]*"', "", lines[(len(lines) - 1) // 2].decode()).strip(" ")
    delimiter = next((mark for mark in DELIMITERS + " " if mark in unquoted), ",")
    sample = [split(line, delimiter) for line in lines[-_SAMPLE_CELLS:]]
    width = median_high(map(len, sample))
    cells = list(zip(*(row for row in sample if len(row) == width), strict=True))

    file = io.BytesIO(data)
    top = islice(file, HEADER_SEARCH_ROWS + 1)
    joined = (_COMMENT_MARK.sub(b"#", line) if delimiter == " " else line for line in top)
    header, first = _header(path, (split(line, delimiter) + [""] * width for line in joined), cells)
    file.seek(0)
    start = sum(map(len, islice(file, first)))
    while width > 1 and start < end and not (line := file.readline()).strip(b" \r\n"):
        start, first = start + len(line), first + 1
    if start >= end:
        raise InputError(f"{path} has no rows below its header.")
    numbers = Numbers(islice(chain(*cells), 20 * _SAMPLE_CELLS), delimiter)
    example = [next(filter(None, column), "") for column in cells]
    return header, Body(path, memoryview(data)[start:end], first + 1, delimiter, numbers, example)


def _header(path: Path, head: Iterable[list[str]], cells: list[tuple[str, ...]]) -> tuple[list[str], int]:
    """The headings, if there are any, and the index of the first line of values."""
    numeric = [index for index, column in enumerate(cells) if any(map(is_number, column))]
    if not numeric:
        raise InputError(f"{path} has no column of numbers; expected rows of features.")
    headers: list[list[str]] = []
    first, named = 0, False
    for number, row in enumerate(head):
        own = [row[index] for index in numeric]
        # One spoiled cell does not make a row of fractions a header.
        fractions = not named and 2 * sum(is_number(cell) and not cell.isdecimal() for cell in own) > len(own)
        values = named or not any(map(is_text, own)) or (fractions and role_of(row[0]) == "feature")
        if values and any(map(is_number, own)):
            if not named and _numbers_its_columns(own, cells):
                return row, number + 1
            break
        if any(map(is_text, row)):
            if own[-1] and 2 * sum(map(bool, own)) >= len(own):  # any other line is a title
                headers.append([row[0].removeprefix("#").strip(), *row[1:]])
                named = not any(map(is_number, own))
            first = number + 1
        elif first == number > 0 and not headers and not any(row):  # empty lines belong to the title above
            first += 1
    if headers and headers[-1][0] == "coords":  # DeepLabCut: the network, then animals, body parts and axes
        parts = [row for row in headers if row[0] != "scorer"]
        return ["frame", *(" ".join(words).strip() for words in list(zip(*parts, strict=False))[1:])], first
    distinct = [row for row in headers if len({row[index] for index in numeric}) == len(numeric)]
    return (distinct or headers or [[]])[-1], first  # a line of units repeats itself


def _numbers_its_columns(row: list[str], cells: list[tuple[str, ...]]) -> bool:
    """Whether a row is pandas' default header. A short one, such as 0,1, is more likely to be values."""
    numbering = [str(index) for index in range(len(row))]
    whole = all(cell.lstrip("-").isdecimal() or not cell for column in cells for cell in column)
    return row == ["", *numbering[:-1]] or (row == numbering and len(row) > (8 if whole else 2))


def _role_of_cells(column: Any) -> Role | None:
    """What most of an Arrow column's first distinct cells show. None if they are numbers."""
    distinct = column.cast("string").drop_null()[:_SAMPLE_ROWS].unique()[:_SAMPLE_CELLS]
    cells = [cell.strip() for cell in distinct.to_pylist()]
    numbers, texts = sum(map(is_number, cells)), list(filter(is_text, cells))
    if numbers >= len(texts):
        return None if numbers else "empty"
    return "dates" if 2 * sum(bool(TIME_OF_DAY.search(cell)) for cell in texts) > len(texts) else "text"


def _clock(heading: str, role: Role, ticks: np.ndarray) -> Clock | None:
    known = np.isfinite(ticks)
    if not known.any() or (role == "index" and (np.diff(ticks[known]) <= 0).any()):
        return None
    return Clock(
        heading, ticks, tick_seconds(heading) if role == "time" else (1.0,) if role == "dates" else ()
    )


def _rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < _EVEN_RISE_ROWS or (steps <= 0).any():
        return False
    return bool(np.mean(abs(steps / np.median(steps) - 1) <= 0.5) > 0.9)


def _distinct(headings: list[str]) -> tuple[str, ...]:
    """x, y, x, y becomes x, y, x.1, y.1."""
    seen: Counter[str] = Counter()
    names = []
    for heading in headings:
        names.append(f"{heading}.{seen[heading]}" if seen[heading] else heading)
        seen[heading] += 1
    return tuple(names)
