"""Sorts arrays into streams (RGB, flow, ...) and puts those in the order in which they are joined."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from cbr_fast.data.features.discovery import EXTRACTORS, STREAM_WORDS, Named
from cbr_fast.data.features.stored import StoredArray
from cbr_fast.data.messages import Problems, quoted, some_names
from cbr_fast.data.names import pair_videos
from cbr_fast.data.records import Annotations
from cbr_fast.data.subsets import SUBSET_WORDS
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

Places = dict[Path, Named]
Streams = dict[str, dict[str, StoredArray]]  # stream -> video -> array; a stream with no name is ""

_SUFFIXED = re.compile(rf"(.+)[-_.]({'|'.join(STREAM_WORDS + EXTRACTORS)})", re.IGNORECASE | re.DOTALL)


def named_by_folder(places: Places, truth: Annotations | None, width: int | None) -> Places:
    """Names videos as in "Subject 1/13", if folders hold different videos, and not streams, under one name.

    That shows in two annotated videos of one file name, in files that each have the model's ``width``, or in
    features extracted from different footage.
    """
    annotated = [*truth.videos, *truth.other_videos] if truth else []
    have_folders = len({re.split(r"[/\\]", name)[-1] for name in annotated}) < len(annotated)

    def are_videos(namesakes: list[list[StoredArray]]) -> bool:
        made = [[array.provenance for array in arrays if array.provenance] for arrays in namesakes]
        return (
            have_folders
            or all(width in array.shape for arrays in namesakes for array in arrays)
            or any(a.encoder == b.encoder and a.source != b.source for own in made for a, b in pairwise(own))
        )

    words, renamed = _words_of_places(list(places)), {}
    for word in set(words.values()):
        folders, by_name = [place for place in places if words[place] == word], defaultdict(list)
        for name, array in (named for folder in folders for named in places[folder]):
            by_name[name].append(array)
        if (namesakes := [arrays for arrays in by_name.values() if len(arrays) > 1]) and are_videos(
            namesakes
        ):
            common = os.path.commonpath(folders)
            for folder in folders:
                below = folder.relative_to(common)
                renamed[folder] = [((below / name).as_posix(), array) for name, array in places[folder]]
    return places | renamed


def find_streams(
    places: Places, wanted: Sequence[str] | None, truth: Annotations | None, problems: Problems
) -> Streams:
    """The streams to join, in order. ``wanted`` are the model's, or None if there is no model."""
    streams = _sort_into_streams(places, wanted, truth, problems)
    names = sorted({name for videos in streams.values() for name in videos})
    streams = _as_the_models(streams, wanted) if wanted else _in_usual_order(streams)
    for stream, videos in streams.items():
        if missing := [name for name in names if name not in videos]:
            problems.add(f"The stream {quoted(stream)} is missing for {some_names(missing)}.")
    return streams


def _suffixed(
    names: set[str], wanted: Sequence[str] | None, truth: Annotations | None, extracted: bool
) -> dict[str, tuple[str, str]]:
    """The video and the stream of each name that ends in a stream's."""
    found = {name: (match[1], match[2].lower()) for name in names if (match := _SUFFIXED.fullmatch(name))}
    by_extractor = {name for name, (_, stream) in found.items() if stream in EXTRACTORS}
    if wanted is not None:
        is_chance = set(wanted).isdisjoint(EXTRACTORS)
    else:
        is_chance = len(found) < len(names) or bool(truth and pair_videos(by_extractor, truth))
    if is_chance:  # as in "first_clip"
        found = {name: parts for name, parts in found.items() if name not in by_extractor}
    if len({video for video, _ in found.values()}) == len(found) and (extracted or not wanted):
        # No video has two streams, so "tree_pose" or "river_flow" may be just a name.
        usual = {stream for _, stream in found.values()} <= {"rgb", "flow", *EXTRACTORS}
        if extracted or wanted is not None or not usual or len(found) < len(names):
            return {}
    return found


def _sort_into_streams(
    places: Places, wanted: Sequence[str] | None, truth: Annotations | None, problems: Problems
) -> Streams:
    """A stream is named by the end of each video's name, or else by the place that holds it."""
    names = {name for arrays in places.values() for name, _ in arrays}
    extracted = any(array.provenance for arrays in places.values() for _, array in arrays)
    suffixed = _suffixed(names, wanted, truth, extracted)
    if sum(len({name for name, _ in arrays}) for arrays in places.values()) > len(names):
        place_names = {} if suffixed else _name_places(list(places))
    else:
        place_names = {} if extracted else _words_of_places(list(places))
        if not wanted and (suffixed or "" in place_names.values()):
            place_names = {}
    streams: Streams = {}
    for place, arrays in places.items():
        for name, array in arrays:
            said = place_names.get(place) or (_stream_word(name) if wanted and not extracted else "")
            video, stream = suffixed.get(name, (name, said))
            earlier = streams.setdefault(stream, {}).setdefault(video, array)
            if earlier is not array:
                problems.add(f"Video {quoted(video)} has features in both {earlier.path} and {array.path}.")
    return streams


def _stream_word(text: str) -> str:
    words = set(STREAM_WORDS).intersection(re.findall("[a-z]+", text.lower()))
    return words.pop() if len(words) == 1 else ""


def _words_of_places(places: list[Path]) -> dict[Path, str]:
    """The stream that each place's own name gives, such as "flow" for ``i3d_flow`` and ``i3d_flow/test``."""
    common = Path(os.path.commonpath(places))
    top = common.parent if common.name.casefold() in SUBSET_WORDS else common
    return {place: _stream_word(str(place.relative_to(top.parent))) for place in places}


def _name_places(places: list[Path]) -> dict[Path, str]:
    """Names that survive a move: "rgb" for ``i3d_rgb/val``, else the path below the common folder."""
    common = Path(os.path.commonpath(places))
    if common in places:  # a folder within another holds copies, not a second stream
        return {}
    paths = {place: place.relative_to(common).as_posix() for place in places}
    names = {place: _stream_word(path) or path for place, path in paths.items()}
    return names if len(set(names.values())) > 1 else paths  # two kinds of RGB features, say


def _as_the_models(streams: Streams, wanted: Sequence[str]) -> Streams:
    if len(wanted) == 1 and "" in streams:
        unnamed = streams.pop("")
        logger.info(
            "The names of %s say no stream, so they are taken as the model's %s.",
            some_names(unnamed, 3),
            quoted(wanted[0]),
        )
        streams[wanted[0]] = unnamed | streams.get(wanted[0], {})
    if list(streams) == [""]:
        logger.info("Taking these features as already joined, in the order %s.", some_names(wanted))
        return streams
    say_nothing = streams.keys().isdisjoint([*wanted, *STREAM_WORDS]) and not streams.keys() <= {*EXTRACTORS}
    if len(wanted) == len(streams) and say_nothing:
        logger.info(
            "Taking %s as the model's streams %s, in that order.", some_names(streams), some_names(wanted)
        )
        return dict(zip(wanted, streams.values(), strict=True))
    if not streams.keys() >= set(wanted):
        raise InputError(
            f"The model was trained on the streams {some_names(wanted)}, but these features have "
            f"{some_names(streams)}. Name the folders, or the ends of the files' names, as in training."
        )
    return {stream: streams[stream] for stream in wanted}


def _in_usual_order(streams: Streams) -> Streams:
    order = sorted(streams, key=STREAM_WORDS.index) if streams.keys() <= set(STREAM_WORDS) else list(streams)
    if len(order) > 1:
        logger.info("Joining the streams %s, in that order.", some_names(order))
    return {stream: streams[stream] for stream in order}
