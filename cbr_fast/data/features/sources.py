"""One video's features, read a range of rows at a time."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from tqdm import tqdm

from cbr_fast.data.features.binary import as_array
from cbr_fast.data.features.stored import StoredArray
from cbr_fast.data.messages import Problems, counted, quoted, some
from cbr_fast.data.records import FeatureRows, Layout, Provenance
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

ALWAYS_BRIDGED_ROWS = 2
_VALUES_AT_ONCE = 2**22
_FINITE = "Features must be finite in float32, but {}."
_NO_LONG_GAP = (
    "Only short gaps are bridged, but {}. Fill the gaps, as pandas' interpolate(limit_direction='both') "
    "does; removing their rows would shift later times."
)


class _BadValue(InputError):
    """A fault that breaks a rule, so that one sentence can name those of many videos."""

    def __str__(self) -> str:
        rule, fault = self.args
        return rule.format(fault)


def _bounds(rows: slice, count: int) -> tuple[int, int]:
    if not isinstance(rows, slice) or rows.step not in (None, 1):
        raise TypeError(f"Features are read by a range of rows, as in features[10:20], got {rows!r}.")
    start, stop, _ = rows.indices(count)
    return start, max(start, stop)


@dataclass(eq=False)
class FeatureSource:
    """``source[a:b]`` reads those rows and no others. Only the latest files of many arrays stay open.

    Values come in the stored float type, or as float32, and are finite: a short run of missing values (NaN)
    is bridged by a straight line, and anything else is an ``InputError`` that names the video and the row.
    """

    name: str
    parts: tuple[StoredArray, ...] = field(repr=False)  # one for each stream
    longest_gap: int = ALWAYS_BRIDGED_ROWS
    _bridged: int | None = field(default=None, init=False, repr=False)  # rows, once all have been checked

    @cached_property
    def rows(self) -> int:
        """T, which is that of the shortest stream."""
        return min(part.shape[0] for part in self.parts)

    @cached_property
    def width(self) -> int:
        """D, which is the sum over the streams."""
        return sum(part.shape[1] for part in self.parts)

    @property
    def shape(self) -> tuple[int, int]:
        """(T, D)."""
        return self.rows, self.width

    @property
    def provenance(self) -> Provenance | None:
        """How the first stream that came from ``cbr extract`` was made."""
        return next((part.provenance for part in self.parts if part.provenance), None)

    @property
    def is_timed(self) -> bool:
        """Whether a column of times says how far apart its rows are."""
        return any(part.clock and part.clock.tick_seconds for part in self.parts)

    def __getitem__(self, rows: slice) -> np.ndarray:
        values, bridged = self._finite(*_bounds(rows, self.rows))
        if self._bridged is None and len(values) == self.rows:
            self._bridged = bridged
            _note_gaps({self.name: bridged})
        elif self._bridged is None and bridged:
            _note_gaps({self.name: self.check()})
        return values

    def read(self) -> np.ndarray:
        """All the rows, as (T, D)."""
        return self[:]

    def check(self) -> int:
        """Goes through every row, and gives the number of those that had values to bridge."""
        step = max(_VALUES_AT_ONCE // self.width, 1)
        starts = range(0, self.rows, step)
        self._bridged = sum(self._finite(start, min(start + step, self.rows))[1] for start in starts)
        return self._bridged

    def _joined(self, start: int, stop: int) -> np.ndarray:
        streams = [part.read(start, stop) for part in self.parts]
        return streams[0] if len(streams) == 1 else np.concatenate(streams, axis=1)

    def _finite(self, start: int, stop: int) -> tuple[np.ndarray, int]:
        values = self._joined(start, stop) if start < stop else self._joined(0, 1)[:0]
        if self._bridged == 0 or _in_float32(values).all():
            return values, 0
        return self._with_gaps_bridged(values, start, stop)

    def _with_gaps_bridged(self, values: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, int]:
        # With this margin a gap shows its two ends, or that it is too long, wherever the range cuts it.
        video, longest = f"video {quoted(self.name)}", self.longest_gap
        first, last = max(start - longest, 0), min(stop + longest, self.rows)
        values = values if (first, last) == (start, stop) else self._joined(first, last)
        rows, columns = np.divmod(np.flatnonzero(~_in_float32(values)), self.width)
        if (infinite := ~np.isnan(values[rows, columns])).any():
            row, column = rows[infinite][0], columns[infinite][0]
            raise _BadValue(_FINITE, f"{video} has {values[row, column]} at row {first + row}")
        by_column = np.argsort(columns, kind="stable")
        for each in np.split(by_column, np.flatnonzero(np.diff(columns[by_column])) + 1):
            gaps, column = rows[each], columns[each[0]]
            too_long = gaps[longest:] - gaps[:-longest] == longest
            if too_long.any() or len(gaps) == self.rows:
                row = max(first + gaps[too_long.argmax()], start) if too_long.any() else start
                length = f"over {longest}" if too_long.any() else "all its"
                fault = f"{video} has nan at row {row}, column {column}, in a gap of {length} rows"
                raise _BadValue(_NO_LONG_GAP, fault)
            beside = np.sort(np.r_[gaps - 1, gaps + 1]).clip(0, len(values) - 1)
            known = beside[~np.isnan(values[beside, column])]
            values[gaps, column] = np.interp(gaps, known, values[known, column])
        inside = rows[(start <= first + rows) & (first + rows < stop)]
        return values[start - first : stop - first], int(np.count_nonzero(np.diff(inside))) + 1


def _in_float32(values: np.ndarray) -> np.ndarray:
    return np.abs(values) <= np.finfo(np.float32).max if values.dtype == np.float64 else np.isfinite(values)


def check_values(sources: Collection[FeatureSource], problems: Problems) -> None:
    """Finds now whatever reading the rows would raise later."""
    bridged, faults = {}, defaultdict(list)
    for source in tqdm(sources, "checking", unit="video", disable=None, leave=False, delay=1):
        with problems.gather():
            try:
                bridged[source.name] = source.check()
            except _BadValue as error:
                faults[error.args[0]].append(error.args[1])
    for rule, broken in faults.items():
        problems.add(rule.format(some(broken, 20)))
    _note_gaps(bridged)


def _note_gaps(bridged_rows: dict[str, int]) -> None:
    if videos := [f"{count} in {quoted(name)}" for name, count in bridged_rows.items() if count]:
        total = counted(sum(bridged_rows.values()), "row")
        logger.warning("Bridged the missing values of %s from their neighbours: %s.", total, some(videos))


@dataclass(frozen=True)
class Resampled:
    """Features at another rate: rows are averaged to make fewer, and interpolated to make more."""

    source: FeatureRows
    ratio: float  # rows of the source in one row

    @property
    def shape(self) -> tuple[int, int]:
        rows, width = self.source.shape
        return max(round(rows / self.ratio), min(rows, 1)), width

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop = _bounds(rows, self.shape[0])
        values = np.empty((stop - start, self.shape[1]), np.float32)
        step = max(int(_VALUES_AT_ONCE / self.shape[1] / max(self.ratio, 1)), 1)
        for first in range(start, stop, step):
            values[first - start :][:step] = self._means(np.arange(first, min(first + step, stop)))
        return values

    def _means(self, rows: np.ndarray) -> np.ndarray:
        # The mean over a span of one source row is the straight line between its two neighbours.
        span, count = max(self.ratio, 1), self.source.shape[0]
        bounds = ((rows + 0.5) * self.ratio + np.array([[-span / 2], [span / 2]])).clip(0, count)
        sources = bounds[0, :, None].astype(np.int64) + np.arange(min(math.ceil(span) + 1, count))
        lows, highs = bounds[..., None]
        weights = (np.minimum(sources + 1, highs) - np.maximum(sources, lows)).clip(0) / (highs - lows)
        first, sources = int(sources[0, 0]), np.minimum(sources, np.ceil(highs).astype(np.int64) - 1)
        values = as_array(self.source[first : int(sources[-1, -1]) + 1])
        return (weights[:, None] @ values[sources - first])[:, 0]  # in float64, so that a constant stays one


@dataclass(frozen=True)
class FeatureSet:
    """Each video's (T, ``width``) features, by its name."""

    videos: dict[str, FeatureSource]
    width: int
    streams: tuple[str, ...]  # in the order in which they are joined; empty if the files name none
    layout: Layout
    columns: tuple[str, ...] = ()  # the headings, if the files have any
