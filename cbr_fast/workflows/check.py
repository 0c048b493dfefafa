"""Summarise a data set, after the checks that training would run."""

import logging
from dataclasses import dataclass

import numpy as np

from cbr_fast.data import Dataset, Layout, Timing, load_dataset
from cbr_fast.data.messages import counted, quoted, some
from cbr_fast.data.paths import Paths
from cbr_fast.model import DEFAULT_RECIPE
from cbr_fast.model.scaling import measure
from cbr_fast.training import named_recipe, window_coverage

logger = logging.getLogger(__name__)

FEWEST_ACTIONS, FEWEST_VIDEOS = 10, 2


@dataclass(frozen=True)
class Spread:
    least: float
    median: float
    most: float


@dataclass(frozen=True)
class ClassSummary:
    actions: int
    videos: int
    seconds: Spread | None  # of its actions' lengths; None if it has none
    coverage: float | None  # the share of its actions that some sliding window overlaps by tIoU 0.5


@dataclass(frozen=True)
class DatasetSummary:
    """Counts and lengths of what training would use: actions are clipped, and empty ones left out."""

    dataset: Dataset
    video_seconds: Spread
    video_rows: Spread
    total_seconds: float
    actions: int
    action_seconds: Spread
    action_rows: Spread
    background: float  # the share of rows in no action
    classes: dict[str, ClassSummary]
    coverage: dict[float, float]  # tIoU -> the share of actions that some sliding window overlaps so much


def check(
    features: Paths,
    annotations: Paths,
    timing: Timing | None = None,
    *,
    subset: str | None = None,
    layout: Layout | None = None,
    fps: float | None = None,
    recipe: str = DEFAULT_RECIPE,
) -> DatasetSummary:
    """Summarises a data set's videos, classes and lengths, without training. Arguments are as in `train`.

    It raises one `InputError` that names every problem, and logs the lesser ones.
    """
    dataset = load_dataset(features, annotations, timing, subset=subset, layout=layout, fps=fps)
    videos = dataset.videos
    durations = np.array([video.duration for video in videos])
    rows = np.array([video.features.shape[0] for video in videos])
    owners = np.repeat(np.arange(len(videos)), [len(video.labels) for video in videos])
    labels = np.concatenate([video.labels for video in videos])
    lengths = np.concatenate([video.segments[:, 1] - video.segments[:, 0] for video in videos])
    seconds = lengths * np.array([video.time_base.step for video in videos])[owners]
    best_tiou, classes = window_coverage(dataset, named_recipe(recipe)), {}
    for index, name in enumerate(dataset.classes):
        own = labels == index
        spread = _spread(seconds[own]) if own.any() else None
        coverage = float(np.mean(best_tiou[own] >= 0.5)) if own.any() else None
        classes[name] = ClassSummary(int(own.sum()), len(np.unique(owners[own])), spread, coverage)
    _note_rare_classes(classes)
    _note_spoiled_features(dataset)
    return DatasetSummary(
        dataset=dataset,
        video_seconds=_spread(durations),
        video_rows=_spread(rows),
        total_seconds=float(durations.sum()),
        actions=len(labels),
        action_seconds=_spread(seconds),
        action_rows=_spread(lengths),
        background=max(1 - sum(_covered(video.segments) for video in videos) / int(rows.sum()), 0),
        classes=classes,
        coverage={tiou: float(np.mean(best_tiou >= tiou)) for tiou in (0.3, 0.5, 0.7)},
    )


def _note_rare_classes(classes: dict[str, ClassSummary]) -> None:
    rare = [
        f"{quoted(name)} has {counted(own.actions, 'action')} in {counted(own.videos, 'video')}"
        for name, own in classes.items()
        if own.actions and (own.actions < FEWEST_ACTIONS or own.videos < FEWEST_VIDEOS)
    ]
    if rare:
        logger.warning(
            "Too few examples to learn or score well: %s. Label at least %d of a class, in several videos.",
            some(rare, 20),
            FEWEST_ACTIONS,
        )


def _note_spoiled_features(dataset: Dataset) -> None:
    statistics = measure([video.features for video in dataset.videos])

    def columns(chosen: np.ndarray) -> str:
        headings = dataset.kind.columns
        return some([quoted(headings[index]) if headings else str(index) for index in np.flatnonzero(chosen)])

    if (is_constant := statistics.scale.numpy() == 0).any():
        logger.warning(
            "These columns hardly ever change, so training ignores them: %s.", columns(is_constant)
        )
    wild = [
        f"{counted(len(rows), 'row')} of {quoted(video.name)} ({some(list(map(str, rows)), 3)})"
        for video, rows in zip(dataset.videos, statistics.wild_rows, strict=True)
        if len(rows)
    ]
    if wild:
        logger.warning(
            "Values far outside their column's usual range, which training limits: %s; in the columns %s.",
            some(wild),
            columns(statistics.wild_values.numpy() > 0),
        )


def _spread(values: np.ndarray) -> Spread:
    return Spread(*np.quantile(values, [0, 0.5, 1]).tolist())


def _covered(segments: np.ndarray) -> float:
    """The length of the segments' union."""
    starts, ends = segments[segments[:, 0].argsort()].T
    reached = np.maximum.accumulate(np.concatenate([[0], ends]))
    return float((reached[1:] - np.maximum(starts, reached[:-1])).sum())
