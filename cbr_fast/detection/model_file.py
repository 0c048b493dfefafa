"""The model file: safetensors, with JSON under one metadata key. Checkpoints use the same container."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cbr_fast.data import FeatureKind
from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.features.extracted import encoder_of_format_1
from cbr_fast.detection.events import EventRule
from cbr_fast.errors import InputError
from cbr_fast.model import CBR, Recipe
from cbr_fast.model.scaling import NO_LIMIT

FORMAT_VERSION = 2
_KEY = "cbr_fast_model"


class ModelFacts(msgspec.Struct, frozen=True):
    recipe: Recipe
    classes: tuple[str, ...]
    class_ids: dict[str, int]
    features: FeatureKind
    event_rule: EventRule | None


def write_model(path: Path, model: CBR, facts: ModelFacts) -> None:
    write_tensors(path, model.state_dict(), msgspec.to_builtins(facts, enc_hook=lambda number: number.item()))


def read_model(path: Path) -> tuple[CBR, ModelFacts]:
    weights, stored = read_tensors(path)
    with _unreadable(path):
        if stored["format_version"] == 1:
            weights, stored = _from_format_1(weights, stored)
        facts = msgspec.convert(stored, ModelFacts)
        with torch.device("meta"):  # the file's sizes allocate nothing until its tensors bear them out
            model = CBR(facts.features.width, len(facts.classes), recipe=facts.recipe)
        model.load_state_dict(weights, assign=True)
    return model.float().eval(), facts


def _from_format_1(
    weights: dict[str, Tensor], old: dict[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Every setting that is new since then has a default which turns its part off."""
    settings = old["recipe"] | {"detection_stage": not old["proposals_only"]}
    features = {name: old[name] for name in ("width", "timing", "streams", "layout")}
    features["encoder"] = old["encoder"] and encoder_of_format_1(old["encoder"])
    recipe = Recipe.from_settings(settings.pop("name"), settings)
    weights["scaling.mean"], weights["scaling.scale"] = weights.pop("mean"), 1 / weights.pop("deviation")
    weights["scaling._extra_state"] = torch.tensor([NO_LIMIT])
    return weights, old | {"recipe": msgspec.to_builtins(recipe), "features": features, "event_rule": None}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    facts = {"format_version": FORMAT_VERSION, "sha256": _digest(tensors), **facts}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {_KEY: json.dumps(facts)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"There is no model file at {path}.")
    with _unreadable(path), safe_open(path, framework="pt") as file:
        metadata = file.metadata() or {}
        if _KEY not in metadata:
            raise ValueError("it is a safetensors file that `cbr train` did not write")
        facts = json.loads(metadata[_KEY])
        if facts["format_version"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"it has format version {facts['format_version']}, which needs a newer cbr-fast")
        # Copied, since a mapped tensor would crash the process if its file were overwritten in place.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if _digest(tensors) != facts["sha256"]:
            raise ValueError("its weights do not match their checksum, so it is damaged")
    return tensors, facts


@contextmanager
def _unreadable(path: Path) -> Iterator[None]:
    """Reports whatever goes wrong in the block as a fault of the file."""
    try:
        yield
    except SafetensorError as error:
        raise InputError(f"{path} is cut short, or is not a cbr-fast model ({error}).") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError) as error:
        words = " ".join(str(error).split())[:300].rstrip(".")
        cause = f"it lacks {error}" if isinstance(error, KeyError) else words
        raise InputError(f"{path} cannot be used as a cbr-fast model: {cause}.") from error


def _digest(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
