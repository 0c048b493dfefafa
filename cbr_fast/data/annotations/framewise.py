"""A file for each video that labels its frames: one by one, by number, or by range."""

import logging
import math
import re
from itertools import groupby, pairwise
from pathlib import Path

from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.annotations.class_list import read_class_list
from cbr_fast.data.messages import Problems, quoted, some_names
from cbr_fast.data.numbers import looks_numeric
from cbr_fast.data.text import as_label, numbered_lines, read_text
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

BACKGROUND = frozenset({"background", "bg", "sil", "none", "null", "action_start", "action_end"})

_LABEL = r"[\s,;]+([^\t,;|]+)"
_RANGE_LINE = re.compile(r"([0-9]{1,12}) ?[-\u2013] ?([0-9]{1,12})" + _LABEL)
_NUMBERED_LINE = re.compile(r"([0-9]{1,12})" + _LABEL)
_HEADER = re.compile(r"frame\w*[\s,;]+\w+", re.IGNORECASE)

Lines = list[tuple[int, str]]
Runs = list[tuple[int, int, str]]  # the first frame from 0, the frame after the last, and the label


def is_framewise(text: str) -> bool:
    lines = numbered_lines(text[:4096])
    return bool(lines) and all(_is_label(line) or re.fullmatch(r"\d+\s+\d+", line) for _, line in lines)


def _is_label(line: str) -> bool:
    """False for a row of a table, which has several delimiters or several numbers."""
    return len(re.findall(r"[\t;,|]", line)) < 2 and sum(map(looks_numeric, line.split())) < 2


def read_framewise(files: list[Path], fps: float | None, builder: AnnotationBuilder) -> None:
    folder = files[0].absolute().parent
    if fps is None or not 0 < fps < math.inf:
        raise InputError(f"{files[0]} labels frames. Give --fps, the number of those frames in a second.")
    mappings = [path for path in (folder / "mapping.txt", folder.parent / "mapping.txt") if path.is_file()]
    names = {str(key): name for key, name in read_class_list(mappings[0]).items()} if mappings else {}
    background = set()
    problems = Problems()
    for path in files:
        with problems.gather():
            runs = [(start, end, names.get(label, label)) for start, end, label in _read_runs(path)]
            unnamed = sorted({label for _, _, label in runs if label.isdigit()} - {*names.values()})
            if mappings and unnamed:
                raise InputError(f"{path} has the ids {some_names(unnamed)}, which {mappings[0]} lacks.")
            video = path.stem.removesuffix("-phase") or path.stem  # as Cholec80 names them
            whole = runs[0][0] == 0 and all(a[1] == b[0] for a, b in pairwise(runs))
            builder.add_video(video, str(path), duration=runs[-1][1] / fps if whole else None, fps=fps)
            for start, end, label in runs:
                if label.casefold() in BACKGROUND:
                    background.add(label)
                else:
                    builder.add_action(video, (start / fps, end / fps), as_label(label, str(path)))
    problems.raise_any()
    if background:
        logger.info("Frames labelled %s are background.", some_names(sorted(background)))


def _read_runs(path: Path) -> Runs:
    """The first line tells the layout, and every other must have it."""
    lines = numbered_lines(read_text(path))
    if len(lines) > 1 and _HEADER.fullmatch(lines[0][1]) and lines[1][1][0].isdecimal():
        del lines[0]
    if not lines:
        raise InputError(f"{path} is empty; expected one label for each frame.")
    first = lines[0][1]
    if _RANGE_LINE.fullmatch(first):
        ranges = _fields(path, lines, _RANGE_LINE, "FIRST-LAST label")
        origin = min(1, *(int(start) for start, _, _ in ranges))
        return [(int(start) - origin, int(last) - origin + 1, label) for start, last, label in ranges]
    if (
        _NUMBERED_LINE.fullmatch(first)
        and _is_label(first.split(maxsplit=1)[-1])
        and lines[1:2] != [(2, first)]
    ):
        return _numbered_runs(path, lines)
    return _runs(_labels(path, lines), 0, 1)


def _fields(path: Path, lines: Lines, pattern: re.Pattern[str], layout: str) -> list[tuple[str, ...]]:
    fields = []
    for number, line in lines:
        match = pattern.fullmatch(line)
        if not match or re.match(r"[\d.]+\s", match.groups()[-1]):
            raise InputError(f"{path}, line {number}: expected '{layout}', got {quoted(line)}.")
        fields.append(match.groups())
    return fields


def _numbered_runs(path: Path, lines: Lines) -> Runs:
    fields = _fields(path, lines, _NUMBERED_LINE, "FRAME label")
    frames = [int(frame) for frame, _ in fields]
    step = frames[1] - frames[0] if len(frames) > 1 else 1
    for (number, _), (before, frame) in zip(lines[1:], pairwise(frames), strict=True):
        if frame - before != step or step < 1:
            raise InputError(
                f"{path}, line {number}: frame {frame} follows {before}, but frames must rise in even steps. "
                "Label every frame, or write lines of 'FIRST-LAST label'."
            )
    return _runs([label for _, label in fields], 0 if frames[0] == 1 else frames[0], step)


def _runs(labels: list[str], start: int, step: int) -> Runs:
    runs = []
    for label, run in groupby(labels):
        end = start + step * len(list(run))
        runs.append((start, end, label))
        start = end
    return runs


def _labels(path: Path, lines: Lines) -> list[str]:
    for frame, (number, _) in enumerate(lines, 1):
        if number != frame:  # skipping it, or not, would shift every later action
            raise InputError(f"{path}, line {frame} is blank. Remove it, or write 'background' there.")
    distinct = {line: number for number, line in reversed(lines)}
    # Lines that never repeat, and hold a number beside a word, are times or frames in some other layout.
    unlike = len(distinct) == len(lines) > 1 and all(
        re.search(r"\d[\s,;]|[\s,;]\d", line) for _, line in lines[1:]
    )
    for line, number in distinct.items():
        if unlike or "\t" in line or not _is_label(line):
            raise InputError(
                f"{path}, line {number}: expected one label a line, 'FRAME label' or 'FIRST-LAST label', "
                f"got {quoted(line)}."
            )
    return [line for _, line in lines]
