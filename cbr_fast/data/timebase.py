"""Conversion between rows of features and seconds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cbr_fast.errors import InputError


@dataclass(frozen=True)
class TimeBase:
    """One video's clock: ``seconds = offset + rows * step``, where row k covers ``[k, k + 1)``."""

    step: float
    offset: float = 0.0

    def to_seconds(self, rows: np.ndarray) -> np.ndarray:
        """Places in rows, of any shape, as float64 seconds."""
        return self.offset + np.asarray(rows, dtype=np.float64) * self.step

    def to_rows(self, seconds: np.ndarray) -> np.ndarray:
        """Seconds, of any shape, as float64 places in rows."""
        return (np.asarray(seconds, dtype=np.float64) - self.offset) / self.step

    def duration(self, rows: int) -> float:
        """Seconds of video that ``rows`` rows were made from; the last row overhangs as the first does."""
        return rows * self.step + 2 * self.offset


@dataclass(frozen=True)
class Timing:
    """How rows were cut from videos: ``rate`` rows a second, or ``window`` frames every ``stride`` frames.

    ``rows_per_video`` is for features that were rescaled to one length, whatever each video's duration.

    Examples:
        A row stands for the ``stride`` frames in the middle of its window, so row 0 covers frames 4 to 12.

        >>> Timing(stride=8, window=16, fps=32).time_base().to_seconds(np.array([0, 1])).tolist()
        [0.125, 0.375]
    """

    rate: float | None = None
    stride: float | None = None
    window: float | None = None
    fps: float | None = None
    rows_per_video: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (math.isfinite(value) and value > 0):
                raise InputError(f"The {name} must be a positive number, got {value}.")
        if [self.rate, self.stride, self.rows_per_video].count(None) != 2:
            raise InputError("Give either a rate (rows a second) or a stride (frames between rows).")
        if self.stride is None and (self.window is not None or self.fps is not None):
            raise InputError("A window and an fps count frames, so they go with a stride, not with a rate.")

    def __str__(self) -> str:
        given = (f"{name} {value:g}" for name, value in vars(self).items() if value is not None)
        return f"{self.rows_per_video} rows a video" if self.rows_per_video else ", ".join(given)

    def flags(self) -> str:
        """As it would be typed on the command line, if it can be."""
        return str(self) if self.rows_per_video else "--" + str(self).replace(", ", " --")

    def at_fps(self, fps: float | None) -> "Timing":
        """This timing with its frames counted at ``fps``, if one is given and it counts frames at all."""
        return self if fps is None or self.stride is None else replace(self, fps=fps)

    def time_base(self, video_fps: float | None = None) -> TimeBase:
        """The clock of one video. ``video_fps`` is used when the timing has no ``fps`` of its own."""
        if self.rate is not None:
            return TimeBase(1 / self.rate)
        if self.stride is None:
            raise InputError(
                f"The model's features were rescaled to {self}, so times depend on each video's duration. "
                "Give `annotations` that hold the durations."
            )
        fps = self.fps or video_fps
        if fps is None:
            raise InputError(
                f"Rows are {self.stride:g} frames apart, but the frame rate is unknown. "
                "Give the fps, or annotations that hold each video's."
            )
        window = self.window or self.stride
        return TimeBase(self.stride / fps, (window - self.stride) / (2 * fps))
