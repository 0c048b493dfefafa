"""Annotations and results in memory, whatever file they came from. All times are in seconds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbr_fast.data.timebase import Timing


@dataclass(frozen=True)
class VideoAnnotations:
    segments: np.ndarray  # (N, 2) float64
    labels: np.ndarray  # (N,) int64 into Annotations.classes
    subset: str | None = None
    duration: float | None = None
    fps: float | None = None
    ambiguous: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # neither action nor background


@dataclass(frozen=True)
class Annotations:
    videos: dict[str, VideoAnnotations]
    classes: tuple[str, ...]
    class_ids: dict[str, int] = field(default_factory=dict)  # THUMOS-14's result files give these numbers
    other_videos: frozenset[str] = frozenset()  # in the file, but outside the chosen subset


@dataclass(frozen=True)
class Results:
    """Detections or proposals of many videos, one row each. A video with no rows still has its name here."""

    video_names: tuple[str, ...]
    classes: tuple[str, ...]
    videos: np.ndarray  # (N,) int64 into video_names
    segments: np.ndarray  # (N, 2) float64
    scores: np.ndarray  # (N,) float64
    labels: np.ndarray  # (N,) int64 into classes

    def scoring_at_least(self, score: float) -> "Results":
        columns = (self.videos, self.segments, self.scores, self.labels)
        return Results(self.video_names, self.classes, *(column[self.scores >= score] for column in columns))


@dataclass(frozen=True)
class Provenance:
    """What ``cbr extract`` stores beside the rows of a video."""

    timing: Timing
    duration: float
    encoder: dict[str, Any]  # JSON values from which the same encoder can be built again
    source: str | None = None  # SHA-256 of the video file
