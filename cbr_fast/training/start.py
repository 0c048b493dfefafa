"""The model with which a training run starts: a new one, or one that takes over another's weights."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from msgspec import structs

from cbr_fast.data import Dataset, Timing
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.names import label_key, pair_names
from cbr_fast.detection import Detector
from cbr_fast.errors import InputError
from cbr_fast.model import CBR, AskedRecipe
from cbr_fast.model.recipes import Task
from cbr_fast.model.scoring import Scoring
from cbr_fast.model.settings import checked_settings

logger = logging.getLogger(__name__)


def task_of(dataset: Dataset, proposals: bool = False) -> Task:
    return Task(
        dataset.kind.width,
        1 if proposals else len(dataset.classes),
        np.concatenate([np.diff(video.segments)[:, 0] for video in dataset.videos]),
        np.concatenate([video.labels for video in dataset.videos]),
        dataset.kind.timing.stride,
        sum(video.features.shape[0] for video in dataset.videos),
    )


def new_model(dataset: Dataset, asked: AskedRecipe, proposals: bool) -> CBR:
    task = task_of(dataset, proposals)
    recipe = asked.fit(task)
    if proposals and recipe.architecture.proposal_stage:
        recipe = recipe.updated({"detection_stage": False})
    model = CBR(task.width, task.class_count, recipe=recipe).float()
    model.fit_scaling([video.features for video in dataset.videos])
    return model


def inherited_recipe(init: Detector, settings: Mapping[str, Any] | None = None) -> AskedRecipe:
    """The settings of ``init`` with these changes. Those that depend on the data are fitted anew."""
    old = init.recipe.settings
    del old["steps"], old["windows"], old["merge_rows"]
    return AskedRecipe(init.recipe.name, old | checked_settings(settings or {}))


def inheriting_model(dataset: Dataset, asked: AskedRecipe, classes: Sequence[str], init: Detector) -> CBR:
    """Classes are matched by name. New ones start from random outputs on the inherited layers."""
    for name in ("width", "streams", "columns", "encoder"):
        theirs, ours = getattr(init.kind, name), getattr(dataset.kind, name)
        if theirs and ours and theirs != ours:
            raise InputError(
                f"The model takes features of {name} {quoted(theirs)}, but these have {quoted(ours)}."
            )
    pairs = pair_names(classes, init.classes, label_key)
    kept = [(classes.index(new), init.classes.index(old)) for new, old in pairs.items()]
    if added := [name for name in classes if name not in pairs]:
        logger.info("New classes: %s.", some_names(added))
    if dropped := [name for name in init.classes if name not in pairs.values()]:
        logger.warning("The new model drops the classes that these labels lack: %s.", some_names(dropped))

    # At another rate, a unit lasts as nearly as long as it did as whole rows allow.
    merge_rows = max(round(init.recipe.architecture.merge_rows * _rows_in_one(init.timing, dataset)), 1)
    recipe = AskedRecipe(asked.name, {"merge_rows": merge_rows} | asked.settings).fit(task_of(dataset))
    for name, old in structs.asdict(init.recipe.architecture).items():
        if name != "merge_rows" and recipe.settings[name] != old:
            raise InputError(f"{name} cannot change in fine-tuning: the model's weights are for {old}.")
    if kept and "windows" not in asked.settings:  # a few new videos may not show the classes' whole range
        windows = sorted((dict(recipe.decoding.windows) | dict(init.recipe.decoding.windows)).items())
        recipe = recipe.updated({"windows": windows})
    model = CBR(init.width, len(classes), recipe=recipe).float()
    weights, fresh = init.model.state_dict(), model.state_dict()
    if model.classifier and init.model.classifier:
        new_labels, old_labels = [new for new, _ in kept], [old for _, old in kept]
        new_rows = _head_rows(model.classifier.stage.scoring, new_labels)
        old_rows = _head_rows(init.model.classifier.stage.scoring, old_labels)
        for name in fresh:
            if name.startswith("classifier.stage.head."):
                weights[name] = _with_rows(fresh[name], new_rows, weights[name], old_rows)
            elif name.startswith("classifier.unit_head."):
                weights[name] = _with_rows(fresh[name], new_labels, weights[name], old_labels)
    model.load_state_dict(weights)
    return model


def _rows_in_one(trained: Timing, dataset: Dataset) -> float:
    """How many of the data set's rows take the time of one of the model's, as far as can be told."""
    if trained.rate or trained.fps:
        return trained.time_base().step / float(np.median([video.time_base.step for video in dataset.videos]))
    stride = dataset.kind.timing.stride
    return trained.stride / stride if trained.stride and stride else 1


def _head_rows(scoring: Scoring, labels: list[int]) -> list[int]:
    """The outputs that belong to these classes, or to all classes alike."""
    background = scoring.logit_count - scoring.class_count
    logits = [*range(background), *(background + label for label in labels)]
    pairs = labels if scoring.offsets_by_class else [0]
    return logits + [scoring.logit_count + 2 * pair + bound for pair in pairs for bound in (0, 1)]


def _with_rows(target: torch.Tensor, rows: list[int], source: torch.Tensor, taken: list[int]) -> torch.Tensor:
    target[rows] = source.cpu()[taken].to(target.dtype)
    return target
