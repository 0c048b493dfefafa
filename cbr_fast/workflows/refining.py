"""Another detector's results, lined up with the videos and classes of `detect`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbr_fast.data import Annotations, read_results
from cbr_fast.data.messages import some_names
from cbr_fast.data.names import label_key, pair_names, pair_videos
from cbr_fast.data.results.rows import split_by_video
from cbr_fast.detection import PROPOSAL_LABEL, Detector
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


class Given(NamedTuple):
    """The arguments of `Detector.refine` for one video."""

    segments: np.ndarray
    labels: np.ndarray | None
    scores: np.ndarray


def read_given(
    path: str | Path, videos: Sequence[str], detector: Detector, truth: Annotations | None
) -> dict[str, Given]:
    """Rows with no class of their own, such as proposals, get the class that fits best."""
    ours = Annotations({}, detector.classes, detector.class_ids, other_videos=frozenset(videos))
    results = read_results(path, truth or ours)
    classes: dict[str, str] = {}
    for name in results.classes:  # one at a time, as a file may spell one class in two ways
        classes |= pair_names([name], detector.classes, label_key)
    is_blind = not classes and results.classes == (PROPOSAL_LABEL,)
    if not is_blind and (unknown := [name for name in results.classes if name not in classes]):
        raise InputError(
            f"{path} has the classes {some_names(unknown)}, which the model lacks: it has "
            f"{some_names(detector.classes)}."
        )
    names = pair_videos(results.video_names, ours)
    if not names:
        raise InputError(
            f"None of the videos of {path} ({some_names(results.video_names, 3)}) is among the inputs "
            f"({some_names(videos, 3)})."
        )
    if unused := [name for name in results.video_names if name not in names]:
        logger.warning("Left out of %s, as they are not among the inputs: %s.", path, some_names(unused))

    labels = np.array([detector.classes.index(name) for name in map(classes.get, results.classes) if name])
    given = {
        names[name]: Given(rows.segments, None if is_blind else labels[rows.labels], rows.scores)
        for name, rows in split_by_video(results)
        if name in names
    }
    if lacking := [name for name in videos if name not in given]:
        logger.warning("%s has no segments for %s, so nothing is found there.", path, some_names(lacking))
    return dict.fromkeys(lacking, Given(np.empty((0, 2)), None, np.empty(0))) | given
