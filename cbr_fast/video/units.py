"""Cuts a stream of frames into units (the paper's section 3.1), by time and never by counting frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Generic, TypeVar

from cbr_fast.data.timebase import TimeBase

Frame = TypeVar("Frame")
Picture = TypeVar("Picture")

# Matroska rounds timestamps to milliseconds. A sample on a frame's edge gets that frame in any container.
_EDGE_SECONDS = 0.001


class UnitCutter(Generic[Frame, Picture]):
    """Samples ``samples`` evenly spread moments of each unit's window; only frames shown then are prepared.

    A video has as many units as fit its duration best, and at least one.
    """

    def __init__(self, base: TimeBase, samples: int, prepare: Callable[[Frame], Picture]) -> None:
        self._base = base
        self._samples = samples
        self._prepare = prepare
        self.duration = 0.0  # of the frames seen so far

    def cut(self, frames: Iterable[tuple[Frame, float]]) -> Iterator[list[Picture]]:
        """``frames`` pairs each frame, of at least one, with the second at which it leaves the screen."""
        begun: deque[list[Picture]] = deque()  # more than one where windows overlap
        done = 0
        for frame, self.duration in frames:
            picture = cache(partial(self._prepare, frame))
            unit = done
            while self._has_passed(unit, 0):
                if unit - done == len(begun):
                    begun.append([])
                clip = begun[unit - done]
                while len(clip) < self._samples and self._has_passed(unit, len(clip)):
                    clip.append(picture())
                if unit == done and len(clip) == self._samples and self._fits(unit):
                    yield begun.popleft()
                    done += 1
                unit += 1
        while done == 0 or self._fits(done):  # past the end, the last frame stays on the screen
            clip = begun.popleft() if begun else []
            yield clip + [picture() for _ in range(self._samples - len(clip))]
            done += 1

    def _has_passed(self, unit: int, sample: int) -> bool:
        window = self._base.duration(1)
        moment = unit * self._base.step + window * (sample + 0.5) / self._samples
        return moment + _EDGE_SECONDS < self.duration

    def _fits(self, unit: int) -> bool:
        return self._base.duration(unit + 1) - self._base.step / 2 + _EDGE_SECONDS < self.duration
