"""Mean average precision and average recall under named protocols."""

from cbr_fast.metrics.accumulator import MeanAveragePrecision
from cbr_fast.metrics.matching import PROTOCOLS
from cbr_fast.metrics.precision import DETECTION_THRESHOLDS, DetectionScore, mean_average_precision
from cbr_fast.metrics.recall import PROPOSAL_THRESHOLDS, average_recall

__all__ = [
    "DETECTION_THRESHOLDS",
    "PROPOSAL_THRESHOLDS",
    "PROTOCOLS",
    "DetectionScore",
    "MeanAveragePrecision",
    "average_recall",
    "mean_average_precision",
]
