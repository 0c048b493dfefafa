"""What `detect` is to run on: each video's rows, clock and duration."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from cbr_fast.data import Annotations, FeatureSource, Layout, TimeBase, Timing, VideoAnnotations, match_videos
from cbr_fast.data.dataset import first_fault, shared_timing
from cbr_fast.data.features.discovery import holds_features
from cbr_fast.data.features.opening import open_readable
from cbr_fast.data.fit import Fit, check_fit
from cbr_fast.data.messages import Problems, quoted, some_names
from cbr_fast.data.names import pair_videos
from cbr_fast.errors import InputError
from cbr_fast.model import Detector, Video
from cbr_fast.video import encode_video, find_videos, is_video, load_encoder

logger = logging.getLogger(__name__)


class Input(NamedTuple):
    name: str
    read: Callable[[], Video]


def find_inputs(
    paths: Sequence[Path],
    detector: Detector,
    truth: Annotations | None,
    timing: Timing | None,
    fps: float | None,
    layout: Layout | None,
    module: torch.nn.Module | None,
    problems: Problems,
) -> list[Input]:
    """A folder with both features and videos stands for its features. Unreadable files go to ``problems``."""
    footage = [path for path in paths if is_video(path) or (not holds_features(path) and find_videos([path]))]
    stored = [path for path in paths if path not in footage]
    inputs = _from_footage(find_videos(footage), detector, truth, timing, module) if footage else []
    if stored or not footage:
        features = open_readable(
            stored,
            problems,
            layout=layout,
            width=detector.width,
            streams=detector.streams,
            usual_layout=detector.layout,
        )
        if features is None:
            raise problems.error()
        sources = features.videos if truth is None else match_videos(features, truth)
        inputs += _from_features(sources, detector, truth, timing, fps)
    if repeated := [name for name, count in Counter(found.name for found in inputs).items() if count > 1]:
        raise InputError(
            f"Both a video and features were given for {some_names(repeated)}. Give one of them."
        )
    return inputs


def _from_features(
    sources: dict[str, FeatureSource],
    detector: Detector,
    truth: Annotations | None,
    timing: Timing | None,
    fps: float | None,
) -> list[Input]:
    inputs, fits, other_rate = [], [], []
    for name, source in sources.items():
        made, known = source.provenance, truth.videos[name] if truth else None
        if made and detector.encoder and made.encoder != detector.encoder:
            raise InputError(
                f"{quoted(name)} was extracted with {made.encoder}, "
                f"but the model was trained on {detector.encoder}. "
                "Extract it again with the model's --encoder, --frames and --framing, or give the video."
            )
        own = (
            shared_timing({name: source}, timing)
            if made
            else _timing_of(source, known, timing, fps, detector.timing)
        )
        time_base = own.time_base()
        trained = (
            detector.timing.time_base(own.fps)
            if detector.timing.rate or detector.timing.fps or own.fps
            else None
        )
        if trained and not 2 / 3 < time_base.step / trained.step < 3 / 2:
            other_rate.append(name)
        if known:
            fits.append(Fit(name, source.rows, time_base, known))
        duration = (known and known.duration) or (made and made.duration) or time_base.duration(source.rows)
        inputs.append(Input(name, partial(_read, source, time_base, duration, name)))
    check_fit(fits, timing or detector.timing)
    if other_rate:
        logger.warning(
            "The model was trained on rows at another rate than those of %s.", some_names(other_rate)
        )
    return inputs


def _timing_of(
    source: FeatureSource,
    known: VideoAnnotations | None,
    given: Timing | None,
    fps: float | None,
    trained: Timing,
) -> Timing:
    """What was typed comes first, then the annotations, then the model."""
    timing = given or trained
    if timing.stride is None:
        return timing
    same_stride = timing.stride == trained.stride
    timing = replace(timing, window=timing.window or (trained.window if same_stride else None))
    if typed := fps or (given.fps if given else None):
        return timing.at_fps(typed)
    options = [timing.at_fps(rate) for rate in (known.fps if known else None, trained.fps) if rate] or [
        timing
    ]
    if known is None or (duration := known.duration) is None:
        return options[0]
    # Features are often made at one fixed rate whatever the video's own, which the number of rows shows.
    return min(options, key=lambda option: abs(option.time_base().duration(source.rows) - duration))


def _read(source: FeatureSource, time_base: TimeBase, duration: float, name: str) -> Video:
    rows = source.read()
    if fault := first_fault(rows):  # found here, it costs only this video and not its whole batch
        raise InputError(f"Features must be finite in float32, but video {quoted(name)} has {fault}.")
    return Video(rows, time_base, duration, name)


def _from_footage(
    paths: list[Path],
    detector: Detector,
    truth: Annotations | None,
    timing: Timing | None,
    module: torch.nn.Module | None,
) -> list[Input]:
    if detector.encoder is None:
        raise InputError(
            f"{paths[0]} is a video, but the model's features did not come from `cbr extract`, so it cannot "
            "encode one. Give features made as its training features were."
        )
    named = {path.stem: path for path in paths}
    if truth is not None:
        pairs = pair_videos(named, truth)
        named = {pairs[name]: path for name, path in named.items() if pairs.get(name) in truth.videos}
        if not named:
            raise InputError(
                f"None of the videos ({some_names([p.stem for p in paths])}) is in the annotations."
            )
    encoder = load_encoder(detector.encoder, detector.network.mean.device, module)

    def encode(name: str) -> Video:
        values, made = encode_video(named[name], encoder, timing or detector.timing)
        return Video(values, made.timing.time_base(), made.duration, name)

    return [Input(name, partial(encode, name)) for name in named]
