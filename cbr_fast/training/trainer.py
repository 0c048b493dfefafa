"""One optimisation step."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from cbr_fast.model import CBR
from cbr_fast.model.branch import Lesson
from cbr_fast.model.settings import Training
from cbr_fast.ops._native import upload
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.crops import Crops, excerpt
from cbr_fast.training.optimisers import AdamW, Muon, Rate
from cbr_fast.training.replay import Replay

_WARM_UP_SHARE = 0.1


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
        self.optimisers: list[AdamW | Muon] = [AdamW(by_adam, decay)]
        if by_muon:
            self.optimisers.append(Muon(by_muon, decay))

        # Crops of a corpus that is on the GPU have fixed shapes, and need nothing from the host.
        self.replay = Replay(self.device) if self.crops and corpus.units.is_cuda else None
        self.rate = torch.zeros((), dtype=torch.float32, device=self.device)

    def step(self, progress: float) -> Tensor:
        """Returns the loss, which stays on the device. ``progress`` runs from 0 to 1."""
        rate = learning_rate(self.model.recipe.training, progress)
        if self.replay is None:
            return self._learn(self._lessons(), rate)
        self.rate.fill_(rate)
        return self.replay(lambda: list(self._lessons()), lambda lessons: self._learn(lessons, self.rate))

    def optimiser_state(self) -> dict[str, Tensor]:
        """The tensors themselves, by name."""
        state = (tensor for optimiser in self.optimisers for tensor in optimiser.state)
        return {f"optimiser/{index}": tensor for index, tensor in enumerate(state)}

    def _lessons(self) -> Iterator[Lesson]:
        recipe = self.model.recipe
        for index, branch in enumerate(self.model.branches()):
            if self.crops:
                yield branch.lesson(self._on_device(self.crops.draw()), recipe)
            else:
                sample = self.samplers[index].draw()
                batch, sample = self._on_device(excerpt(self.corpus, sample, recipe.architecture))
                yield branch.lesson(batch, recipe, sample)

    def _learn(self, lessons: Iterable[Lesson], rate: Rate) -> Tensor:
        training, pairs = self.model.recipe.training, zip(self.model.branches(), lessons, strict=True)
        parts = [part for branch, lesson in pairs for part in branch.losses(lesson, training).values()]
        loss = torch.stack(parts).sum()
        self.model.zero_grad()
        loss.backward()
        for optimiser in self.optimisers:
            optimiser.step(rate)
        return loss.detach()

    def _on_device(self, tensors: Any) -> Any:
        return tree_map(lambda tensor: upload(tensor, self.device), tensors)


def learning_rate(training: Training, progress: float) -> float:
    if training.schedule == "constant":
        return training.learning_rate
    if progress < _WARM_UP_SHARE:
        return training.learning_rate * progress / _WARM_UP_SHARE
    cooling = (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
    return training.learning_rate * (1 + math.cos(math.pi * cooling)) / 2
