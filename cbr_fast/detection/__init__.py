"""A trained module at work: read and pack, find candidates, suppress, put in seconds, mark the events."""

from cbr_fast.detection.detections import PROPOSAL_LABEL, Detections, compact, to_results
from cbr_fast.detection.detector import Detector

__all__ = ["PROPOSAL_LABEL", "Detections", "Detector", "compact", "to_results"]
