"""Annotations and features in memory, whatever file they came from."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from cbr_fast.data.timebase import TimeBase, Timing

Layout = Literal["TD", "DT"]


@dataclass(frozen=True)
class VideoAnnotations:
    segments: np.ndarray  # (N, 2) float64
    labels: np.ndarray  # (N,) int64 into Annotations.classes
    subset: str | None = None
    duration: float | None = None
    fps: float | None = None
    ambiguous: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # neither action nor background
    attributes: dict[str, str] = field(default_factory=dict)  # its other fields, such as the subject


@dataclass(frozen=True)
class Annotations:
    videos: dict[str, VideoAnnotations]
    classes: tuple[str, ...]
    class_ids: dict[str, int] = field(default_factory=dict)  # THUMOS-14's result files give these numbers
    other_videos: frozenset[str] = frozenset()  # in the file, but outside the chosen subset


@dataclass(frozen=True)
class Provenance:
    """What ``cbr extract`` stores beside the rows of a video."""

    timing: Timing
    duration: float
    encoder: dict[str, Any]  # JSON values from which the same encoder can be built again
    source: str | None = None  # SHA-256 of the video file


@dataclass(frozen=True)
class FeatureKind:
    """What a set of features is. A model stores that of its training set, and holds new features to it."""

    width: int
    timing: Timing
    streams: tuple[str, ...] = ()  # in the order in which they are joined
    columns: tuple[str, ...] = ()  # the headings, if the features came from tables that have them
    encoder: dict[str, Any] | None = None  # if the features came from `cbr extract`
    layout: Layout = "TD"  # of the files


class FeatureRows(Protocol):
    """One video's (T, D) features: an array, a tensor, or a file that is read a range of rows at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


@dataclass(frozen=True)
class Recording:
    """One video's features with its clock."""

    name: str
    features: FeatureRows
    time_base: TimeBase
    duration: float  # seconds
