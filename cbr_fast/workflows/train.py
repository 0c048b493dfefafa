"""Train a detector from features and annotations."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from cbr_fast.data import Annotations, Dataset, Layout, Timing, load_dataset, read_annotations
from cbr_fast.data.annotations import subset_names
from cbr_fast.data.messages import some_names
from cbr_fast.errors import InputError
from cbr_fast.metrics import average_recall, mean_average_precision
from cbr_fast.model import Detector
from cbr_fast.model.device import detector_device
from cbr_fast.model.results import detect_dataset
from cbr_fast.training import DEFAULT_RECIPE, fit, named_recipe
from cbr_fast.workflows.outputs import check_output

logger = logging.getLogger(__name__)


def train(
    features: str | Path | Sequence[str | Path],
    annotations: str | Path,
    out: str | Path,
    timing: Timing | None = None,
    *,
    subset: str | None = None,
    val_subset: str | None = None,
    recipe: str = DEFAULT_RECIPE,
    settings: Mapping[str, Any] | None = None,
    proposals: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    layout: Layout | None = None,
    fps: float | None = None,
) -> Detector:
    """Checks the data, trains, and saves the model at ``out``. After an interruption, the same call resumes.

    Args:
        timing: how rows were cut from the videos; None if the features carry it.
        subset: by default the one named train or training, if there are several; "all" takes every video.
        val_subset: a subset to score as training goes. It has no effect on the model.
        settings: changes to the recipe.
        proposals: merge all classes into one.
    """
    chosen, device, out = named_recipe(recipe, settings), detector_device(device), Path(out)
    check_output(out, "model", [annotations, *([features] if isinstance(features, str | Path) else features)])
    load = partial(load_dataset, features, annotations, timing, fps=fps)
    if subset is None:
        subset = _training_subset(read_annotations(annotations, fps=fps or (timing.fps if timing else None)))
    dataset = load(subset=subset, layout=layout)
    validate = None
    if val_subset is not None:
        held_out = load(subset=val_subset, layout=dataset.kind.layout)
        if shared := sorted(held_out.annotations.videos.keys() & dataset.annotations.videos):
            raise InputError(
                f"--val-subset must name videos that are not trained on, but {some_names(shared, 3)} "
                "would be both. Mark some videos as another subset in the annotations."
            )
        validate = partial(_score, held_out, proposals)
    out.parent.mkdir(parents=True, exist_ok=True)
    return fit(dataset, chosen, proposals=proposals, seed=seed, device=device, out=out, validate=validate)


def _training_subset(annotations: Annotations) -> str | None:
    """Held-out videos are trained on only on request."""
    present = subset_names(annotations)
    if len({video.subset and video.subset.casefold() for video in annotations.videos.values()}) < 2:
        return None
    by_key = {name.casefold(): name for name in present}
    unmarked = "train" if any(video.subset is None for video in annotations.videos.values()) else None
    if chosen := by_key.get("train") or by_key.get("training") or unmarked:
        logger.info("Training on the subset %s; --subset picks another.", some_names([chosen]))
        return chosen
    raise InputError(
        f"The annotations have the subsets {some_names(present)}. Pick the one to train on with --subset, "
        "or give --subset all."
    )


def _score(dataset: Dataset, proposals: bool, detector: Detector) -> str:
    results = detect_dataset(detector, dataset, proposals)
    if proposals:
        return f"validation AR@100 {100 * average_recall(results, dataset.annotations)['AR@100']:.1f}"
    return f"validation mAP {100 * mean_average_precision(results, dataset.annotations).average:.1f}"
