"""What ActionFormer's ``libs.utils`` offers for NMS and evaluation."""

from cbr_fast.compat._actionformer_evaluator import ANETdetection, remove_duplicate_annotations
from cbr_fast.compat._suppression import ActionFormerNMS, NMSop, SoftNMSop

__all__ = ["ANETdetection", "NMSop", "SoftNMSop", "batched_nms", "remove_duplicate_annotations", "seg_voting"]

_nms = ActionFormerNMS(weigh_by_tiou=True)
batched_nms, seg_voting = _nms.batched_nms, _nms.seg_voting
