"""Mean average precision for training loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbr_fast.errors import InputError
from cbr_fast.metrics.matching import Rows, check_protocol, checked_thresholds
from cbr_fast.metrics.paired import Paired
from cbr_fast.metrics.precision import DETECTION_THRESHOLDS, DetectionScore, score_paired


class MeanAveragePrecision:
    """Collects one video for each ``update``, and scores them all at ``compute``.

    Args:
        thresholds: the tIoU thresholds, above 0 and at most 1.
        protocol: ``"activitynet"`` or ``"thumos14"``.

    Examples:
        >>> metric = MeanAveragePrecision(thresholds=(0.5, 0.7))
        >>> metric.update([[0, 6]], scores=[0.9], labels=[0], truth_segments=[[0, 10]], truth_labels=[0])
        >>> metric.compute().by_threshold  # the tIoU is 0.6
        {0.5: 1.0, 0.7: 0.0}
    """

    def __init__(
        self, thresholds: Sequence[float] = DETECTION_THRESHOLDS, protocol: str = "activitynet"
    ) -> None:
        check_protocol(protocol)
        self.thresholds = checked_thresholds(thresholds)
        self.protocol = protocol
        self._videos: list[tuple[Rows, Rows, Rows]] = []

    def update(
        self,
        segments: Any,
        scores: Any,
        labels: Any,
        truth_segments: Any,
        truth_labels: Any,
        ambiguous: Any = (),
    ) -> None:
        """Adds one video. Takes tensors on any device, arrays or lists, and copies them.

        Args:
            segments: ``(N, 2)``, the detections' starts and ends, in any unit of time.
            scores: ``(N,)``.
            labels: ``(N,)``, any integers.
            truth_segments: ``(M, 2)``, the video's actions, in the same unit of time.
            truth_labels: ``(M,)``.
            ambiguous: ``(K, 2)``, stretches where ``thumos14`` ignores false detections.
        """
        self._videos.append(
            (
                _video_rows("detections", segments, labels, scores),
                _video_rows("truths", truth_segments, truth_labels),
                _video_rows("ambiguous segments", ambiguous),
            )
        )

    def compute(self) -> DetectionScore:
        """Scores everything since the last ``reset``. Classes are named by their numbers."""
        if not any(len(truths) for _, truths, _ in self._videos):
            raise InputError("There is nothing to score against: no update() has given a true segment.")
        # Video ids break ties, so they come from content: a shuffled loader gives the same figure.
        videos = sorted(self._videos, key=lambda video: [c.tobytes() for rows in video for c in rows.columns])
        detections, truths, ambiguous = (_joined(parts) for parts in zip(*videos, strict=True))
        labels = np.union1d(detections.labels, truths.labels)
        for rows in (detections, truths):
            rows.labels = np.searchsorted(labels, rows.labels)
        names, classes = tuple(map(str, range(len(videos)))), tuple(map(str, labels))
        paired = Paired(names, classes, detections, truths, ambiguous)
        return score_paired(paired, self.thresholds, self.protocol)

    def reset(self) -> None:
        """Forgets the videos, as for a new epoch."""
        self._videos.clear()


def _video_rows(name: str, *columns: Any) -> Rows:
    segments, *rest = map(_copied, columns)
    return Rows(np.zeros(segments.shape[:1], np.int64), segments, *rest, name=name)


def _copied(values: Any) -> np.ndarray:
    """Tensors are told by their methods, so that scoring files never imports torch."""
    return np.array(values.detach().cpu().double().numpy() if hasattr(values, "detach") else values)


def _joined(videos: Sequence[Rows]) -> Rows:
    _, labels, segments, scores = map(np.concatenate, zip(*(rows.columns for rows in videos), strict=True))
    return Rows(np.repeat(np.arange(len(videos)), [len(rows) for rows in videos]), segments, labels, scores)
