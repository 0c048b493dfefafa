"""The matrix product of inference. On the CPU it uses the widest vectors there are, whoever made them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cbr_fast.ops import _checks, _native


def has_product_kernel(inputs: Tensor, weight: Tensor) -> bool:
    """Whether the CPU's own kernels multiply these. Everywhere else torch's product is the faster."""
    return (
        inputs.is_cpu
        and not _native.uses_cuda_kernels(inputs.device)
        and _native._C.SIMD != "baseline"
        and inputs.dtype == weight.dtype == _checks.sum_dtype(inputs.dtype)
        and not torch.is_autocast_enabled("cpu")
    )


def needs_gradient(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def multiply(inputs: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor) -> Tensor:
    """Writes ``inputs @ weight.T + bias`` to ``out``. All are checked, and contiguous."""
    if has_product_kernel(inputs, weight):
        _native.launch("linear", inputs, weight, bias, out)
        return out
    return (
        torch.mm(inputs, weight.T, out=out) if bias is None else torch.addmm(bias, inputs, weight.T, out=out)
    )


def _run(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    inputs = _checks.features(inputs)
    rows, width = inputs.shape
    weight = _checks.numbers("weight", weight, inputs.dtype, "H", width)
    bias = _checks.numbers("bias", bias, inputs.dtype, weight.shape[0])
    return multiply(inputs, weight, bias, _native.allocate(inputs, rows, weight.shape[0]))


def _shapes(inputs: Tensor, weight: Tensor, *_: Any) -> Tensor:
    return inputs.new_empty(inputs.shape[0], weight.shape[0])


_linear = _native.register("linear(Tensor inputs, Tensor weight, Tensor bias) -> Tensor", _run, _shapes)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``torch.nn.functional.linear``, which it calls whenever a gradient is needed."""
    if inputs.dim() < 2 or needs_gradient(inputs, weight, bias) or not has_product_kernel(inputs, weight):
        return functional.linear(inputs, weight, bias)
    return _linear(inputs.flatten(0, -2), weight, bias).unflatten(0, inputs.shape[:-1])


class Linear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
