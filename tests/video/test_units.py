import math

import numpy as np
import pytest

from cbr_fast.data.timebase import TimeBase, Timing
from cbr_fast.video.units import UnitCutter


def cut(ends, base, samples, prepare=int):
    return list(UnitCutter(base, samples, prepare).cut(enumerate(ends)))


@pytest.mark.parametrize(
    ("frames", "timing", "samples", "units"),
    [
        (20, Timing(rate=2), 1, [[2], [7], [12], [17]]),
        (12, Timing(rate=2), 1, [[2], [7]]),  # less than half a unit is left over
        (13, Timing(rate=2), 2, [[1, 3], [6, 8], [11, 12]]),
        (1, Timing(rate=1), 2, [[0, 0]]),
        (2, Timing(rate=20), 1, [[0], [0], [1], [1]]),
        (8, Timing(stride=2, window=4, fps=10), 4, [[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6, 7]]),
        (10, Timing(stride=4, window=2, fps=10), 2, [[0, 1], [4, 5], [8, 9]]),
    ],
)
def test_frames_of_each_unit_at_ten_frames_a_second(frames, timing, samples, units):
    assert cut(np.arange(1, frames + 1) / 10, timing.time_base(), samples) == units


@pytest.mark.parametrize("seed", range(50))
def test_streaming_agrees_with_looking_each_moment_up(seed):
    random = np.random.default_rng(seed)
    ends = np.cumsum(random.exponential(0.2, random.integers(1, 60)))
    step, window, samples = random.uniform(0.05, 1), random.uniform(0.05, 3), random.integers(1, 9)
    rows = max(1, math.floor((ends[-1] - 0.001 - window) / step + 1.5))
    moments = np.arange(rows)[:, None] * step + (np.arange(samples) + 0.5) / samples * window
    expected = np.searchsorted(ends, moments + 0.001).clip(max=len(ends) - 1)
    assert cut(ends, TimeBase(step, (window - step) / 2), samples) == expected.tolist()


def test_only_sampled_frames_are_prepared_and_each_once():
    prepared = []
    cut(np.arange(1, 41) / 10, Timing(stride=10, window=20, fps=10).time_base(), 2, prepared.append)
    assert prepared == [5, 15, 25, 35]


def test_a_unit_comes_out_before_later_frames_are_read():
    frames = iter([(index, (index + 1) / 10) for index in range(100)])
    assert next(UnitCutter(TimeBase(1.0), 1, int).cut(frames)) == [5]
    assert next(frames)[0] == 6
