"""The state of an unfinished run, kept beside its model."""

import logging
from pathlib import Path

import torch

from cbr_fast.errors import InputError
from cbr_fast.model.model_file import read_model, write_model
from cbr_fast.model.network import Network

logger = logging.getLogger(__name__)


class Checkpoint:
    def __init__(self, path: Path | None) -> None:
        """With no ``path``, nothing is kept."""
        self.path = path
        self.steps_done = 0  # over all stages
        self._tensors: dict[str, torch.Tensor] = {}
        if path is not None and path.exists():
            try:
                self._tensors, facts = read_model(path)
            except InputError as error:
                raise InputError(f"{error} Delete it to train from the start.") from error
            self.steps_done = facts["steps_done"]
            logger.info("Resuming after step %d, from %s.", self.steps_done, path)

    def restore_network(self, network: Network) -> None:
        if self._tensors:
            network.load_state_dict({name: self._tensors[name] for name in network.state_dict()})

    def restore_optimiser(self, optimiser: torch.optim.Optimizer) -> None:
        saved = optimiser.state_dict()
        for name, tensor in self._tensors.items():
            if name.startswith("optimiser/"):
                _, index, field = name.split("/")
                saved["state"].setdefault(int(index), {})[field] = tensor
        optimiser.load_state_dict(saved)

    def save(self, network: Network, optimiser: torch.optim.Optimizer, steps_done: int) -> None:
        if self.path is None:
            return
        moments = {
            f"optimiser/{index}/{field}": tensor
            for index, state in optimiser.state_dict()["state"].items()
            for field, tensor in state.items()
        }
        write_model(self.path, {**network.state_dict(), **moments}, {"steps_done": steps_done})

    def remove(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)
