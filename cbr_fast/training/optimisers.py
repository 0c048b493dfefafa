"""The two optimisers. Neither is a torch.optim.Optimizer, whose first use spends over a second on imports."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim.adamw import adamw

Rate = float | Tensor  # a tensor on the GPU, where a step is recorded once and its rate must still change

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_MUON_RATE_FACTOR = 4  # its updates are smaller than Adam's at one learning rate


class AdamW:
    """Torch's fused kernel, with its default settings."""

    def __init__(self, weights: Sequence[Tensor], weight_decay: float) -> None:
        self.weights, self.weight_decay = list(weights), weight_decay
        self.means, self.squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
        self.steps = [each.new_zeros((), dtype=torch.float32) for each in weights]
        self.state = [*self.means, *self.squares, *self.steps]

    @torch.no_grad()
    def step(self, rate: Rate) -> None:
        tensors = self.weights, _gradients(self.weights), self.means, self.squares
        adamw(*tensors, [], self.steps, fused=True, lr=rate, weight_decay=self.weight_decay, **_ADAM)


class Muon:
    """Momentum whose update is made nearly orthogonal (Jordan et al., 2024).

    It takes matrices of one shape, with no more rows than columns. torch.optim.Muon takes one at a time and
    computes in bfloat16, which many processors only emulate.
    """

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        self.matrices, self.weight_decay = list(matrices), weight_decay
        self.state = [matrices[0].new_zeros(len(matrices), *matrices[0].shape)]

    @torch.no_grad()
    def step(self, rate: Rate) -> None:
        gradients = torch.stack(_gradients(self.matrices))
        momentum = self.state[0].lerp_(gradients, 1 - _MOMENTUM)
        updates, rate = _orthogonalised(gradients.lerp(momentum, _MOMENTUM)), rate * _MUON_RATE_FACTOR
        torch._foreach_mul_(self.matrices, 1 - rate * self.weight_decay)
        if isinstance(rate, Tensor):  # as alpha, it would be read from the device
            updates, rate = updates * rate, 1
        torch._foreach_add_(self.matrices, updates.unbind(), alpha=-rate)


def _gradients(weights: list[Tensor]) -> list[Tensor]:
    return [cast(Tensor, each.grad) for each in weights]  # every weight takes part in every step


def _orthogonalised(matrices: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        higher_terms = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(higher_terms, matrices, beta=linear)
    return matrices
