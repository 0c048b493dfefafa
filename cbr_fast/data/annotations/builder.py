"""Collects what a reader finds, in any order, into ``Annotations``."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbr_fast.data.messages import counted, quoted, some_names
from cbr_fast.data.records import Annotations, VideoAnnotations
from cbr_fast.data.subsets import subset_field
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


@dataclass
class _Video:
    facts: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, set[str]] = field(default_factory=dict)  # every value that each was given
    segments: list[tuple[float, float]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    ambiguous: list[tuple[float, float]] = field(default_factory=list)


class AnnotationBuilder:
    def __init__(self) -> None:
        self._videos: defaultdict[str, _Video] = defaultdict(_Video)
        self._classes: set[str] = set()
        self._ids: set[tuple[str, int]] = set()
        self._points: Counter[str] = Counter()

    def add_video(self, name: str, where: str, **facts: str | float | None) -> None:
        """``facts`` are any of subset, duration and fps. A video may be added again with the same facts."""
        known = self._videos[name].facts
        for fact, value in facts.items():
            if value is None:
                continue
            if isinstance(value, float) and not 0 < value < np.inf:
                raise InputError(f"{where}: the {fact} must be a positive number, got {value:g}.")
            if str(known.setdefault(fact, value)).casefold() != str(value).casefold():
                raise InputError(
                    f"{where}: video {quoted(name)} has the {fact} {quoted(value)} here "
                    f"and {quoted(known[fact])} earlier."
                )

    def add_attributes(self, name: str, attributes: Mapping[str, str]) -> None:
        """Other fields. The video keeps those that have one value in all its rows, empty cells apart."""
        for heading, value in attributes.items():
            if value:
                self._videos[name].attributes.setdefault(heading, set()).add(
                    unicodedata.normalize("NFC", value)
                )

    def add_class(self, label: str, number: int | None = None) -> None:
        if not _is_ambiguous(label):
            self._classes.add(label)
            if number is not None:
                self._ids.add((label, number))

    def add_action(self, name: str, segment: tuple[float, float], label: str) -> None:
        video = self._videos[name]
        if _is_ambiguous(label):
            video.ambiguous.append(segment)
        elif segment[0] == segment[1]:
            self._points[label] += 1
        else:
            self._classes.add(label)
            video.segments.append(segment)
            video.labels.append(label)

    def _find_subsets(self) -> None:
        """Without a field called subset, another may mark the held-out videos."""
        fields: defaultdict[str, set[str]] = defaultdict(set)
        for video in self._videos.values():
            if "subset" in video.facts:
                return
            for heading, values in video.attributes.items():
                fields[heading] |= values
        if marker := subset_field(fields):
            logger.info("The subsets are those under %s.", quoted(marker))
            for name, video in self._videos.items():
                for subset in sorted(video.attributes.get(marker, ())):
                    self.add_video(
                        name, f"Under {quoted(marker)}, which is read as the subset", subset=subset
                    )

    def build(self) -> Annotations:
        self._find_subsets()
        if self._points:
            logger.warning(
                "Left out %s of %s, as no detection can overlap an action that ends where it starts. "
                "To detect them, give each a length.",
                counted(self._points.total(), "point event"),
                some_names(self._points),
            )
        ids = dict(sorted(self._ids))
        if len(set(ids.values())) < len(self._ids):  # ids that contradict each other name nothing
            ids = {}
        classes = tuple(sorted(self._classes, key=lambda label: (label not in ids, ids.get(label), label)))
        index = {label: position for position, label in enumerate(classes)}
        videos = {
            name: VideoAnnotations(
                segments=np.array(video.segments, dtype=np.float64).reshape(-1, 2),
                labels=np.array([index[label] for label in video.labels], dtype=np.int64),
                ambiguous=np.array(video.ambiguous, dtype=np.float64).reshape(-1, 2),
                attributes={key: min(values) for key, values in video.attributes.items() if len(values) == 1},
                **video.facts,
            )
            for name, video in self._videos.items()
        }
        return Annotations(videos, classes, ids)


def _is_ambiguous(label: str) -> bool:
    return label.casefold() == "ambiguous"
