"""What `detect` is to run on: each video's rows, clock and duration."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from cbr_fast.data import Annotations, FeatureKind, Layout, Recording, Timing, as_paths, match_videos
from cbr_fast.data.features.discovery import holds_features
from cbr_fast.data.features.opening import open_readable
from cbr_fast.data.messages import Problems, some_names
from cbr_fast.data.names import pair_videos
from cbr_fast.data.paths import Paths
from cbr_fast.data.resolve import at_models_rate, resolve, stream_encoders
from cbr_fast.errors import InputError
from cbr_fast.video import encode_video, find_videos, is_video, load_encoder
from cbr_fast.video.encoders import OWN_MODULE
from cbr_fast.video.files import name_videos

logger = logging.getLogger(__name__)


class Input(NamedTuple):
    name: str
    read: Callable[[], Recording]  # this, and slicing the features, may raise InputError for the one video


def find_inputs(
    paths: Paths,
    kind: FeatureKind,
    device: torch.device,
    truth: Annotations | None,
    timing: Timing | None,
    fps: float | None,
    layout: Layout | None,
    module: torch.nn.Module | None,
    problems: Problems,
) -> list[Input]:
    """Every video and feature file under ``paths``, held to ``kind``. Unreadable files go to ``problems``.

    A video found in a folder is not encoded if its features are among the inputs.
    """
    paths = as_paths(paths)
    stored = dict.fromkeys(filter(_is_for_features, paths))
    can_encode = all(stream_encoders(kind.encoder))
    # A model that cannot encode has no use for videos beside features, which are then named as passed over.
    footage = find_videos([path for path in paths if can_encode or path not in stored])
    videos = name_videos(footage)
    if truth is not None:
        pairs = pair_videos(videos, truth)
        if unknown := [name for name in videos if name not in pairs]:
            logger.warning("Left out, as the annotations do not name them: %s.", some_names(unknown))
        videos = {pairs[name]: path for name, path in videos.items() if pairs.get(name) in truth.videos}
        if footage and not videos and not stored:
            raise InputError(
                f"None of the videos ({some_names([path.stem for path in footage])}) is in the annotations."
            )
    recordings: list[Recording] = []
    if stored or not footage:
        with problems.gather():  # unusable features do not stop the videos
            faults = Problems()
            features = open_readable(stored, faults, layout=layout, like=kind, footage=footage, truth=truth)
            if truth is not None:
                features = replace(features, videos=match_videos(features, truth, elsewhere=videos))
            recordings = resolve(features, truth, timing, fps, kind, faults).recordings
            faults.raise_any()
    inputs = [Input(recording.name, partial(replace, recording)) for recording in recordings]
    if both := {found.name: videos.pop(found.name) for found in inputs if found.name in videos}:
        if named := [name for name, path in both.items() if path in paths]:
            raise InputError(
                f"Both a video and features were given for {some_names(named)}. Give one of them."
            )
        logger.info("Using the features of %s, and not the videos.", some_names(both))
    if not videos and not inputs:
        raise problems.error()
    return (_from_footage(videos, kind, device, timing, module) if videos else []) + inputs


def _is_for_features(path: Path) -> bool:
    """A path with nothing of either kind counts too, so that the feature reader says what is wrong."""
    return not is_video(path) and (holds_features(path) or not find_videos([path]))


def _from_footage(
    videos: dict[str, Path],
    kind: FeatureKind,
    device: torch.device,
    timing: Timing | None,
    module: torch.nn.Module | None,
) -> list[Input]:
    specs = stream_encoders(kind.encoder)
    if not all(specs):
        raise InputError(
            f"{next(iter(videos.values()))} is a video, but the model's features did not come from "
            "`cbr extract`, so it cannot encode one. Give features made as its training features were."
        )
    encoders = [
        load_encoder(spec, device, module if len(specs) == 1 or spec.get("name") == OWN_MODULE else None)
        for spec in filter(None, specs)
    ]

    def encode(name: str) -> Recording:
        streams = [encode_video(videos[name], encoder, timing or kind.timing) for encoder in encoders]
        values, made = np.hstack([own for own, _ in streams]), streams[0][1]
        recording = Recording(name, values, made.timing.time_base(), made.duration)
        recording = at_models_rate(recording, kind.timing, made.timing.fps)
        return replace(recording, features=recording.features[:])

    return [Input(name, partial(encode, name)) for name in videos]
