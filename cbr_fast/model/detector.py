"""A trained detector: its weights, and what it must know about its input."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cbr_fast.data import FeatureKind, Layout, Timing
from cbr_fast.data.features.extracted import encoder_of_format_1
from cbr_fast.errors import InputError
from cbr_fast.model.device import detector_device
from cbr_fast.model.model_file import read_model, unreadable, write_model
from cbr_fast.model.network import Network
from cbr_fast.model.recipe import DETECTION_SETTINGS, Recipe
from cbr_fast.model.search import Detections, Search, Video

PROPOSAL_LABEL = "action"


@dataclass(frozen=True, eq=False)
class Detector:
    network: Network = field(repr=False)
    recipe: Recipe = field(repr=False)
    classes: tuple[str, ...]
    timing: Timing
    streams: tuple[str, ...] = ()  # in the order in which they are joined
    encoder: dict[str, Any] | None = None  # if the features came from `cbr extract`
    class_ids: dict[str, int] = field(default_factory=dict, repr=False)  # for THUMOS-14's result text
    layout: Layout = "TD"  # of the training files; it decides for a square one

    @property
    def width(self) -> int:
        return len(self.network.mean)

    @property
    def kind(self) -> FeatureKind:
        return FeatureKind(self.width, self.timing, self.streams, (), self.encoder, self.layout)

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device | None = None) -> "Detector":
        """Opens a model file, on ``device`` or else on CUDA when present."""
        device = detector_device(device)
        weights, facts = read_model(Path(path))
        with unreadable(Path(path)):
            recipe = Recipe().updated(facts["recipe"])
            if None in asdict(recipe).values():
                raise ValueError("its recipe is not fitted")
            with torch.device("meta"):  # the file's sizes allocate nothing until its tensors bear them out
                network = Network(facts["width"], len(facts["classes"]), recipe, facts["proposals_only"])
            network.load_state_dict(weights, assign=True)
            detector = cls(
                network.float().eval(),
                recipe,
                tuple(map(str, facts["classes"])),
                Timing(**facts["timing"]),
                tuple(map(str, facts["streams"])),
                facts["encoder"] and encoder_of_format_1(dict(facts["encoder"])),
                dict(facts["class_ids"]),
                "DT" if facts["layout"] == "DT" else "TD",
            )
        detector.network.to(device)
        return detector

    def save(self, path: str | Path) -> None:
        """Writes one safetensors file, which replaces an older one only once it is whole."""
        facts = {
            "recipe": asdict(self.recipe),
            "classes": self.classes,
            "class_ids": self.class_ids,
            "width": self.width,
            "proposals_only": self.network.classifier is None,
            "timing": asdict(self.timing),
            "streams": self.streams,
            "layout": self.layout,
            "encoder": self.encoder,
        }
        write_model(Path(path), self.network.state_dict(), facts)

    def with_settings(self, **settings: Any) -> "Detector":
        """The same weights with other cascade steps, thresholds or windows."""
        recipe = self.recipe.updated(settings)
        unused = {
            "proposal_steps": "has no proposal stage, so set detection_steps"
            if not self.network.proposer
            else "",
            "proposal_threshold": "has one stage, so set min_score"
            if len(self.network.branches()) < 2
            else "",
            "detection_steps": "has no detection stage, so set proposal_steps"
            if not self.network.classifier
            else "",
            "nms_threshold": "uses soft-NMS, so set nms=hard too, or nms_sigma"
            if recipe.nms != "hard"
            else "",
            "nms_sigma": "uses hard NMS, so set nms=gaussian too, or nms_threshold"
            if recipe.nms == "hard"
            else "",
        }
        # Values that change nothing pass, so that the file of settings for training serves here too.
        for name in (name for name in settings if getattr(recipe, name) != getattr(self.recipe, name)):
            if name not in DETECTION_SETTINGS:
                free = ", ".join(DETECTION_SETTINGS)
                raise InputError(f"{name} is fixed by training. A trained model can change: {free}.")
            if unused.get(name):
                raise InputError(f"{name} would have no effect: this model {unused[name]}.")
        return replace(self, recipe=recipe)

    def detect(
        self, features: np.ndarray | Tensor, fps: float | None = None, *, proposals: bool = False
    ) -> Detections:
        """Finds the actions in one video.

        Args:
            features: ``(T, D)``, of any length.
            fps: the video's frame rate, if the model counts in frames.
            proposals: give class-blind segments, with no score threshold.
        """
        features = features if isinstance(features, Tensor) else np.asanyarray(features)
        self._check(features)
        time_base = self.timing.at_fps(fps).time_base()
        video = Video(features, time_base, time_base.duration(len(features)))
        return next(self.detect_many([video], proposals=proposals))

    def detect_many(self, videos: Iterable[Video], *, proposals: bool = False) -> Iterator[Detections]:
        """The detections of each video in turn. A GPU takes many videos in each batch."""

        def checked() -> Iterator[Video]:
            for video in videos:
                self._check(video.features)
                yield video

        return Search(self.network, self.recipe, proposals).run(checked())

    def _check(self, features: np.ndarray | Tensor) -> None:
        shape = tuple(features.shape)
        if len(shape) != 2:
            raise InputError(f"Features must have shape (T, {self.width}), got {shape}.")
        if shape[1] != self.width:
            hint = " They look transposed." if shape[0] == self.width else ""
            raise InputError(
                f"The model takes features of width {self.width}, but these have width {shape[1]}.{hint}"
            )
        if features.is_complex() if isinstance(features, Tensor) else features.dtype.kind not in "fiub":
            raise InputError(f"Features must be real numbers, got {features.dtype}.")
