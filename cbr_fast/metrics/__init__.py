"""Mean average precision, average recall and the scores of events, under named protocols."""

from cbr_fast.metrics.accumulator import MeanAveragePrecision
from cbr_fast.metrics.events import EventFigures, EventScore, event_scores
from cbr_fast.metrics.matching import PROTOCOLS
from cbr_fast.metrics.precision import DETECTION_THRESHOLDS, DetectionScore, mean_average_precision
from cbr_fast.metrics.recall import PROPOSAL_THRESHOLDS, average_recall

__all__ = [
    "DETECTION_THRESHOLDS",
    "PROPOSAL_THRESHOLDS",
    "PROTOCOLS",
    "DetectionScore",
    "EventFigures",
    "EventScore",
    "MeanAveragePrecision",
    "average_recall",
    "event_scores",
    "mean_average_precision",
]
