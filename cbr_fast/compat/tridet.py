"""TriDet's variants of ActionFormer's functions: a vote weighs its score alone, and there is no recall."""

from typing import Any

import numpy as np

from cbr_fast.compat import actionformer
from cbr_fast.compat._suppression import ActionFormerNMS, NMSop, SoftNMSop

__all__ = ["ANETdetection", "NMSop", "SoftNMSop", "batched_nms", "seg_voting"]

_nms = ActionFormerNMS(weigh_by_tiou=False)
batched_nms, seg_voting = _nms.batched_nms, _nms.seg_voting


class ANETdetection(actionformer.ANETdetection):
    def evaluate(self, preds: Any, verbose: bool = True) -> tuple[np.ndarray, float]:  # type: ignore[override]
        """mAP by threshold, and its mean."""
        return super().evaluate(preds, verbose)[:2]
