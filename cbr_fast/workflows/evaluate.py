"""Score a results file against annotations."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cbr_fast.data import read_annotations, read_results
from cbr_fast.metrics import (
    DETECTION_THRESHOLDS,
    PROPOSAL_THRESHOLDS,
    DetectionScore,
    average_recall,
    mean_average_precision,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProposalScore:
    recall: dict[str, float]  # fractions, under names such as "AR@F=1" and "AR@100"
    thresholds: tuple[float, ...]


def evaluate(
    results: str | Path,
    annotations: str | Path,
    *,
    subset: str | None = None,
    protocol: str = "activitynet",
    thresholds: Sequence[float] | None = None,
    proposals: bool = False,
    fps: float | None = None,
) -> DetectionScore | ProposalScore:
    """Gives mAP, or with ``proposals`` class-blind recall. ``fps`` is for annotations that count frames."""
    truth = read_annotations(Path(annotations), subset, fps=fps, whole_frames=True)
    found = read_results(Path(results), truth)
    if proposals:
        thresholds = PROPOSAL_THRESHOLDS if thresholds is None else tuple(thresholds)
        return ProposalScore(average_recall(found, truth, thresholds), thresholds)

    score = mean_average_precision(
        found, truth, DETECTION_THRESHOLDS if thresholds is None else thresholds, protocol
    )
    if score.reversed_count:
        logger.warning(
            "Detections that end before they start: %d of %d. Under %s %s.",
            score.reversed_count,
            score.detection_count,
            protocol,
            "their ends are swapped" if protocol == "thumos14" else "they match nothing",
        )
    return score
