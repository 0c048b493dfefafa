"""What `detect` is to run on: each video's rows, clock and duration."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from cbr_fast.data import Annotations, FeatureSource, Layout, TimeBase, Timing, match_videos, open_features
from cbr_fast.data.dataset import shared_timing
from cbr_fast.data.features.discovery import holds_features
from cbr_fast.data.fit import Fit, check_fit
from cbr_fast.data.messages import quoted, some_names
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
) -> list[Input]:
    """A folder that holds both features and videos stands for its features."""
    footage = [path for path in paths if is_video(path) or (not holds_features(path) and find_videos([path]))]
    stored = [path for path in paths if path not in footage]
    inputs = _from_footage(find_videos(footage), detector, truth, timing, module) if footage else []
    if stored or not footage:
        features = open_features(stored, layout=layout, width=detector.width, streams=detector.streams)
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
    inputs, fits = [], []
    for name, source in sources.items():
        made, known = source.provenance, truth.videos[name] if truth else None
        if made and detector.encoder and made.encoder != detector.encoder:
            raise InputError(
                f"{quoted(name)} was extracted with {made.encoder}, "
                f"but the model was trained on {detector.encoder}."
            )
        own_timing = (
            shared_timing({name: source}, timing) if made else (timing or detector.timing).at_fps(fps)
        )
        if made and own_timing != detector.timing:
            logger.warning("%s was extracted at another rate than the model's training videos.", quoted(name))
        time_base = own_timing.time_base(known.fps if known else None)
        if known:
            fits.append(Fit(name, source.rows, time_base, known))
        duration = (known and known.duration) or (made and made.duration) or time_base.duration(source.rows)
        inputs.append(Input(name, partial(_read, source, time_base, duration, name)))
    check_fit(fits, timing or detector.timing)
    return inputs


def _read(source: FeatureSource, time_base: TimeBase, duration: float, name: str) -> Video:
    return Video(source.read(), time_base, duration, name)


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
