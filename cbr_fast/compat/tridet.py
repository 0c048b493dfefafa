"""TriDet's variants of ActionFormer's functions: a vote weighs its score alone, and short truths count."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbr_fast.compat import _actionformer_evaluator
from cbr_fast.compat._actionformer_evaluator import THRESHOLDS, TOLERANCE, distinct_actions
from cbr_fast.compat._suppression import ActionFormerNMS, NMSop, SoftNMSop

__all__ = ["ANETdetection", "NMSop", "SoftNMSop", "batched_nms", "remove_duplicate_annotations", "seg_voting"]

_nms = ActionFormerNMS(weigh_by_tiou=False)
batched_nms, seg_voting = _nms.batched_nms, _nms.seg_voting


def remove_duplicate_annotations(ants: list[dict[str, Any]], tol: float = TOLERANCE) -> list[dict[str, Any]]:
    """Leaves out the actions that repeat one with the same ``label_id``."""
    return distinct_actions(ants, tol, shortest=-math.inf)


class ANETdetection(_actionformer_evaluator.ANETdetection):
    """ActionFormer's evaluator without recall."""

    _shortest = -math.inf

    def __init__(
        self,
        ant_file: str | Path,
        split: str | None = None,
        tiou_thresholds: ArrayLike = THRESHOLDS,
        label: str = "label_id",
        label_offset: int = 0,
        num_workers: int = 8,
        dataset_name: str | None = None,
    ) -> None:
        super().__init__(ant_file, split, tiou_thresholds, (), label, label_offset, num_workers, dataset_name)

    def evaluate(self, preds: Any, verbose: bool = True) -> tuple[np.ndarray, float]:  # type: ignore[override]
        """mAP by threshold, and its mean."""
        return super().evaluate(preds, verbose)[:2]
