"""Features and annotations, checked against each other and brought onto one clock."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cbr_fast.data.annotations import read_annotations
from cbr_fast.data.annotations.targets import read_targets
from cbr_fast.data.features.opening import open_arrays, open_readable
from cbr_fast.data.features.sources import FeatureSet, check_values
from cbr_fast.data.fit import Fit, mostly_off
from cbr_fast.data.messages import Problems, counted, some_names
from cbr_fast.data.names import label_key, match_videos, pair_videos
from cbr_fast.data.paths import Paths
from cbr_fast.data.records import Annotations, FeatureKind, Layout, Recording
from cbr_fast.data.resolve import TIMING_FLAGS, resolve
from cbr_fast.data.subsets import select_subset, select_videos, subset_names
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledVideo(Recording):
    """A recording with its true actions.

    Attributes:
        segments: (N, 2) float64 starts and ends in rows, within [0, T]. None is empty.
        labels: (N,) int64 indices into ``Dataset.classes``.
        ambiguous: (M, 2) float64 stretches, in rows, that are neither action nor background.
    """

    segments: np.ndarray
    labels: np.ndarray
    ambiguous: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """Videos with their features and actions, checked and ready to train on.

    Attributes:
        videos: with their actions in rows.
        annotations: those of exactly these videos, in seconds and unclipped.
    """

    videos: list[LabelledVideo]
    classes: tuple[str, ...]
    class_ids: dict[str, int]
    kind: FeatureKind
    annotations: Annotations

    @classmethod
    def from_arrays(
        cls,
        features: Mapping[str, Any],
        targets: Mapping[str, Mapping[str, Any]],
        timing: Timing,
        classes: Sequence[str] | None = None,
    ) -> "Dataset":
        """A data set from memory, with the checks of ``load_dataset``.

        Args:
            features: each video's ``(T, D)`` array or tensor, by its name.
            targets: each video's ``{"segments": (N, 2) in seconds, "labels": (N,)}``, by its name. Labels are
                class names, or indices into ``classes``.
            classes: the class names in order; by default those of the labels, sorted.

        Examples:
            >>> targets = {"a": {"segments": [[1.5, 4.0]], "labels": ["wave"]}}
            >>> dataset = Dataset.from_arrays({"a": np.zeros((10, 8))}, targets, Timing(rate=2))
            >>> dataset.videos[0].segments.tolist()
            [[3.0, 8.0]]
        """
        if not isinstance(features, Mapping) or not all(isinstance(name, str) for name in features):
            raise InputError("features must map each video's name, a string, to its (T, D) array.")
        if not isinstance(timing, Timing) or not (timing.rate or timing.fps):
            raise InputError(f"timing must be Timing(rate=...) or Timing(stride=..., fps=...), got {timing}.")
        problems = Problems()
        truth = None
        with problems.gather():
            truth = read_targets(targets, classes)
        return _checked(open_arrays(features, problems), truth, timing, None, None, problems, "the timing")

    def select(self, names: Iterable[str]) -> "Dataset":
        """The same data set with only these videos, in the order that it has them."""
        wanted = {names} if isinstance(names, str) else set(names)
        if unknown := sorted(wanted - self.annotations.videos.keys()):
            raise InputError(f"The data set has no video {some_names(unknown)}.")
        videos = [video for video in self.videos if video.name in wanted]
        annotations = select_videos(self.annotations, [video.name for video in videos])
        return replace(self, videos=videos, annotations=annotations)


def load_dataset(
    features: Paths,
    annotations: Paths | Annotations,
    timing: Timing | None,
    *,
    subset: str | None = None,
    layout: Layout | None = None,
    fps: float | None = None,
    like: FeatureKind | None = None,
) -> Dataset:
    """Opens a data set and checks all of it. One error names every problem; lesser ones are logged.

    Args:
        annotations: what ``read_annotations`` takes, or what it gave.
        timing: how rows were cut from the videos; None if the features carry it, or for that of ``like``.
        fps: frames a second of labels that count frames, and the frame rate of videos that have none.
        like: a model's kind of features. These are held to it, and resampled to its rate, as in detection.
    """
    problems = Problems()
    truth = None
    with problems.gather():
        if isinstance(annotations, Annotations):
            truth = annotations if subset is None else select_subset(annotations, subset)
        else:
            truth = read_annotations(annotations, subset, fps=fps, timing=timing)
    rows_fit = partial(_rows_fit, truth, timing, fps) if truth and timing else None
    opened = open_readable(features, problems, layout=layout, like=like, rows_fit=rows_fit, truth=truth)
    return _checked(opened, truth, timing, fps, like, problems, TIMING_FLAGS)


def _checked(
    features: FeatureSet,
    truth: Annotations | None,
    timing: Timing | None,
    fps: float | None,
    like: FeatureKind | None,
    problems: Problems,
    timing_name: str,
) -> Dataset:
    dataset, sources = None, features.videos
    if truth is not None:
        with problems.gather():
            sources = match_videos(features, truth)
            matched = replace(features, videos=sources)
            recordings, kind, sources = resolve(matched, truth, timing, fps, like, problems, timing_name)
            if recordings:
                kept = select_videos(truth, sources)
                dataset = Dataset(_label_videos(recordings, kept), truth.classes, truth.class_ids, kind, kept)
    check_values(sources.values(), problems)
    if problems or dataset is None:
        raise problems.error()
    _refuse_answers(dataset)
    _note_oddities(dataset)
    return dataset


def _rows_fit(truth: Annotations, timing: Timing, fps: float | None, rows: dict[str, int]) -> bool | None:
    fits = []
    for name, annotated in pair_videos(rows, truth).items():
        video = truth.videos.get(annotated)
        if video is not None and (timing.rate or timing.fps or video.fps or fps):
            fits.append(Fit(name, rows[name], timing.time_base(video.fps or fps), video))
    if mostly_off(fits):
        return False
    return True if any(fit.truth.duration for fit in fits) else None


def _label_videos(recordings: list[Recording], annotations: Annotations) -> list[LabelledVideo]:
    videos = []
    total = empty = outside = clipped = 0
    for recording in recordings:
        truth, time_base = annotations.videos[recording.name], recording.time_base
        segments, kept = _to_rows(truth.segments, recording)
        ambiguous, kept_ambiguous = _to_rows(truth.ambiguous, recording)
        has_length = truth.segments[:, 1] > truth.segments[:, 0]
        total += len(segments)
        empty += int((~has_length).sum())
        outside += int((has_length & ~kept).sum())
        # Rows stop a little short of the video's ends, and clipping to them is no fault of the annotations.
        covered = time_base.duration(recording.features.shape[0])
        end = max(min(recording.duration, covered + time_base.step), covered) + 1e-3
        clipped += int((kept & ((truth.segments[:, 0] < 0) | (truth.segments[:, 1] > end))).sum())
        actions = {"segments": segments[kept], "labels": truth.labels[kept]}
        videos.append(LabelledVideo(**vars(recording), **actions, ambiguous=ambiguous[kept_ambiguous]))
    counts = {
        "left out as empty or reversed": empty,
        "left out as outside the video": outside,
        "clipped to it": clipped,
    }
    summary = ", ".join(f"{count} {fate}" for fate, count in counts.items())
    if not any(len(video.segments) for video in videos):
        raise InputError(f"The annotations of these videos hold no action to learn from ({summary}).")
    if any(counts.values()):
        logger.warning("Of %s: %s.", counted(total, "action"), summary)
    return videos


def _to_rows(seconds: np.ndarray, recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """Segments in rows, clipped to the video, and which of them have any length left."""
    rows = recording.time_base.to_rows(seconds).clip(0, recording.features.shape[0])
    return rows, rows[:, 1] > rows[:, 0]


def _refuse_answers(dataset: Dataset) -> None:
    """A column of 0 and 1 under the name of a class is that class's labels."""
    classes = set(map(label_key, dataset.classes))
    for column, heading in enumerate(dataset.kind.columns):
        values = (video.features[:][:, column] for video in dataset.videos)
        if label_key(heading) in classes and all(np.isin(own, (0, 1)).all() for own in values):
            raise InputError(
                f"The column {some_names([heading])} has a class's name and holds only 0 and 1, so the model "
                "would learn to copy it. Remove such columns, or rename them if they are measurements."
            )


def _note_oddities(dataset: Dataset) -> None:
    if len(subsets := subset_names(dataset.annotations)) > 1:
        logger.warning("Using the subsets %s together; `subset` picks one.", some_names(subsets))
    used = set(np.concatenate([video.labels for video in dataset.videos]).tolist())
    if unused := [label for index, label in enumerate(dataset.classes) if index not in used]:
        logger.warning(
            "These videos have no action of %s: %s.", counted(len(unused), "class"), some_names(unused)
        )
    spellings = defaultdict(list)
    for label in dataset.classes:
        spellings[label_key(label)].append(label)
    for labels in spellings.values():
        if len(labels) > 1:
            logger.warning("%s are separate classes; spell them alike if they are one.", some_names(labels))
