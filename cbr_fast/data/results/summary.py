"""How often, and for how long, each class occurs in each video."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import split_by_video
from cbr_fast.data.results.streams import write_table
from cbr_fast.data.tables import protect

logger = logging.getLogger(__name__)

SUMMARY_HEADINGS = ("video", "label", "count", "total_seconds")
SPREADSHEET_ROWS = 2**20


def write_summary(path: str | Path, results: Results) -> None:
    """Writes a table of the events' number and summed length, with a row for each video and class."""
    with_zeros = len(results.video_names) * len(results.classes) < SPREADSHEET_ROWS
    if not with_zeros:
        logger.info("%s leaves out the counts of zero, as no spreadsheet could hold them all.", path)
    rows = chain([SUMMARY_HEADINGS], _rows(results.events(), with_zeros))
    write_table(Path(path), rows, (*results.video_names, *results.classes))


def _rows(events: Results, with_zeros: bool) -> Iterator[tuple[str, str, int, float]]:
    labels = [protect(label) for label in events.classes]
    for name, video in split_by_video(events):
        counts = np.bincount(video.labels, minlength=len(labels))
        seconds = np.bincount(video.labels, np.ptp(video.segments, axis=1), minlength=len(labels))
        for label in np.flatnonzero((counts > 0) | with_zeros):
            yield protect(name), labels[label], int(counts[label]), round(float(seconds[label]), 6)
