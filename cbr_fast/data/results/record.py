"""Results in memory, whatever file they came from. Times are in seconds."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Results:
    """Detections or proposals of many videos, one row each. A video with no rows still has its name here."""

    video_names: tuple[str, ...]
    classes: tuple[str, ...]
    videos: np.ndarray  # (N,) int64 into video_names
    segments: np.ndarray  # (N, 2) float64
    scores: np.ndarray  # (N,) float64
    labels: np.ndarray  # (N,) int64 into classes
    is_event: np.ndarray | None = None  # (N,) bool: the final answer, if the detector marked one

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
