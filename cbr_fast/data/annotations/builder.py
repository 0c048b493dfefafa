"""Makes ``Annotations`` of the entries that readers yield, in any order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbr_fast.data.annotations.file import AMBIGUOUS, Entry, attribute_values
from cbr_fast.data.messages import Problems, counted, quoted, some_names
from cbr_fast.data.records import Annotations, VideoAnnotations

logger = logging.getLogger(__name__)

REPEAT_TIOU = 0.5
_NEIGHBOURS = 16  # in order of start; a repeat further off lies in a crowd of others, which are found


def build(entries: Sequence[Entry], problems: Problems) -> Annotations:
    """Raises the ``problems``, with any that it finds."""
    by_video: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.video is not None:
            by_video[str(entry.video)].append(entry)
    facts = {name: _facts(name, own, problems) for name, own in by_video.items()}
    problems.raise_any()
    if absent := [name for name, own in by_video.items() if all(entry.only_listed for entry in own)]:
        logger.warning(
            "Left out, as they are listed in a subset but have no labels: %s.", some_names(absent, 3)
        )
    for name in absent:
        del by_video[name]
    if points := Counter(entry.label or "" for entry in entries if _is_point(entry)):
        logger.warning(
            "Left out %s of %s, as no detection can overlap an action that ends where it starts. "
            "To detect them, give each a length.",
            counted(points.total(), "point event"),
            some_names(points),
        )
    named = {(e.label, e.label_id) for e in entries if e.label and not _is_ambiguous(e) and not _is_point(e)}
    numbered = sorted((label, number) for label, number in named if number is not None)
    ids = dict(numbered)
    if len(set(ids.values())) < len(numbered):  # ids that contradict each other name nothing
        ids = {}
    classes = sorted(dict(named), key=lambda label: (label not in ids, ids.get(label), label))
    places: dict[str | None, int] = {label: place for place, label in enumerate(classes)}
    videos = {name: _video(own, facts[name], places) for name, own in by_video.items()}
    return Annotations(videos, tuple(classes), ids)


def _is_ambiguous(entry: Entry) -> bool:
    return (entry.label or "").casefold() == AMBIGUOUS.casefold()


def _is_point(entry: Entry) -> bool:
    return entry.segment is not None and entry.segment[0] == entry.segment[1] and not _is_ambiguous(entry)


def _facts(name: str, entries: list[Entry], problems: Problems) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for entry in entries:
        for fact in ("subset", "duration", "fps"):
            if (value := getattr(entry, fact)) is None:
                continue
            if fact != "subset" and not 0 < value < np.inf:
                problems.add(f"{entry.where}: the {fact} must be a positive number, got {value:g}.")
            elif facts.setdefault(fact, value) != value and str(facts[fact]).lower() != str(value).lower():
                problems.add(
                    f"{entry.where}: video {quoted(name)} has the {fact} {quoted(value)} here "
                    f"and {quoted(facts[fact])} earlier."
                )
    return facts


def _video(entries: list[Entry], facts: dict[str, Any], places: dict[str | None, int]) -> VideoAnnotations:
    actions = [
        entry for entry in entries if entry.segment and not _is_ambiguous(entry) and not _is_point(entry)
    ]
    ambiguous = dict.fromkeys(entry.segment for entry in entries if entry.segment and _is_ambiguous(entry))
    return VideoAnnotations(
        segments=np.array([action.segment for action in actions], np.float64).reshape(-1, 2),
        labels=np.array([places[action.label] for action in actions], np.int64),
        ambiguous=np.array(list(ambiguous), np.float64).reshape(-1, 2),
        attributes={heading: min(own) for heading, own in attribute_values(entries).items() if len(own) == 1},
        **facts,
    )


def note_repeats(annotations: Annotations) -> None:
    videos = annotations.videos.values()
    if not any(len(video.labels) for video in videos):
        return
    owners = np.repeat(np.arange(len(videos)), [len(video.labels) for video in videos])
    labels = np.concatenate([video.labels for video in videos])
    segments = np.concatenate([video.segments for video in videos])
    order = np.lexsort((segments[:, 0], labels, owners))
    owners, labels, (starts, ends) = owners[order], labels[order], segments[order].T
    repeats = np.zeros(len(order), bool)
    for lag in range(1, _NEIGHBOURS + 1):
        overlap = np.minimum(ends[lag:], ends[:-lag]) - starts[lag:]
        union = np.maximum(ends[lag:], ends[:-lag]) - starts[:-lag]
        alike = (owners[lag:] == owners[:-lag]) & (labels[lag:] == labels[:-lag])
        repeats[lag:] |= alike & (overlap > 0) & (overlap >= REPEAT_TIOU * union)
    if repeats.any():
        first = repeats.argmax()
        logger.warning(
            "%d of %d actions repeat another of their class, such as %s at %g s in %s. Each counts as an "
            "action of its own, so keep one of each: one rater's, or a detector's final events.",
            repeats.sum(),
            len(repeats),
            quoted(annotations.classes[labels[first]]),
            starts[first],
            quoted(list(annotations.videos)[owners[first]]),
        )
