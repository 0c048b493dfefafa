"""The named recipes, and fitting their open settings to a data set."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cbr_fast.data import Dataset
from cbr_fast.errors import InputError
from cbr_fast.model import Recipe
from cbr_fast.ops import Region

DEFAULT_RECIPE = "plus"

_PLUS = Recipe(
    name="plus",
    merge_rows=None,
    stem_width=None,
    stem_contexts=(3.0,),
    window_growth=2**0.5,
    window_tail=0.005,
    regions=tuple(
        Region(*part) for part in [(-1, 0), (-0.25, 0), (0, 0.25), (0, 1), (0.75, 1), (1, 1.25), (1, 2)]
    ),
    log_length=True,
    proposal_stage=False,
    hidden=256,
    offsets="relative",
    scoring="quality",
    sampling="jittered",
    batch_size=256,
    learning_rate=0.005,
    schedule="one-cycle",
    dropout=0.0,
    focus=1.0,
    noise=0.7,
    mixing=0.4,
    gain=0.3,
    detection_steps=3,
    round_between_steps=False,
    min_score=0.05,
    nms="gaussian",
)

RECIPES = {"plus": _PLUS, **{name: Recipe(name) for name in ("paper", "paper-thumos14", "paper-tvseries")}}

# Sections 4.1 and 4.2, in frames: the unit, and each window's length and stride.
_PAPER_FRAMES = {
    "paper-thumos14": (16, [(16, 16), (32, 16), (64, 16), (128, 32), (256, 64), (512, 128)]),
    "paper-tvseries": (6, [(12, 6), (24, 6), (48, 12), (72, 18), (96, 24), (192, 48), (384, 96)]),
}
_UNITS_IN_A_SHORT_ACTION = 8


def named_recipe(name: str, settings: Mapping[str, Any] | None = None) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name].updated(settings or {})


def fit_recipe(recipe: Recipe, dataset: Dataset) -> Recipe:
    """Fills in the settings that are None."""
    if recipe.name in _PAPER_FRAMES and recipe.windows is None:
        recipe = _in_paper_frames(recipe, dataset.kind.timing.stride)
    lengths = np.concatenate([np.diff(video.segments)[:, 0] for video in dataset.videos])
    short, long = np.quantile(lengths, [recipe.window_tail, 1 - recipe.window_tail])
    merge_rows = recipe.merge_rows or max(int(short / _UNITS_IN_A_SHORT_ACTION), 1)
    stride, class_count = dataset.kind.timing.stride, len(dataset.classes)
    stem_width = fit_stem_width(dataset.kind.width, class_count)
    return replace(
        recipe,
        merge_rows=merge_rows,
        windows=recipe.windows or window_scales(short / merge_rows, long / merge_rows, recipe),
        frames_per_unit=recipe.frames_per_unit or (stride * merge_rows if stride else 16.0),
        stem_width=stem_width if recipe.stem_width is None else recipe.stem_width,
        steps=recipe.steps or min(1000 + len(lengths) + 10 * class_count, 20_000),
    )


def fit_stem_width(width: int, class_count: int) -> int:
    """Room for the classes, and more for wide features; a narrow stem is faster and overfits less."""
    return min(32 * math.ceil(max(1.5 * class_count, width / 32) / 32), 128)


def _in_paper_frames(recipe: Recipe, stride: float | None) -> Recipe:
    """Rows closer together than the paper's are averaged into its units. With --rate, a row is a unit."""
    unit, windows = _PAPER_FRAMES[recipe.name]
    merge_rows = max(round(unit / (stride or unit)), 1)
    frames = merge_rows * (stride or unit)
    return replace(
        recipe,
        merge_rows=merge_rows,
        frames_per_unit=frames,
        windows=tuple((max(length / frames, 1.0), max(step / frames, 1.0)) for length, step in windows),
    )


def window_scales(short: float, long: float, recipe: Recipe) -> tuple[tuple[float, float], ...]:
    """Powers of the growth that span the actions' lengths, a quarter of their length apart."""
    first = max(round(math.log(short, recipe.window_growth)), 0)
    last = max(round(math.log(long, recipe.window_growth)), first + 1)
    lengths = sorted({round(recipe.window_growth**power) for power in range(first, last + 1)})
    return tuple((float(length), float(max(round(length / 4), 1))) for length in lengths)
