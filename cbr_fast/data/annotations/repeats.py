"""Finds actions that are labelled more than once."""

import logging

import numpy as np

from cbr_fast.data.messages import quoted
from cbr_fast.data.records import Annotations

logger = logging.getLogger(__name__)

REPEAT_TIOU = 0.5
_NEIGHBOURS = 16  # in order of start; a repeat further off lies in a crowd of others, which are found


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
