"""The cells of a table of features, and the numbers and times in them. Arrow reads all that it can."""

import csv
import io
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.errors import InputError

TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?")
# Arrow is not given those that begin like a number, since looking for them slows it down by a sixth.
_MISSING_FOR_ARROW = ["", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "null", "NULL"]
_MISSING = frozenset(map(str.casefold, _MISSING_FOR_ARROW)).union(
    {"<na>", "nat", "none", "-nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)
_NUMBER = re.compile(r"[-+\u2212]?(?:[.,]?\d(?:[\d.,'\u2019\s]*\d)?\.?(?:e[-+]?\d+)?|inf|infinity)", re.I)
_BYTES_IN_CACHE = 2**18
_BYTES_A_COLUMN = 2**12  # in each block, as Arrow has a cost for every block of every column


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return cell.casefold() not in _MISSING and not is_number(cell)


def split(line: bytes, delimiter: str) -> list[str]:
    text = " ".join(line.decode().split()) if delimiter == " " else line.decode().rstrip("\r\n")
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]


def as_matrix(table: Any, dtype: type) -> np.ndarray:
    """An Arrow table of numbers, with NaN in its empty cells. Arrow's to_numpy would import pandas."""
    values, first = np.empty(table.shape, dtype), 0
    with np.errstate(over="ignore"):  # infinities are named later, with their video and row
        for batch in table.to_batches():
            values[first : first + len(batch)] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            first += len(batch)
    return values


@dataclass(frozen=True)
class Body:
    """The lines below a table's header."""

    path: Path
    data: memoryview
    first_line: int
    delimiter: str
    numbers: Numbers
    example: list[str]  # a cell of each column

    def table(self) -> tuple[Any, int | None]:
        """An Arrow table with a row for each line, and the first blank line."""
        for trusts_example in (True, False):  # Arrow is quicker if it is told which columns are numbers
            with suppress(ValueError):
                table = self._parsed(self.data, trusts_example)
                # Arrow skips blank lines, and lets a quotation mark swallow others.
                if len(table) == _line_count(self.data):
                    return table, None
                break
        width, blank, even = len(self.example), None, io.StringIO()
        writer = csv.writer(even, delimiter=self.delimiter)
        for number, line in enumerate(io.BytesIO(self.data), self.first_line):
            cells = split(line, self.delimiter)
            if any(cells) and (len(cells) < width or any(cells[width:])):
                where = f"{self.path}, line {number}"
                raise InputError(f"{where}: {len(cells)} values, where other rows have {width}.")
            if width > 1 and not line.strip(b" \r\n"):
                blank = blank or number
            writer.writerow((cells + [""] * width)[:width])
        return self._parsed(even.getvalue().encode()), blank

    def _parsed(self, data: bytes | memoryview, trusts_example: bool = False) -> Any:
        import pyarrow as pa
        import pyarrow.csv

        names = list(map(str, range(len(self.example))))
        # Arrow would take 10:30 for hours and minutes.
        types = dict.fromkeys(compress(names, map(TIME_OF_DAY.match, self.example)), pa.string())
        if trusts_example:
            types |= dict.fromkeys(compress(names, map(is_number, self.example)), pa.float64())
        blocks = pa.csv.ReadOptions(column_names=names, block_size=max(2**20, len(names) * _BYTES_A_COLUMN))
        values = pa.csv.ConvertOptions(
            column_types=types,
            decimal_point="," if self.delimiter != "," and self.numbers.has_decimal_comma else ".",
            null_values=_MISSING_FOR_ARROW,
            strings_can_be_null=True,
            check_utf8=False,
        )
        separated = pa.csv.ParseOptions(delimiter=self.delimiter)
        return pa.csv.read_csv(pa.py_buffer(data), blocks, separated, values)

    def as_numbers(self, column: Any, what: str) -> Any:
        """A column that Arrow did not take for numbers, as float64."""
        import pyarrow as pa

        coded, values = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode(), []
        codes = coded.indices.to_numpy()
        lines = self.first_line + np.unique(codes, return_index=True)[1]
        for cell, line in zip(map(str.strip, coded.dictionary.to_pylist()), lines.tolist(), strict=True):
            where = f"{self.path}, line {line}"
            if cell.casefold() in _MISSING:
                values.append(math.nan)
            elif what != "time of day":
                values.append(self.numbers.number(cell, what, where))
            elif match := TIME_OF_DAY.search(cell):
                values.append(_seconds_of_day(match))
            else:
                raise InputError(f"{where}: expected a time of day, as in other rows, got {quoted(cell)}.")
        return pa.array(np.array(values)[codes])

    def seconds(self, column: Any) -> np.ndarray:
        """A column of dates and times, or of times of day."""
        import pyarrow as pa
        import pyarrow.compute

        first = pa.types.is_string(column.type) and TIME_OF_DAY.search(column.drop_null()[0].as_py())
        if first and first[3]:  # it has hours
            with suppress(ValueError):  # with a date that Arrow knows in front, it reads them all at once
                dated = pa.compute.utf8_replace_slice(column, 0, first.start(), "1970-01-01T")
                column = dated.cast(pa.timestamp("ns"))
        if pa.types.is_timestamp(column.type):
            column, tick = column.cast(pa.int64()), 1e-9 if column.type.unit == "ns" else 1
        else:
            column, tick = self.as_numbers(column, "time of day"), 1
        seconds = as_matrix(pa.Table.from_arrays([column], [""]), np.float64)[:, 0] * tick
        known = ~np.isnan(seconds)
        if (np.diff(seconds[known]) < 0).any():  # the hours start again at noon or midnight
            seconds[known] = np.unwrap(seconds[known], period=12 * 3600)
        return seconds


def _line_count(data: memoryview) -> int:
    codes = np.frombuffer(data, np.uint8)
    parts = np.array_split(codes, len(codes) // _BYTES_IN_CACHE + 1)
    return 1 + sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def _seconds_of_day(match: re.Match[str]) -> float:
    first, second, third, fraction = match.groups("")
    seconds = int(first) * 60 + int(second)
    if third or match.start() > 0:  # after a date, 10:30 is hours and minutes
        seconds = seconds * 60 + int(third or 0)
    return seconds + float(fraction.replace(",", ".") or 0)
