"""The pretrained networks on offer, and the input that each of them takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from cbr_fast.errors import InputError
from cbr_fast.video.extra import require
from cbr_fast.video.framing import Framer

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Pretrained:
    revision: str  # pinned, so that a name means the same weights for as long as a model file lives
    architecture: str
    embed: Callable[[Any, torch.Tensor], torch.Tensor]
    framer: Framer
    clip_frames: int | None = None  # None for a network that sees one frame at a time
    bears_bfloat16: bool = True  # its features then move by 2% or less on average


def _class_token_and_patch_mean(model: Any, pixels: torch.Tensor) -> torch.Tensor:
    """What DINOv2's own linear classifiers read."""
    tokens = model(pixel_values=pixels).last_hidden_state
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


DEFAULT_ENCODER = "facebook/dinov2-small"
PRETRAINED = {
    DEFAULT_ENCODER: Pretrained(
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        architecture="Dinov2Model",
        embed=_class_token_and_patch_mean,
        framer=Framer(224, "bicubic", cell=14, side_before_crop=256),
    ),
    "microsoft/resnet-50": Pretrained(
        revision="34c2154c194f829b11125337b98c8f5f9965ff19",
        architecture="ResNetForImageClassification",
        embed=lambda model, pixels: model.resnet(pixel_values=pixels).pooler_output.flatten(1),
        framer=Framer(224, "bicubic", cell=32, side_before_crop=256),
        bears_bfloat16=False,
    ),
    "microsoft/xclip-base-patch32": Pretrained(
        revision="a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
        architecture="XCLIPModel",
        embed=lambda model, pixels: model.get_video_features(pixel_values=pixels).pooler_output,
        framer=Framer(224, "bilinear"),
        clip_frames=8,
    ),
}


class _PixelLayer(nn.Conv2d):
    """Rounding the pixels to bfloat16 moves some rows by over 4%, and their layer is 1% of the work."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input)


class PretrainedNetwork(nn.Module):
    """Takes RGB in [0, 1], as a user's own module does."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = _download(name)
        self.embed = PRETRAINED[name].embed
        next(layer for layer in self.model.modules() if type(layer) is nn.Conv2d).__class__ = _PixelLayer
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(_IMAGENET_STD).view(3, 1, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.embed(self.model, (pixels - self.mean) / self.std)


def _download(name: str) -> nn.Module:
    require("transformers")
    import transformers

    entry = PRETRAINED[name]
    users_hook = transformers.logging.set_tqdm_hook(_bar_on_a_terminal_only)
    try:
        load = getattr(transformers, entry.architecture).from_pretrained
        return load(name, revision=entry.revision, use_safetensors=True, dtype=torch.float32)
    except OSError as error:
        raise InputError(
            f"The encoder {name} could not be loaded: {' '.join(str(error).split())} It is downloaded from "
            "the Hugging Face Hub once; without a network, point HF_HOME at a copy of that cache."
        ) from error
    finally:
        transformers.logging.set_tqdm_hook(users_hook)


def _bar_on_a_terminal_only(make_bar: Callable[..., Any], args: tuple, options: dict[str, Any]) -> Any:
    return make_bar(*args, **{"disable": None, **options})
