"""From paths, or arrays in memory, to a ``FeatureSet``."""

import logging
import operator
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cbr_fast.data.features.binary import as_array
from cbr_fast.data.features.columns import match_columns
from cbr_fast.data.features.discovery import find_arrays
from cbr_fast.data.features.layout import RowsFit, Videos, choose_layout, oriented, widths
from cbr_fast.data.features.sources import FeatureSet, FeatureSource
from cbr_fast.data.features.stored import StoredArray
from cbr_fast.data.features.streams import Streams, find_streams, named_by_folder
from cbr_fast.data.messages import Problems, counted, quoted, some
from cbr_fast.data.paths import Paths, as_paths
from cbr_fast.data.records import Annotations, FeatureKind, Layout
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

# Streams may differ by this many rows, or this share of them. More, and their clocks are not the same.
MAX_TRIMMED_ROWS = 3
MAX_TRIMMED_SHARE = 0.05


class _Wanted(NamedTuple):
    """As much of a ``FeatureKind`` as is known."""

    width: int | None = None
    streams: Sequence[str] | None = None
    columns: Sequence[str] = ()
    layout: Layout | None = None


def open_features(
    inputs: Paths,
    *,
    layout: Layout | None = None,
    width: int | None = None,
    streams: Sequence[str] | None = None,
) -> FeatureSet:
    """Opens files and folders of features. Values are read later, by slicing each ``FeatureSource``.

    Args:
        layout: whether time is the first axis ("TD") or the second; by default it is told from the shapes.
        width: the model's width. It settles the layout, and any other width is an error.
        streams: the model's streams, in the order in which to join them.
    """
    problems = Problems()
    features = open_readable(inputs, problems, layout=layout, like=_Wanted(width, streams))
    problems.raise_any()
    return features


def open_readable(
    inputs: Paths,
    problems: Problems,
    *,
    layout: Layout | None,
    like: FeatureKind | _Wanted | None,
    rows_fit: RowsFit | None = None,
    footage: Collection[Path] = (),
    truth: Annotations | None = None,
) -> FeatureSet:
    """The videos that can be opened. What is wrong with the others goes to ``problems``, raised if none can.

    ``footage`` are files among the inputs that the caller reads itself. ``truth`` shows how videos are named.
    """
    if layout not in (None, "TD", "DT"):
        raise InputError(f"The layout must be 'TD' or 'DT', got {layout!r}.")
    like = like or _Wanted()
    with problems.gather():
        places = find_arrays(as_paths(inputs), problems, footage)
        whole_width = like.width if len(like.streams or ()) < 2 else None
        places = places and named_by_folder(places, truth, whole_width)
        streams = find_streams(places, like.streams, truth, problems) if places else {}
        streams, columns = _of_same_columns(streams, like, problems)
        names = sorted(set.intersection(*map(set, streams.values()))) if streams else []
        if videos := {name: tuple(arrays[name] for arrays in streams.values()) for name in names}:
            if layout == "DT" and all(part.rows_first for parts in videos.values() for part in parts):
                raise InputError(
                    "These files say themselves that time is their first axis: leave out `layout`."
                )
            layout = layout or choose_layout(videos, like.width, like.layout, rows_fit)
            if sources := _join(_of_one_width(oriented(videos, layout), like.width, problems), problems):
                first = next(iter(sources.values()))
                headings = _joined_headings(columns, first)
                return FeatureSet(sources, first.width, tuple(filter(None, streams)), layout, headings)
    raise problems.error() if problems else InputError("There are no features to read.")


def open_arrays(arrays: Mapping[str, Any], problems: Problems) -> FeatureSet:
    """As ``open_readable``, for (T, D) arrays or tensors by the names of their videos."""
    videos: Videos = {}
    for name, given in arrays.items():
        try:
            values = as_array(given)
        except (TypeError, ValueError):
            values = as_array(None)
        if values.ndim == 2 and values.size and values.dtype.kind in "fiub":
            videos[name] = (StoredArray(Path(name), values.shape, partial(operator.getitem, values)),)
        else:
            problems.add(
                f"The features of video {quoted(name)} must be real numbers of the shape (T, D), "
                f"got {values.dtype} of the shape {values.shape}."
            )
    if not videos:
        raise problems.error() if problems else InputError("No features were given.")
    sources = _join(_of_one_width(videos, None, problems), problems)
    return FeatureSet(sources, next(iter(sources.values())).width, (), "TD")


def _of_same_columns(
    streams: Streams, like: FeatureKind | _Wanted, problems: Problems
) -> tuple[Streams, dict[str, Sequence[str]]]:
    matched: Streams = {}
    columns: dict[str, Sequence[str]] = {}
    for stream, arrays in streams.items():
        prefix = f"{stream}: " if len(like.streams or ()) > 1 else ""
        trained = [name.removeprefix(prefix) for name in like.columns if name.startswith(prefix)]
        width = like.width if len(streams) == 1 else None
        matched[stream], columns[stream] = match_columns(arrays, trained, width, problems)
    return matched, columns


def _joined_headings(columns: dict[str, Sequence[str]], source: FeatureSource) -> tuple[str, ...]:
    """A heading for every column, after its stream's name if there are several, or none at all."""
    if len(columns) == 1 or not any(columns.values()):
        return tuple(next(iter(columns.values())))
    return tuple(
        f"{stream}: {heading}"
        for (stream, headings), width in zip(columns.items(), widths(source.parts), strict=True)
        for heading in headings or range(width)
    )


def _of_one_width(videos: Videos, width: int | None, problems: Problems) -> Videos:
    found = {name: widths(parts) for name, parts in videos.items()}
    usual = max(Counter(found.values()).items(), key=lambda item: (sum(item[0]) == width, item[1]))[0]
    if width is not None and sum(usual) != width:
        example = next(parts for name, parts in videos.items() if found[name] == usual)[0]
        raise InputError(
            f"The model takes features of width {width}, but these have width {sum(usual)} "
            f"({example.path} is shaped {example.stored_shape}). "
            "Use the encoder and the streams that it was trained on."
        )
    if odd := [
        f"{quoted(name)} has {'+'.join(map(str, own))}" for name, own in found.items() if own != usual
    ]:
        problems.add(f"Features must all have one width, here {'+'.join(map(str, usual))}, but {some(odd)}.")
    return {name: parts for name, parts in videos.items() if found[name] == usual}


def _join(videos: Videos, problems: Problems) -> dict[str, FeatureSource]:
    sources = {}
    trimmed, apart = [], []
    for name, parts in videos.items():
        counts = [part.shape[0] for part in parts]
        rows, longest = min(counts), max(counts)
        if longest - rows > max(MAX_TRIMMED_ROWS, MAX_TRIMMED_SHARE * longest):
            apart.append(f"{quoted(name)} has {rows} and {longest} rows")
            continue
        if longest > rows:
            trimmed.append(f"{quoted(name)} from {longest} to {rows} rows")
        sources[name] = FeatureSource(name, parts)
    if apart:
        problems.add(f"Streams must have the same rate to be joined, but {some(apart)}.")
    if trimmed:
        logger.info(
            "Trimmed %s to the shortest stream: %s.", counted(len(trimmed), "video"), some(trimmed, 3)
        )
    return sources
