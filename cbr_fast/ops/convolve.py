"""The stem's residual convolutions over packed videos."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cbr_fast.ops import _checks, _native
from cbr_fast.ops.linear import has_product_kernel, needs_gradient


def _checked(units: Tensor, offsets: Tensor, dilation: int, weight: Tensor) -> tuple[Any, ...]:
    units = _checks.numbers("units", units, _checks.sum_dtype(units.dtype), "T", "D")
    rows, width = units.shape
    if not 0 < dilation < 2**62:
        raise ValueError(f"dilation must be 1 or more, got {dilation}")
    weight = _checks.numbers("weight", weight, units.dtype, width, 3 * width)
    return units, _checks.offsets(offsets, rows), dilation, weight


def _run(
    units: Tensor, offsets: Tensor, dilation: int, weight: Tensor, bias: Tensor, gains: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The new units, and with ``gains`` the slope of each in its convolution's output."""
    units, *layer = _checked(units, offsets, dilation, weight)
    rows, width = units.shape
    bias = _checks.numbers("bias", bias, units.dtype, width)
    if gains is not None:
        gains = _checks.numbers("gains", gains, units.dtype, offsets.shape[0] - 1, width)
    outputs = _native.allocate(units, rows, width), _native.allocate(units, rows * (gains is not None), width)
    _native.launch("convolve", units, *layer, bias, gains, *outputs)
    return outputs


def _shapes(units: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    rows, width = units.shape
    return units.new_empty(rows, width), units.new_empty(0 if rest[-1] is None else rows, width)


def _run_backward(
    gradient: Tensor, gated: Tensor, units: Tensor, offsets: Tensor, dilation: int, weight: Tensor
) -> tuple[Tensor, Tensor]:
    units, *layer = _checked(units, offsets, dilation, weight)
    gradients = [_checks.numbers("gradient", each, units.dtype, *units.shape) for each in (gradient, gated)]
    outputs = _native.allocate(units, *units.shape), units.new_zeros(weight.shape[::-1])
    _native.launch("convolve_backward", *gradients, units, *layer, *outputs)
    return outputs


def _backward_shapes(gradient: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return gradient.new_empty(gradient.shape), gradient.new_empty(rest[-1].shape[::-1])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    units, offsets, ctx.dilation, weight, _, _ = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(units, offsets, weight, output[1])


def _backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if gradient is None:
        return (None,) * 6
    units, offsets, weight, slopes = ctx.saved_tensors
    gated = gradient * slopes
    if torch.is_grad_enabled():  # for a second derivative, which the kernel lacks
        taps = _tap_rows(offsets, len(units), tap_shifts([ctx.dilation]))[0]
        of_units = gradient.index_add(0, taps, (gated @ weight).view(-1, units.shape[1]))
        of_weight = units[taps].view(-1, weight.shape[1]).T @ gated
    else:
        of_units, of_weight = _convolve_backward(gradient, gated, units, offsets, ctx.dilation, weight)
    return of_units, None, None, of_weight.T, gated.sum(0), None


_LAYER = "Tensor units, Tensor offsets, int dilation, Tensor weight"
_convolve = _native.register(
    f"convolve({_LAYER}, Tensor bias, Tensor? gains) -> (Tensor, Tensor)", _run, _shapes, _backward, _save
)
_convolve_backward = _native.register(
    f"convolve_backward(Tensor gradient, Tensor gated, {_LAYER}) -> (Tensor, Tensor)",
    _run_backward,
    _backward_shapes,
)


def _tap_rows(offsets: Tensor, rows: int, shifts: Tensor) -> Tensor:
    """``Tensor[L, 3 * rows]``: the rows that each layer reads. Each video repeats its end units."""
    places = torch.arange(rows, device=offsets.device)
    ends = torch.searchsorted(offsets, places, right=True)[:, None]
    return (places[:, None] + shifts).clamp_(offsets[ends - 1], offsets[ends] - 1).flatten(1)


def tap_shifts(dilations: Sequence[int]) -> Tensor:
    return torch.tensor([[[-step, 0, step]] for step in dilations])


def convolve(
    units: Tensor,
    offsets: Tensor,
    layers: Sequence[tuple[int, Tensor, Tensor]],
    shifts: Tensor,
    gains: Tensor | None = None,
) -> Tensor:
    """Adds ``relu(convolution(units)) * gain`` to the units, for each layer in turn.

    Args:
        units: ``Tensor[T, D]``.
        offsets: ``Tensor[V + 1]``: video v has rows ``offsets[v]:offsets[v + 1]``.
        layers: for each, its dilation, its weight ``Tensor[D, 3 * D]`` and its bias ``Tensor[D]``.
        shifts: the `tap_shifts` of the dilations, on the units' device.
        gains: ``Tensor[L, V, D]``, for dropout. They get no gradient.
    """
    rows, width = units.shape
    if has_product_kernel(units, layers[0][1]):
        if gains is None and needs_gradient(units, *(part for layer in layers for part in layer[1:])):
            gains = units.new_ones(len(layers), offsets.shape[0] - 1, width)
        for index, layer in enumerate(layers):
            units, _ = _convolve(units, offsets, *layer, None if gains is None else gains[index])
        return units

    # Gathering the taps lets packed videos share one matrix product.
    taps = _tap_rows(offsets, rows, shifts)
    if gains is not None:
        gains = gains.repeat_interleave(offsets.diff(), dim=1, output_size=rows)
    for index, (_, weight, bias) in enumerate(layers):
        change = functional.linear(
            units.index_select(0, taps[index]).view(rows, 3 * width), weight, bias
        ).relu_()
        units = units + change if gains is None else units.addcmul(change, gains[index])
    return units
