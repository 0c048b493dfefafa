"""How often, and for how long, each class occurs in each video."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import split_by_video
from cbr_fast.data.results.stamp import stamp
from cbr_fast.data.results.streams import as_cell, delimiter_of, write_table
from cbr_fast.data.text import open_text

logger = logging.getLogger(__name__)

SUMMARY_HEADINGS = ("video", "label", "count", "total_seconds")
SPREADSHEET_ROWS = 2**20


def write_summary(path: str | Path, results: Results) -> None:
    """Writes a table of the events' number and summed length, with a row for each video and class."""
    path, names = Path(path), (*results.video_names, *results.classes)
    write_table(path, SUMMARY_HEADINGS, _lines(path, results.events()), names)
    stamp(path, "summary")


def is_summary_table(path: Path) -> bool:
    """Whether the file has a summary's header, whoever saved it last."""
    with open_text(path) as file:
        return tuple(re.findall(r"\w+", file.readline(100))) == SUMMARY_HEADINGS


def _lines(path: Path, events: Results) -> Iterator[str]:
    with_zeros = len(events.video_names) * len(events.classes) < SPREADSHEET_ROWS
    if not with_zeros:
        logger.info("%s leaves out the counts of zero, as no spreadsheet could hold them all.", path)
    labels = [as_cell(label, path) for label in events.classes]
    line = delimiter_of(path).join(["{}"] * len(SUMMARY_HEADINGS)) + "\r\n"
    for name, video in split_by_video(events):
        cell, counts = as_cell(name, path), np.bincount(video.labels, minlength=len(labels))
        seconds = np.bincount(video.labels, np.ptp(video.segments, axis=1), minlength=len(labels))
        for label in np.flatnonzero((counts > 0) | with_zeros):
            yield line.format(cell, labels[label], counts[label], round(float(seconds[label]), 6))
