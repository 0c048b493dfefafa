"""The training loop, which is the same for every recipe."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from tqdm import tqdm

from cbr_fast.data import Dataset
from cbr_fast.errors import InputError
from cbr_fast.model import PROPOSAL_LABEL, Detector, Recipe
from cbr_fast.model.device import plain_torch
from cbr_fast.model.network import Network
from cbr_fast.training.checkpoint import Checkpoint
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.recipes import fit_recipe
from cbr_fast.training.trainer import Trainer

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 10.0
_REPORTS_A_STAGE = 5


def fit(
    dataset: Dataset,
    recipe: Recipe,
    *,
    proposals: bool = False,
    seed: int = 0,
    device: torch.device | str = "cpu",
    out: Path | None = None,
    validate: Callable[[Detector], str] | None = None,
) -> Detector:
    """Trains a detector, leaving torch's random state as it was.

    Args:
        proposals: merge all classes into one.
        out: where to save it. Until then a checkpoint lies beside it, from which the same call resumes.
        validate: describes how good the detector is so far, for the progress lines.
    """
    device = torch.device(device)
    recipe = fit_recipe(recipe, dataset)
    assert recipe.merge_rows is not None
    classes, class_ids = ((PROPOSAL_LABEL,), {}) if proposals else (dataset.classes, dataset.class_ids)
    with torch.random.fork_rng([device] if device.type == "cuda" else []), plain_torch(gradients=True):
        _reseed(seed, -1, device)
        network = Network(dataset.kind.width, len(classes), recipe, proposals).float()
        corpus = Corpus(dataset, network, recipe.merge_rows, out and out.parent)
        # The name ties a checkpoint to its run, so another run neither resumes from it nor overwrites it.
        run = hashlib.sha256(repr((recipe, classes, proposals, seed, corpus.digest)).encode()).hexdigest()[
            :12
        ]
        checkpoint = Checkpoint(out and out.with_name(f"{out.name}.{run}.checkpoint"))
        checkpoint.restore_network(network)
        detector = Detector(
            network.to(device).eval(),
            recipe,
            classes,
            dataset.kind.timing,
            dataset.kind.streams,
            dataset.kind.encoder,
            class_ids,
            dataset.kind.layout,
        )
        for index, name in enumerate(network.branches()):
            is_last = index == len(network.branches()) - 1
            _train_stage(detector, name, index, corpus, checkpoint, seed, validate if is_last else None)
    if out is not None:
        detector.save(out)
    checkpoint.remove()
    return detector


def _train_stage(
    detector: Detector,
    name: str,
    index: int,
    corpus: Corpus,
    checkpoint: Checkpoint,
    seed: int,
    validate: Callable[[Detector], str] | None,
) -> None:
    network, steps = detector.network, detector.recipe.steps
    assert steps is not None
    branch, earlier = network.branches()[name], index * steps
    trainer = Trainer(branch, corpus, detector.recipe, None if name == "proposal" else len(detector.classes))
    done = min(max(checkpoint.steps_done - earlier, 0), steps)
    if 0 < done < steps:
        checkpoint.restore_optimiser(trainer.optimiser)

    losses, saved_at = [], time.monotonic()
    with tqdm(
        range(done + 1, steps + 1), f"{name} stage", steps, initial=done, disable=None, leave=False
    ) as bar:
        for step in bar:
            _reseed(seed, earlier + step, network.mean.device)
            branch.train()
            losses.append(trainer.step((step - 0.5) / steps))
            branch.eval()
            if not math.isfinite(losses[-1]) or (step == steps and not _all_finite(branch)):
                checkpoint.remove()  # resuming would only fail again
                raise InputError(
                    f"Training diverged at step {step} of the {name} stage (loss {losses[-1]:g}). "
                    "The features are finite, so lower learning_rate from "
                    f"{detector.recipe.learning_rate:g}. No model was written."
                )
            if step == steps or step % math.ceil(steps / _REPORTS_A_STAGE) == 0:
                line = f"{name} stage, step {step} of {steps}: loss {sum(losses) / len(losses):.3f}"
                line += f", {validate(detector)}" if validate else ""
                with tqdm.external_write_mode():
                    logger.info("%s", line)
                losses.clear()
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                checkpoint.save(network, trainer.optimiser, earlier + step)
                saved_at = time.monotonic()


def _all_finite(module: torch.nn.Module) -> bool:
    return all(weights.isfinite().all() for weights in module.parameters())


def _reseed(seed: int, step: int, device: torch.device) -> None:
    """A step's randomness depends on its number alone, so a resumed run needs no saved random state."""
    mixed = int.from_bytes(hashlib.sha256(f"{seed} {step}".encode()).digest()[:8], "little")
    torch.default_generator.manual_seed(mixed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(mixed)
