"""The state of an unfinished run, kept beside its model."""

import logging
from pathlib import Path

from cbr_fast.detection.model_file import read_tensors, write_tensors
from cbr_fast.errors import InputError
from cbr_fast.training.trainer import Trainer

logger = logging.getLogger(__name__)


def restore(path: Path, trainer: Trainer) -> int:
    """Returns the number of steps that were done."""
    try:
        tensors, facts = read_tensors(path)
    except InputError as error:
        raise InputError(f"{error} Delete it to train from the start.") from error
    trainer.model.load_state_dict({name: tensors[name] for name in trainer.model.state_dict()})
    for number, optimiser in enumerate(trainer.optimisers):
        saved = optimiser.state_dict()
        for name, tensor in tensors.items():
            if name.startswith(f"optimiser {number}/"):
                _, index, field = name.split("/")
                saved["state"].setdefault(int(index), {})[field] = tensor
        optimiser.load_state_dict(saved)
    logger.info("Resuming after step %d, from %s.", facts["steps_done"], path)
    return facts["steps_done"]


def save(path: Path, trainer: Trainer, steps_done: int) -> None:
    moments = {
        f"optimiser {number}/{index}/{field}": tensor
        for number, optimiser in enumerate(trainer.optimisers)
        for index, state in optimiser.state_dict()["state"].items()
        for field, tensor in state.items()
    }
    write_tensors(path, {**trainer.model.state_dict(), **moments}, {"steps_done": steps_done})
