"""Train a detector from features and annotations."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from cbr_fast.data import (
    Dataset,
    Layout,
    Timing,
    as_paths,
    load_dataset,
    read_annotations,
    select_subset,
    training_subset,
)
from cbr_fast.data.messages import some_names
from cbr_fast.data.paths import Paths
from cbr_fast.detection import Detector
from cbr_fast.detection.device import detector_device
from cbr_fast.errors import InputError
from cbr_fast.metrics import average_recall, mean_average_precision
from cbr_fast.model import DEFAULT_RECIPE
from cbr_fast.training import fit, inherited_recipe, named_recipe
from cbr_fast.workflows.outputs import check_output


def train(
    features: Paths,
    annotations: Paths,
    out: str | Path,
    timing: Timing | None = None,
    *,
    subset: str | None = None,
    val_subset: str | None = None,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    init: str | Path | None = None,
    proposals: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    layout: Layout | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> Detector:
    """Checks the data, trains, and saves the model at ``out``. After an interruption, the same call resumes.

    Args:
        timing: how rows were cut from the videos; None if the features carry it, or for that of ``init``.
        subset: by default the one named train or training, if there are several; "all" takes every video.
        val_subset: a subset to score as training goes. It has no effect on the model.
        recipe: by default "plus", or that of ``init``.
        settings: changes to the recipe.
        init: a model to fine-tune, on its own classes or on new ones.
        proposals: merge all classes into one.
        overwrite: replace ``out`` even if it is not a model.
    """
    start = None if init is None else Detector.load(init, "cpu")
    if start and recipe not in (None, start.recipe.name):
        raise InputError(
            f"{init} has the recipe {start.recipe.name}, so it cannot be fine-tuned as {recipe}."
        )
    asked = inherited_recipe(start, settings) if start else named_recipe(recipe or DEFAULT_RECIPE, settings)
    device, out = detector_device(device), Path(out)
    check_output(out, "model", [annotations, init, *as_paths(features)], overwrite)

    truth = read_annotations(annotations, fps=fps, timing=timing)
    trained_on = training_subset(truth) if subset is None else select_subset(truth, subset)
    like = start.kind if start else None
    if like and timing and (timing.rate, timing.stride) != (like.timing.rate, like.timing.stride):
        like = replace(like, timing=timing)  # detection will assume the rate of the latest training
    dataset = load_dataset(features, trained_on, timing, layout=layout, fps=fps, like=like)
    validate = None
    if val_subset is not None:
        held_out = load_dataset(features, truth, timing, subset=val_subset, fps=fps, like=dataset.kind)
        if shared := sorted(held_out.annotations.videos.keys() & dataset.annotations.videos):
            raise InputError(
                f"--val-subset must name videos that are not trained on, but {some_names(shared, 3)} "
                "would be both. Mark some videos as another subset in the annotations."
            )
        validate = partial(_score, held_out, proposals)
    out.parent.mkdir(parents=True, exist_ok=True)
    return fit(
        dataset, asked, init=start, proposals=proposals, seed=seed, device=device, out=out, validate=validate
    )


def _score(dataset: Dataset, proposals: bool, detector: Detector) -> str:
    results = detector.detect_dataset(dataset, proposals=proposals)
    if proposals:
        return f"validation AR@100 {100 * average_recall(results, dataset.annotations)['AR@100']:.1f}"
    return f"validation mAP {100 * mean_average_precision(results, dataset.annotations).average:.1f}"
