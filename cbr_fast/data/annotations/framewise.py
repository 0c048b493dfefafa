"""One label a line and one line a frame, in a file for each video, as MS-TCN has them."""

import logging
import math
import re
from itertools import groupby
from pathlib import Path

from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.annotations.class_list import read_class_list
from cbr_fast.data.messages import Problems, quoted, some_names
from cbr_fast.data.numbers import looks_numeric
from cbr_fast.data.text import numbered_lines, read_text
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

BACKGROUND = frozenset({"background", "bg", "sil", "none", "null", "action_start", "action_end"})


def is_framewise(text: str) -> bool:
    lines = numbered_lines(text[:4096])
    return bool(lines) and all(_is_label(line) for _, line in lines)


def _is_label(line: str) -> bool:
    """False for a row of a table, which has several delimiters or several numbers."""
    return len(re.findall(r"[\t;,|]", line)) < 2 and sum(map(looks_numeric, line.split())) < 2


def read_framewise(files: list[Path], fps: float | None, builder: AnnotationBuilder) -> None:
    folder = files[0].absolute().parent
    if fps is None or not 0 < fps < math.inf:
        raise InputError(f"{files[0]} has one label a line. Give --fps, the number of lines a second.")
    mappings = [path for path in (folder / "mapping.txt", folder.parent / "mapping.txt") if path.is_file()]
    names = {str(key): name for key, name in read_class_list(mappings[0]).items()} if mappings else {}
    background = set()
    problems = Problems()
    for path in files:
        with problems.gather():
            labels = [names.get(label, label) for label in _read_labels(path)]
            if mappings and (
                unnamed := sorted({label for label in labels if label.isdigit()} - {*names.values()})
            ):
                raise InputError(f"{path} has the ids {some_names(unnamed)}, which {mappings[0]} lacks.")
            builder.add_video(path.stem, str(path), duration=len(labels) / fps, fps=fps)
            start = 0
            for label, run in groupby(labels):
                end = start + len(list(run))
                if label.casefold() in BACKGROUND:
                    background.add(label)
                else:
                    builder.add_action(path.stem, (start / fps, end / fps), label)
                start = end
    problems.raise_any()
    if background:
        logger.info("Frames labelled %s are background.", some_names(sorted(background)))


def _read_labels(path: Path) -> list[str]:
    lines = numbered_lines(read_text(path))
    if not lines:
        raise InputError(f"{path} is empty; expected one label for each frame.")
    for frame, (number, _) in enumerate(lines, 1):
        if number != frame:  # skipping it, or not, would shift every later action
            raise InputError(f"{path}, line {frame} is blank. Remove it, or write 'background' there.")
    for line, number in {line: number for number, line in reversed(lines)}.items():
        if not _is_label(line):
            raise InputError(f"{path}, line {number}: expected one label a line, got {quoted(line)}.")
    return [line for _, line in lines]
