"""One optimisation step."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from cbr_fast.model import CBR
from cbr_fast.model.settings import Training
from cbr_fast.ops._native import upload
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.crops import Crops, excerpt
from cbr_fast.training.muon import Muon

_WARM_UP_SHARE = 0.1
_MUON_RATE_FACTOR = 4  # its updates are smaller than Adam's at one learning rate


class Trainer:
    """The stages share no weights, so each step trains them all, on the sum of their losses."""

    def __init__(self, model: CBR, corpus: Corpus) -> None:
        self.model, self.corpus, self.device = model, corpus, model.device
        recipe, branches = model.recipe, model.branches()
        self.crops = None
        if recipe.training.sampling == "jittered":
            corpus.move_if_it_fits(self.device)
            self.crops = Crops(corpus, recipe.training)
        else:
            packing, truths = corpus.packing, corpus.truths
            self.samplers = [branch.labelled_sampler(packing, truths, recipe) for branch in branches]

        in_convolutions = (w for branch in branches for w in branch.stem.convolutions.parameters())
        by_muon = [w for w in in_convolutions if w.dim() == 2] if recipe.training.optimiser == "muon" else []
        by_adam = [weights for weights in model.parameters() if all(weights is not w for w in by_muon)]
        decay = recipe.training.weight_decay
        adam = torch.optim.AdamW(by_adam, weight_decay=decay, fused=True)
        self.optimisers: list[torch.optim.Optimizer] = [adam]
        if by_muon:
            self.optimisers.append(Muon(by_muon, decay))

    def step(self, progress: float) -> Tensor:
        """Returns the loss, which stays on the device. ``progress`` runs from 0 to 1."""
        loss = torch.stack([part for losses in self._losses() for part in losses.values()]).sum()
        self.model.zero_grad()
        loss.backward()
        rate = learning_rate(self.model.recipe.training, progress)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate * (_MUON_RATE_FACTOR if isinstance(optimiser, Muon) else 1)
            optimiser.step()
        return loss.detach()

    def _losses(self) -> Iterator[dict[str, Tensor]]:
        recipe = self.model.recipe
        for index, branch in enumerate(self.model.branches()):
            if self.crops:
                yield branch.losses(self._on_device(self.crops.draw()), recipe)
            else:
                sample = self.samplers[index].draw()
                batch, sample = self._on_device(excerpt(self.corpus, sample, recipe.architecture))
                yield branch.losses(batch, recipe, sample)

    def _on_device(self, tensors: Any) -> Any:
        return tree_map(lambda tensor: upload(tensor, self.device), tensors)


def learning_rate(training: Training, progress: float) -> float:
    if training.schedule == "constant":
        return training.learning_rate
    if progress < _WARM_UP_SHARE:
        return training.learning_rate * progress / _WARM_UP_SHARE
    cooling = (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
    return training.learning_rate * (1 + math.cos(math.pi * cooling)) / 2
