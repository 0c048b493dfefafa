"""A table's column of times or frame numbers, which says where each of its rows belongs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

RATE_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Clock:
    heading: str
    ticks: np.ndarray  # one for each row; NaN where the cell is empty
    tick_seconds: tuple[float, ...] = ()  # what one tick could be; nothing for a counter

    def row_order(self, path: Path, step_seconds: float, longest_gap: int) -> np.ndarray | None:
        """The stored row nearest to each step, or -1 if none is near. None if all rows are in place."""
        where = f"{path}: the column {quoted(self.heading)}"
        rows = np.flatnonzero(np.isfinite(self.ticks))
        ticks = self.ticks[rows]
        if len(ticks) < 2:
            return None
        apart = np.diff(ticks)
        if (stalls := apart < 0 if self.tick_seconds else apart <= 0).any():
            before, after = ticks[stalls.argmax() :][:2]
            raise InputError(
                f"{where} goes from {before:.15g} to {after:.15g}. Give each recording a file of its own, "
                "with one row for each moment, in order of time. If the column is a measurement, rename it."
            )
        if ticks[0] == ticks[-1]:
            return None
        ticks = ticks if apart.all() else _spread_ties(ticks)
        step = self._ticks_a_row(ticks, step_seconds, where)
        places = (ticks - max(ticks[0] - rows[0] * step, min(ticks[0], 0))) / step
        if len(rows) == len(self.ticks) and abs(places - rows).max() < 0.5:
            return None
        if (jumps := np.diff(places) > longest_gap + 1.5).any():
            before, after = places[jumps.argmax() :][:2] * step_seconds
            raise InputError(
                f"{where} jumps from {before:.6g} s to {after:.6g} s, and gaps of over {longest_gap} rows "
                "are not bridged. Fill in the missing rows, or cut the recording in two there."
            )
        wanted = np.arange(round(places[-1]) + 1)
        nearest = np.searchsorted((places[:-1] + places[1:]) / 2, wanted)
        order = np.where(np.abs(places[nearest] - wanted) < 0.75, rows[nearest], -1)
        return None if np.array_equal(order, np.arange(len(self.ticks))) else order

    @property
    def starts_late(self) -> bool:
        """Whether it starts after zero, yet so soon that labels could count from its zero."""
        ticks = self.ticks[np.isfinite(self.ticks)]
        return len(ticks) > 2 and ticks[2] - ticks[0] < ticks[0] < 100 * (ticks[-1] - ticks[0])

    def _ticks_a_row(self, ticks: np.ndarray, step_seconds: float, where: str) -> float:
        # Neighbours are not misled by dropped rows, nor rows far apart by jitter and rounding.
        lags = 1, max(min(16, len(ticks) // 4), 1)
        every = len(ticks) // 2**14 | 1  # a sample will do; at an odd stride, in case steps alternate
        steps = [float(np.median(ticks[lag::every] - ticks[:-lag:every])) / lag for lag in lags]
        if not self.tick_seconds:  # a counter sets its own pace
            apart = np.diff(ticks)
            return float(apart[apart < 1.5 * steps[0]].mean())
        unit = min(self.tick_seconds, key=lambda unit: abs(np.log(steps[1] * unit / step_seconds)))
        if all(abs(step * unit / step_seconds - 1) > RATE_TOLERANCE for step in steps):
            rate = 1 / (steps[1] * unit)
            raise InputError(
                f"{where} shows {rate:.4g} rows a second, not {1 / step_seconds:.4g}. "
                f"Give `rate={rate:.4g}`, or head the column 'frame' if it does not hold times."
            )
        return step_seconds / unit


def _spread_ties(ticks: np.ndarray) -> np.ndarray:
    """Rows that share a tick of a coarse clock are spaced evenly up to the next."""
    distinct, firsts = np.unique(ticks, return_index=True)
    if len(distinct) > 2:  # the recording may have begun at any moment of its first tick
        distinct, firsts = distinct[1:], firsts[1:]
    rows = np.arange(len(ticks))
    step = np.median(np.diff(distinct) / np.diff(firsts))
    return np.interp(rows, firsts, distinct) + (rows - rows.clip(firsts[0], firsts[-1])) * step
