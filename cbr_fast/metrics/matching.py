"""The array layer: matching on integer video and class ids, with no names and no files.

Among equal scores the lower video id ranks first, then the earlier start, then the earlier end.
Under ``thumos14`` it is the lower video id, then the earlier row, as in the challenge's kit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cbr_fast import _C
from cbr_fast.errors import InputError

PROTOCOLS = ("activitynet", "thumos14")
UNMATCHED, IGNORED, NEVER_REACHED = _C.UNMATCHED, _C.IGNORED, _C.NEVER_REACHED


class Rows:
    """Checked columns of detections or truths. Labels and scores that are left out are all zero."""

    def __init__(
        self,
        videos: ArrayLike,
        segments: ArrayLike,
        labels: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        *,
        name: str = "detections",
    ) -> None:
        self.segments = np.asarray(segments, dtype=np.float64)
        if self.segments.shape == (0,):
            self.segments = self.segments.reshape(0, 2)
        if self.segments.ndim != 2 or self.segments.shape[1] != 2:
            raise InputError(f"The {name} need segments of shape (N, 2), got {self.segments.shape}.")
        self.videos = self._column(videos, np.int64, f"video ids of the {name}")
        self.labels = self._column(labels, np.int64, f"labels of the {name}")
        self.scores = self._column(scores, np.float64, f"scores of the {name}")
        if not (np.isfinite(self.segments).all() and np.isfinite(self.scores).all()):
            row = np.argmin(np.isfinite(self.segments).all(axis=1) & np.isfinite(self.scores))
            score = "" if scores is None else f", score {self.scores[row]}"
            raise InputError(f"Row {row} of the {name} is not finite: {self.segments[row].tolist()}{score}.")

    def _column(self, values: ArrayLike | None, dtype: type, name: str) -> np.ndarray:
        if values is None:
            return np.zeros(len(self), dtype)
        given = np.asarray(values)
        if given.shape != (len(self),):
            raise InputError(f"The {name} must have shape ({len(self)},), got {given.shape}.")
        if dtype is np.int64 and given.dtype.kind == "f" and not (given == np.floor(given)).all():
            raise InputError(f"The {name} must be whole numbers, got {given[given != np.floor(given)][0]}.")
        return given.astype(dtype, copy=False)

    def __len__(self) -> int:
        return len(self.segments)

    def select(self, chosen: np.ndarray) -> "Rows":
        """The rows that a mask or a list of indices picks."""
        return Rows(self.videos[chosen], self.segments[chosen], self.labels[chosen], self.scores[chosen])

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        """Contiguous and aligned, as the core takes them."""
        parts = self.videos, self.labels, self.segments, self.scores
        return tuple(np.require(part, requirements=("C", "A")) for part in parts)

    @property
    def reversed_count(self) -> int:
        return int(np.count_nonzero(self.segments[:, 1] < self.segments[:, 0]))


@dataclass(frozen=True)
class Matching:
    average_precision: np.ndarray  # (thresholds, classes); NaN for a class with no truth
    matches: np.ndarray  # (thresholds, detections): a row of the truths, UNMATCHED or IGNORED
    order: np.ndarray  # (detections,) rows by class, then best first


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"There is no protocol {protocol!r}. Choose {' or '.join(PROTOCOLS)}.")


def checked_thresholds(thresholds: Sequence[float]) -> tuple[float, ...]:
    """The distinct thresholds, in the order given. Zero is refused, as disjoint segments would match."""
    distinct = tuple(dict.fromkeys(map(float, thresholds)))
    if not distinct or not all(0 < threshold <= 1 for threshold in distinct):
        raise InputError(f"tIoU thresholds must be above 0 and at most 1, such as 0.5; got {list(distinct)}.")
    return distinct


def match_detections(
    detections: Rows,
    truths: Rows,
    thresholds: ArrayLike,
    class_count: int,
    protocol: str = "activitynet",
    ambiguous: Rows | None = None,
) -> Matching:
    """Matches one to one within each class and video. Labels are in ``range(class_count)``."""
    check_protocol(protocol)
    ambiguous = ambiguous or Rows([], [])
    if protocol == "thumos14":
        detections = _without_ties(detections)
    levels = np.array(thresholds, dtype=np.float64).ravel()
    average_precision = np.empty((len(levels), class_count))
    matches = np.empty((len(levels), len(detections)), np.int64)
    order = np.empty(len(detections), np.int64)
    columns = detections.columns, truths.columns, ambiguous.columns
    _C.cpu.match_detections(*columns, levels, protocol == "thumos14", average_precision, matches, order)
    return Matching(average_precision, matches, order)


def _without_ties(detections: Rows) -> Rows:
    """Scores become ranks, in which equal scores go by video and then keep the order of their rows."""
    ranks = np.argsort(np.lexsort((detections.videos, -detections.scores)))
    return Rows(detections.videos, detections.segments, detections.labels, -ranks)


def first_hit_ranks(detections: Rows, truths: Rows, thresholds: ArrayLike) -> np.ndarray:
    """(thresholds, truths): the rank of the best-scored detection with tIoU at or above the threshold.

    Ranks count from 0 within the truth's class and video, so ``ranks < k`` is "recalled by the top k".
    A truth that no detection reaches gets ``NEVER_REACHED``, the largest int64.
    """
    levels = np.array(thresholds, dtype=np.float64).ravel()
    ranks = np.empty((len(levels), len(truths)), np.int64)
    _C.cpu.first_hit_ranks(detections.columns, truths.columns, levels, ranks)
    return ranks
