"""The training videos, packed end to end in a temporary file, so that they may be larger than memory."""

import hashlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cbr_fast.data import Dataset
from cbr_fast.model.network import Network

_VALUES_AT_ONCE = 1 << 22


class Spans(NamedTuple):
    """Segments of all videos, in units, sorted by video."""

    segments: Tensor
    videos: Tensor
    offsets: Tensor

    @classmethod
    def pack(cls, by_video: list[np.ndarray], merge_rows: int) -> "Spans":
        counts = torch.tensor([0, *map(len, by_video)])
        segments = torch.from_numpy(np.concatenate(by_video) / merge_rows)
        return cls(segments, torch.repeat_interleave(counts[1:]), counts.cumsum(0))


class Excerpt(NamedTuple):
    """The units that some windows need, as packed videos, and those windows within them."""

    units: Tensor
    offsets: Tensor
    windows: Tensor
    videos: Tensor


class Corpus:
    def __init__(self, dataset: Dataset, network: Network, merge_rows: int, folder: Path | None) -> None:
        """Also gives ``network`` the statistics with which it standardises features."""
        videos = dataset.videos
        self.lengths = torch.tensor(
            [video.features.shape[0] / merge_rows for video in videos], dtype=torch.float64
        )
        self.offsets = torch.cat([torch.zeros(1, dtype=torch.int64), self.lengths.ceil().long().cumsum(0)])
        self.truths = Spans.pack([video.segments for video in videos], merge_rows)
        self.ambiguous = Spans.pack([video.ambiguous for video in videos], merge_rows)
        self.labels = torch.from_numpy(np.concatenate([video.labels for video in videos]))

        network.mean, network.deviation = _statistics(dataset)
        digest = hashlib.sha256()
        for part in (
            self.offsets,
            *self.truths,
            *self.ambiguous,
            self.labels,
            network.mean,
            network.deviation,
        ):
            digest.update(part.numpy().tobytes())
        # Once standardised, float16 is precise enough to learn from, and halves the file.
        with tempfile.TemporaryFile(dir=folder) as file:
            for rows in _chunks(dataset, merge_rows, "packing"):
                units = network.to_units(rows, merge_rows).half().numpy().tobytes()
                digest.update(units)
                file.write(units)
            file.flush()
            self.units = np.memmap(file, np.float16, "r", shape=(int(self.offsets[-1]), dataset.kind.width))
        self.digest = digest.hexdigest()

    def excerpt(self, windows: Tensor, videos: Tensor, overhang: Tensor) -> Excerpt:
        """Reads each window and ``overhang`` units on either side, and shared units only once."""
        base = self.offsets[videos]
        firsts = base + (windows[:, 0] - overhang).floor().clamp(min=0).long()
        lasts = (base + (windows[:, 1] + overhang).ceil().long()).minimum(self.offsets[videos + 1])
        firsts, order = firsts.sort(stable=True)
        reached = lasts[order].cummax(0).values
        opens = torch.cat([torch.tensor([True]), firsts[1:] >= reached[:-1]])
        begins, ends = firsts[opens], reached[opens.roll(-1)]
        runs = torch.empty_like(order).scatter_(0, order, opens.cumsum(0) - 1)

        offsets = torch.cat([begins.new_zeros(1), (ends - begins).cumsum(0)])
        rows = torch.arange(int(offsets[-1])) + (begins - offsets[:-1]).repeat_interleave(ends - begins)
        return Excerpt(self.read(rows), offsets, windows + (base - begins[runs])[:, None], runs)

    def read(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(np.asarray(self.units).take(rows.numpy(), axis=0))


def _chunks(dataset: Dataset, merge_rows: int, task: str) -> Iterator[Tensor]:
    size = math.ceil(_VALUES_AT_ONCE / dataset.kind.width / merge_rows) * merge_rows
    for video in tqdm(dataset.videos, task, unit="video", disable=None, leave=False, delay=1):
        rows = video.features[:]
        for first in range(0, len(rows), size):
            yield torch.from_numpy(np.array(rows[first : first + size], dtype=np.float32, order="C"))


def _statistics(dataset: Dataset) -> tuple[Tensor, Tensor]:
    origin = None  # sums around a sample row stay exact for a column that never changes
    count, sums, squares = (
        0,
        torch.zeros(dataset.kind.width).double(),
        torch.zeros(dataset.kind.width).double(),
    )
    for rows in _chunks(dataset, 1, "measuring"):
        origin = rows[0].double() if origin is None else origin
        apart = rows - origin
        count += len(rows)
        sums += apart.sum(0)
        squares += apart.square().sum(0)
    assert origin is not None
    deviation = (squares / count - (sums / count).square()).clamp(min=0).sqrt().float()
    # A column that never changed has taught nothing, so it is silenced.
    return (origin + sums / count).float(), deviation.where(deviation > 0, math.inf)
