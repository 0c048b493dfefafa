"""Mean average precision of labelled detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.metrics.matching import Matching, checked_thresholds
from cbr_fast.metrics.paired import Paired, pair

DETECTION_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)


@dataclass(frozen=True)
class DetectionScore:
    """Average precision, as fractions. The means cover the classes that have a true action.

    Attributes:
        protocol: the rules by which detections were matched.
        average: mAP, averaged over the tIoU thresholds.
        by_threshold: mAP at each threshold.
        by_class: AP by class, and then by threshold.
        detection_count: how many detections were scored.
        truth_count: how many true actions there are.
        reversed_count: how many detections end before they start.
        classes_without_truth: the classes that were detected, but are left out of the means.
    """

    protocol: str
    average: float
    by_threshold: dict[float, float]
    by_class: dict[str, dict[float, float]]
    detection_count: int
    truth_count: int
    reversed_count: int
    classes_without_truth: tuple[str, ...]


def mean_average_precision(
    results: Results,
    annotations: Annotations,
    thresholds: Sequence[float] = DETECTION_THRESHOLDS,
    protocol: str = "activitynet",
) -> DetectionScore:
    """Scores all the candidates in ``results`` against every video of ``annotations``.

    Args:
        results: from `read_results`, `Detector.detect_dataset` or `cbr_fast.workflows.detect`.
        annotations: from `read_annotations`. If that chose a subset, other subsets' results are left out.
        thresholds: the tIoU thresholds, above 0 and at most 1.
        protocol: ``"activitynet"`` or ``"thumos14"``.
    """
    return score_paired(pair(results, annotations), thresholds, protocol)


def score_paired(paired: Paired, thresholds: Sequence[float], protocol: str) -> DetectionScore:
    thresholds = checked_thresholds(thresholds)
    return score_matching(paired, paired.match(thresholds, protocol), thresholds, protocol)


def score_matching(
    paired: Paired, matching: Matching, thresholds: Sequence[float], protocol: str
) -> DetectionScore:
    detections, classes, precision = paired.detections, paired.classes, matching.average_precision
    has_truth = ~np.isnan(precision[0])
    detected = np.bincount(detections.labels, minlength=len(classes)) > 0
    means = np.sort(precision[:, has_truth]).mean(axis=1)  # sorted, so that the classes' order moves no bit
    return DetectionScore(
        protocol=protocol,
        average=float(means.mean()),
        by_threshold=dict(zip(thresholds, means.tolist(), strict=True)),
        by_class={
            classes[label]: dict(zip(thresholds, precision[:, label].tolist(), strict=True))
            for label in np.flatnonzero(has_truth)
        },
        detection_count=len(detections),
        truth_count=len(paired.truths),
        reversed_count=detections.reversed_count,
        classes_without_truth=tuple(classes[label] for label in np.flatnonzero(detected & ~has_truth)),
    )
