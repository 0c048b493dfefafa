"""Tells (T, D) from (D, T)."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from cbr_fast.data.features.stored import StoredArray
from cbr_fast.data.records import Layout
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

FEWEST_ROWS = 16  # where nothing else tells, a second axis shorter than this is not time

Videos = dict[str, tuple[StoredArray, ...]]  # the arrays of each video, one a stream
# Whether the videos could have these numbers of rows. None: they hold the actions, and no more can be told.
RowsFit = Callable[[dict[str, int]], bool | None]


def widths(parts: tuple[StoredArray, ...]) -> tuple[int, ...]:
    return tuple(part.shape[1] for part in parts)


def oriented(videos: Videos, layout: Layout) -> Videos:
    def turned(part: StoredArray) -> StoredArray:
        return part if part.rows_first else replace(part, transposed=True)

    return videos if layout == "TD" else {name: tuple(map(turned, parts)) for name, parts in videos.items()}


def choose_layout(
    videos: Videos, width: int | None, usual: Layout | None, rows_fit: RowsFit | None
) -> Layout:
    """The first evidence that tells the layouts apart decides. ``width`` and ``usual`` are the model's."""
    undecided = [part for parts in videos.values() for part in parts if not part.rows_first]
    if all(part.shape == (1, 1) for part in undecided):
        return "TD"
    example, both = undecided[0], (videos, oriented(videos, "DT"))

    def chosen(rows_first: bool) -> Layout:
        if not rows_first:
            logger.info(
                "Reading features as (D, T): %s has %d rows of %d.", example.path, *example.shape[::-1]
            )
        return "TD" if rows_first else "DT"

    if width is not None:
        first, last = (sum(sum(widths(parts)) == width for parts in each.values()) for each in both)
        return chosen(first > last if first != last else usual != "DT" or not first)
    first, last = (max(Counter(map(widths, each.values())).values()) for each in both)
    if first != last:
        return chosen(first > last)
    rows = [{name: min(part.shape[0] for part in parts) for name, parts in each.items()} for each in both]
    first_fits, last_fits = map(rows_fit, rows) if rows_fit else (None, None)
    # A long axis holds the actions at any rate, so only durations can speak for (D, T).
    if (first_fits is False and last_fits) or (first_fits is not False and last_fits is False):
        return chosen(first_fits is not False)
    if all(part.shape[1] < min(FEWEST_ROWS, part.shape[0]) for part in undecided):
        return "TD"
    misfit = " With time first, the timing does not fit the annotations." if first_fits is False else ""
    raise InputError(
        f"Cannot tell which axis of {example.path}, shaped {example.shape}, is time. "
        f'Give `layout="TD"` if it is the first, or `layout="DT"` if it is the second.{misfit}'
    )
