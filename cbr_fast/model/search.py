"""Runs a network over whole videos, in batches of bounded memory, and suppresses the duplicates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.data.timebase import TimeBase
from cbr_fast.errors import InputError
from cbr_fast.model.device import plain_torch
from cbr_fast.model.network import Candidates, Network
from cbr_fast.model.pieces import Piece, clips_of, cut
from cbr_fast.model.recipe import Recipe

BATCH_BYTES = {"cpu": 256 << 20, "cuda": 2 << 30}
_FEWEST_PROPOSALS = 200
_PROPOSALS_A_SECOND = 2  # AR@F=1 needs one; the rest is for a duration that is longer in the annotations


class Video(NamedTuple):
    features: np.ndarray | Tensor  # (T, D); a memory-mapped array is read a piece at a time
    time_base: TimeBase
    duration: float  # in seconds
    name: str = ""


@dataclass(frozen=True)
class Detections:
    """One video's detections, best first, on the CPU."""

    segments: Tensor  # (N, 2) float64, in seconds
    scores: Tensor  # (N,) float32
    labels: Tensor  # (N,) int64, into Detector.classes; all 0 for proposals

    def __len__(self) -> int:
        return len(self.scores)


class Search:
    def __init__(self, network: Network, recipe: Recipe, proposals: bool) -> None:
        assert recipe.windows is not None and recipe.merge_rows is not None
        self.network, self.recipe, self.proposals, self.merge_rows = (
            network,
            recipe,
            proposals,
            recipe.merge_rows,
        )
        self.device = network.mean.device
        # A GPU needs many videos at once to be busy. The CPU gains nothing, and without packing a video's
        # result does not depend on its neighbours even in the last bit.
        self.packs_videos = self.device.type == "cuda"
        outputs = max(branch.stage.head.out_features for branch in network.branches().values())
        values_a_unit = (
            2 * len(network.mean) * (1 + self.merge_rows)
            + len(recipe.regions) * recipe.hidden
            + sum(1 / stride for _, stride in recipe.windows) * (3 * outputs + 32)
        )
        self.units_at_once = int(BATCH_BYTES[self.device.type] / (4 * values_a_unit))

    def run(self, videos: Iterable[Video]) -> Iterator[Detections]:
        pack: list[Video] = []
        rows = 0
        for video in videos:
            if pack and rows + len(video.features) > self.units_at_once * self.merge_rows:
                yield from self._search(pack)
                pack, rows = [], 0
            pack.append(video)
            rows += len(video.features)
            if not self.packs_videos:
                yield from self._search(pack)
                pack, rows = [], 0
        if pack:
            yield from self._search(pack)

    @plain_torch(gradients=False)
    def _search(self, pack: list[Video]) -> list[Detections]:
        """``pack`` is videos that fit in one batch together, or one video of any length."""
        pieces = [
            piece
            for index, video in enumerate(pack)
            for piece in cut(index, len(video.features) / self.merge_rows, self.recipe, self.units_at_once)
        ]
        batches = [pieces] if len(pack) > 1 else [[piece] for piece in pieces]
        found = Candidates(
            *map(torch.cat, zip(*(self._candidates(pack, batch) for batch in batches), strict=True))
        )
        kept, scores = self._suppress(found, len(pack) > 1)
        segments, labels, owners = (
            part[kept].cpu().numpy() for part in (found.segments, found.labels, found.videos)
        )
        by_video = np.split(
            owners.argsort(kind="stable"), np.bincount(owners, minlength=len(pack)).cumsum()[:-1]
        )
        kept_scores = scores.float().cpu().numpy()
        return [
            self._in_seconds(video, segments[own], kept_scores[own], labels[own])
            for video, own in zip(pack, by_video, strict=True)
        ]

    def _candidates(self, pack: list[Video], pieces: Sequence[Piece]) -> Candidates:
        parts = [self._read(pack[piece.video], piece) for piece in pieces]
        units = parts[0] if len(parts) == 1 else torch.cat(parts)
        if not units.sum().isfinite():  # one pass and one wait, however many videos
            for piece in pieces:
                self._reject_bad_rows(pack[piece.video], piece)
        clips, offsets = clips_of(pieces, self.recipe, self.device)
        found = self.network(units, offsets, clips, self.recipe, self.proposals)
        if not (found.scores.sum() + found.segments.sum()).isfinite():
            raise InputError(
                "The features are so far outside the range of the training features that scores overflow."
            )
        video, first = (
            torch.tensor([(piece.video, piece.first) for piece in pieces]).to(self.device)[found.videos].T
        )
        return found._replace(segments=found.segments + first[:, None], videos=video)

    def _rows(self, video: Video, piece: Piece) -> Tensor:
        rows: Any = video.features[piece.first * self.merge_rows : piece.last * self.merge_rows]
        if isinstance(rows, np.ndarray):
            rows = np.require(rows, rows.dtype.newbyteorder("="), ["C", "W"])
            rows = torch.from_numpy(rows.copy() if min(rows.strides) < 0 else rows)
        return rows.to(self.device)

    def _read(self, video: Video, piece: Piece) -> Tensor:
        return self.network.to_units(self._rows(video, piece), self.merge_rows)

    def _reject_bad_rows(self, video: Video, piece: Piece) -> None:
        rows = self._rows(video, piece)
        for row, column in (~rows.float().isfinite()).nonzero()[:1].tolist():
            owner = f"video {video.name!r}" if video.name else "this video"
            raise InputError(
                f"Features must be finite in float32, but {owner} has {rows[row, column].item()} "
                f"at row {piece.first * self.merge_rows + row}."
            )

    def _suppress(self, found: Candidates, packed: bool) -> tuple[Tensor, Tensor]:
        recipe, videos = self.recipe, found.videos if packed else None
        if self.proposals:
            kept = ops.nms(found.segments, found.scores, recipe.proposal_nms_threshold, videos)
        elif recipe.nms == "hard":
            kept = ops.nms(found.segments, found.scores, recipe.nms_threshold, found.labels, videos=videos)
        else:
            return ops.soft_nms(
                found.segments, found.scores, recipe.nms_sigma, recipe.min_score, found.labels, videos=videos
            )
        return kept, found.scores[kept]

    def _in_seconds(
        self, video: Video, units: np.ndarray, scores: np.ndarray, labels: np.ndarray
    ) -> Detections:
        seconds = video.time_base.to_seconds(units * self.merge_rows).clip(0, video.duration)
        inside = np.flatnonzero(seconds[:, 1] > seconds[:, 0])
        if self.proposals:
            inside = inside[: max(_FEWEST_PROPOSALS, int(video.duration * _PROPOSALS_A_SECOND))]
        return Detections(*(torch.from_numpy(part[inside]) for part in (seconds, scores, labels)))
