"""The model file: safetensors, with JSON under one metadata key."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cbr_fast.data.atomic import atomic_path
from cbr_fast.errors import InputError

FORMAT_VERSION = 1
_KEY = "cbr_fast_model"


def write_model(path: Path, tensors: Mapping[str, Tensor], facts: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    facts = {"format_version": FORMAT_VERSION, "sha256": _digest(tensors), **facts}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {_KEY: json.dumps(facts)}))


def read_model(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"There is no model file at {path}.")
    with unreadable(path), safe_open(path, framework="pt") as file:
        metadata = file.metadata() or {}
        if _KEY not in metadata:
            raise ValueError("it is a safetensors file that `cbr train` did not write")
        facts = json.loads(metadata[_KEY])
        if facts["format_version"] != FORMAT_VERSION:
            raise ValueError(f"it has format version {facts['format_version']}, which needs a newer cbr-fast")
        # Copied, since a mapped tensor would crash the process if its file were overwritten in place.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if _digest(tensors) != facts["sha256"]:
            raise ValueError("its weights do not match their checksum, so it is damaged")
    return tensors, facts


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Reports whatever goes wrong in the block as a fault of the file."""
    try:
        yield
    except SafetensorError as error:
        raise InputError(f"{path} is cut short, or is not a cbr-fast model ({error}).") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError) as error:
        cause = (
            f"it lacks {error}"
            if isinstance(error, KeyError)
            else " ".join(str(error).split())[:300].rstrip(".")
        )
        raise InputError(f"{path} cannot be used as a cbr-fast model: {cause}.") from error


def _digest(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
