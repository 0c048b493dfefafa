"""Cross-validate: how well would a model do on videos, or people, that it has not seen?"""

import logging
import random
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch

from cbr_fast.data import (
    Annotations,
    Dataset,
    Layout,
    Results,
    Timing,
    as_paths,
    load_dataset,
    read_annotations,
    select_subset,
    training_subset,
    write_results,
)
from cbr_fast.data.messages import counted, quoted, some_names
from cbr_fast.data.names import label_key
from cbr_fast.data.paths import Paths
from cbr_fast.detection import to_results
from cbr_fast.detection.device import detector_device
from cbr_fast.errors import InputError
from cbr_fast.metrics import event_scores, mean_average_precision
from cbr_fast.model import DEFAULT_RECIPE
from cbr_fast.training import fit, named_recipe
from cbr_fast.workflows.detect import rows_for
from cbr_fast.workflows.folds import run_folds
from cbr_fast.workflows.outputs import check_output, check_video_outputs

logger = logging.getLogger(__name__)

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    held_out: tuple[str, ...]  # the videos
    figures: dict[str, float]  # fractions: average_mAP, and the events' precision, recall, f1 and count_error


@dataclass(frozen=True)
class CrossValidation:
    folds: tuple[Fold, ...]
    pooled: dict[str, float]  # the same figures, of all the held-out results together
    results: Results  # each video's, from the model that did not train on it

    @property
    def mean(self) -> dict[str, float]:
        return {name: fmean(fold.figures[name] for fold in self.folds) for name in self.pooled}

    @property
    def deviation(self) -> dict[str, float]:
        return {name: stdev(fold.figures[name] for fold in self.folds) for name in self.pooled}


def crossval(
    features: Paths,
    annotations: Paths,
    timing: Timing | None = None,
    *,
    folds: int | None = None,
    group: str | None = None,
    out: str | Path | None = None,
    subset: str | None = None,
    recipe: str = DEFAULT_RECIPE,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    layout: Layout | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> CrossValidation:
    """Trains a model for each fold on the other folds, and scores it on its own. The rest is as in `train`.

    Args:
        folds: by default 5, or as many as there are groups if those are fewer.
        group: a column or field of the annotations, such as "subject". Videos that share it stay together.
        out: where to write the held-out results.
    """
    asked, device = named_recipe(recipe, settings), detector_device(device)
    read = [annotations, *as_paths(features)]
    if out is not None:
        check_output(out, "results", read, overwrite)
    truth = read_annotations(annotations, fps=fps, timing=timing)
    # As with a column "fold", which is read as the subset.
    groups_are_subsets = all(_field(own.attributes, group) == own.subset for own in truth.videos.values())
    if subset is not None:
        truth = select_subset(truth, subset)
    elif not groups_are_subsets:
        truth = training_subset(truth)
    load = partial(load_dataset, as_paths(features), truth, timing, layout=layout, fps=fps)
    dataset = load()
    names = [video.name for video in dataset.videos]
    if out is not None:
        check_video_outputs(out, names, read, overwrite)

    parts, scored = split(dataset, folds, group, seed), []
    found: dict[str, bytes] = {}
    train = partial(fit, recipe=asked, seed=seed, device=device)
    cores = torch.get_num_threads() if device.type == "cpu" else 1
    logger.info("Training a model for each of %d folds.", len(parts))
    for own in run_folds(dataset, load, parts, train, cores):
        unseen = dataset.select(own).annotations
        scored.append(Fold(tuple(own), _figures(to_results(own, dataset.classes), unseen)))
        logger.info("Fold %d of %d held out %s.", len(scored), len(parts), counted(len(own), "video"))
        found |= own
    results = to_results({name: found[name] for name in names}, dataset.classes)
    if out is not None:
        write_results(out, rows_for(results, out, None, False), dataset.annotations)
        if len({video.subset for video in dataset.annotations.videos.values()}) > 1:
            logger.info('%s spans several subsets, so give evaluate and report `subset="all"`.', out)
    return CrossValidation(tuple(scored), _figures(results, dataset.annotations), results)


def split(dataset: Dataset, folds: int | None, group: str | None, seed: int) -> list[list[str]]:
    """The videos of each fold. Groups are dealt out so that the folds have about as many actions each."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, video in dataset.annotations.videos.items():
        if (key := _field(video.attributes, group) if group else name) is None:
            present = (
                f"It has {some_names(video.attributes)}." if video.attributes else "It has no other field."
            )
            raise InputError(
                f"The annotations give video {quoted(name)} no single {quoted(group)}. {present}"
            )
        groups[key].append(name)
    actions = {video.name: len(video.labels) for video in dataset.videos}
    sizes = {key: sum(actions[name] for name in names) for key, names in groups.items()}
    usable = sum(map(bool, sizes.values()))
    folds = min(DEFAULT_FOLDS, usable) if folds is None else folds
    if not 2 <= folds <= usable:
        kind = f"value of {quoted(group)}" if group else "video"
        raise InputError(
            f"Cannot make {counted(folds, 'fold')}: there must be at least 2, each with its own {kind} that "
            f"has an action, and these annotations have {usable}."
        )

    keys = sorted(groups)
    random.Random(seed).shuffle(keys)
    parts: list[list[str]] = [[] for _ in range(folds)]
    loads = [0] * folds
    for key in sorted(keys, key=lambda key: not sizes[key]):
        fold = min(range(folds), key=lambda fold: loads[fold] if sizes[key] else len(parts[fold]))
        parts[fold] += groups[key]
        loads[fold] += sizes[key]
    return parts


def _field(attributes: Mapping[str, str], name: str | None) -> str | None:
    matches = (value for key, value in attributes.items() if name and label_key(key) == label_key(name))
    return next(matches, None)


def _figures(results: Results, annotations: Annotations) -> dict[str, float]:
    events = event_scores(results, annotations)
    return {
        "average_mAP": mean_average_precision(results, annotations).average,
        "precision": events.precision,
        "recall": events.recall,
        "f1": events.f1,
        "count_error": events.count_error or 0.0,
    }
