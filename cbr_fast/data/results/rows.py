"""Between ``Results`` and plain rows or columns, which is how files hold them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cbr_fast.data.results.record import Results
from cbr_fast.errors import InputError

UNLABELLED = "action"  # the label of rows that have none, such as ActivityNet's proposals
UNMARKED = -1
HEADINGS = ("video", "start", "end", "label", "score")
ROWS_AT_ONCE = 1024  # as Python objects, these fit in the cache, where millions would not fit in memory

_Coded = tuple[Sequence[str], np.ndarray]  # a column of names: each name once, and each row's index into them


class Row(NamedTuple):
    video: str
    start: float
    end: float
    label: str
    score: float
    event: bool | None = None

    def ticks(self, rate: int) -> tuple[int, int]:
        """The bounds in whole ticks from 0. Players and labelling tools need them at least one apart."""
        start = max(round(self.start * rate), 0)
        return start, max(round(self.end * rate), start + 1)


def from_columns(videos: _Coded, labels: _Coded, numbers: np.ndarray, is_event: np.ndarray | None) -> Results:
    """``numbers`` is (N, 3): start, end and score. Classes are sorted, and a name given twice is one."""
    video_names, classes = tuple(dict.fromkeys(videos[0])), tuple(sorted(set(labels[0])))
    video_ids, label_ids = positions(videos[0], video_names), positions(labels[0], classes)
    columns = video_ids[videos[1]], numbers[:, :2].copy(), numbers[:, 2].copy(), label_ids[labels[1]]
    return Results(video_names, classes, *columns, is_event)


def event_marks(marks: np.ndarray, where: Callable[[int], str]) -> np.ndarray | None:
    """Which rows are events, or None if no row says. ``marks`` are 1 for true, 0 for false, else UNMARKED.

    Other tools give the word "event" other uses. ``where`` names a row's place in the file.
    """
    marked = marks != UNMARKED
    if marked.any() and not marked.all():
        raise InputError(f"{where(int(marked.argmin()))}: 'event' must be true or false, as in other rows.")
    return marks == 1 if marked.any() else None


def positions(names: Iterable[str], among: Iterable[str]) -> np.ndarray:
    """Where each of ``names`` stands ``among`` the others, as int64."""
    position = {name: index for index, name in enumerate(among)}
    return np.fromiter(map(position.__getitem__, names), np.int64)


def from_rows(rows: Iterable[Row], video_names: Iterable[str] = ()) -> Results:
    """Either every row says whether it is an event, or none does."""
    videos, starts, ends, labels, scores, marks = [*zip(*rows, strict=True)] or [()] * len(Row._fields)
    names, classes = tuple(dict.fromkeys((*video_names, *videos))), tuple(set(labels))
    numbers = np.array([starts, ends, scores], np.float64).T
    is_event = np.array(marks) if marks and None not in marks else None
    coded = (names, positions(videos, names)), (classes, positions(labels, classes))
    return from_columns(*coded, numbers, is_event)


def to_rows(results: Results) -> Iterator[Row]:
    for piece in pieces(results):
        videos = [results.video_names[video] for video in piece.videos.tolist()]
        labels = [results.classes[label] for label in piece.labels.tolist()]
        starts, ends = piece.segments.T.tolist()
        marks = [None] * len(videos) if piece.is_event is None else piece.is_event.tolist()
        yield from map(Row, videos, starts, ends, labels, piece.scores.tolist(), marks)


def pieces(results: Results) -> Iterator[Results]:
    """The rows in order, as many at a time as can be Python objects at once."""
    for first in range(0, len(results.scores), ROWS_AT_ONCE):
        yield results.select(slice(first, first + ROWS_AT_ONCE))


def split_by_video(results: Results) -> Iterator[tuple[str, Results]]:
    """Each video's name and its rows, which keep their order."""
    order = np.argsort(results.videos, kind="stable")
    counts = np.bincount(results.videos, minlength=len(results.video_names))
    for name, count, end in zip(results.video_names, counts, counts.cumsum(), strict=True):
        yield name, results.select(order[end - count : end])
