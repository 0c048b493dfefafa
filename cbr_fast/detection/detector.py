"""A trained module together with what it must know about its input and its output."""

import copy
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cbr_fast.data import Dataset, FeatureKind, Layout, Recording, Results, Timing
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.resolve import at_models_rate
from cbr_fast.detection.detections import Detections, compact, finish, to_results
from cbr_fast.detection.device import detector_device
from cbr_fast.detection.events import UNFITTED, EventRule, fit_rivals, fit_threshold
from cbr_fast.detection.familiarity import Familiarity
from cbr_fast.detection.given import given_candidates
from cbr_fast.detection.model_file import ModelFacts, read_model, write_model
from cbr_fast.detection.packs import Job, read_packs
from cbr_fast.detection.pipeline import find_candidates
from cbr_fast.errors import InputError
from cbr_fast.model import CBR, Recipe
from cbr_fast.model.candidates import Candidates
from cbr_fast.model.inputs import check_features
from cbr_fast.model.settings import changed_decoding

logger = logging.getLogger(__name__)

Features = np.ndarray | Tensor | Recording


@dataclass(frozen=True, eq=False)
class Detector:
    """A `CBR` module with its class names, its time base and its rule for events. It counts seconds.

    `load` opens what ``cbr train`` wrote. To wrap a module that you trained yourself, give the first three
    arguments.

    Args:
        model: it is shared, not copied, and runs on whatever device it is on.
        classes: a name for each of its labels.
        timing: how its rows were cut from the videos, such as ``Timing(rate=4)``.
        event_rule: None until it is fitted, by training or by `with_fitted_events`.
        class_ids: the classes' numbers in THUMOS-14's result text.
        streams: the names of the streams that are joined in a row, in their order.
        columns: the features' headings, if they came from tables.
        encoder: the spec of the encoder that made the features, if ``cbr extract`` did.
        layout: ``"TD"`` if time is the first axis of the feature files, and ``"DT"`` if it is the second.

    Examples:
        >>> model = CBR(width=16, class_count=2, lengths=(5, 40))
        >>> detector = Detector(model, classes=("sit", "stand"), timing=Timing(rate=4))
        >>> found = detector.detect(np.zeros((100, 16)))  # 100 rows are 25 seconds
        >>> bool(((found.segments >= 0) & (found.segments <= 25)).all())
        True
        >>> detector.with_settings(detection_steps=1).recipe.decoding.detection_steps
        1
    """

    model: CBR = field(repr=False)
    classes: tuple[str, ...]
    timing: Timing
    _: KW_ONLY
    event_rule: EventRule | None = None
    class_ids: dict[str, int] = field(default_factory=dict, repr=False)
    streams: tuple[str, ...] = ()
    columns: tuple[str, ...] = field(default=(), repr=False)
    encoder: dict[str, Any] | None = None
    layout: Layout = "TD"

    def __post_init__(self) -> None:
        if not isinstance(self.model, CBR):
            raise InputError(
                f"model must be a CBR, got a {type(self.model).__name__}. "
                "Of a DistributedDataParallel wrapper, give its .module."
            )
        if not isinstance(self.timing, Timing):
            raise InputError(f"timing must be a Timing, such as Timing(rate=4), got {quoted(self.timing)}.")
        object.__setattr__(self, "classes", tuple(map(str, self.classes)))
        if not len(self.classes) == len(set(self.classes)) == self.model.class_count:
            raise InputError(
                f"classes must be {self.model.class_count} different names, got {some_names(self.classes)}."
            )

    @classmethod
    def of_kind(cls, model: CBR, classes: Sequence[str], kind: FeatureKind, **rest: Any) -> "Detector":
        """A detector for features like those of a data set."""
        described = {name: value for name, value in vars(kind).items() if name != "width"}
        return cls(model, tuple(classes), **described, **rest)

    @property
    def kind(self) -> FeatureKind:
        """The kind of features that the model takes."""
        return FeatureKind(self.width, self.timing, self.streams, self.columns, self.encoder, self.layout)

    @property
    def width(self) -> int:
        """D, the number of values in a row of features."""
        return self.model.width

    @property
    def recipe(self) -> Recipe:
        """All of the model's settings."""
        return self.model.recipe

    @property
    def device(self) -> torch.device:
        """Where the model runs. Detections always come back on the CPU."""
        return self.model.device

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device | None = None) -> "Detector":
        """Opens a model file, on ``device`` or else on a GPU that can be used."""
        device = detector_device(device)
        model, facts = read_model(Path(path))
        rest = {"class_ids": facts.class_ids, "event_rule": facts.event_rule}
        return cls.of_kind(model.to(device), facts.classes, facts.features, **rest)

    def save(self, path: str | Path) -> None:
        """Writes one safetensors file, which replaces an older one only once it is whole."""
        facts = ModelFacts(self.recipe, self.classes, self.class_ids, self.kind, self.event_rule)
        write_model(Path(path), self.model, facts)

    def with_settings(self, **settings: Any) -> "Detector":
        """The same weights with other cascade steps, thresholds or windows."""
        model = copy.copy(self.model)
        model.recipe = changed_decoding(self.recipe, settings)
        return replace(self, model=model)

    def with_threshold(self, threshold: float) -> "Detector":
        """The same detector, whose events are those that score ``threshold`` or more."""
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold of events must be from 0 to 1, got {threshold}.")
        return replace(self, event_rule=EventRule(float(threshold), (self.event_rule or UNFITTED).rivals))

    def with_fitted_events(self, dataset: Dataset) -> "Detector":
        """The same detector, with a rule that finds about as many events in ``dataset`` as it has actions."""
        segments, labels = [v.segments for v in dataset.videos], [v.labels for v in dataset.videos]
        if len(self.classes) == 1:  # the data set's classes may have been merged
            segments = [np.unique(own, axis=0) for own in segments]
            labels = [np.zeros(len(own), dtype=np.int64) for own in segments]
        rivals, least = fit_rivals(segments, labels), self.recipe.decoding.min_score
        found = replace(self, event_rule=EventRule(least, rivals)).detect_many(dataset.videos)
        scores = np.array([score for own in found for score in own.events().scores.tolist()])
        threshold = fit_threshold(scores, sum(map(len, segments)), least)
        return replace(self, event_rule=EventRule(threshold, rivals))

    def detect(self, features: Features, fps: float | None = None, *, proposals: bool = False) -> Detections:
        """Finds the actions in one video, and gives them in seconds.

        Args:
            features: ``(T, D)``, of any length. A memory-mapped array is read a piece at a time.
            fps: the video's frame rate, if the model counts in frames.
            proposals: give class-blind segments, with no score threshold.
        """
        [found] = self.outcomes([(self._recording(features, fps), None)], proposals)
        return _raised(found)

    def detect_many(
        self, videos: Iterable[Features], fps: float | None = None, *, proposals: bool = False
    ) -> Iterator[Detections]:
        """`detect` for each video in turn, but faster: short videos go through the model together.

        A score or a bound may then differ from that of `detect` by float32's rounding.
        """
        recordings = ((self._recording(video, fps), None) for video in videos)
        return map(_raised, self.outcomes(recordings, proposals))

    def detect_dataset(self, dataset: Dataset, *, proposals: bool = False) -> Results:
        """The detections in all of a data set's videos, as the metrics take them."""
        names = (video.name for video in dataset.videos)
        found = map(compact, self.detect_many(dataset.videos, proposals=proposals))
        return to_results(dict(zip(names, found, strict=True)), self.classes, proposals)

    def refine(
        self,
        features: Features,
        segments: ArrayLike | Tensor,
        labels: ArrayLike | Tensor | None = None,
        scores: ArrayLike | Tensor | None = None,
        fps: float | None = None,
    ) -> Detections:
        """Passes another detector's segments through the cascade.

        Their bounds move, each score becomes the geometric mean of theirs and ours, and duplicates are
        suppressed.

        Args:
            features: ``(T, D)``, as for `detect`.
            segments: ``(N, 2)``, in seconds.
            labels: ``(N,)``, names or indices of `classes`. Without them, each gets the class that fits best.
            scores: ``(N,)``, from 0 to 1. Without them, ours stand alone.
            fps: the video's frame rate, if the model counts in frames.
        """
        video = self._recording(features, fps)
        given = given_candidates(self.model, self.classes, video, segments, labels, scores)
        [found] = self.outcomes([(video, given)])
        return _raised(found)

    def outcomes(
        self, videos: Iterable[tuple[Recording, Candidates | None]], proposals: bool = False
    ) -> Iterator[Detections | InputError]:
        """As `detect_many`, but a video that cannot be used yields its error and does not stop the others.

        Each video is paired with the segments to refine in it. Either all videos have those, or none has.
        """
        far: list[str] = []

        def inspect(job: Job, rows: Tensor) -> None:
            if self._familiarity.is_far(rows):
                far.append(job.title)

        rule = self.event_rule or UNFITTED
        try:
            for jobs in find_candidates(self.model, read_packs(self.model, videos, inspect), proposals):
                found = iter(finish([job for job in jobs if not job.error], self.recipe, rule, proposals))
                yield from (job.error or next(found) for job in jobs)
        finally:
            if far:
                logger.warning(
                    "The features of %s%s lie far from the training features, so the detections may mean "
                    "nothing. Check that they have the same units, columns and encoder.",
                    far[0],
                    f" and {len(far) - 1} more" if far[1:] else "",
                )

    @cached_property
    def _familiarity(self) -> Familiarity:
        return Familiarity(self.model.scaling)

    def _recording(self, features: Features, fps: float | None) -> Recording:
        if isinstance(features, Recording):
            return features
        rows = features if isinstance(features, Tensor) else np.asanyarray(features)
        check_features(rows, self.width, "this video")
        time_base = self.timing.at_fps(fps).time_base()
        recording = Recording("", rows, time_base, time_base.duration(rows.shape[0]))
        return at_models_rate(recording, self.timing, fps, same_frames=True)


def _raised(outcome: Detections | InputError) -> Detections:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
