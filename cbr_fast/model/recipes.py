"""The named recipes, and fitting their open settings to a data set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbr_fast.errors import InputError
from cbr_fast.model.settings import Recipe, Training, checked_settings

DEFAULT_RECIPE = "plus"

_SCALED_REGIONS = [(-1, 0), (-0.25, 0), (0, 0.25), (0, 1), (0.75, 1), (1, 1.25), (1, 2)]

RECIPES: dict[str, dict[str, Any]] = {
    "plus": {
        "regions": [(*region, 0, 0) for region in _SCALED_REGIONS],
        "log_length": True,
        "proposal_stage": False,
        "hidden": 128,
        "offsets": "relative",
        "scoring": "quality",
        "unit_scores": True,
        "window_growth": 2**0.5,
        "window_tail": 0.005,
        "sampling": "jittered",
        "batch_size": 256,
        "optimiser": "muon",
        "schedule": "one-cycle",
        "weight_decay": 0.1,
        "dropout": 0.0,
        "stem_dropout": 0.2,
        "focus": 1.0,
        "stretch": 0.2,
        "noise": 0.7,
        "mixing": 0.4,
        "gain": 0.3,
        "detection_steps": 3,
        "round_between_steps": False,
        "unit_exponent": 0.35,
        "min_score": 0.05,
        "nms": "gaussian",
        "nms_sigma": 0.5,
        "candidates_per_unit": 1.0,
    },
    "paper": {},
    "paper-thumos14": {},
    "paper-tvseries": {},
}

# Sections 4.1 and 4.2, in frames: the unit, and each window's length and stride.
_PAPER_FRAMES = {
    "paper-thumos14": (16, [(16, 16), (32, 16), (64, 16), (128, 32), (256, 64), (512, 128)]),
    "paper-tvseries": (6, [(12, 6), (24, 6), (48, 12), (72, 18), (96, 24), (192, 48), (384, 96)]),
}
_UNITS_IN_A_TYPICAL_ACTION = 20
_FEWEST_UNITS_IN_A_CLASS = 4
_MOST_STEPS_A_UNIT, _FEWEST_STEPS = 0.5, 100


@dataclass(frozen=True)
class Task:
    """What fitting needs to know about the data."""

    width: int
    class_count: int
    action_rows: np.ndarray  # (N,): the length of each action
    labels: np.ndarray  # (N,)
    frames_per_row: float | None = None
    total_rows: float = math.inf

    def steps(self, base: int) -> int:
        return min(base + len(self.labels) + 10 * self.class_count, 20_000)

    def class_medians(self) -> list[float]:
        return [float(np.median(self.action_rows[self.labels == label])) for label in np.unique(self.labels)]


@dataclass(frozen=True)
class AskedRecipe:
    """A recipe as someone asks for it. Settings that it leaves out are fitted, or else are the paper's."""

    name: str
    settings: dict[str, Any]

    def fit(self, task: Task) -> Recipe:
        """The whole recipe, with the settings that were left out fitted to the data."""
        open_settings = _fit_plus if self.name == "plus" else _fit_paper
        settings = open_settings(self, task) | self.settings
        merge_rows = settings["merge_rows"]
        frames_per_unit = task.frames_per_row * merge_rows if task.frames_per_row else 16
        # In `plus`, windows one unit apart end up in the same place, and only cost time.
        least_stride = 2 if self.name == "plus" else 1
        lengths = _window_lengths(task, merge_rows, settings)
        windows = [(length, min(max(round(length / 4), least_stride), length)) for length in lengths]
        settings = {"frames_per_unit": frames_per_unit, "windows": windows} | settings
        return Recipe.from_settings(self.name, settings)


def named_recipe(name: str, settings: Mapping[str, Any] | None = None) -> AskedRecipe:
    """A recipe by its name, with changes to its settings, as `cbr_fast.training.fit` takes it.

    Examples:
        >>> asked = named_recipe("plus", {"steps": 500})
        >>> asked.settings["steps"], asked.settings["detection_steps"]
        (500, 3)
    """
    if name not in RECIPES:
        raise InputError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return AskedRecipe(name, checked_settings(RECIPES[name] | dict(settings or {})))


def _fit_plus(asked: AskedRecipe, task: Task) -> dict[str, Any]:
    typical = round(float(np.median(task.action_rows)) / _UNITS_IN_A_TYPICAL_ACTION)
    briefest = int(min(task.class_medians()) / _FEWEST_UNITS_IN_A_CLASS)
    merge_rows = asked.settings.get("merge_rows", max(min(typical, briefest), 1))
    # A few minutes of video would be learnt by heart long before the usual number of steps.
    steps = min(task.steps(base=1500), max(task.total_rows / merge_rows * _MOST_STEPS_A_UNIT, _FEWEST_STEPS))
    return {
        "merge_rows": merge_rows,
        "stem_width": min(32 * max(math.ceil(1.5 * task.class_count / 32), 2), 128),
        "stem_dilations": () if asked.settings.get("stem_width") == 0 else (1, 3, 9, 27, 81),
        "steps": round(steps),
    }


def _fit_paper(asked: AskedRecipe, task: Task) -> dict[str, Any]:
    fitted = {"merge_rows": 1, "stem_width": 0, "steps": task.steps(base=1000)}
    if asked.name not in _PAPER_FRAMES or "windows" in asked.settings:
        return fitted
    # Rows closer together than the paper's are averaged into its units. With a rate, a row is a unit.
    unit, windows = _PAPER_FRAMES[asked.name]
    frames_per_row = task.frames_per_row or unit
    merge_rows = asked.settings.get("merge_rows", max(round(unit / frames_per_row), 1))
    frames = merge_rows * frames_per_row
    in_units = [(max(length / frames, 1.0), max(stride / frames, 1.0)) for length, stride in windows]
    return fitted | {"merge_rows": merge_rows, "frames_per_unit": frames, "windows": in_units}


def _window_lengths(task: Task, merge_rows: int, settings: Mapping[str, Any]) -> list[int]:
    """Powers of the growth that span most actions and every class."""
    paper = Training(steps=1)
    growth = settings.get("window_growth", paper.window_growth)
    tail = settings.get("window_tail", paper.window_tail)
    spanned = [*np.quantile(task.action_rows, [tail, 1 - tail]), *task.class_medians()]
    first = max(round(math.log(min(spanned) / merge_rows, growth)), 0)
    last = max(round(math.log(max(spanned) / merge_rows, growth)), first + 1)
    return sorted({round(growth**power) for power in range(first, last + 1)})
