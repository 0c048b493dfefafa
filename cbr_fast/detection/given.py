"""Another detector's segments, checked and put in the form that the cascade takes."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from cbr_fast.data import Recording
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.detection.device import plain_torch
from cbr_fast.errors import InputError
from cbr_fast.model import CBR
from cbr_fast.model.candidates import Candidates
from cbr_fast.model.inputs import checked_labels, checked_segments, numbers, refuse_first

ANY_CLASS = -1  # the label of a segment that came without one; likewise, its score is NaN


@plain_torch(gradients=False)
def given_candidates(
    model: CBR, classes: Sequence[str], video: Recording, segments: Any, labels: Any, scores: Any
) -> Candidates:
    """The arguments of `Detector.refine`, in units and in order of start. Empty segments are left out."""
    seconds = checked_segments(segments, "segments")
    count = len(seconds)
    if labels is None:
        labels = torch.full((count,), ANY_CLASS)
    else:
        indices = labels if torch.is_tensor(labels) else [_index(label, classes) for label in labels]
        labels = checked_labels(indices, count, len(classes), "labels")
    if scores is None:
        scores = torch.full((count,), math.nan)
    else:
        scores = numbers(scores, "scores", torch.float64)
        if scores.shape != (count,):
            raise InputError(f"scores must have shape ({count},), got {tuple(scores.shape)}.")
        refuse_first(~((scores >= 0) & (scores <= 1)), scores, "scores", "is not from 0 to 1")

    rows = torch.from_numpy(video.time_base.to_rows(seconds.numpy())).clamp(0, video.features.shape[0])
    is_inside = rows.diff()[:, 0] > 0
    if 2 * is_inside.sum() < count:
        raise InputError(
            f"Most of the segments cover none of the video's {video.duration:g} s, such as "
            f"{seconds[~is_inside][0].tolist()}. They must be [start, end] in seconds."
        )
    given = Candidates(rows / model.scaling.merge_rows, scores, labels, torch.zeros_like(labels))
    given = given.select(is_inside)
    return given.select(given.segments[:, 0].argsort(stable=True))


def _index(label: Any, classes: Sequence[str]) -> Any:
    if not isinstance(label, str):
        return label
    if label not in classes:
        raise InputError(f"The model has no class {quoted(str(label))}; it has {some_names(classes)}.")
    return classes.index(label)
