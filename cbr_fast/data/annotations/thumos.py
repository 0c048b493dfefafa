"""THUMOS-14's folders: a file of ``video start end`` lines for each class and subset."""

import re
from pathlib import Path

from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.annotations.class_list import read_class_list
from cbr_fast.data.messages import Problems, quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.text import numbered_lines, read_text
from cbr_fast.errors import InputError

CLASS_FILE = re.compile(r"(.+)_(train|training|val|validation|test)", re.IGNORECASE)


def read_thumos(files: list[Path], builder: AnnotationBuilder) -> None:
    problems = Problems()
    for path in files:
        with problems.gather():
            if path.stem.casefold() == "detclasslist":
                for number, label in read_class_list(path).items():
                    builder.add_class(label, number)
            elif match := CLASS_FILE.fullmatch(path.stem):
                _read_class(path, match[1], match[2], builder)
    problems.raise_any()


def _read_class(path: Path, label: str, subset: str, builder: AnnotationBuilder) -> None:
    builder.add_class(label)
    rows = [(number, line.rsplit(maxsplit=2)) for number, line in numbered_lines(read_text(path))]
    numbers = Numbers(cell for _, cells in rows for cell in cells[1:])
    for number, cells in rows:
        where = f"{path}, line {number}"
        if len(cells) != 3:
            raise InputError(f"{where}: expected a video, a start and an end, got {quoted(' '.join(cells))}.")
        segment = numbers.seconds(cells[1], "start", where), numbers.seconds(cells[2], "end", where)
        builder.add_video(cells[0], where, subset=subset)
        builder.add_action(cells[0], segment, label)
