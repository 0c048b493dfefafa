"""Cascaded boundary regression (section 3.5)."""

from typing import NamedTuple

from torch import Tensor

from cbr_fast.model.stage import Stage
from cbr_fast.ops.move_windows import move_windows
from cbr_fast.ops.sliding_windows import Windows


class Scored(NamedTuple):
    """Windows where the cascade left them."""

    windows: Windows
    scores: Tensor  # (N, classes)
    logits: Tensor  # of the last step


def cascade(
    stage: Stage, units: Tensor, starts: Tensor, windows: Windows, steps: int, round_between_steps: bool
) -> Scored:
    """Feeds each window back through the same MLP ``steps`` times. Nothing here waits for the device.

    With no steps, or no offsets, the windows are scored once and stay where they are.
    """
    scoring, coding = stage.scoring, stage.coding
    passes = max(steps, 1) if coding else 1
    predict = stage.predictor(units, starts, windows.videos, passes)
    bounds, scores = windows.bounds, None
    for step in range(1, passes + 1):
        outputs = predict(bounds)  # Eq. 5: the classes' scores and offsets, for where the window is now
        if scoring.multiplies_steps or step == passes:
            probabilities = scoring.probabilities(stage.logits(outputs))
            scores = probabilities if scores is None else scores * probabilities  # Eq. 6
        if coding and steps:
            rule = scoring.offset_pairs, coding.move, coding.units_per_offset
            rounded = round_between_steps and step < passes
            bounds = move_windows(bounds, windows.limits, outputs, *rule, rounded=rounded)
    return Scored(windows._replace(bounds=bounds), scores, stage.logits(outputs))  # type: ignore[arg-type]
