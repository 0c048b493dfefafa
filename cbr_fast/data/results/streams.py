"""Text files of any size, opened to be read or written a piece at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cbr_fast.data.atomic import atomic_path
from cbr_fast.errors import InputError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with _decoded(path, "strict") as text:
            yield text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        with _decoded(path, "replace") as text:
            line = next(number for number, line in enumerate(text, 1) if "\ufffd" in line)
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        ) from error


def _decoded(path: Path, errors: str) -> TextIO:
    file = path.open("rb")
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors, newline="")


@contextmanager
def create_text(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        yield file


def write_table(path: Path, rows: Iterable[Sequence[object]], names: Iterable[str]) -> None:
    """Writes a .csv or .tsv file. ``names`` are the texts that its rows may hold."""
    # Without the byte order mark, Excel garbles other letters.
    with create_text(path, "utf-8" if all(map(str.isascii, names)) else "utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter_of(path)).writerows(rows)


def delimiter_of(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","
