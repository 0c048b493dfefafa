"""From paths to a ``FeatureSet``."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cbr_fast.data.features.discovery import find_arrays
from cbr_fast.data.features.layout import RowsFit, Videos, choose_layout, row_counts, widths
from cbr_fast.data.features.sources import FeatureSet, FeatureSource, Layout
from cbr_fast.data.features.streams import Streams, order_streams, sort_into_streams
from cbr_fast.data.messages import Problems, counted, quoted, some, some_names
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

# Streams may differ by this many rows, or this share of them. More, and their clocks are not the same.
MAX_TRIMMED_ROWS = 3
MAX_TRIMMED_SHARE = 0.05


def open_features(
    inputs: str | Path | Sequence[str | Path],
    *,
    layout: Layout | None = None,
    width: int | None = None,
    streams: Sequence[str] | None = None,
) -> FeatureSet:
    """Opens files and folders of features. Values are read one video at a time, by ``FeatureSource.read``.

    Args:
        layout: whether time is the first axis ("TD") or the second; by default it is told from the shapes.
        width: the model's width. It settles the layout, and any other width is an error.
        streams: the model's streams, in the order in which to join them.
    """
    problems = Problems()
    features = open_readable(inputs, problems, layout=layout, width=width, streams=streams)
    if features is None:
        raise problems.error()
    problems.raise_any()
    return features


def open_readable(
    inputs: str | Path | Sequence[str | Path],
    problems: Problems,
    *,
    layout: Layout | None,
    width: int | None = None,
    streams: Sequence[str] | None = None,
    rows_fit: RowsFit | None = None,
    usual_layout: Layout | None = None,
) -> FeatureSet | None:
    """The videos that can be opened, if any. What is wrong with the others goes to ``problems``."""
    if layout not in (None, "TD", "DT"):
        raise InputError(f"The layout must be 'TD' or 'DT', got {layout!r}.")
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    found = sort_into_streams(find_arrays(paths, problems), problems, streams)
    with problems.gather():
        found = order_streams(found, streams) if found else found
        if videos := _complete_videos(found, problems):
            if layout == "DT" and all(part.rows_first for parts in videos.values() for part in parts):
                raise InputError(
                    "These files say themselves that time is their first axis: leave out --layout DT."
                )
            layout = layout or choose_layout(videos, width, rows_fit, usual_layout)
            if sources := _join(_of_one_width(videos, layout, width, problems), layout, problems):
                return FeatureSet(
                    sources, next(iter(sources.values())).width, tuple(filter(None, found)), layout
                )
    if not problems:
        problems.add("No feature files were given.")
    return None


def _complete_videos(streams: Streams, problems: Problems) -> Videos:
    names = sorted({name for videos in streams.values() for name in videos})
    for stream, videos in streams.items():
        if stream and (missing := [name for name in names if name not in videos]):
            problems.add(f"The stream {quoted(stream)} is missing for {some_names(missing)}.")
    return {
        name: tuple(videos[name] for videos in streams.values())
        for name in names
        if all(name in videos for videos in streams.values())
    }


def _of_one_width(videos: Videos, layout: Layout, width: int | None, problems: Problems) -> Videos:
    found = {name: widths(parts, layout) for name, parts in videos.items()}
    usual = max(Counter(found.values()).items(), key=lambda item: (sum(item[0]) == width, item[1]))[0]
    if width is not None and sum(usual) != width:
        example = next(parts for name, parts in videos.items() if found[name] == usual)[0]
        raise InputError(
            f"The model takes features of width {width}, but these have width {sum(usual)} "
            f"({example.path} is shaped {example.shape}). "
            "Use the encoder and the streams that it was trained on."
        )
    if odd := [
        f"{quoted(name)} has {'+'.join(map(str, own))}" for name, own in found.items() if own != usual
    ]:
        problems.add(f"Features must all have one width, here {'+'.join(map(str, usual))}, but {some(odd)}.")
    return {name: parts for name, parts in videos.items() if found[name] == usual}


def _join(videos: Videos, layout: Layout, problems: Problems) -> dict[str, FeatureSource]:
    sources = {}
    trimmed, apart = [], []
    for name, parts in videos.items():
        counts = row_counts(parts, layout)
        rows, longest = min(counts), max(counts)
        if longest - rows > max(MAX_TRIMMED_ROWS, MAX_TRIMMED_SHARE * longest):
            apart.append(f"{quoted(name)} has {rows} and {longest} rows")
            continue
        if longest > rows:
            trimmed.append(f"{quoted(name)} from {longest} to {rows} rows")
        provenance = parts[0].provenance if len(parts) == 1 else None  # no one encoder makes joined streams
        sources[name] = FeatureSource(name, rows, sum(widths(parts, layout)), provenance, parts, layout)
    if apart:
        problems.add(f"Streams must have the same rate to be joined, but {some(apart)}.")
    if trimmed:
        logger.info(
            "Trimmed %s to the shortest stream: %s.", counted(len(trimmed), "video"), some(trimmed, 3)
        )
    return sources
