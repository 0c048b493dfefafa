"""Sorts arrays into streams (RGB, flow, ...) and puts those in the order in which they are joined."""

import logging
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


def sort_into_streams(places: dict[Path, Named], problems: Problems) -> Streams:
    """A stream is named by the end of each video's name, or else by the place that holds it."""
    names = {name for arrays in places.values() for name, _ in arrays}
    suffixed = {name: (match[1], match[2].lower()) for name in names if (match := _SUFFIXED.fullmatch(name))}
    if len(suffixed) < len(names) and len({video for video, _ in suffixed.values()}) == len(suffixed):
        suffixed = {}  # "river_flow" among other videos is just a name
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
    """Names that survive a move: "rgb" for ``train/i3d_rgb``, else the last part in which the paths differ."""
    depth = next(n for n in range(1, len(places[0].parts) + 2) if len({p.parts[-n:] for p in places}) > 1)
    names = {}
    for place in places:
        part = place.parts[-min(depth, len(place.parts))]
        words = [
            word
            for word in STREAM_WORDS
            if word in re.findall("[a-z]+", "/".join(place.parts[-depth:]).lower())
        ]
        names[place] = words[0] if len(words) == 1 else part
    if len(set(names.values())) == 1:  # two kinds of RGB features, say
        return {place: "/".join(place.parts[-depth:]) for place in places}
    return names


def order_streams(streams: Streams, wanted: Sequence[str] | None) -> Streams:
    if wanted and list(streams) == [""]:
        if len(wanted) > 1:
            logger.info("Taking these features as already joined, in the order %s.", some_names(wanted))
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
