"""Checks that the rows of features, their declared timing and the annotations describe the same videos."""

import logging
from dataclasses import dataclass
from statistics import median

import numpy as np

from cbr_fast.data.messages import counted, quoted, some
from cbr_fast.data.records import VideoAnnotations
from cbr_fast.data.timebase import TimeBase, Timing
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

TOLERANCE = 0.1
LABELLED_SHARE = 0.7  # labels that all stop before this share of their video point at too low a rate
SLACK_ROWS = 2  # extractors round and pad at the end, which is more than a tenth of a short video


@dataclass(frozen=True)
class Fit:
    """How well one video's number of rows suits its annotations."""

    name: str
    rows: int
    time_base: TimeBase
    truth: VideoAnnotations
    rate_is_known: bool = False  # from the features themselves

    @property
    def expected_rows(self) -> float:
        assert self.truth.duration is not None
        return max((self.truth.duration - 2 * self.time_base.offset) / self.time_base.step, 1)

    @property
    def is_off(self) -> bool:
        """Without a duration, all that can be told is that actions run well past the last row."""
        if self.truth.duration is None:
            needed = float(np.max(self.time_base.to_rows(self.truth.segments), initial=0))
            return needed - self.rows > max(TOLERANCE * self.rows, SLACK_ROWS) and self._actions_lost > 0
        return abs(self.rows - self.expected_rows) > max(TOLERANCE * self.expected_rows, SLACK_ROWS)

    @property
    def _actions_lost(self) -> int:
        return int((self.time_base.to_rows(self.truth.segments[:, 0]) >= self.rows).sum())

    def __str__(self) -> str:
        if self.truth.duration is None:
            return (
                f"{quoted(self.name)} has {self.rows} rows, which end at "
                f"{self.time_base.duration(self.rows):.6g} s, "
                f"but actions up to {self.truth.segments.max():.6g} s"
            )
        return (
            f"{quoted(self.name)} has {self.rows} rows, but about {self.expected_rows:.0f} were expected "
            f"for {self.truth.duration:.6g} s"
        )


def mostly_off(fits: list[Fit]) -> bool:
    """Whether the median video is off, which points at the timing rather than at single files."""
    judged = [fit for fit in fits if fit.truth.duration is not None or len(fit.truth.segments)]
    return 2 * sum(fit.is_off for fit in judged) > len(judged)


def check_fit(fits: list[Fit], timing: Timing, timing_name: str) -> None:
    off = [fit for fit in fits if fit.is_off]
    if mostly_off(fits):
        raise InputError(
            f"The timing does not fit the features of {len(off)} of {counted(len(fits), 'video')}: "
            f"{off[0]}. {_advice(off, timing, timing_name)}"
        )
    if off:
        logger.warning(
            "The rows of %s do not fit: %s.", counted(len(off), "video"), some(list(map(str, off)), 8, "; ")
        )
    reached = [
        fit.truth.segments.max() / fit.time_base.duration(fit.rows)
        for fit in fits
        if len(fit.truth.segments) and fit.truth.duration is None and not fit.rate_is_known
    ]
    early = sum(share < LABELLED_SHARE for share in reached)
    if early >= max(3, 0.9 * len(reached)):
        logger.warning(
            "The last third of %d of %s has no label: labels typically stop %.0f%% of the way through. "
            "If they should run to the end, the rows come faster than declared, so check %s.",
            early,
            counted(len(reached), "video"),
            100 * median(reached),
            timing_name,
        )


def _advice(off: list[Fit], timing: Timing, timing_name: str) -> str:
    timed = [(fit, fit.truth.duration) for fit in off if fit.truth.duration is not None]
    if not timed:
        return f"Check {timing_name}, and that the annotations are in seconds, or give their `time_unit`."
    if timing.stride is None:
        return f"The rows fit `rate={median(fit.rows / duration for fit, duration in timed):.3g}`."
    strides = []
    for fit, duration in timed:
        frames = duration * timing.stride / fit.time_base.step
        strides.append(
            (frames - timing.window) / max(fit.rows - 1, 1) if timing.window else frames / fit.rows
        )
    stride = median(strides)
    if abs(stride - round(stride)) < 0.03 * stride:
        stride = round(stride)
    return f"The rows fit `stride={stride:.3g}`."
