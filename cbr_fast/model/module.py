"""The trainable module: all the weights, and the way from rows to losses or detections (Figure 1)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cbr_fast.data import FeatureRows
from cbr_fast.errors import InputError
from cbr_fast.model.branch import Branch
from cbr_fast.model.candidates import Candidates, suppress
from cbr_fast.model.cascade import Scored
from cbr_fast.model.inputs import check_features, packed_truths
from cbr_fast.model.packing import Batch, Packing
from cbr_fast.model.recipes import DEFAULT_RECIPE, Task, named_recipe
from cbr_fast.model.scaling import Scaling, measure
from cbr_fast.model.settings import Recipe
from cbr_fast.ops.move_windows import move_windows
from cbr_fast.ops.sliding_windows import Span, Windows, sliding_windows


class CBR(nn.Module):
    """Cascaded Boundary Regression, with the conventions of torchvision's detectors.

    It counts rows of features, and knows nothing of seconds, files or names. `Detector` adds those.

    Args:
        width: D, the width of the features.
        class_count: labels run from 0 to one less than this. Background has no label.
        lengths: about the shortest and the longest action, in rows. The windows are fitted to them.
        recipe: ``"plus"``, ``"paper"``, ``"paper-thumos14"`` or ``"paper-tvseries"``.
        **settings: changes to the recipe, by the names of ``cbr train --set``.

    Examples:
        >>> model = CBR(width=16, class_count=3, lengths=(5, 40))
        >>> features = [torch.randn(100, 16)]
        >>> targets = [{"segments": torch.tensor([[20.0, 45.0]]), "labels": torch.tensor([2])}]
        >>> sum(model(features, targets).values()).backward()
        >>> sorted(model.eval()(features)[0])
        ['labels', 'scores', 'segments']
    """

    def __init__(
        self,
        width: int,
        class_count: int,
        lengths: tuple[float, float] | None = None,
        recipe: str | Recipe = DEFAULT_RECIPE,
        **settings: Any,
    ) -> None:
        super().__init__()
        if min(width, class_count) < 1:
            raise InputError(f"width and class_count must be 1 or more, got {width} and {class_count}.")
        if isinstance(recipe, str):
            recipe = named_recipe(recipe, settings).fit(_task(width, class_count, lengths))
        elif settings:
            recipe = recipe.updated(settings)
        architecture = recipe.architecture
        if class_count > 1 and not architecture.detection_stage:
            raise InputError(f"A model without a detection stage cannot tell {class_count} classes apart.")
        self.width, self.class_count, self.recipe = width, class_count, recipe
        self.scaling = Scaling(width, architecture.merge_rows)
        self.proposer = Branch(width, None, architecture) if architecture.proposal_stage else None
        self.classifier = Branch(width, class_count, architecture) if architecture.detection_stage else None

    def forward(
        self, features: Sequence[Tensor], targets: Sequence[Mapping[str, Any]] | None = None
    ) -> dict[str, Tensor] | list[dict[str, Tensor]]:
        """Gives losses in training mode, and detections in evaluation mode.

        Args:
            features: a ``Tensor[T, D]`` for each video, of any lengths.
            targets: in training mode, for each video ``{"segments": Tensor[N, 2], "labels": Tensor[N]}``,
                where a segment is ``[start, end)`` in rows. N may be 0.

        Returns:
            In training mode, scalars by name, whose sum is the loss. In evaluation mode, for each video
            ``{"segments": Tensor[K, 2], "scores": Tensor[K], "labels": Tensor[K]}``, best first.
            Losses and scores have gradients, which reach the features.
        """
        if isinstance(features, Tensor) and features.dim() != 3:
            raise InputError(f"features must be a list of (T, {self.width}) tensors, one for each video.")
        for index, rows in enumerate(features):
            if not isinstance(rows, Tensor):
                raise InputError(f"features[{index}] must be a tensor, got {type(rows).__name__}.")
            check_features(rows, self.width, f"features[{index}]")
        row_counts = [len(rows) for rows in features]
        if self.training and not sum(row_counts):
            raise InputError("features must have at least one row to train on.")
        if not row_counts:
            return []
        units, packing = self.scaling(torch.cat(list(features)), row_counts)
        if not self.training:
            return self._detections(units, packing, row_counts)
        truths = packed_truths(targets, row_counts, self.class_count, self.scaling.merge_rows, packing)
        batch = Batch(units, packing, truths, torch.ones_like(packing.lengths))
        return {
            f"{'proposal_' * branch.proposes}{name}": loss
            for branch in self.branches()
            for name, loss in branch.losses(branch.lesson(batch, self.recipe), self.recipe.training).items()
        }

    @torch.no_grad()
    def fit_scaling(self, features: Sequence[FeatureRows]) -> None:
        """Standardises all later features by the statistics of these (T, D) arrays, as ``cbr train`` does.

        Call it before training on fixed features. Otherwise the module takes features as they come, which
        suits a backbone that is trained with it and whose outputs are of about unit size.
        """
        for index, rows in enumerate(features):
            check_features(rows, self.width, f"features[{index}]")
        self.scaling.adopt(measure(features))

    def branches(self) -> list[Branch]:
        """The stages that the recipe has, in the order in which windows pass through them."""
        return [branch for branch in (self.proposer, self.classifier) if branch is not None]

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.scaling.mean.device

    @property
    def reach(self) -> int:
        """How many units the cascade may move a bound outwards. A limit lets long videos be cut up."""
        return math.ceil(self.recipe.decoding.longest_window)

    def score(self, units: Tensor, packing: Packing, spans: Sequence[Span], proposals: bool) -> Scored:
        """Takes sliding windows through the stages. With one stage, nothing waits for the device."""
        decoding, (first, *later) = self.recipe.decoding, self.branches()
        windows = sliding_windows(decoding.windows, spans, self.reach, units.device)
        scored = first.score(units, packing, windows, decoding)
        if proposals or not later:
            return scored
        bounds, videos, limits = scored.windows
        windows = Windows(move_windows(bounds, limits, rounded=decoding.round_between_steps), videos, limits)
        # Written so that NaN passes, to be reported and not to vanish.
        passing = ~(scored.scores[:, 0] <= decoding.proposal_threshold)
        return later[0].score(units, packing, windows.select(passing.nonzero()[:, 0]), decoding)

    def candidates(self, scored: Scored, proposals: bool) -> Candidates:
        """The (window, class) pairs that score enough, NaN included; or every window, blind to classes."""
        bounds, videos, _ = scored.windows
        if proposals:
            return Candidates(bounds, scored.scores.amax(dim=1), torch.zeros_like(videos), videos)
        passing = ~(scored.scores < self.recipe.decoding.min_score)
        passing = self.branches()[-1].stage.scoring.narrow(passing, scored.logits)
        windows, labels = passing.nonzero().T
        return Candidates(bounds[windows], scored.scores[windows, labels], labels, videos[windows])

    def _detections(self, units: Tensor, packing: Packing, row_counts: list[int]) -> list[dict[str, Tensor]]:
        merge_rows = self.scaling.merge_rows
        spans = [Span(rows / merge_rows) for rows in row_counts]
        found = self.candidates(self.score(units, packing, spans, proposals=False), proposals=False)
        for video in found.videos[found.scores.isnan()][:1].tolist():
            raise InputError(f"features[{video}] holds a value that is not finite, or that overflows.")
        kept, scores = suppress(found, self.recipe.decoding, [span.video_length for span in spans])
        found = found.select(kept)
        segments = (found.segments * merge_rows).to(scores.dtype)
        return [
            {"segments": segments[own], "scores": scores[own], "labels": found.labels[own]}
            for own in found.video_slices(len(spans))
        ]


def _task(width: int, class_count: int, lengths: tuple[float, float] | None) -> Task:
    if lengths is None or len(lengths) != 2 or not 0 < lengths[0] <= lengths[1] < math.inf:
        raise InputError(f"lengths must be the shortest and the longest action in rows, got {lengths}.")
    shortest, longest = map(float, lengths)
    # Each of the three stands for a class, so that the windows span them all.
    return Task(width, class_count, np.array([shortest, (shortest * longest) ** 0.5, longest]), np.arange(3))
