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
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Arrow is not given those that begin like a number, since looking for them slows it down by a sixth.
_MISSING_FOR_ARROW = ["", "nan", "NaN", "NA", "<NA>", "N/A", "n/a", "#N/A", "#NA", "null", "NULL", "None"]
_MISSING = frozenset(map(str.casefold, _MISSING_FOR_ARROW)).union(
    {"#n/a n/a", "nat", "-nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)
_NUMBER = re.compile(r"[-+\u2212]?(?:[.,]?\d(?:[\d.,'\u2019\s]*\d)?\.?(?:e[-+]?\d+)?|inf|infinity)", re.I)
_QUOTE, _SPACE, _RETURN, _NEWLINE = b'" \r\n'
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
        data = _single_spaced(self.data) if self._is_aligned else self.data
        with suppress(ValueError):
            table = self._parsed(data)
            # Arrow skips blank lines, and lets a quotation mark swallow others.
            if len(table) == _line_count(data):
                return table, None
        even, blank = self._evened()
        return self._parsed(even), blank

    @property
    def _is_aligned(self) -> bool:
        """Whether spaces pad the cells. Otherwise, two in a row enclose an empty cell."""
        if self.delimiter != " ":
            return False
        first = next(re.finditer(rb".*", self.data))[0].decode().rstrip("\r")
        return len(next(csv.reader([first], delimiter=" "))) > len(self.example)

    def _evened(self) -> tuple[bytes, int | None]:
        """The lines with as many cells in each, and the first that was blank."""
        width, mark, blank, even = len(self.example), self.delimiter.encode(), None, io.StringIO()
        writer = csv.writer(even, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        for number, line in enumerate(bytes(self.data).split(b"\n"), self.first_line):
            line = b" ".join(line.split()) if mark == b" " else line.rstrip(b"\r")
            if line and line.count(mark) == width - 1 and _QUOTE not in line and _RETURN not in line:
                even.write(line.decode() + "\n")
                continue
            cells = split(line, self.delimiter)
            if any(cells) and (len(cells) < width or any(cells[width:])):
                where = f"{self.path}, line {number}"
                raise InputError(f"{where}: {len(cells)} values, where other rows have {width}.")
            if width > 1 and not line.strip(b" \r"):
                blank = blank or number
            writer.writerow((cells + [""] * width)[:width])
        return even.getvalue().encode(), blank

    @property
    def _decimal_mark(self) -> str:
        return "," if self.delimiter != "," and self.numbers.has_decimal_comma else "."

    def _parsed(self, data: bytes | memoryview) -> Any:
        import pyarrow as pa
        import pyarrow.csv

        names = list(map(str, range(len(self.example))))
        blocks = pa.csv.ReadOptions(column_names=names, block_size=max(2**20, len(names) * _BYTES_A_COLUMN))
        separated = pa.csv.ParseOptions(delimiter=self.delimiter)
        # Arrow's threads may let go of Python's own memory only as Python exits, which aborts the process.
        copy = pa.allocate_buffer(len(data))
        memoryview(copy).cast("B")[:] = data

        def read(types: dict[str, Any]) -> Any:
            values = pa.csv.ConvertOptions(
                column_types=types,
                decimal_point=self._decimal_mark,
                null_values=_MISSING_FOR_ARROW,
                strings_can_be_null=True,
                check_utf8=False,
            )
            return pa.csv.read_csv(copy, blocks, separated, values)

        # Arrow would take 10:30 for hours and minutes.
        times = dict.fromkeys(compress(names, map(TIME_OF_DAY.match, self.example)), pa.string())
        with suppress(ValueError):  # it is quicker if it is told which columns are numbers
            return read(times | dict.fromkeys(compress(names, map(is_number, self.example)), pa.float64()))
        return read(times)

    def as_numbers(self, column: Any, what: str) -> Any:
        """A column that Arrow did not take for numbers, as float64."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if what != "time of day":
            with suppress(ValueError):  # mostly, only a mark for a missing value was in its way
                cells = _present(column.cast(pa.string()))
                if self._decimal_mark == ",":  # a point may then separate thousands, so it must not pass
                    cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
                return cells.cast(pa.float64())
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

        if pa.types.is_string(column.type) and _ISO_DATE.search("".join(column.drop_null()[:50].to_pylist())):
            with suppress(ValueError):  # a space or a mark for a missing value may have hidden its dates
                column = _present(column).cast(pa.timestamp("ns"))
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


def _present(cells: Any) -> Any:
    """An Arrow column of text without the spaces around its cells, and with nulls for the missing ones."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(sorted(_MISSING))), None, cells)


def _single_spaced(data: memoryview) -> memoryview:
    """Without the spaces that pad cells, each of which would be a delimiter to Arrow."""
    codes = np.frombuffer(bytearray().join([b"\n", data, b"\n"]), np.uint8)
    for side in (-1, 1):  # first those that follow white space go, and then those that end a line
        end = 1
        for start in range(1, len(codes) - 1, _BYTES_IN_CACHE):
            own = codes[start : min(start + _BYTES_IN_CACHE, len(codes) - 1)]
            kept = own[(own != _SPACE) | (codes[start + side :][: len(own)] > _SPACE)]
            codes[end : end + len(kept)] = kept
            end += len(kept)
        codes[end] = _NEWLINE
        codes = codes[: end + 1]
    return codes[1:-1].data


def _line_count(data: bytes | memoryview) -> int:
    codes = np.frombuffer(data, np.uint8)
    parts = np.array_split(codes, len(codes) // _BYTES_IN_CACHE + 1)
    return 1 + sum(int(np.count_nonzero(part == _NEWLINE)) for part in parts)


def _seconds_of_day(match: re.Match[str]) -> float:
    first, second, third, fraction = match.groups("")
    seconds = int(first) * 60 + int(second)
    if third or match.start() > 0:  # after a date, 10:30 is hours and minutes
        seconds = seconds * 60 + int(third or 0)
    return seconds + float(fraction.replace(",", ".") or 0)
