"""Labels of frames: one on each line, by number or by range, or a table with a row for each frame."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path, PurePath

import numpy as np

from cbr_fast.data.annotations.data_sets import read_class_list
from cbr_fast.data.annotations.file import AMBIGUOUS, Entry, LabelFile
from cbr_fast.data.annotations.table import unit_of
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.numbers import looks_numeric
from cbr_fast.data.tables import FRAME_HEADINGS, Header, TableByColumn, find_columns, time_headings
from cbr_fast.data.text import as_label, as_name, numbered_lines, tidy_label
from cbr_fast.errors import InputError

BACKGROUND = frozenset({"", "background", "bg", "sil", "none", "null", "action_start", "action_end"})

_LABEL = r"[\s,;]+([^\t,;|]+)"
_RANGE_LINE = re.compile(r"([0-9]{1,12}) ?[-\u2013] ?([0-9]{1,12})" + _LABEL)
_NUMBERED_LINE = re.compile(r"([0-9]{1,12})" + _LABEL)
_FRAMES = ("frame", "frames", "frameid", "frameidx", "frameindex", "framenumber", "frameno", "unnamed0")
_CLOCKS = (*_FRAMES, *time_headings("time"))
_HEADINGS = {"video": FRAME_HEADINGS["video"], "label": FRAME_HEADINGS["label"], "time": _CLOCKS}
_MARKS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True, "-1": None}

Run = tuple[float, float, str]  # where it starts, where the next could, and the label


def _is_label(line: str) -> bool:
    """False for a row of a table, which has several delimiters or several numbers."""
    return not re.search(r"\t|[;,|].*[;,|]", line) and sum(map(looks_numeric, line.split())) < 2


def is_framewise(file: LabelFile) -> bool:
    lines = [line for _, line in numbered_lines(file.text[:4096])[:30]]
    if not lines or _is_numbered(lines) or _RANGE_LINE.fullmatch(lines[0]):
        return bool(lines)
    are_names = len(set(lines)) < len(lines) or all(re.fullmatch(r"\S+", line) for line in lines)
    return file.suffix in (".txt", "") and are_names and _is_label(lines[0])


def _is_numbered(lines: Sequence[str]) -> bool:
    match = _NUMBERED_LINE.fullmatch(lines[0])
    return match is not None and _is_label(match[2]) and list(lines[1:2]) != [lines[0]]


def read_framewise(file: LabelFile) -> Iterator[Entry]:
    """The first line tells the layout, and every other must have it."""
    if not (lines := numbered_lines(file.text)):
        raise InputError(f"{file.path} is empty; expected one label for each frame.")
    numbers, labels = zip(*lines, strict=True)
    if _RANGE_LINE.fullmatch(labels[0]):
        ranges = _fields(file.path, lines, _RANGE_LINE, "FIRST-LAST label")
        origin = min(1, *(int(start) for start, _, _ in ranges))
        runs = [(float(first) - origin, float(last) - origin + 1, name) for first, last, name in ranges]
    elif _is_numbered(labels):
        frames, labels = zip(*_fields(file.path, lines, _NUMBERED_LINE, "FRAME label"), strict=True)
        runs = _runs(labels, _bounds(np.array(frames, float), file.path, numbers, True))
    elif numbers[-1] != len(numbers):  # skipping it, or not, would shift every later action
        blank = next(frame for frame, number in enumerate(numbers, 1) if frame != number)
        raise InputError(f"{file.path}, line {blank} is blank. Remove it, or write 'background' there.")
    else:
        runs = _runs(labels, range(len(labels) + 1))
        for frame, _, label in runs:
            if not _is_label(label):
                raise InputError(f"{file.path}, line {frame + 1}: expected one label, got {quoted(label)}.")
    return _entries(file, file.video, runs, "frames")


def _fields(
    path: Path, lines: Iterable[tuple[int, str]], pattern: re.Pattern[str], layout: str
) -> list[tuple[str, ...]]:
    fields = []
    for number, line in lines:
        match = pattern.fullmatch(line)
        if not match or re.match(r"[\d.]+\s", match.groups()[-1]):
            raise InputError(f"{path}, line {number}: expected '{layout}', got {quoted(line)}.")
        fields.append(match.groups())
    return fields


def frame_table_header(file: LabelFile, is_named: bool = False) -> Header | None:
    """Columns of 0 and 1, or a clock with a column of labels.

    Without a clock, any other column makes it a guess, unless the format ``is_named``.
    """
    for (delimiter, line, names), (same, _, below) in pairwise(file.head):
        if delimiter != same or any(map(looks_numeric, names)) or not file.is_below_titles(delimiter, line):
            continue
        names = [names[0] or "frame", *names[1:]]  # pandas gives its index no heading
        columns = find_columns(names, file.known(_HEADINGS))
        places = [place for place, name in enumerate(names) if name and place not in columns.values()]
        cells = [below[place] for place in places if place < len(below)]
        marks = [cell.lower() in _MARKS for cell in cells]
        if "time" not in columns:
            if any(marks) and (is_named or (all(marks) and not columns)):
                return delimiter, line, names
        elif "label" in columns or sum(marks) >= max(sum(map(looks_numeric, cells)), 1):
            return delimiter, line, names
        elif len(cells) == 1 and not looks_numeric(cells[0]):
            return delimiter, line, [*names[: places[0]], "label", *names[places[0] + 1 :]]
    return None


def read_frame_table(file: LabelFile) -> Iterator[Entry]:
    header = frame_table_header(file) or frame_table_header(file, is_named=True)
    table = file.table_by_column(_HEADINGS, header)
    clock = table.headings.get("time", "frame")
    unit = "frames" if clock.startswith("Unnamed") else unit_of(clock) or file.time_unit
    is_count = unit in ("frames", "milliseconds")
    times = _times(table, clock, is_count) if "time" in table.cells else None
    tracks = [table.cells["label"]] if "label" in table.cells else list(_marked_tracks(table))
    lines = np.array(table.lines)
    for video, rows in _rows_by_video(table, file.video).items():
        ticks = np.arange(len(rows), dtype=float) if times is None else times[rows]
        bounds = _bounds(ticks, file.path, lines[rows], unit == "frames")
        for labels in tracks:
            yield from _entries(file, video, _runs(map(labels.__getitem__, rows), bounds), unit)


def _rows_by_video(table: TableByColumn, own: PurePath) -> dict[str | PurePath, list[int]]:
    if "video" not in table.cells:
        return {own: list(range(len(table.lines)))} if table.lines else {}
    videos: dict[str | PurePath, list[int]] = {}
    for row, cell in enumerate(table.cells["video"]):
        if cell not in videos:
            videos[as_name(cell, "video", table.where(row))] = []
        videos[cell].append(row)
    return videos


def _times(table: TableByColumn, clock: str, is_count: bool) -> np.ndarray:
    cells = table.cells["time"]
    digits = "".join(cells) if is_count else "".join(cells).replace(".", "")
    with suppress(ValueError):  # plain numbers are read all at once
        if digits.isdecimal() and (times := np.array(cells, float)).max() < 2**53:
            return times
    read = partial(table.numbers.number, is_count=True) if is_count else table.numbers.seconds
    return np.array([read(cell, clock, table.where(row)) for row, cell in enumerate(cells)])


def _marked_tracks(table: TableByColumn) -> Iterator[list[str]]:
    """For each column of 0 and 1, the label that it gives each frame."""
    for name, cells in table.others.items():
        distinct = dict.fromkeys(cells)
        if _MARKS.keys() & map(str.lower, distinct):
            labels = {cell: _marked(name, cell, table.where(cells.index(cell))) for cell in distinct}
            yield list(map(labels.__getitem__, cells))


def _marked(label: str, cell: str, where: str) -> str:
    """DeepEthogram gives -1 to frames that nobody has labelled yet."""
    if cell.lower() not in _MARKS:
        raise InputError(f"{where}: expected 0 or 1 under {quoted(label)}, got {quoted(cell)}.")
    return {True: label, False: "", None: AMBIGUOUS}[_MARKS[cell.lower()]]


def _bounds(
    ticks: np.ndarray, path: Path, lines: Sequence[int] | np.ndarray, are_frames: bool
) -> list[float]:
    """Where each row starts, and where the last one ends."""
    steps = np.diff(ticks)
    step = float(np.median(steps)) if len(steps) else 1
    for row in np.flatnonzero(abs(steps - step) >= step / 2).tolist():
        raise InputError(
            f"{path}, line {lines[row + 1]}: {ticks[row + 1]:g} follows {ticks[row]:g}, but the steps must "
            "be even. Label every frame, or give each action's start and end."
        )
    origin = are_frames and ticks[0] == 1
    return (np.append(ticks, ticks[-1] + step) - origin).tolist()


def _runs(labels: Iterable[str], bounds: Sequence[float]) -> list[Run]:
    runs, start = [], 0
    for label, run in groupby(labels, tidy_label):
        end = start + len(list(run))
        runs.append((bounds[start], bounds[end], label))
        start = end
    return runs


def _entries(file: LabelFile, video: str | PurePath, runs: list[Run], unit: str | None) -> Iterator[Entry]:
    folder, where, ticks = file.path.absolute().parent, str(file.path), file.ticks_a_second(unit)
    if mappings := [*filter(Path.is_file, (folder / "mapping.txt", folder.parent / "mapping.txt"))]:
        names = {str(key): name for key, name in read_class_list(mappings[0]).items()}
        runs = [(start, end, names.get(label, label)) for start, end, label in runs]
        if unnamed := sorted({label for _, _, label in runs if label.isdigit()} - {*names.values()}):
            raise InputError(f"{where} has the ids {some_names(unnamed)}, which {mappings[0]} lacks.")
    whole = runs[0][0] == 0 and all(a[1] == b[0] for a, b in pairwise(runs))
    fps = ticks if unit == "frames" else None
    yield Entry(where, video, duration=runs[-1][1] / ticks if whole else None, fps=fps)
    for start, end, label in runs:
        if label.casefold() not in BACKGROUND:
            yield Entry(where, video, (start / ticks, end / ticks), as_label(label, where))
        elif label:
            file.note(f"Frames labelled {quoted(label)} are background.", logging.INFO)
