"""Results as plain rows, which is how every file holds them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cbr_fast.data.results.record import Results

UNLABELLED = "action"  # the label of rows that have none, such as ActivityNet's proposals


class Row(NamedTuple):
    video: str
    start: float
    end: float
    label: str
    score: float


def from_rows(rows: Sequence[Row], video_names: Iterable[str] = ()) -> Results:
    names = dict.fromkeys([*video_names, *(row.video for row in rows)])
    videos = {name: index for index, name in enumerate(names)}
    classes = {label: index for index, label in enumerate(sorted({row.label for row in rows}))}
    return Results(
        video_names=tuple(videos),
        classes=tuple(classes),
        videos=np.array([videos[row.video] for row in rows], dtype=np.int64),
        segments=np.array([(row.start, row.end) for row in rows], dtype=np.float64).reshape(-1, 2),
        scores=np.array([row.score for row in rows], dtype=np.float64),
        labels=np.array([classes[row.label] for row in rows], dtype=np.int64),
    )


def to_rows(results: Results) -> list[Row]:
    columns = results.videos, results.segments, results.labels, results.scores
    return [
        Row(results.video_names[video], start, end, results.classes[label], score)
        for video, (start, end), label, score in zip(*(column.tolist() for column in columns), strict=True)
    ]


def rows_by_video(results: Results) -> dict[str, list[Row]]:
    videos: dict[str, list[Row]] = {name: [] for name in results.video_names}
    for row in to_rows(results):
        videos[row.video].append(row)
    return videos
