"""The training loop, which is the same for every recipe."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from cbr_fast.data import Dataset
from cbr_fast.detection import PROPOSAL_LABEL, Detector
from cbr_fast.detection.device import detector_device, plain_torch
from cbr_fast.errors import InputError
from cbr_fast.model import CBR, DEFAULT_RECIPE, AskedRecipe, named_recipe
from cbr_fast.training import checkpoint
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.start import inherited_recipe, inheriting_model, new_model
from cbr_fast.training.trainer import Trainer

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 10.0
_REPORTS = 5


def fit(
    dataset: Dataset,
    recipe: AskedRecipe | None = None,
    *,
    init: Detector | None = None,
    proposals: bool = False,
    seed: int = 0,
    device: torch.device | str | None = None,
    out: Path | None = None,
    validate: Callable[[Detector], str] | None = None,
) -> Detector:
    """Trains a detector and fits its rule for events, leaving torch's random state as it was.

    Args:
        dataset: from `load_dataset` or `Dataset.from_arrays`.
        recipe: from `named_recipe`, or with ``init`` from `inherited_recipe`. None takes the default.
        init: a detector to fine-tune. It is not changed.
        proposals: merge all classes into one.
        seed: on the CPU, the same seed, data and number of threads give the same model.
        device: by default a GPU that can be used.
        out: where to save it. Until then a checkpoint lies beside it, from which the same call resumes.
        validate: describes how good the detector is so far, for the progress lines.
    """
    device = detector_device(device)
    classes, class_ids = ((PROPOSAL_LABEL,), {}) if proposals else (dataset.classes, dataset.class_ids)
    with torch.random.fork_rng([device] if device.type == "cuda" else []), plain_torch(gradients=True):
        _reseed(seed, 0, device)
        if init is None:
            model = new_model(dataset, recipe or named_recipe(DEFAULT_RECIPE), proposals)
        else:
            model = inheriting_model(dataset, recipe or inherited_recipe(init), classes, init)
        corpus = Corpus(dataset, model.scaling, out and out.parent)
        # The name ties a checkpoint to its run, so another run neither resumes from it nor overwrites it.
        unfinished = out and out.with_name(f"{out.name}.{_run_name(model, corpus, seed)}.checkpoint")
        detector = Detector.of_kind(model.to(device).eval(), classes, dataset.kind, class_ids=class_ids)
        _train(Trainer(model, corpus), seed, unfinished, partial(validate, detector) if validate else None)
    detector = detector.with_fitted_events(dataset)
    if out and unfinished:
        detector.save(out)
        unfinished.unlink(missing_ok=True)
    return detector


def _train(trainer: Trainer, seed: int, unfinished: Path | None, validate: Callable[[], str] | None) -> None:
    """Waits for the device only to report, and to save a checkpoint."""
    training = trainer.model.recipe.training
    steps, done = training.steps, 0
    if unfinished and unfinished.exists():
        done = checkpoint.restore(unfinished, trainer)

    losses, saved_at = [], time.monotonic()
    with tqdm(range(done + 1, steps + 1), "training", steps, initial=done, disable=None, leave=False) as bar:
        for step in bar:
            _reseed(seed, step, trainer.device)
            losses.append(trainer.step((step - 0.5) / steps))
            reports = step == steps or step % math.ceil(steps / _REPORTS) == 0
            saves = time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS
            if (reports or saves) and not _all_finite([losses[-1], *trainer.model.parameters()]):
                if unfinished:
                    unfinished.unlink(missing_ok=True)  # resuming would only fail again
                raise InputError(
                    f"Training diverged by step {step}. The features are finite, so lower learning_rate "
                    f"from {training.learning_rate:g}. No model was written."
                )
            if reports:
                line = f"Step {step} of {steps}: loss {torch.stack(losses).mean().item():.3f}"
                with tqdm.external_write_mode():
                    logger.info("%s", f"{line}, {validate()}" if validate else line)
                losses.clear()
            if saves:
                if unfinished:
                    checkpoint.save(unfinished, trainer, step)
                saved_at = time.monotonic()


def _run_name(model: CBR, corpus: Corpus, seed: int) -> str:
    digest = hashlib.sha256(repr((model.recipe, seed, corpus.digest, checkpoint.LAYOUT)).encode())
    for weights in model.state_dict().values():
        digest.update(weights.numpy().tobytes())
    return digest.hexdigest()[:12]


def _all_finite(tensors: list[torch.Tensor]) -> bool:
    return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())


def _reseed(seed: int, step: int, device: torch.device) -> None:
    """A step's seed depends on its number alone, so a resumed run needs no saved random state."""
    mixed = int.from_bytes(hashlib.sha256(f"{seed} {step}".encode()).digest()[:8], "little")
    torch.default_generator.manual_seed(mixed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(mixed)
