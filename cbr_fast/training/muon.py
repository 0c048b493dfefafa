"""Muon (Jordan et al., 2024): momentum whose update is made nearly orthogonal.

torch.optim.Muon takes one matrix at a time and computes in bfloat16, which many processors only emulate.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    """For matrices of one shape, with no more rows than columns."""

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        matrices = group["params"]
        gradients, state = torch.stack([matrix.grad for matrix in matrices]), self.state[matrices[0]]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        momentum = state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
        updates = _orthogonalised(gradients.lerp(momentum, _MOMENTUM))
        torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(matrices, updates.unbind(), alpha=-group["lr"])


def _orthogonalised(matrices: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        higher_terms = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(higher_terms, matrices, beta=linear)
    return matrices
