"""Annotations and features in memory, whatever file they came from."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from cbr_fast.data.timebase import TimeBase, Timing

Layout = Literal["TD", "DT"]


@dataclass(frozen=True)
class VideoAnnotations:
    """One video's true actions.

    Attributes:
        segments: (N, 2) float64 starts and ends, in seconds.
        labels: (N,) int64 indices into ``Annotations.classes``.
        duration: the video's length in seconds, if the file gives it.
        ambiguous: (M, 2) float64 stretches, in seconds, that are neither action nor background.
        attributes: the video's other fields, such as its subject.
    """

    segments: np.ndarray
    labels: np.ndarray
    subset: str | None = None
    duration: float | None = None
    fps: float | None = None
    ambiguous: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Annotations:
    """The true actions of many videos, by their names.

    Attributes:
        class_ids: the files' own number for each class, which some results files give in place of its name.
        other_videos: those that are in the files, but outside the chosen subset.
    """

    videos: dict[str, VideoAnnotations]
    classes: tuple[str, ...]
    class_ids: dict[str, int] = field(default_factory=dict)
    other_videos: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Provenance:
    """What ``cbr extract`` stores beside the rows of a video.

    Attributes:
        duration: the video's length in seconds.
        encoder: JSON values from which the same encoder can be built again.
        source: the SHA-256 of the video file.
    """

    timing: Timing
    duration: float
    encoder: dict[str, Any]
    source: str | None = None


@dataclass(frozen=True)
class FeatureKind:
    """What a set of features is. A model stores that of its training set, and holds new features to it.

    Attributes:
        width: D, the number of values in a row.
        streams: their names, in the order in which they are joined.
        columns: the headings, if the features came from tables that have them.
        encoder: as in ``Provenance``, if the features came from ``cbr extract``.
        layout: whether the files hold (T, D) or (D, T).
    """

    width: int
    timing: Timing
    streams: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    encoder: dict[str, Any] | None = None
    layout: Layout = "TD"


class FeatureRows(Protocol):
    """One video's (T, D) features: an array, a tensor, or a file that is read a range of rows at a time."""

    @property
    def shape(self) -> tuple[int, ...]:
        """(T, D)."""

    def __getitem__(self, rows: slice, /) -> Any: ...


@dataclass(frozen=True)
class Recording:
    """One video's (T, D) features, with its clock and its duration in seconds."""

    name: str
    features: FeatureRows
    time_base: TimeBase
    duration: float
