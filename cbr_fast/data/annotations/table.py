"""One action a row: plain CSV and TSV, EPIC-Kitchens' CSV and TVSeries' text."""

import logging
from pathlib import Path

from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.messages import Problems, quoted, some_names
from cbr_fast.data.numbers import looks_numeric
from cbr_fast.data.tables import (
    BARE_BOUNDS,
    FRAME_HEADINGS,
    HEADINGS,
    Table,
    find_header,
    heading_key,
    read_table,
)
from cbr_fast.data.text import as_label, as_name
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


def read_annotation_table(
    path: Path,
    text: str,
    builder: AnnotationBuilder,
    fps: float | None = None,
    whole_frames: bool = False,
    subset: str | None = None,
) -> None:
    in_frames = not find_header(path, text) and bool(find_header(path, text, FRAME_HEADINGS))
    table = read_table(path, text, FRAME_HEADINGS if in_frames else HEADINGS)
    _check_columns(path, table)
    if fps and whole_frames and not in_frames:
        in_frames = _counts_frames(path, table)
    problems = Problems()
    for index, (where, row) in enumerate(table.rows):
        with problems.gather():
            name = as_name(row["video"], "video", where)
            own_fps = table.numbers.number(row["fps"], "fps", where) if row.get("fps") else None
            duration = (
                table.numbers.seconds(row["duration"], "duration", where) if row.get("duration") else None
            )
            builder.add_video(name, where, subset=row.get("subset") or subset, duration=duration, fps=own_fps)
            builder.add_attributes(name, {heading: cells[index] for heading, cells in table.others.items()})
            if not (row["start"] or row["end"] or row["label"]):  # a name alone is a video with no action
                continue
            ticks_a_second = (own_fps or fps) if in_frames else 1
            if not ticks_a_second:
                raise InputError(f"{path} counts frames. Give --fps, a column 'fps', or times in seconds.")
            read = table.numbers.number if in_frames else table.numbers.seconds
            start, end = (read(row[bound], bound, where) / ticks_a_second for bound in ("start", "end"))
            builder.add_action(name, (start, end), as_label(row["label"], where))
    problems.raise_any()


def _check_columns(path: Path, table: Table) -> None:
    if "label" not in table.headings:
        raise InputError(f"{path} has no column of labels. Add one, or head the one that it has 'label'.")
    chosen = table.headings["label"]
    rivals = [
        heading
        for heading, cells in table.others.items()
        if heading_key(heading) in HEADINGS["label"]
        or (heading_key(chosen) != "label" and any(cell and not looks_numeric(cell) for cell in cells))
    ]
    if rivals:
        logger.warning(
            "The labels are the column %s of %s, not %s. To use another, make it the one headed 'label'.",
            quoted(chosen),
            path,
            some_names(rivals, 4),
        )
    if "score" in table.headings:
        logger.warning(
            "%s has scores, as detections do. Every row counts as a true action, whatever its score.", path
        )


def _counts_frames(path: Path, table: Table) -> bool:
    bounds = ("start", "end")
    whole = all(row[bound].isdecimal() or not row[bound] for _, row in table.rows for bound in bounds)
    if whole and all(heading_key(table.headings[bound]) in BARE_BOUNDS for bound in bounds):
        logger.warning(
            "With --fps, the whole numbers of %s count frames. Leave it out if they are seconds.", path
        )
        return True
    logger.info("The times of %s are seconds, so --fps has no effect.", path)
    return False
