"""Fast temporal ops on the CPU and CUDA. Segments are ``[start, end)``, and row k covers ``[k, k + 1)``."""

from cbr_fast.ops.match import match
from cbr_fast.ops.nms import nms
from cbr_fast.ops.pooled_mlp import pooled_mlp
from cbr_fast.ops.prefix_sums import PrefixTable, ProjectedTable, prefix_sums, projected_sums
from cbr_fast.ops.region_pool import region_pool, segment_mean, window_pool
from cbr_fast.ops.regions import Region, context_regions
from cbr_fast.ops.roi_align import roi_align
from cbr_fast.ops.segment_max import segment_max
from cbr_fast.ops.segment_vote import segment_vote
from cbr_fast.ops.soft_nms import soft_nms
from cbr_fast.ops.suppression import Dialect
from cbr_fast.ops.tiou import tiou

__all__ = [
    "Dialect",
    "PrefixTable",
    "ProjectedTable",
    "Region",
    "context_regions",
    "match",
    "nms",
    "pooled_mlp",
    "prefix_sums",
    "projected_sums",
    "region_pool",
    "roi_align",
    "segment_max",
    "segment_mean",
    "segment_vote",
    "soft_nms",
    "tiou",
    "window_pool",
]
