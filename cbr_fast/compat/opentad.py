"""What OpenTAD's ``opentad.models.utils.post_processing`` offers for NMS."""

from torch import Tensor

from cbr_fast.compat._suppression import ActionFormerNMS, Decay, Kept, NMSop, SoftNMSop, cut, suppress

__all__ = ["NMSop", "SoftNMSop", "batched_nms", "seg_voting"]

seg_voting = ActionFormerNMS(weigh_by_tiou=False).seg_voting


def batched_nms(
    segs: Tensor,
    scores: Tensor,
    cls_idxs: Tensor,
    iou_threshold: float = 0.0,
    min_score: float = 0.0,
    max_seg_num: int = 100,
    use_soft_nms: bool = True,
    multiclass: bool = True,
    sigma: float = 0.5,
    voting_thresh: float = 0.0,
    method: int = 2,
    t1: float = 0,
    t2: float = 0,
) -> Kept:
    """The kept segments and scores in float32, and their labels, best first, on the input's device.

    ``method``, ``t1`` and ``t2`` are those of ``nms_1d_cpu.softnms``.
    """
    found = suppress(
        segs.float(),
        scores.float(),
        cls_idxs,
        Decay(iou_threshold, sigma, min_score, method, t1, t2),
        max_seg_num,
        soft=use_soft_nms,
        by_class=multiclass,
        voting_threshold=voting_thresh,
    )
    return cut(found, max_seg_num)
