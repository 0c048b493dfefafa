"""Sorts arrays into streams (RGB, flow, ...) and puts those in the order in which they are joined."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from cbr_fast.data.features.discovery import STREAM_WORDS, Named
from cbr_fast.data.features.sources import StoredArray
from cbr_fast.data.messages import Problems, quoted, some_names
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

Streams = dict[str, dict[str, StoredArray]]  # stream -> video -> array; a stream with no name is ""

_SUFFIXED = re.compile(rf"(.+)[-_.]({'|'.join(STREAM_WORDS)})", re.IGNORECASE | re.DOTALL)


def sort_into_streams(places: dict[Path, Named], problems: Problems, wanted: Sequence[str] | None) -> Streams:
    """A stream is named by the end of each video's name, or else by the place that holds it."""
    names = {name for arrays in places.values() for name, _ in arrays}
    suffixed = {name: (match[1], match[2].lower()) for name in names if (match := _SUFFIXED.fullmatch(name))}
    if len({video for video, _ in suffixed.values()}) == len(suffixed):
        # No video has two streams, so "tree_pose" or "river_flow" may be just a name.
        words = {stream for _, stream in suffixed.values()}
        expected = words <= {"rgb", "flow"} if wanted is None else bool(wanted)
        extracted = any(array.provenance for arrays in places.values() for _, array in arrays)
        if extracted or not expected or len(suffixed) < len(names):
            suffixed = {}
    repeated = sum(len({name for name, _ in arrays}) for arrays in places.values()) > len(names)
    place_names = _name_places(list(places)) if repeated and not suffixed else {}
    streams: Streams = {}
    for place, arrays in places.items():
        for name, array in arrays:
            video, stream = suffixed.get(name, (name, place_names.get(place, "")))
            earlier = streams.setdefault(stream, {}).setdefault(video, array)
            if earlier is not array:
                problems.add(f"Video {quoted(video)} has features in both {earlier.path} and {array.path}.")
    return streams


def _name_places(places: list[Path]) -> dict[Path, str]:
    """Names that survive a move: "rgb" for ``i3d_rgb/val``, else the path below the common folder."""
    common = os.path.commonpath(places)
    paths = {place: place.relative_to(common).as_posix() for place in places}
    names = {}
    for place, path in paths.items():
        words = set(STREAM_WORDS).intersection(re.findall("[a-z]+", path.lower()))
        names[place] = words.pop() if len(words) == 1 else path
    return names if len(set(names.values())) > 1 else paths  # two kinds of RGB features, say


def order_streams(streams: Streams, wanted: Sequence[str] | None) -> Streams:
    if wanted and list(streams) == [""]:
        if len(wanted) > 1:
            logger.info("Taking these features as already joined, in the order %s.", some_names(wanted))
        return streams
    if wanted and len(wanted) == len(streams) and streams.keys().isdisjoint([*wanted, *STREAM_WORDS]):
        logger.info(
            "Taking %s as the model's streams %s, in that order.", some_names(streams), some_names(wanted)
        )
        return streams
    if wanted:
        if not streams.keys() >= set(wanted):
            raise InputError(
                f"The model was trained on the streams {some_names(wanted)}, but these features have "
                f"{some_names(streams)}. Name the folders, or the ends of the files' names, as in training."
            )
        return {stream: streams[stream] for stream in wanted}
    order = sorted(streams, key=STREAM_WORDS.index) if streams.keys() <= set(STREAM_WORDS) else list(streams)
    if len(order) > 1:
        logger.info("Joining the streams %s, in that order.", some_names(order))
    return {stream: streams[stream] for stream in order}
