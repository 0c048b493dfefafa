"""Every setting of a model, its training and its use. The defaults are the paper's.

The manual describes each one. People give them by flat names, which are unique over the three groups.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

_Share = Annotated[float, Meta(ge=0, le=1)]
_Dropout = Annotated[float, Meta(ge=0, le=0.99)]
_Amount = Annotated[float, Meta(ge=0, le=1e9)]
_Positive = Annotated[float, Meta(ge=1e-9, le=1e30)]
_Count = Annotated[int, Meta(ge=1, le=10**9)]
_CascadeSteps = Annotated[int, Meta(ge=0, le=100)]
_Place = Annotated[float, Meta(ge=-1e9, le=1e9)]
_WindowUnits = Annotated[float, Meta(ge=0.25, le=1e9)]
_Regions = Annotated[tuple[tuple[_Place, _Place, _Place, _Place], ...], Meta(min_length=1, max_length=32)]


class Architecture(Struct, frozen=True, kw_only=True):
    """What gives the weights their shapes and their meaning."""

    merge_rows: _Count
    frames_per_unit: _Positive
    stem_width: Annotated[int, Meta(ge=0, le=65536)]
    stem_dilations: Annotated[tuple[_Count, ...], Meta(max_length=32)] = ()
    stem_contexts: Annotated[tuple[Annotated[float, Meta(ge=1, le=1e9)], ...], Meta(max_length=32)] = ()
    regions: _Regions = ((0.0, 0.0, -4.0, 0.0), (0.0, 1.0, 0.0, 0.0), (1.0, 1.0, 0.0, 4.0))
    log_length: bool = False
    proposal_stage: bool = True
    detection_stage: bool = True
    hidden: Annotated[int, Meta(ge=1, le=65536)] = 1000
    offsets: Literal["unit", "frame", "parameterized", "relative", "none"] = "unit"
    scoring: Literal["softmax", "quality"] = "softmax"
    unit_scores: bool = False

    def __post_init__(self) -> None:
        if self.stem_width == 0 and (self.stem_dilations or self.stem_contexts):
            raise InputError("stem_dilations and stem_contexts must be [] if stem_width is 0.")
        if not (self.proposal_stage or self.detection_stage):
            raise InputError("proposal_stage and detection_stage cannot both be false.")


class Training(Struct, frozen=True, kw_only=True):
    """How the weights are learnt."""

    steps: _Count
    window_growth: Annotated[float, Meta(ge=1.05, le=16)] = 2.0
    window_tail: Annotated[float, Meta(ge=0, le=0.5)] = 0.075
    sampling: Literal["labelled", "jittered"] = "labelled"
    batch_size: Annotated[int, Meta(ge=2, le=10**6)] = 128
    batch_units: _Count = 1024
    crop_units: _Count = 256
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: _Positive = 0.005
    schedule: Literal["constant", "one-cycle"] = "constant"
    weight_decay: _Amount = 0.0
    dropout: _Dropout = 0.5
    stem_dropout: _Dropout = 0.0
    focus: _Amount = 0.0
    regression_weight: _Amount = 2.0
    stretch: _Share = 0.0
    noise: _Amount = 0.0
    mixing: _Amount = 0.0
    gain: _Amount = 0.0


class Decoding(Struct, frozen=True, kw_only=True):
    """How the weights are used. These can be changed on a trained model."""

    windows: Annotated[tuple[tuple[_WindowUnits, _WindowUnits], ...], Meta(min_length=1, max_length=256)]
    proposal_steps: _CascadeSteps = 3
    detection_steps: _CascadeSteps = 2
    round_between_steps: bool = True
    proposal_threshold: _Share = 0.1
    unit_exponent: _Share = 0.0
    min_score: _Share = 0.0
    nms: Literal["hard", "gaussian"] = "hard"
    nms_threshold: _Share = 0.3
    nms_sigma: _Positive = 0.3
    proposal_nms_threshold: _Share = 0.7
    candidates_per_unit: _Positive = 1e9

    @property
    def longest_window(self) -> float:
        return max(length for length, _ in self.windows)


class Recipe(Struct, frozen=True):
    """All the settings of one model, with nothing left to fit."""

    name: str
    architecture: Architecture
    training: Training
    decoding: Decoding

    @classmethod
    def from_settings(cls, name: str, settings: Mapping[str, Any]) -> "Recipe":
        """Sorts flat settings into the three groups. Those that are left out take the paper's values."""
        checked = checked_settings(settings)

        def group(kind: Any) -> Any:
            return kind(**{key: checked[key] for key in kind.__struct_fields__ if key in checked})

        return cls(name, group(Architecture), group(Training), group(Decoding))

    def updated(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with these settings changed."""
        return self.from_settings(self.name, self.settings | dict(settings))

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of all three groups, by their flat names."""
        groups = self.architecture, self.training, self.decoding
        return {name: value for group in groups for name, value in msgspec.structs.asdict(group).items()}


SETTING_TYPES = {
    field.name: field.type
    for group in (Architecture, Training, Decoding)
    for field in msgspec.structs.fields(group)
}


def checked_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Plain values, as TOML or JSON gives them, in the types of the settings that they name."""
    checked = {}
    for name, value in settings.items():
        if name not in SETTING_TYPES:
            likely = get_close_matches(name, SETTING_TYPES) or sorted(SETTING_TYPES)
            raise InputError(f"There is no setting {name!r}. Did you mean one of: {', '.join(likely)}?")
        wanted = SETTING_TYPES[name]
        try:
            checked[name] = msgspec.convert(value.tolist() if hasattr(value, "tolist") else value, wanted)
        except msgspec.ValidationError as error:
            cause = f"Choose from {', '.join(get_args(wanted))}" if get_origin(wanted) is Literal else error
            raise InputError(f"The setting {name} cannot be {quoted(value)}. {cause}.") from None
    return checked


def changed_decoding(recipe: Recipe, settings: Mapping[str, Any]) -> Recipe:
    """A trained model's recipe with ``settings``. One that could not take effect is an error."""
    settings = dict(settings)
    if settings.pop("recipe", recipe.name) != recipe.name:
        raise InputError(f"recipe is fixed by training, and this model's is {recipe.name}.")
    changed = recipe.updated(settings)
    architecture, is_hard = recipe.architecture, changed.decoding.nms == "hard"
    has_both_stages = architecture.proposal_stage and architecture.detection_stage
    needs = {
        "proposal_steps": (architecture.proposal_stage, "has no proposal stage, so set detection_steps"),
        "proposal_threshold": (has_both_stages, "has one stage, so set min_score"),
        "detection_steps": (architecture.detection_stage, "has no detection stage, so set proposal_steps"),
        "unit_exponent": (architecture.unit_scores, "was trained without unit_scores"),
        "nms_threshold": (is_hard, "uses soft-NMS, so set nms=hard too, or nms_sigma"),
        "nms_sigma": (not is_hard, "uses hard NMS, so set nms=gaussian too, or nms_threshold"),
    }
    # Values that change nothing pass, so that the file of settings for training serves here too.
    for name, _ in sorted(changed.settings.items() - recipe.settings.items()):
        if name not in Decoding.__struct_fields__:
            free = ", ".join(Decoding.__struct_fields__)
            raise InputError(f"{name} is fixed by training. A trained model can change: {free}.")
        has_effect, reason = needs.get(name, (True, ""))
        if not has_effect:
            raise InputError(f"{name} would have no effect: this model {reason}.")
    return changed
