"""Tells (T, D) from (D, T)."""

import logging
from collections import Counter
from collections.abc import Callable

from cbr_fast.data.features.sources import Layout, StoredArray
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

Videos = dict[str, tuple[StoredArray, ...]]  # the arrays of each video, one a stream
# Whether the videos could have these numbers of rows. None: they hold the actions, and no more can be told.
RowsFit = Callable[[dict[str, int]], bool | None]


def widths(parts: tuple[StoredArray, ...], layout: Layout) -> tuple[int, ...]:
    return tuple(part.oriented_shape(layout)[1] for part in parts)


def row_counts(parts: tuple[StoredArray, ...], layout: Layout) -> list[int]:
    return [part.oriented_shape(layout)[0] for part in parts]


def choose_layout(
    videos: Videos, width: int | None, rows_fit: RowsFit | None, usual: Layout | None
) -> Layout:
    """Weighs the evidence, strongest first, until one layout has more of it than the other."""
    undecided = [part for parts in videos.values() for part in parts if not part.rows_first]
    if all(part.shape == (1, 1) for part in undecided):
        return "TD"

    def fits(layout: Layout) -> bool | None:
        return (
            rows_fit({name: min(row_counts(parts, layout)) for name, parts in videos.items()})
            if rows_fit
            else False
        )

    def evidence(layout: Layout) -> tuple[int, ...]:
        found = Counter(widths(parts, layout) for parts in videos.values())
        fit = fits(layout)
        return (
            sum(count for video_widths, count in found.items() if sum(video_widths) == width),
            max(found.values()),
            # A long axis holds the actions at any rate, which must not turn a wrong --rate into (D, T).
            fit if fit is not None else fits("TD") is None,
            layout == usual,
        )

    rows_first, rows_last = evidence("TD"), evidence("DT")
    example = undecided[0]
    if rows_last > rows_first:
        logger.info("Reading features as (D, T): %s has %d rows of %d.", example.path, *example.shape[::-1])
        return "DT"
    # With the model's width on neither axis, the error to give is the one about widths.
    if rows_first > rows_last or (width is not None and rows_first[0] == 0):
        return "TD"
    if width is None and all(_looks_rows_first(*part.shape) for part in undecided):
        logger.info("Reading features as (T, D): %s has %d rows of %d.", example.path, *example.shape)
        return "TD"
    raise InputError(
        f"Cannot tell which axis of {example.path}, shaped {example.shape}, is time. "
        "Give --layout TD if it is the first, or --layout DT if it is the second."
    )


def _looks_rows_first(first: int, second: int) -> bool:
    """Whether nothing about a shape speaks against the usual layout. Encoders' widths are multiples of 64."""
    return second % 64 == 0 if (first % 64 == 0) != (second % 64 == 0) else first > second and first % 64 != 0
