"""Text files of any size, written a piece at a time."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cbr_fast.data.atomic import atomic_path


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
