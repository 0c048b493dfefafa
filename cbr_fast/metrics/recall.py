"""Average recall of class-blind proposals."""

import logging
from collections.abc import Sequence

import numpy as np

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.metrics.matching import checked_thresholds, first_hit_ranks
from cbr_fast.metrics.paired import pair

logger = logging.getLogger(__name__)

PROPOSAL_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0)


def average_recall(
    results: Results,
    annotations: Annotations,
    thresholds: Sequence[float] = PROPOSAL_THRESHOLDS,
    counts: Sequence[int] = (50, 100, 200),
    frequencies: Sequence[float] = (1,),
) -> dict[str, float]:
    """Recall averaged over the thresholds, as fractions. Labels are ignored and repeated truths count once.

    ``AR@N`` keeps the best N proposals of each video, and ``AR@F=f`` keeps f for each second of it.
    The latter is left out, with a warning, unless every video with an action has a duration.
    """
    paired = pair(results, annotations, labels=False)
    proposals, truths = paired.detections, paired.truths
    ranks = first_hit_ranks(proposals, truths, checked_thresholds(thresholds))
    if proposals.reversed_count:
        logger.warning(
            "Proposals that end before they start, and so match nothing: %d.", proposals.reversed_count
        )

    videos, video_of_truth = np.unique(truths.videos, return_inverse=True)
    durations = {name: annotations.videos[name].duration for name in (paired.video_names[v] for v in videos)}
    unknown = [name for name, duration in durations.items() if duration is None]
    budgets: dict[str, np.ndarray | int] = {}
    if not unknown:
        seconds = np.array(list(durations.values()))[video_of_truth]
        budgets = {f"AR@F={frequency:g}": np.floor(frequency * seconds) for frequency in frequencies}
    elif frequencies:
        logger.warning(
            "AR@F is left out: it needs each video's duration, and the annotations give none for %d of %d "
            "(such as %s). ActivityNet-style JSON has a field for it.",
            len(unknown),
            len(durations),
            unknown[0],
        )
    budgets |= {f"AR@{count}": count for count in counts}
    return {name: float((ranks < budget).mean()) for name, budget in budgets.items()}
