"""What the evaluators share: their JSON files, read by their rules, and the way from names to integer ids."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.text import as_number, as_segment
from cbr_fast.errors import InputError
from cbr_fast.metrics.matching import Rows, match_detections

logger = logging.getLogger(__name__)

LabelReader = Callable[[dict[str, Any], str], Any]  # an entry and where it is -> its class


@dataclass(frozen=True)
class NamedRows:
    """Truths or predictions, one row each, with the caller's own video names and labels."""

    videos: Sequence[Any]
    segments: ArrayLike
    labels: Sequence[Any]
    scores: ArrayLike | None = None


def section(document: Any, key: str, path: Path) -> dict[str, Any]:
    if not isinstance(document, dict) or not isinstance(document.get(key), dict):
        raise InputError(f'{path}: expected {{"{key}": {{VIDEO: ...}}}}, got {quoted(document)}.')
    return document[key]


def actions_by_video(document: Any, subset: str | None, path: Path) -> dict[str, Any]:
    """The annotations of a subset, whatever its letter case. ``None`` takes every video."""
    videos = section(document, "database", path)
    for name, video in videos.items():
        if not isinstance(video, dict):
            raise InputError(f"{path}, video {quoted(name)}: expected an object, got {quoted(video)}.")
    if subset is not None:
        subsets = {name: str(video["subset"]) for name, video in videos.items() if "subset" in video}
        videos = {name: videos[name] for name, own in subsets.items() if own.casefold() == subset.casefold()}
        if not videos:
            present = some_names(sorted(set(subsets.values())), 20) or "none"
            raise InputError(f"{path} has no subset {quoted(subset)}; it has {present}.")
    actions = {name: video.get("annotations") or [] for name, video in videos.items()}
    if not any(actions.values()):
        raise InputError(f"The chosen videos of {path} hold no action, so there is nothing to score against.")
    return actions


def tabulate(
    entries_by_video: Mapping[str, Any], path: Path, label: LabelReader, score: str | None = None
) -> NamedRows:
    videos, segments, labels, scores = [], [], [], []
    for video, entries in entries_by_video.items():
        place = f"{path}, video {quoted(video)}"
        if not isinstance(entries, list):
            raise InputError(f"{place}: expected a list of segments, got {quoted(entries)}.")
        for number, entry in enumerate(entries, 1):
            where = f"{place}, row {number}"
            videos.append(video)
            segments.append(as_segment(entry, where))
            labels.append(label(entry, where))
            if score:
                scores.append(as_number(entry.get(score), score, where))
    return NamedRows(videos, np.reshape(segments, (-1, 2)), labels, np.array(scores) if score else None)


def numbered(predictions: NamedRows, truths: NamedRows, classes: Mapping[Any, int]) -> tuple[Rows, Rows]:
    """Both tables on integer ids. All labels that ``classes`` lacks become one more class, with no truth."""
    predicted, annotated = set(predictions.videos), set(truths.videos)
    # Sorted, since ids break ties and must not follow the order of the rows.
    video_ids = {name: number for number, name in enumerate(sorted(predicted | annotated, key=str))}

    def rows(table: NamedRows, name: str) -> Rows:
        videos = [video_ids[video] for video in table.videos]
        labels = [classes.get(label, len(classes)) for label in table.labels]
        return Rows(videos, table.segments, labels, table.scores, name=name)

    detections = rows(predictions, "predictions")
    if predicted and predicted.isdisjoint(annotated):
        logger.warning(
            "No predicted video has a truth, so all figures are 0. Predicted: %s. Annotated: %s.",
            *(_listed(names) for names in (predicted, annotated)),
        )
    if strangers := set(predictions.labels) - classes.keys():
        logger.warning("Predicted classes that have no truth, and are left out: %s.", _listed(strangers))
    if detections.reversed_count:
        logger.warning(
            "Predictions that end before they start, and match nothing: %d.", detections.reversed_count
        )
    return detections, rows(truths, "annotations")


def _listed(names: Iterable[Any]) -> str:
    return some_names(sorted(names, key=str))


def average_precision(detections: Rows, truths: Rows, thresholds: ArrayLike, class_count: int) -> np.ndarray:
    """(thresholds, classes), without the extra class of `numbered`."""
    matching = match_detections(detections, truths, thresholds, class_count + 1)
    return matching.average_precision[:, :class_count]
