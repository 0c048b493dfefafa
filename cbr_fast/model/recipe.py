"""Every setting of the model, its training and its use. The defaults are the paper's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError
from cbr_fast.ops import context_regions

Coding = Literal["unit", "frame", "parameterized", "relative", "none"]


@dataclass(frozen=True)
class Recipe:
    """docs/recipes.md describes each setting. Those that are None are fitted to the training annotations."""

    name: str = "paper"

    # Units
    merge_rows: int | None = 1
    stem_width: int | None = 0
    stem_contexts: tuple[float, ...] = ()

    # Windows
    windows: tuple[tuple[float, float], ...] | None = None
    window_growth: float = 2.0
    window_tail: float = 0.075
    regions: tuple[tuple[float, float, float, float], ...] = context_regions(4)
    log_length: bool = False

    # Stages
    proposal_stage: bool = True
    hidden: int = 1000
    offsets: Coding = "unit"
    frames_per_unit: float | None = None
    scoring: Literal["softmax", "quality"] = "softmax"

    # Training
    sampling: Literal["labelled", "jittered"] = "labelled"
    steps: int | None = None
    batch_size: int = 128
    learning_rate: float = 0.005
    schedule: Literal["constant", "one-cycle"] = "constant"
    dropout: float = 0.5
    focus: float = 0.0
    regression_weight: float = 2.0
    noise: float = 0.0
    mixing: float = 0.0
    gain: float = 0.0

    # Detection
    proposal_steps: int = 3
    detection_steps: int = 2
    round_between_steps: bool = True
    proposal_threshold: float = 0.1
    min_score: float = 0.0
    nms: Literal["hard", "gaussian"] = "hard"
    nms_threshold: float = 0.3
    nms_sigma: float = 0.3
    proposal_nms_threshold: float = 0.7

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"The setting {name} must be from {low:g} to {high:g}, got {value}.")
        if self.windows is not None and not _within(sum(self.windows, ()), 0.25, 1e9, most=512):
            raise InputError("windows must be 1 to 256 [length, stride] pairs, of 0.25 units or more.")
        if not _within(sum(self.regions, ()), -1e9, 1e9, most=128):
            raise InputError("regions must be 1 to 32 of [start, end, start_shift, end_shift].")
        if self.stem_contexts and (self.stem_width == 0 or not _within(self.stem_contexts, 1, 1e9, most=32)):
            raise InputError(
                "stem_contexts must be at most 32 numbers of 1 or more, and [] if stem_width is 0."
            )

    def updated(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with ``settings``, which are plain values as TOML or JSON gives them."""
        types = get_type_hints(Recipe)
        changes = {}
        for name, value in settings.items():
            if name not in types:
                likely = get_close_matches(name, types) or sorted(types)
                raise InputError(f"There is no setting {name!r}. Did you mean one of: {', '.join(likely)}?")
            try:
                changes[name] = _convert(value, types[name])
            except (ValueError, OverflowError):
                raise InputError(
                    f"The setting {name} must be {_describe(types[name])}, got {quoted(value)}."
                ) from None
        return replace(self, **changes)


# Those that do not change the weights, and so can be changed on a trained model.
DETECTION_SETTINGS = (
    "windows",
    "proposal_steps",
    "detection_steps",
    "round_between_steps",
    "proposal_threshold",
    "min_score",
    "nms",
    "nms_threshold",
    "nms_sigma",
    "proposal_nms_threshold",
)

_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("merge_rows", "steps"), (1, 1e9)),
    "hidden": (1, 65536),
    "stem_width": (0, 65536),
    **dict.fromkeys(("regression_weight", "noise", "mixing", "gain", "focus"), (0, 1e9)),
    **dict.fromkeys(("proposal_steps", "detection_steps"), (0, 100)),
    **dict.fromkeys(("proposal_threshold", "min_score", "nms_threshold", "proposal_nms_threshold"), (0, 1)),
    **dict.fromkeys(("frames_per_unit", "learning_rate", "nms_sigma"), (1e-9, 1e30)),
    "batch_size": (2, 1e6),
    "window_growth": (1.05, 16),
    "window_tail": (0, 0.5),
    "dropout": (0, 0.99),
}


def _within(values: tuple[float, ...], low: float, high: float, most: int) -> bool:
    return 0 < len(values) <= most and low <= min(values) and max(values) <= high


def _describe(wanted: Any) -> str:
    origin, parts = get_origin(wanted), get_args(wanted)
    if origin is Literal:
        return f"one of {', '.join(parts)}"
    if origin is UnionType:
        return _describe(parts[0])
    if origin is tuple:
        return f"[{', '.join('...' if part is ... else _describe(part) for part in parts)}]"
    return {int: "a whole number", float: "a number", bool: "true or false", str: "a word"}[wanted]


def _convert(value: Any, wanted: Any) -> Any:
    origin, parts = get_origin(wanted), get_args(wanted)
    if origin is UnionType:
        return None if value is None else _convert(value, parts[0])
    if origin is tuple and isinstance(value, list | tuple):
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return tuple(_convert(item, part) for item, part in zip(value, parts, strict=True))
    if (
        wanted is float
        and isinstance(value, int | float)
        and not isinstance(value, bool)
        and math.isfinite(value)
    ):
        return float(value)
    if (origin is Literal and value in parts) or (wanted is not float and type(value) is wanted):
        return value
    raise ValueError(value)
