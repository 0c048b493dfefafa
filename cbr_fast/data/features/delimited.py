"""Features as a table of numbers, one row a line."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from statistics import median_high

import numpy as np

from cbr_fast.data.features.clock import Clock
from cbr_fast.data.features.headings import Role, role_of, tick_seconds
from cbr_fast.data.features.stored import Columns, StoredArray, Unpacked
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.tables import DELIMITERS, HEADER_SEARCH_ROWS
from cbr_fast.data.text import read_text
from cbr_fast.errors import InputError

_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "nat", "null", "none"})
_NUMBER = re.compile(r"[-+\u2212]?(?:[.,]?\d(?:[\d.,'\u2019\s]*\d)?\.?(?:e[-+]?\d+)?|inf|infinity)", re.I)
_TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?")
_NO_VALUE = DELIMITERS + ' "'
_CLOCK_ROLES = ("time", "counter", "index")  # the best first
_SAMPLE_LINES = 50
_BLOCK_LINES = 1024
_EVEN_RISE_ROWS = 20  # fewer may rise evenly by chance


def list_delimited(path: Path) -> dict[str, StoredArray]:
    values, columns, clock = _parse(path)
    take = Unpacked(partial(_values, path), values)
    rows_first = bool(columns.headings or clock)
    return {"": StoredArray(path, values.shape, take, rows_first=rows_first, columns=columns, clock=clock)}


def _values(path: Path) -> np.ndarray:
    return _parse(path)[0]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_text(cell: str) -> bool:
    return cell.casefold() not in _MISSING and not _is_number(cell)


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _parse(path: Path) -> tuple[np.ndarray, Columns, Clock | None]:
    lines, delimiter, cells = _lines(path)
    width = len(cells)
    head = [_split(line, delimiter) + [""] * width for line in lines[: HEADER_SEARCH_ROWS + 1]]
    header, first = _header(path, head, cells)
    while width > 1 and first < len(lines) and not lines[first].strip(" "):
        first += 1
    roles = [_role(header[index] if header else None, index, cells[index]) for index in range(width)]
    if not header and "text" in roles:
        raise InputError(f"{path} has text in column {roles.index('text') + 1}. Give the table a header.")
    headings = header[:width] or [""] * width
    names = [heading or f"column {index}" for index, heading in enumerate(headings, 1)]
    features = [index for index in range(width) if roles[index] == "feature"]
    clocks = [index for role in _CLOCK_ROLES for index in range(width) if roles[index] == role][:1]
    timed = [index for index in clocks if any(map(_TIME_OF_DAY.search, cells[index]))]
    numbers = Numbers((cell for index in features + clocks for cell in cells[index][:20]), delimiter)
    values, ticks = _Body(path, delimiter, width, features, clocks, timed, numbers).read(lines, first)

    clock = None
    for index in clocks:
        clock = _clock(names[index], roles[index], ticks.pop(index), index in timed)
    blank = next((number for number in range(first, len(lines)) if not lines[number].strip(" ")), None)
    if blank is not None and width > 1 and clock is None:  # skipping it, or not, would shift later actions
        raise InputError(f"{path}, line {blank + 1} is blank. Remove it, or fill it if a row is missing.")
    # Spreadsheets add columns with nothing in them.
    filled = ~np.isnan(values).all(axis=0) | np.array([headings[index] != "" for index in features], bool)
    kept = list(compress(features, filled))
    if not kept:
        raise InputError(f"{path} has no column of features, only clocks, labels or text.")
    named = not all(headings[index].isdecimal() or not headings[index] for index in kept)
    columns = Columns(
        headings=_distinct([names[index] for index in kept]) if named else (),
        left_out=tuple(filter(None, compress(headings, (role != "feature" for role in roles)))),
        rising={kept.index(i): Clock(names[i], own) for i, own in ticks.items() if _rises_evenly(own)},
    )
    return values if filled.all() else values[:, filled], columns, clock


def _lines(path: Path) -> tuple[list[str], str, list[tuple[str, ...]]]:
    """The lines, their delimiter, and some cells of each column."""
    lines = re.sub(r"\r+\n?", "\n", read_text(path)).split("\n")
    while lines and not lines[-1].strip(_NO_VALUE):
        lines.pop()
    if not lines:
        raise InputError(f"{path} is empty; expected rows of features.")
    # The second half is below any title.
    lower = [line for line in lines[len(lines) // 2 :] if line.strip(_NO_VALUE)]
    lower = lower[:: max(len(lower) // _SAMPLE_LINES, 1)]
    unquoted = re.sub(r'"[^"]*"', "", lower[len(lower) // 2]).strip(" ")
    delimiter = next((mark for mark in DELIMITERS + " " if mark in unquoted), ",")
    if delimiter == " ":
        lines, lower = ([" ".join(line.split()) for line in part] for part in (lines, lower))
    sample = [_split(line, delimiter) for line in lower]
    width = median_high(map(len, sample))
    return lines, delimiter, list(zip(*(row for row in sample if len(row) == width), strict=True))


def _clock(heading: str, role: Role, ticks: np.ndarray, times_of_day: bool) -> Clock | None:
    known = np.isfinite(ticks)
    if not known.any() or (role == "index" and (np.diff(ticks[known]) <= 0).any()):
        return None
    if times_of_day:  # the hours start again at noon or midnight
        ticks[known] = np.unwrap(ticks[known], period=12 * 3600)
        return Clock(heading, ticks, (1.0,))
    return Clock(heading, ticks, tick_seconds(heading) if role == "time" else ())


def _header(path: Path, head: list[list[str]], cells: list[tuple[str, ...]]) -> tuple[list[str], int]:
    """The headings, if there are any, and the index of the first line of values."""
    numeric = [index for index, column in enumerate(cells) if any(map(_is_number, column))]
    if not numeric:
        raise InputError(f"{path} has no column of numbers; expected rows of features.")
    headers: list[list[str]] = []
    first, named = 0, False
    for number, row in enumerate(head):
        own = [row[index] for index in numeric]
        # One spoiled cell does not make a row of fractions a header.
        fractions = 2 * sum(_is_number(cell) and not cell.isdecimal() for cell in own) > len(own)
        values = named or not any(map(_is_text, own)) or (fractions and role_of(row[0]) == "feature")
        if values and any(map(_is_number, own)):
            if not named and _numbers_its_columns(own, cells):
                return row, number + 1
            break
        if any(map(_is_text, row)):
            if own[-1] and 2 * sum(map(bool, own)) >= len(own):  # any other line is a title
                headers.append([row[0].removeprefix("#").strip(), *row[1:]])
                named = not any(map(_is_number, own))
            first = number + 1
        elif first == number > 0 and not headers and not any(row):  # empty lines belong to the title above
            first += 1
    if headers and headers[-1][0] == "coords":  # DeepLabCut: the network, then animals, body parts and axes
        parts = [row for row in headers if row[0] != "scorer"]
        return ["frame", *(" ".join(words) for words in list(zip(*parts, strict=False))[1:])], first
    distinct = [row for row in headers if len({row[index] for index in numeric}) == len(numeric)]
    return (distinct or headers or [[]])[-1], first  # a line of units repeats itself


def _numbers_its_columns(row: list[str], cells: list[tuple[str, ...]]) -> bool:
    """Whether a row is pandas' default header. A short one, such as 0,1, is more likely to be values."""
    numbering = [str(index) for index in range(len(row))]
    whole = all(cell.lstrip("-").isdecimal() or not cell for column in cells for cell in column)
    return row == ["", *numbering[:-1]] or (row == numbering and len(row) > (8 if whole else 2))


def _role(heading: str | None, index: int, cells: tuple[str, ...]) -> Role:
    role = "feature" if heading is None or (index > 0 and not heading) else role_of(heading)
    if any(map(_is_number, cells)) or not any(map(_is_text, cells)):
        return role
    times = sum(bool(_TIME_OF_DAY.search(cell)) for cell in cells)
    return "time" if 2 * times > sum(map(bool, cells)) else "text"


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


def _seconds_of_day(cell: str) -> float:
    if cell.strip().casefold() in _MISSING:
        return math.nan
    if not (match := _TIME_OF_DAY.search(cell)):
        raise ValueError(cell)
    first, second, third, fraction = match.groups("")
    seconds = int(first) * 60 + int(second)
    if third or match.start() > 0:  # after a date, 10:30 is hours and minutes
        seconds = seconds * 60 + int(third or 0)
    return seconds + float(fraction.replace(",", ".") or 0)


@dataclass(frozen=True)
class _Body:
    """Reads the lines below the header."""

    path: Path
    delimiter: str
    width: int
    features: list[int]
    clocks: list[int]
    timed: list[int]  # the columns that hold times of day
    numbers: Numbers

    @property
    def columns(self) -> list[int]:
        return self.features + self.clocks

    def read(self, lines: list[str], first: int) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The features as float32; and as float64, by their place in the file, columns that may be clocks."""
        values = np.empty((len(lines) - first, len(self.features)), np.float32)
        ticks = {index: np.empty(len(values)) for index in self.clocks}
        for row in range(0, len(values) if self.columns else 0, _BLOCK_LINES):
            rows = slice(row, row + _BLOCK_LINES)
            block = self._block(lines[first + row : first + rows.stop], first + row + 1)
            with np.errstate(over="ignore"):  # infinities are named later, with their video and row
                values[rows] = block[:, : len(self.features)]
            for index, column in zip(self.columns, block.T, strict=True):
                if row == 0 and _rises_evenly(column):
                    ticks[index] = np.empty(len(values))
                if index in ticks:
                    ticks[index][rows] = column
        return values, ticks

    def _block(self, lines: list[str], first_number: int) -> np.ndarray:
        """NumPy reads plain numbers. Only a block with anything else in it is read cell by cell."""
        mark = self.delimiter
        if all(line.count(mark) == self.width - 1 for line in lines):
            empty, nan = mark * 2, f"{mark}nan{mark}"
            plain = [f"{mark}{line}{mark}".replace(empty, nan).replace(empty, nan)[1:-1] for line in lines]
            if mark != "," and self.numbers.has_decimal_comma:
                plain = [line.replace(",", ".") for line in plain]
            times: dict[int | str, Callable[[str], float]] = dict.fromkeys(self.timed, _seconds_of_day)
            with suppress(ValueError):
                return np.loadtxt(
                    plain,
                    comments=None,
                    delimiter=mark,
                    converters=times,
                    usecols=self.columns,
                    ndmin=2,
                    encoding=None,
                    quotechar='"',
                )
        return np.array([self._row(line, number) for number, line in enumerate(lines, first_number)])

    def _row(self, line: str, number: int) -> list[float]:
        where = f"{self.path}, line {number}"
        cells = _split(line, self.delimiter)
        if not any(cells):
            return [math.nan] * len(self.columns)
        if len(cells) < self.width or any(cells[self.width :]):
            raise InputError(f"{where}: {len(cells)} values, where other rows have {self.width}.")
        return [self._cell(cells[index], index, where) for index in self.columns]

    def _cell(self, cell: str, index: int, where: str) -> float:
        try:
            return _seconds_of_day(cell) if index in self.timed else float(cell)
        except ValueError:
            what = "feature" if index in self.features else "time"
            return math.nan if cell.casefold() in _MISSING else self.numbers.number(cell, what, where)
