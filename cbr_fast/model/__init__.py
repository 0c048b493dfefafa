"""The detector: windows, offset codings, the MLP stages, the cascade, and the saved model."""

from cbr_fast.model.detector import PROPOSAL_LABEL, Detector
from cbr_fast.model.recipe import Recipe
from cbr_fast.model.search import Detections, Video

__all__ = ["PROPOSAL_LABEL", "Detections", "Detector", "Recipe", "Video"]
