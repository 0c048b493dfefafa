"""Between the columns of ``Results`` and plain rows, which is how every file holds them.

Rows pass through one at a time, as millions of Python objects would not fit in memory.
"""

from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cbr_fast.data.results.record import Results

UNLABELLED = "action"  # the label of rows that have none, such as ActivityNet's proposals
HEADINGS = ("video", "start", "end", "label", "score")
_ROWS_AT_ONCE = 2**14


class Row(NamedTuple):
    video: str
    start: float
    end: float
    label: str
    score: float
    event: bool | None = None


def from_rows(rows: Iterable[Row], video_names: Iterable[str] = ()) -> Results:
    """Either every row says whether it is an event, or none does."""
    video_ids = {name: index for index, name in enumerate(dict.fromkeys(video_names))}
    label_ids: dict[str, int] = {}
    videos, labels, bounds, scores, marks = array("q"), array("q"), array("d"), array("d"), array("b")
    for video, start, end, label, score, event in rows:
        videos.append(video_ids.setdefault(video, len(video_ids)))
        labels.append(label_ids.setdefault(label, len(label_ids)))
        bounds.extend((start, end))
        scores.append(score)
        if event is not None:
            marks.append(event)
    classes = tuple(sorted(label_ids))
    sorted_ids = np.argsort([label_ids[label] for label in classes])
    return Results(
        video_names=tuple(video_ids),
        classes=classes,
        videos=np.asarray(videos),
        segments=np.asarray(bounds).reshape(-1, 2),
        scores=np.asarray(scores),
        labels=sorted_ids[np.asarray(labels)],
        is_event=np.array(marks, dtype=bool) if marks else None,
    )


def to_rows(results: Results) -> Iterator[Row]:
    for first in range(0, len(results.scores), _ROWS_AT_ONCE):
        piece = results.select(slice(first, first + _ROWS_AT_ONCE))
        videos = [results.video_names[video] for video in piece.videos.tolist()]
        labels = [results.classes[label] for label in piece.labels.tolist()]
        starts, ends = piece.segments.T.tolist()
        marks = [None] * len(videos) if piece.is_event is None else piece.is_event.tolist()
        yield from map(Row, videos, starts, ends, labels, piece.scores.tolist(), marks)


def split_by_video(results: Results) -> Iterator[tuple[str, Results]]:
    """Each video's name and its rows, which keep their order."""
    order = np.argsort(results.videos, kind="stable")
    counts = np.bincount(results.videos, minlength=len(results.video_names))
    for name, count, end in zip(results.video_names, counts, counts.cumsum(), strict=True):
        yield name, results.select(order[end - count : end])
