"""Why each detection counted as right or wrong."""

from collections.abc import Sequence

import numpy as np

from cbr_fast.metrics.matching import IGNORED, NEVER_REACHED, Rows, first_hit_ranks
from cbr_fast.metrics.paired import Paired

OUTCOMES = ("correct", "wrong-class", "badly-placed", "duplicate", "background", "ignored")


def outcomes(paired: Paired, matches: np.ndarray, thresholds: Sequence[float], protocol: str) -> np.ndarray:
    """(thresholds, detections) indices into ``OUTCOMES``, given the matches at those thresholds."""
    found, truths = paired.detections, paired.truths
    segments, levels = found.segments, np.array([np.finfo(float).tiny, *thresholds])
    if protocol == "thumos14":  # it swaps reversed ends, and wants more than the threshold
        segments, levels = np.sort(segments), np.minimum(np.nextafter(levels, 2), 1)

    # The roles are swapped: for each detection, does any truth reach the level? Level 0 is any overlap.
    own_class = first_hit_ranks(truths, Rows(found.videos, segments, found.labels), levels) != NEVER_REACHED
    any_class = (
        first_hit_ranks(Rows(truths.videos, truths.segments), Rows(found.videos, segments), levels)
        != NEVER_REACHED
    )
    rules = [  # the first that holds decides
        (matches >= 0, "correct"),
        (matches == IGNORED, "ignored"),
        (own_class[1:], "duplicate"),
        (any_class[1:], "wrong-class"),
        (own_class[0], "badly-placed"),
        (any_class[0], "wrong-class"),
    ]
    return np.select(
        [holds for holds, _ in rules],
        [OUTCOMES.index(name) for _, name in rules],
        OUTCOMES.index("background"),
    )
