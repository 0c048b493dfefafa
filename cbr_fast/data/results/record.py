"""Results in memory, whatever file they came from. Times are in seconds."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Results:
    """Detections or proposals of many videos, one row each. A video with no rows still has its name here.

    Attributes:
        videos: (N,) int64 indices into ``video_names``.
        segments: (N, 2) float64 starts and ends, in seconds.
        scores: (N,) float64.
        labels: (N,) int64 indices into ``classes``.
        is_event: (N,) bool. It marks the final answer, if the detector gave one.
    """

    video_names: tuple[str, ...]
    classes: tuple[str, ...]
    videos: np.ndarray
    segments: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    is_event: np.ndarray | None = None

    def select(self, chosen: np.ndarray | slice) -> "Results":
        """The rows that a mask, a list of indices or a slice picks."""
        columns = (self.videos, self.segments, self.scores, self.labels)
        is_event = None if self.is_event is None else self.is_event[chosen]
        videos, segments, scores, labels = (column[chosen] for column in columns)
        return Results(self.video_names, self.classes, videos, segments, scores, labels, is_event)

    def scoring_at_least(self, score: float) -> "Results":
        """The rows with this score or a higher one."""
        return self.select(self.scores >= score)

    def events(self) -> "Results":
        """The final answer: the rows that are marked as events, or all rows if there are no marks."""
        return self if self.is_event is None else self.select(self.is_event)
