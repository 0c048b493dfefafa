"""Score results files against annotations."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cbr_fast.data import Annotations, Results
from cbr_fast.data.paths import Paths
from cbr_fast.metrics import (
    DETECTION_THRESHOLDS,
    PROPOSAL_THRESHOLDS,
    DetectionScore,
    EventScore,
    average_recall,
)
from cbr_fast.metrics.events import EVENT_THRESHOLD, score_paired_events
from cbr_fast.metrics.matching import checked_thresholds
from cbr_fast.metrics.paired import pair
from cbr_fast.metrics.precision import score_matching
from cbr_fast.workflows.truth import read_for_scoring

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProposalScore:
    recall: dict[str, float]  # fractions, under names such as "AR@F=1" and "AR@100"
    thresholds: tuple[float, ...]


@dataclass(frozen=True)
class Evaluation:
    """The figures of one file of detections."""

    candidates: DetectionScore
    events: EventScore


def evaluate(
    results: str | Path,
    annotations: Paths,
    *,
    subset: str | None = None,
    protocol: str = "activitynet",
    thresholds: Sequence[float] | None = None,
    proposals: bool = False,
    fps: float | None = None,
) -> DetectionScore | ProposalScore:
    """Gives mAP, or with ``proposals`` class-blind recall.

    Args:
        subset: by default the one that holds the results' videos; "all" pools the subsets.
        fps: for annotations that count frames.
    """
    if proposals:
        return compare_proposals([results], annotations, subset=subset, thresholds=thresholds, fps=fps)[0]
    [evaluation] = compare_detections(
        [results], annotations, subset=subset, protocol=protocol, thresholds=thresholds, fps=fps
    )
    return evaluation.candidates


def compare_detections(
    results: Sequence[str | Path],
    annotations: Paths,
    *,
    subset: str | None = None,
    protocol: str = "activitynet",
    thresholds: Sequence[float] | None = None,
    fps: float | None = None,
) -> list[Evaluation]:
    """Scores each file on the same videos. Events are matched at tIoU 0.5, or else at the first threshold."""
    found, truth = read_for_scoring(results, annotations, subset, fps)
    thresholds = checked_thresholds(DETECTION_THRESHOLDS if thresholds is None else thresholds)
    return [_evaluate(each, truth, thresholds, protocol) for each in _announced(found, results)]


def compare_proposals(
    results: Sequence[str | Path],
    annotations: Paths,
    *,
    subset: str | None = None,
    thresholds: Sequence[float] | None = None,
    fps: float | None = None,
) -> list[ProposalScore]:
    """Gives each file's class-blind recall on the same videos."""
    found, truth = read_for_scoring(results, annotations, subset, fps)
    levels = PROPOSAL_THRESHOLDS if thresholds is None else tuple(thresholds)
    return [ProposalScore(average_recall(each, truth, levels), levels) for each in _announced(found, results)]


def _announced(found: list[Results], paths: Sequence[str | Path]) -> Iterator[Results]:
    """Among several files, names the one that the next notes are about."""
    for results, path in zip(found, paths, strict=True):
        if len(paths) > 1:
            logger.info("Scoring %s.", path)
        yield results


def _evaluate(found: Results, truth: Annotations, thresholds: Sequence[float], protocol: str) -> Evaluation:
    paired = pair(found, truth)
    matching = paired.match(thresholds, protocol)
    score = score_matching(paired, matching, thresholds, protocol)
    if score.reversed_count:
        logger.warning(
            "Detections that end before they start: %d of %d. Under %s %s.",
            score.reversed_count,
            score.detection_count,
            protocol,
            "their ends are swapped" if protocol == "thumos14" else "they match nothing",
        )
    tiou = EVENT_THRESHOLD if EVENT_THRESHOLD in thresholds else thresholds[0]
    matches = matching.matches[thresholds.index(tiou)]
    return Evaluation(score, score_paired_events(paired, tiou, protocol, matches))
