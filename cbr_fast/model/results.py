"""From each video's detections to the table that files and metrics take."""

from collections.abc import Mapping

import numpy as np

from cbr_fast.data import Dataset, Results
from cbr_fast.model.detector import PROPOSAL_LABEL, Detector
from cbr_fast.model.search import Detections, Video


def to_results(found: Mapping[str, Detections], detector: Detector, proposals: bool) -> Results:
    parts = found.values()
    return Results(
        tuple(found),
        (PROPOSAL_LABEL,) if proposals else detector.classes,
        np.repeat(np.arange(len(found)), [len(part) for part in parts]),
        np.concatenate([part.segments.numpy() for part in parts]),
        np.concatenate([part.scores.double().numpy() for part in parts]),
        np.concatenate([part.labels.numpy() for part in parts]),
    )


def detect_dataset(detector: Detector, dataset: Dataset, proposals: bool = False) -> Results:
    videos = (
        Video(video.features[:], video.time_base, video.duration, video.name) for video in dataset.videos
    )
    found = detector.detect_many(videos, proposals=proposals)
    return to_results(
        dict(zip((video.name for video in dataset.videos), found, strict=True)), detector, proposals
    )
