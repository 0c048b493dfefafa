"""Text files of any size, written a piece at a time."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.tables import protect


@contextmanager
def create_text(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        yield file


def write_table(path: Path, header: Sequence[str], lines: Iterable[str], names: Iterable[str]) -> None:
    """Writes a .csv or .tsv file. ``names`` are the texts that its lines may hold."""
    # Without the byte order mark, Excel garbles other letters.
    with create_text(path, "utf-8" if all(map(str.isascii, names)) else "utf-8-sig") as file:
        file.write(delimiter_of(path).join(header) + "\r\n")
        file.writelines(lines)


def as_cell(name: str, path: Path) -> str:
    """The name as the table at ``path`` holds it: never a formula, and in quotation marks if need be."""
    csv.writer(line := io.StringIO(), delimiter=delimiter_of(path)).writerow([protect(name)])
    return line.getvalue().removesuffix("\r\n")


def delimiter_of(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","
