"""The training videos as standardised units, packed end to end, with their truths."""

import hashlib
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cbr_fast.data import Dataset
from cbr_fast.errors import InputError
from cbr_fast.model.packing import AMBIGUOUS, Packing, Truths
from cbr_fast.model.scaling import Scaling, chunks

_SHARE_OF_FREE_MEMORY = 0.5


class Corpus:
    """The units lie in a temporary file in ``folder``, so that they may be larger than memory."""

    def __init__(self, dataset: Dataset, scaling: Scaling, folder: Path | None) -> None:
        rows = torch.tensor([0, *(video.features.shape[0] for video in dataset.videos)], dtype=torch.float64)
        lengths = rows / scaling.merge_rows
        self.packing = Packing(lengths.ceil().long().cumsum(0), lengths[1:])
        self.truths = _sorted_truths(dataset, self.packing, scaling.merge_rows)
        self._reached = self.truths.segments[:, 1].cummax(0).values

        digest = hashlib.sha256()
        for part in (*self.packing, *self.truths):
            digest.update(part.numpy().tobytes())
        shape = int(self.packing.starts[-1]), dataset.kind.width
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                _write_units(file, dataset, scaling, digest)
                self.units = torch.from_numpy(np.memmap(file, np.float16, "r+", shape=shape))
        except OSError as error:
            raise InputError(
                f"Cannot write the training data ({2e-6 * shape[0] * shape[1]:,.1f} MB) to a temporary file "
                f"in {folder or tempfile.gettempdir()}: {error.strerror}."
            ) from error
        self.digest = digest.hexdigest()

    def move_if_it_fits(self, device: torch.device) -> None:
        """On a GPU, a step then uploads nothing."""
        free_bytes = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        if self.units.nbytes < _SHARE_OF_FREE_MEMORY * free_bytes:
            self.units, self._reached = self.units.to(device), self._reached.to(device)
            self.packing = Packing(*(part.to(device) for part in self.packing))
            self.truths = Truths(*(part.to(device) for part in self.truths))

    def most_truths_within(self, span: float) -> int:
        """A bound on how many truths any stretch of ``span`` units of one video can touch."""
        starts = self.truths.segments[:, 0].contiguous()
        video_ends = self.packing.starts[1:][self.packing.videos_at(starts)]
        lasts = torch.searchsorted(starts, (self._reached + span).minimum(video_ends))
        return max(int((lasts - torch.arange(len(starts), device=starts.device)).max()), 1)

    def truths_in(self, begins: Tensor, paces: Tensor, crops: Packing, most: int) -> Truths:
        """``most`` truths for each crop, clipped to it and counted as in ``crops``; the spare ones are empty.

        Unit u of crop c lies at ``begins[c] + u * paces[c]`` in the corpus.
        """
        firsts = torch.searchsorted(self._reached, begins, right=True)
        chosen = firsts[:, None] + torch.arange(most, device=firsts.device)
        exists = chosen < len(self._reached)
        chosen = chosen * exists
        segments = (self.truths.segments[chosen] - begins[:, None, None]) / paces[:, None, None]
        segments = segments.clamp(min=0).minimum(crops.lengths[:, None, None]) * exists[..., None]
        segments += crops.starts[:-1, None, None]
        return Truths(segments.flatten(0, 1), self.truths.labels[chosen].flatten())


def _sorted_truths(dataset: Dataset, packing: Packing, merge_rows: int) -> Truths:
    segments, labels = [], []
    for video, start in zip(dataset.videos, packing.starts.tolist(), strict=False):
        segments.append(np.concatenate([video.segments, video.ambiguous]) / merge_rows + start)
        labels += [video.labels, np.full(len(video.ambiguous), AMBIGUOUS)]
    truths = Truths(torch.from_numpy(np.concatenate(segments)), torch.from_numpy(np.concatenate(labels)))
    order = truths.segments[:, 0].argsort(stable=True)
    return Truths(truths.segments[order], truths.labels[order])


def _write_units(file: IO[bytes], dataset: Dataset, scaling: Scaling, digest: "hashlib._Hash") -> None:
    """Once standardised, float16 is precise enough to learn from, and halves the file."""
    largest = torch.finfo(torch.float16).max
    for video in tqdm(dataset.videos, "packing", unit="video", disable=None, leave=False, delay=1):
        for rows in chunks(video.features, scaling.merge_rows):
            units = scaling(rows, [len(rows)])[0].clamp_(-largest, largest).half().numpy().tobytes()
            digest.update(units)
            file.write(units)
    file.flush()
