"""The rule that turns ranked candidates into a final answer, and fitting it to labelled videos."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

_MOSTLY = 0.5  # an event may lie under better ones by at most this share of its length
_RARE = 0.02  # labels that lie under others less often than this are slips
_COUNT_TOLERANCE = 0.1

Rivals = Literal["all", "same class", "none"]


class EventRule(Struct, frozen=True):
    """A candidate is an event if it scores ``threshold`` or more, and lies mostly clear of better events.

    ``rivals`` says which events it must be clear of.
    """

    threshold: Annotated[float, Meta(ge=0, le=1)]
    rivals: Rivals = "none"

    def mark(self, segments: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Which of one video's candidates are events. The earlier of two rivals counts as the better."""
        is_event = scores >= self.threshold
        if self.rivals != "none":
            is_event[is_event] = _are_clear(segments[is_event], labels[is_event], self.rivals)
        return is_event

    def describe(self) -> str:
        overlaps = {
            "all": "no event lies mostly under others",
            "same class": "no event lies mostly under others of its class",
            "none": "events may overlap",
        }
        return f"{self.threshold:.3f}; {overlaps[self.rivals]}"


UNFITTED = EventRule(0.4)


def _are_clear(segments: np.ndarray, labels: np.ndarray, rivals: Rivals) -> np.ndarray:
    """Goes down the ranking, and compares each segment with the clear ones that may reach it."""
    by_start: defaultdict[int, list[list[float]]] = defaultdict(list)
    longest: defaultdict[int, float] = defaultdict(float)
    groups = labels.tolist() if rivals == "same class" else repeat(0)
    is_clear = []
    for (start, end), group in zip(segments.tolist(), groups, strict=False):
        clear, covered = by_start[group], 0.0
        for other_start, other_end in clear[bisect(clear, [start - longest[group]]) : bisect(clear, [end])]:
            if other_end > start:
                covered += min(end, other_end) - max(start, other_start)
        is_clear.append(covered <= _MOSTLY * (end - start))
        if is_clear[-1]:
            insort(clear, [start, end])
            longest[group] = max(longest[group], end - start)
    return np.array(is_clear, dtype=bool)


def fit_rivals(segments: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> Rivals:
    """The widest rivalry that each video's true actions keep to."""
    options: tuple[Rivals, ...] = ("all", "same class")
    for rivals in options:
        are_clear = []
        for own_segments, own_labels in zip(segments, labels, strict=True):
            longest_first = (own_segments[:, 0] - own_segments[:, 1]).argsort(kind="stable")
            are_clear.append(_are_clear(own_segments[longest_first], own_labels[longest_first], rivals))
        if 1 - np.concatenate(are_clear).mean() <= _RARE:
            return rivals
    return "none"


def fit_threshold(scores: np.ndarray, true_count: int, least: float) -> float:
    """The middle of the thresholds at which about ``true_count`` of the ``scores`` pass.

    A model that knows its training videos by heart scores them near 1 or near 0. The threshold at which
    the count is exact may then lie at the top of that gap, where it would miss most unseen actions.
    """
    ranked = np.append(np.sort(scores)[::-1], least)
    fewest = max(round(true_count * (1 - _COUNT_TOLERANCE)), 1)
    most = round(true_count * (1 + _COUNT_TOLERANCE))
    return float(ranked.take([fewest - 1, most], mode="clip").mean())
