"""Numbers and clock times as people type them and spreadsheets save them."""

import re
import unicodedata
from collections.abc import Iterable

from cbr_fast.data.messages import quoted
from cbr_fast.data.text import as_number
from cbr_fast.errors import InputError

_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_ONE_MARK = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:(,)\d{3}(?:,\d{3})*\.|(\.)\d{3}(?:\.\d{3})*,)\d+")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,:]*(?:[eE][-+]?\d+)?")


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


class Numbers:
    """Reads the numeric cells of one file, which between them show whether 1,234 has a decimal comma."""

    def __init__(self, cells: Iterable[str], delimiter: str | None = None) -> None:
        marks = set()
        for cell in cells:
            if (match := _ONE_MARK.fullmatch(cell)) and not _MAYBE_THOUSANDS.fullmatch(cell):
                marks.add(match[1])
        # A spreadsheet separates with semicolons because the comma is its decimal mark.
        self._decimal_marks = marks if len(marks) == 1 else set() if marks else {"."}
        self._is_assumed = not marks
        if not marks and delimiter == ";":
            self._decimal_marks.add(",")

    @property
    def has_decimal_comma(self) -> bool:
        return "," in self._decimal_marks

    def number(self, cell: str, what: str, where: str, is_count: bool = False) -> float:
        """``is_count`` is for frames and milliseconds, where 1.500 is as likely to be 1500."""
        marks = set() if is_count and self._is_assumed else self._decimal_marks
        cell = _SPACED_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
        if (match := _MAYBE_THOUSANDS.fullmatch(cell)) and match[1] not in marks:
            raise InputError(
                f"{where}: the {what} {quoted(cell)} could have a decimal mark or a thousands separator. "
                "Write numbers with one kind of decimal mark and no thousands separator."
            )
        if match := _GROUPED.fullmatch(cell):
            cell = cell.replace(match[1] or match[2], "")
        return as_number(cell.replace(",", ".") if _ONE_MARK.fullmatch(cell) else cell, what, where)

    def seconds(self, cell: str, what: str, where: str) -> float:
        if match := _CLOCK.fullmatch(cell):
            hours, minutes, seconds = match.groups("0")
            return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
        return self.number(cell.removesuffix("s").rstrip(), f"{what} (seconds, or H:MM:SS.ff)", where)
