"""Telling the files that cbr-fast wrote from look-alikes, such as labels with scores or one's own subtitles.

Only JSON has room for a signature. The other formats must be, in every line, as the writer spells them.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from cbr_fast.data.results.read_text import THUMOS_FIELD
from cbr_fast.data.results.rows import HEADINGS
from cbr_fast.data.results.streams import delimiter_of
from cbr_fast.data.results.summary import SUMMARY_HEADINGS
from cbr_fast.data.results.write import JSON_OPENING
from cbr_fast.data.text import open_text
from cbr_fast.errors import InputError

_CLOCK = r"\d{2,}:\d\d:\d\d\.\d{3}"
_TRACK = re.compile(rf"WEBVTT\n(?:\n{_CLOCK} --> {_CLOCK}\n.* \(-?\d+\.\d\d\)\n)*")


def is_results_file(path: Path) -> bool:
    try:
        with open_text(path) as file:
            match path.suffix.lower():
                case ".json":
                    return file.read(len(JSON_OPENING)) == JSON_OPENING
                case ".vtt":
                    return _TRACK.fullmatch(file.read()) is not None
                case ".txt":
                    return _are_detections(map(THUMOS_FIELD.findall, file), len(HEADINGS))
                case _:
                    return _is_results_table(file, delimiter_of(path))
    except (InputError, ValueError, csv.Error):
        return False


def is_summary_file(path: Path) -> bool:
    try:
        with open_text(path) as file:
            return file.readline() == _header_line(SUMMARY_HEADINGS, delimiter_of(path))
    except InputError:
        return False


def _is_results_table(file: TextIO, delimiter: str) -> bool:
    widths = {_header_line(header, delimiter): len(header) for header in (HEADINGS, (*HEADINGS, "event"))}
    width = widths.get(file.readline())
    return width is not None and _are_detections(csv.reader(file, delimiter=delimiter), width)


def _header_line(headings: Sequence[str], delimiter: str) -> str:
    return delimiter.join(headings) + csv.excel.lineterminator


def _are_detections(rows: Iterable[list[str]], width: int) -> bool:
    """People and their tools give scores such as 1.0 or 0.8, and a detector gives some with many digits."""
    has_rows = has_long_score = False
    for cells in rows:
        _, start, end, _, score, *_ = cells
        if len(cells) != width or any(str(float(number)) != number for number in (start, end, score)):
            return False
        has_rows, has_long_score = True, has_long_score or round(float(score), 4) != float(score)
    return has_long_score or not has_rows
