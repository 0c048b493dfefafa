"""Features as a table of numbers, one row a line."""

import re
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np

from cbr_fast.data.features.sources import StoredArray
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.tables import DELIMITERS, split_rows
from cbr_fast.data.text import read_text
from cbr_fast.errors import InputError

_INDEX_HEADING = re.compile(r"|unnamed: 0|#|index|frame|row|time|timestamp", re.IGNORECASE)


def list_delimited(path: Path) -> dict[str, StoredArray]:
    values, headed = _parse(path)
    return {"": StoredArray(path, values.shape, partial(_load, path), rows_first=headed)}


def _load(path: Path) -> np.ndarray:
    return _parse(path)[0]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _is_title(cells: list[str], columns: int) -> bool:
    return sum(map(bool, cells)) < columns - 1 and bool(cells[0]) and not _is_number(cells[0])


def _parse(path: Path) -> tuple[np.ndarray, bool]:
    """The values, and whether their columns have names, which makes them features rather than times."""
    text = read_text(path)
    last_line = text.rstrip()[-(2**16) :].splitlines()[-1:]
    delimiter = next((mark for mark in DELIMITERS + " " if mark in "".join(last_line)), ",")
    rows = list(split_rows(path, text, delimiter))
    if not rows:
        raise InputError(f"{path} is empty; expected rows of features.")
    used = max(column for _, cells in rows for column, cell in enumerate(cells, 1) if cell)
    rows = [(line, cells[:used]) for line, cells in rows]  # spreadsheets end lines with empty cells
    rows = list(dropwhile(lambda row: _is_title(row[1], used), rows)) or rows
    first = rows[0][1]
    names = first[1:] if _INDEX_HEADING.fullmatch(first[0]) else first
    headed = bool(names) and not any(map(_is_number, names))
    numbered = len(rows) > 1 and names == [str(column) for column in range(len(names))]  # as pandas writes
    body, skip = (rows[1:], len(first) - len(names)) if headed or numbered else (rows, 0)
    numbers = Numbers((cell for _, cells in islice(body, 20) for cell in cells[skip:]), delimiter)
    for line, cells in body:
        if len(cells) != len(first):
            raise InputError(
                f"{path}, line {line}: {len(cells)} values, where the first row has {len(first)}."
            )
    values = np.empty((len(body), len(first) - skip), dtype=np.float32)
    with np.errstate(over="ignore"):  # infinities are named later, with their video and row
        for row, (line, cells) in zip(values, body, strict=True):
            try:
                row[:] = cells[skip:]
            except ValueError:
                row[:] = [numbers.number(cell, "feature", f"{path}, line {line}") for cell in cells[skip:]]
    return values, headed
