"""Features and annotations, checked against each other and brought onto one clock."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cbr_fast.data.annotations import read_annotations, subset_names
from cbr_fast.data.features.opening import open_readable
from cbr_fast.data.features.sources import FeatureSource, Layout
from cbr_fast.data.fit import Fit, check_fit, mostly_off
from cbr_fast.data.messages import Problems, counted, quoted, some, some_names
from cbr_fast.data.names import label_key, match_videos, pair_videos
from cbr_fast.data.records import Annotations, FeatureKind, Recording, VideoAnnotations
from cbr_fast.data.timebase import TimeBase, Timing
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

_VALUES_PER_CHUNK = 2**22


@dataclass(frozen=True)
class LabelledVideo(Recording):
    segments: np.ndarray  # (N, 2) float64 in units, within [0, rows], none empty
    labels: np.ndarray  # (N,) int64 into Dataset.classes
    ambiguous: np.ndarray  # (M, 2) float64 in units


@dataclass(frozen=True)
class Dataset:
    videos: list[LabelledVideo]
    classes: tuple[str, ...]
    class_ids: dict[str, int]
    kind: FeatureKind
    annotations: Annotations  # in seconds and unclipped, of exactly these videos


def load_dataset(
    features: str | Path | Sequence[str | Path],
    annotations: str | Path,
    timing: Timing | None,
    *,
    subset: str | None = None,
    layout: Layout | None = None,
    fps: float | None = None,
) -> Dataset:
    """Opens a data set and checks all of it. One error names every problem; lesser ones are logged.

    Args:
        timing: how rows were cut from the videos; None if the features carry it.
        fps: lines a second of frame-wise label files, and the frame rate of videos that have none.
    """
    problems = Problems()
    truth = None
    with problems.gather():
        truth = read_annotations(annotations, subset, fps=fps or (timing.fps if timing else None))
    rows_fit = partial(_rows_fit, truth, timing, fps) if truth and timing else None
    opened = open_readable(features, problems, layout=layout, rows_fit=rows_fit)
    if opened is None:
        raise problems.error()

    sources, videos, encoder = opened.videos, [], None
    if truth is not None:
        with problems.gather():
            sources = match_videos(opened, truth)
            with problems.gather():
                encoder = _shared_encoder(sources)
            timing = shared_timing(sources, timing)
            fits = [
                Fit(name, source.rows, timing.time_base(truth.videos[name].fps or fps), truth.videos[name])
                for name, source in sources.items()
            ]
            check_fit(fits, timing)
            videos = _label_videos(fits, sources)
    _check_values(sources, problems)
    problems.raise_any()
    assert truth is not None and timing is not None

    left_out = truth.other_videos | (truth.videos.keys() - sources.keys())
    kept = replace(truth, videos={name: truth.videos[name] for name in sources}, other_videos=left_out)
    _note_oddities(kept, videos)
    kind = FeatureKind(opened.width, timing, opened.streams, (), encoder, opened.layout)
    return Dataset(videos, truth.classes, truth.class_ids, kind, kept)


def _rows_fit(truth: Annotations, timing: Timing, fps: float | None, rows: dict[str, int]) -> bool | None:
    fits = []
    for name, annotated in pair_videos(rows, truth).items():
        video = truth.videos.get(annotated)
        if video is not None and (timing.rate or timing.fps or video.fps or fps):
            fits.append(Fit(name, rows[name], timing.time_base(video.fps or fps), video))
    if mostly_off(fits):
        return False
    return True if any(fit.truth.duration for fit in fits) else None


def _shared_encoder(sources: dict[str, FeatureSource]) -> dict[str, Any] | None:
    encoders = {name: source.provenance.encoder for name, source in sources.items() if source.provenance}
    first = next(iter(encoders), "")
    if others := [name for name, encoder in encoders.items() if encoder != encoders[first]]:
        raise InputError(
            f"The features of {some_names(others)} come from another encoder than those of {quoted(first)}. "
            "Extract them all with the same --encoder, --frames and --framing."
        )
    return encoders[first] if len(encoders) == len(sources) else None


def shared_timing(sources: dict[str, FeatureSource], given: Timing | None) -> Timing:
    stored = {
        name: part.provenance.timing for name, s in sources.items() for part in s.parts if part.provenance
    }
    if given is None and len(stored) < len(sources):
        raise InputError(
            "The features do not say how far apart their rows are. Give --rate (rows a second), "
            "or --stride (frames between rows) with --window and --fps as needed."
        )
    timing = given or next(iter(stored.values()))
    for name, own in stored.items():
        if own != timing and not _same_clock(own, timing):
            fix = "Leave out --rate and --stride." if given else "Extract them all with the same settings."
            raise InputError(f"{quoted(name)} was extracted with {own.flags()}, not {timing.flags()}. {fix}")
    return timing


def _same_clock(first: Timing, second: Timing) -> bool:
    if not all(timing.rate or timing.fps for timing in (first, second)):
        return False
    a, b = first.time_base(), second.time_base()
    return math.isclose(a.step, b.step, rel_tol=1e-6) and math.isclose(a.offset, b.offset, abs_tol=1e-6)


def _check_values(sources: dict[str, FeatureSource], problems: Problems) -> None:
    faults = []
    for name, source in tqdm(sources.items(), "checking", unit="video", disable=None, leave=False, delay=1):
        with problems.gather():
            if fault := first_fault(source.read()):
                faults.append(f"video {quoted(name)} has {fault}")
    if faults:
        problems.add(f"Features must be finite in float32, but {some(faults, 20)}.")


def first_fault(values: np.ndarray) -> str | None:
    step = max(_VALUES_PER_CHUNK // values.shape[1], 1)
    for start in range(0, len(values), step):
        chunk = values[start : start + step]
        finite = (
            np.abs(chunk) <= np.finfo(np.float32).max if chunk.dtype == np.float64 else np.isfinite(chunk)
        )
        if not finite.all():
            row, column = divmod(int(finite.argmin()), values.shape[1])
            return f"{chunk[row, column]} at row {start + row}"
    return None


def _label_videos(fits: list[Fit], sources: dict[str, FeatureSource]) -> list[LabelledVideo]:
    videos = []
    empty = outside = clipped = 0
    for fit in fits:
        source, truth = sources[fit.name], fit.truth
        segments, kept = _to_rows(truth.segments, fit)
        ambiguous, kept_ambiguous = _to_rows(truth.ambiguous, fit)
        duration = _duration(truth, source, fit.time_base)
        has_length = truth.segments[:, 1] > truth.segments[:, 0]
        empty += int((~has_length).sum())
        outside += int((has_length & ~kept).sum())
        # Rows stop a little short of the video's ends, and clipping to them is no fault of the annotations.
        end = (
            max(min(duration, fit.time_base.duration(fit.rows + 1)), fit.time_base.duration(fit.rows)) + 1e-3
        )
        clipped += int((kept & ((truth.segments[:, 0] < 0) | (truth.segments[:, 1] > end))).sum())
        videos.append(
            LabelledVideo(
                fit.name,
                source,
                fit.time_base,
                duration,
                segments[kept],
                truth.labels[kept],
                ambiguous[kept_ambiguous],
            )
        )
    counts = {
        "left out as empty or reversed": empty,
        "left out as outside the video": outside,
        "clipped to it": clipped,
    }
    summary = ", ".join(f"{count} {fate}" for fate, count in counts.items())
    if not any(len(video.segments) for video in videos):
        raise InputError(f"The annotations of these videos hold no action to learn from ({summary}).")
    if any(counts.values()):
        logger.warning("Of %s: %s.", counted(sum(len(fit.truth.labels) for fit in fits), "action"), summary)
    return videos


def _to_rows(seconds: np.ndarray, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Segments in units, clipped to the rows, and which of them have any length left."""
    units = fit.time_base.to_units(seconds).clip(0, fit.rows)
    return units, units[:, 1] > units[:, 0]


def _duration(truth: VideoAnnotations, source: FeatureSource, time_base: TimeBase) -> float:
    return (
        truth.duration
        or (source.provenance and source.provenance.duration)
        or time_base.duration(source.rows)
    )


def _note_oddities(annotations: Annotations, videos: list[LabelledVideo]) -> None:
    if len(subsets := subset_names(annotations)) > 1:
        logger.warning("Using the subsets %s together; --subset picks one.", some_names(subsets))
    used = set(np.concatenate([video.labels for video in videos]).tolist())
    if unused := [label for index, label in enumerate(annotations.classes) if index not in used]:
        logger.warning(
            "These videos have no action of %s: %s.", counted(len(unused), "class"), some_names(unused)
        )
    spellings = defaultdict(list)
    for label in annotations.classes:
        spellings[label_key(label)].append(label)
    for labels in spellings.values():
        if len(labels) > 1:
            logger.warning("%s are separate classes; spell them alike if they are one.", some_names(labels))
