"""The state of an unfinished run, kept beside its model."""

import logging
from pathlib import Path

from cbr_fast.detection.model_file import read_tensors, write_tensors
from cbr_fast.errors import InputError
from cbr_fast.training.trainer import Trainer

logger = logging.getLogger(__name__)

LAYOUT = 2  # part of a checkpoint's name, so that none is read as another kind


def restore(path: Path, trainer: Trainer) -> int:
    """Returns the number of steps that were done."""
    try:
        tensors, facts = read_tensors(path)
    except InputError as error:
        raise InputError(f"{error} Delete it to train from the start.") from error
    trainer.model.load_state_dict({name: tensors[name] for name in trainer.model.state_dict()})
    for name, tensor in trainer.optimiser_state().items():
        tensor.copy_(tensors[name])
    logger.info("Resuming after step %d, from %s.", facts["steps_done"], path)
    return facts["steps_done"]


def save(path: Path, trainer: Trainer, steps_done: int) -> None:
    write_tensors(path, trainer.model.state_dict() | trainer.optimiser_state(), {"steps_done": steps_done})
