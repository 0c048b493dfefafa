"""Encoders, and the specs from which they are built again.

A spec may come from a stranger's model file. Its name only ever selects a row of ``PRETRAINED``:
nothing that it says is imported, downloaded or run.
"""

import hashlib
import reprlib
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import nn

from cbr_fast.data.features.extracted import CROP, FRAMINGS, WHOLE
from cbr_fast.devices import choose_device
from cbr_fast.errors import InputError
from cbr_fast.ops._native import _C, upload
from cbr_fast.video.framing import Framer
from cbr_fast.video.pretrained import PRETRAINED, Pretrained, PretrainedNetwork

OWN_MODULE = "module"
_MOST_FRAMES = 128
_LARGEST_SIZE = 1024


@dataclass(frozen=True)
class Encoder:
    """Turns the frames of a unit into one row. Made by ``load_encoder``."""

    spec: dict[str, Any]
    network: nn.Module
    device: torch.device
    takes_clips: bool
    framer: Framer
    precision: torch.dtype = torch.float32  # of the matrix products

    @property
    def frames(self) -> int:
        """How many frames are sampled from each unit."""
        return self.spec["frames"]

    @property
    def batch_frames(self) -> int:
        """On the CPU, a few frames' activations stay in the cache, and their memory is used again."""
        return min(max(2 * torch.get_num_threads(), 4), 32) if self.device.type == "cpu" else 64

    def prepare(self, picture: torch.Tensor) -> torch.Tensor:
        """A uint8 ``Tensor[3, H, W]``, framed as the spec says."""
        return self.framer.crop(picture) if self.spec["framing"] == CROP else self.framer.whole(picture)

    @torch.inference_mode()
    def encode(self, units: Sequence[Sequence[torch.Tensor]]) -> torch.Tensor:
        """The prepared frames of B units -> float32 ``Tensor[B, D]``, left on the device."""
        frames = (frame for unit in units for frame in unit)
        # A video's shape may change, even within a unit. Networks that take clips always get squares.
        rows = [self._embed(list(alike)) for _, alike in groupby(frames, lambda frame: frame.shape)]
        return torch.cat(rows).float().unflatten(0, (len(units), -1)).mean(1)

    def _embed(self, frames: list[torch.Tensor]) -> torch.Tensor:
        pixels = upload(torch.stack(frames), self.device).float() / 255
        if self.takes_clips:
            pixels = pixels.unflatten(0, (-1, self.frames))
        # Cropped features are those of format 1, which stay exactly as they were.
        is_half = self.precision != torch.float32 and self.spec["framing"] != CROP
        with torch.autocast(self.device.type, self.precision) if is_half else nullcontext():
            rows = self.network(pixels)
        if not isinstance(rows, torch.Tensor) or rows.ndim != 2 or len(rows) != len(pixels):
            got = f"shape {tuple(rows.shape)}" if isinstance(rows, torch.Tensor) else type(rows).__name__
            raise InputError(
                f"Given a tensor of shape {tuple(pixels.shape)}, the encoder must return one of shape "
                f"({len(pixels)}, D), but it returned {got}."
            )
        return rows


def load_encoder(
    spec: dict[str, Any],
    device: str | torch.device | None = None,
    module: nn.Module | None = None,
    *,
    float32: bool = False,
) -> Encoder:
    """Builds the encoder that ``spec`` describes. What it leaves out gets its default, in ``Encoder.spec``.

    ``{"name": "facebook/dinov2-small"}`` is a pretrained network, and ``{"name": "module"}`` is ``module``,
    which is moved to ``device`` and put in evaluation mode. ``"frames"`` are sampled from each unit.
    A module gets RGB in [0, 1], shaped (B, 3, size, size), or with ``"clips": True``
    (B, frames, 3, size, size), and returns (B, D).

    ``"framing"`` is ``"whole"``, the whole picture, or ``"crop"``, the central square of format 1.

    A pretrained network computes in 16 bits where the device is faster so, unless ``float32`` is set.
    """
    device = choose_device(device)
    name = spec.get("name") if isinstance(spec, dict) else None
    if name == OWN_MODULE:
        return _own_encoder(spec, device, module)
    if not isinstance(name, str) or name not in PRETRAINED:
        raise InputError(
            f"There is no encoder {reprlib.repr(name)}. Choose from {', '.join(PRETRAINED)}, "
            "or pass your own torch.nn.Module from Python."
        )
    if module is not None:
        raise InputError(f"A module was passed, but the encoder is {name}, which would not use it.")
    return _pretrained_encoder(spec, device, float32)


def _pretrained_encoder(spec: dict[str, Any], device: torch.device, float32: bool) -> Encoder:
    name = spec["name"]
    entry = PRETRAINED[name]
    frames = entry.clip_frames or _count(spec, "frames", 1, _MOST_FRAMES)
    complete = _complete(spec, revision=entry.revision, frames=frames)
    network = PretrainedNetwork(name).to(device).eval()
    takes_clips = entry.clip_frames is not None
    precision = torch.float32 if float32 else _fastest_precision(entry, device)
    return Encoder(complete, network, device, takes_clips, entry.framer, precision)


def _fastest_precision(entry: Pretrained, device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    has_bfloat16 = device.type == "cpu" and _C.HAS_BFLOAT16
    return torch.bfloat16 if has_bfloat16 and entry.bears_bfloat16 else torch.float32


def _own_encoder(spec: dict[str, Any], device: torch.device, module: nn.Module | None) -> Encoder:
    if not isinstance(module, nn.Module):
        raise InputError(
            "This encoder is a user's own torch.nn.Module, and files hold no code. Pass that module "
            "from Python, as module=..., or extract features with it and give those instead of videos."
        )
    digest = _digest(module)
    if spec.get("digest", digest) != digest:
        raise InputError("The module has other layers or weights than the one that made the features.")
    size, takes_clips = _count(spec, "size", 224, _LARGEST_SIZE), bool(spec.get("clips"))
    frames = _count(spec, "frames", 8 if takes_clips else 1, _MOST_FRAMES)
    complete = _complete(spec, digest=digest, frames=frames, size=size, clips=takes_clips)
    return Encoder(complete, module.to(device).eval(), device, takes_clips, Framer(size, "bilinear"))


def _complete(spec: dict[str, Any], **settings: Any) -> dict[str, Any]:
    """The spec with every setting. One that would be ignored is an error, since the features would differ."""
    framing = spec.get("framing", WHOLE)
    if framing not in FRAMINGS:
        raise InputError(f"The encoder's framing must be {WHOLE!r} or {CROP!r}, got {reprlib.repr(framing)}.")
    complete = {"name": spec["name"], **settings, "framing": framing}
    for key, value in spec.items():
        if key not in complete or complete[key] != value:
            known = f"it works only with {complete[key]}" if key in complete else "it has no such setting"
            raise InputError(
                f"Encoder {spec['name']} cannot take {reprlib.repr(key)} = {reprlib.repr(value)}: {known}."
            )
    return complete


def _count(spec: dict[str, Any], key: str, default: int, most: int) -> int:
    value = spec.get(key, default)
    if type(value) is not int or not 1 <= value <= most:
        raise InputError(
            f"The encoder's {key} must be a whole number from 1 to {most}, got {reprlib.repr(value)}."
        )
    return value


def _digest(module: nn.Module) -> str:
    digest = hashlib.sha256(" ".join(type(layer).__name__ for layer in module.modules()).encode())
    for value in module.state_dict().values():
        if isinstance(value, torch.Tensor):
            digest.update(value.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
