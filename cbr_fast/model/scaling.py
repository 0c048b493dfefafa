"""Standardising features by statistics that a few wild rows or a dead column cannot spoil."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cbr_fast.data import FeatureRows
from cbr_fast.errors import InputError
from cbr_fast.model.packing import Packing
from cbr_fast.ops._native import upload
from cbr_fast.ops.standardise import standardise

NO_LIMIT = 1e30
_LIMIT = 6.0  # in deviations
# A value is wild if it lies this many times further from the median than this share of the others do.
_FENCE, _USUAL_SHARE = 10.0, 0.98
_FEWEST_CHANGES = 4  # a column that leaves its usual value in fewer rows has nothing to teach
_ROUNDING = 4 * torch.finfo(torch.float32).eps
_ROWS_SAMPLED = 4096
_VALUES_AT_ONCE = 1 << 22


class Statistics(NamedTuple):
    mean: Tensor  # (D,)
    scale: Tensor  # (D,): one over the deviation, or 0 for a column that does not vary
    wild_rows: list[np.ndarray]  # of each video: the rows with a value that the statistics leave out
    wild_values: Tensor  # (D,): how many such values each column has


class Scaling(nn.Module):
    """Turns rows into units. Until it is given statistics, it only merges them."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int, merge_rows: int) -> None:
        super().__init__()
        self.merge_rows = merge_rows
        self.limit = NO_LIMIT
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def adopt(self, statistics: Statistics) -> None:
        self.mean.copy_(statistics.mean)
        self.scale.copy_(statistics.scale)
        self.limit = _LIMIT

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Scaling":
        """``half()`` and ``bfloat16()`` leave the statistics alone, since 16 bits cannot hold them."""

        def at_least_float32(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return changed if changed.element_size() >= 4 else tensor.to(changed.device)

        return super()._apply(at_least_float32, recurse)

    # The limit is a plain number, since reading a buffer would wait for the device.
    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.limit], dtype=torch.float32, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.limit = float(state)

    def forward(self, rows: Tensor, row_counts: Sequence[int]) -> tuple[Tensor, Packing]:
        """The units of packed videos that have these numbers of rows."""
        counts = np.array([0, *row_counts])
        offsets = np.stack([counts, -(-counts // self.merge_rows)]).cumsum(axis=1)
        row_offsets, starts = upload(torch.from_numpy(offsets), rows.device)
        lengths = upload(torch.from_numpy(counts[1:] / self.merge_rows), rows.device)
        if self.mean.dtype == torch.float64:
            rows = rows.double()
        scaling = self.mean, self.scale, self.limit
        units = standardise(rows, *scaling, row_offsets, starts, int(offsets[1, -1]), self.merge_rows)
        return units.to(self.mean.dtype), Packing(starts, lengths)


def as_tensor(rows: np.ndarray | Tensor) -> Tensor:
    """Shares the memory where torch can. Values that are not 16 or 32 bit floats become float32."""
    if isinstance(rows, Tensor):
        return rows if rows.is_floating_point() and rows.element_size() <= 4 else rows.float()
    with np.errstate(over="ignore"):  # infinities are reported later, with their row
        rows = np.require(rows, "f2" if rows.dtype.str[1:] == "f2" else "f4", ["C", "W"])
    return torch.from_numpy(rows.copy() if min(rows.strides) < 0 else rows)


def chunks(features: FeatureRows, multiple_of: int = 1) -> Iterator[Tensor]:
    """A video's rows on the CPU, a bounded number at a time."""
    rows, width = features.shape
    size = math.ceil(_VALUES_AT_ONCE / width / multiple_of) * multiple_of
    for first in range(0, rows, size):
        yield as_tensor(features[first : first + size]).detach().cpu()


def measure(videos: Sequence[FeatureRows]) -> Statistics:
    """Each column's mean and deviation, without its wild values."""
    # Sums around the median stay exact for a column that barely changes.
    origin, fence = map(torch.from_numpy, _medians_and_fences(_sample(videos)))
    row_count, wild_rows = 0, []
    wild_values, changes, sums, squares = torch.zeros(4, len(origin), dtype=torch.float64)
    for video in videos:
        is_wild_row = [torch.zeros(0, dtype=torch.bool)]
        for chunk in chunks(video):
            apart = chunk.float() - origin
            is_wild = apart.abs() > fence
            apart = apart.masked_fill_(is_wild, 0).double()
            row_count += len(chunk)
            wild_values += is_wild.sum(0)
            changes += (apart != 0).sum(0)
            sums += apart.sum(0)
            squares += apart.square_().sum(0)
            is_wild_row.append(is_wild.any(1))
        wild_rows.append(torch.cat(is_wild_row).numpy().nonzero()[0])

    if not sums.isfinite().all():
        column = int(sums.isfinite().byte().argmin())
        raise InputError(f"Features must be finite, but column {column} is not.")
    tame = row_count - wild_values
    mean, deviation = origin + sums / tame, (squares / tame - (sums / tame).square()).clamp(min=0).sqrt()
    varies = (deviation > _ROUNDING * mean.abs()) & (changes >= min(_FEWEST_CHANGES, row_count // 2))
    scale = (1 / deviation).where(varies, 0).float().nan_to_num(posinf=0)
    return Statistics(mean.float(), scale, wild_rows, wild_values.long())


def _medians_and_fences(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zeros of a sparse column never set its fence. Nor does a frequent -9999: it is one value."""
    columns = sample.T.copy()  # sorting and counting are several times as fast along the last axis
    columns.sort()
    medians = columns[:, len(sample) // 2, None]
    with np.errstate(all="ignore"):
        distances = np.sort(np.abs(columns - medians))
        differs = distances > _ROUNDING * np.abs(medians)
        is_distinct = differs & (np.diff(distances, prepend=np.float32(0)) > 0)
        ranks = np.stack([differs, is_distinct]).cumsum(axis=2, dtype=np.int32)
        usual = (
            (ranks > np.floor((ranks[..., -1:] - 1) * _USUAL_SHARE).astype(np.int32))
            .argmax(axis=2)
            .min(axis=0)
        )
        fences = _FENCE * distances[np.arange(len(medians)), usual]
    return medians[:, 0].copy(), np.where(differs.sum(axis=1) >= _FEWEST_CHANGES, fences, np.inf)


def _sample(videos: Sequence[FeatureRows]) -> np.ndarray:
    """Some thousands of rows. They are drawn at random, since faults may recur at even steps."""
    share, random = _ROWS_SAMPLED / sum(video.shape[0] for video in videos), np.random.default_rng(0)
    parts = (chunk for video in videos for chunk in chunks(video))
    drawn = [part[torch.from_numpy(random.random(len(part)) < share)].float() for part in parts]
    return torch.cat(drawn).numpy()
