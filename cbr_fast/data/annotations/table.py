"""One action a row: plain CSV and TSV, EPIC-Kitchens' CSV and TVSeries' text."""

import logging
from pathlib import Path

from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.messages import Problems
from cbr_fast.data.tables import read_table
from cbr_fast.data.text import as_label, as_name
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


def read_annotation_table(
    path: Path, text: str, builder: AnnotationBuilder, subset: str | None = None
) -> None:
    table = read_table(path, text)
    if "label" not in table.headings:
        raise InputError(f"{path} has no column of labels. Add one, or head the one that it has 'label'.")
    if table.headings["label"].casefold().startswith("verb"):
        logger.info("The labels are the column %r of %s.", table.headings["label"], path)
    problems = Problems()
    for where, row in table.rows:
        with problems.gather():
            name = as_name(row["video"], "video", where)
            builder.add_video(
                name,
                where,
                subset=row.get("subset") or subset,
                duration=table.numbers.seconds(row["duration"], "duration", where)
                if row.get("duration")
                else None,
                fps=table.numbers.number(row["fps"], "fps", where) if row.get("fps") else None,
            )
            if row["start"] or row["end"] or row["label"]:  # a name alone is a video with no action
                start, end = (table.numbers.seconds(row[bound], bound, where) for bound in ("start", "end"))
                builder.add_action(name, (start, end), as_label(row["label"], where))
    problems.raise_any()
