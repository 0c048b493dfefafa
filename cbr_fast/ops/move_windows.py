"""The end of a cascade step in one kernel: the best class, its offsets, and the window's limits."""

from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import allocate, launch, register

MOVES = ("units", "lengths", "parameterized")


def _run(
    windows: Tensor,
    limits: Tensor,
    outputs: Tensor | None,
    pairs: int,
    move: str,
    units_per_offset: float,
    rounded: bool,
) -> Tensor:
    windows = _checks.segments("windows", windows, torch.float64)
    limits = _checks.numbers("limits", limits, torch.float64, len(windows), 2)
    if outputs is not None:
        outputs = _checks.numbers("outputs", outputs, _checks.real_dtype(outputs), len(windows), "O")
        if not 0 < 3 * pairs <= outputs.shape[1]:
            raise ValueError(f"{outputs.shape[1]} outputs cannot hold {pairs} logits and pairs of offsets")
    moved = allocate(windows, len(windows), 2)
    rule = MOVES.index(move), units_per_offset, pairs, rounded
    launch("move_windows", windows, limits, outputs, rule, moved)
    return moved


def _shapes(windows: Tensor, *_: Any) -> Tensor:
    return windows.new_empty(windows.shape, dtype=torch.float64)


_move_windows = register(
    "move_windows(Tensor windows, Tensor limits, Tensor? outputs, int pairs, str move, "
    "float units_per_offset, bool rounded) -> Tensor",
    _run,
    _shapes,
)


def move_windows(
    windows: Tensor,
    limits: Tensor,
    outputs: Tensor | None = None,
    pairs: int = 1,
    move: str = "units",
    units_per_offset: float = 1.0,
    *,
    rounded: bool = False,
) -> Tensor:
    """Moves windows, and keeps them within their limits and one unit long where there is room. No gradient.

    Args:
        windows: ``Tensor[N, 2]``.
        limits: ``Tensor[N, 2]``.
        outputs: ``Tensor[N, O]``, or None to move nothing. Each row ends in ``pairs`` logits and then as many
            pairs of offsets, of which the pair with the highest logit is used.
        pairs: 1 where all classes share their offsets.
        move: the offsets are subtracted as ``"units"`` or as ``"lengths"`` of the window (Eq. 4), or they are
            a ``"parameterized"`` shift and scale (Eq. 2).
        units_per_offset: for ``"units"``.
        rounded: round the bounds to whole units first.

    Returns:
        ``Tensor[N, 2]``, float64.
    """
    return _move_windows(windows, limits, outputs, pairs, move, units_per_offset, rounded)
