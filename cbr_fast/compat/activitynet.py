"""The evaluators of the ActivityNet challenge. ``check_status`` has no effect: nothing uses the network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbr_fast.compat._evaluation import (
    LabelReader,
    actions_by_video,
    average_precision,
    numbered,
    section,
    tabulate,
)
from cbr_fast.data.text import as_name, read_json
from cbr_fast.metrics.matching import first_hit_ranks

__all__ = ["ANETdetection", "ANETproposal"]

_TRUTH_FIELDS = ("database", "taxonomy", "version")
_RESULT_FIELDS = ("results", "version", "external_data")
_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_CURVE_POINTS = 100


def _read(filename: str | Path | None, fields: Sequence[str], what: str) -> tuple[Any, Path]:
    """Raises OSError where the originals do."""
    if not filename or not Path(filename).is_file():
        raise FileNotFoundError(f"The {what} must be a JSON file, got {filename}.")
    document = read_json(Path(filename))
    if missing := [field for field in fields if not isinstance(document, dict) or field not in document]:
        raise OSError(
            f"{filename} lacks the fields {', '.join(missing)}. Add them, or pass a shorter list of fields."
        )
    return document, Path(filename)


class _Evaluator:
    def _load(
        self, truth_file: tuple[Any, Path], result_file: tuple[Any, Path], subset: str, label: LabelReader
    ) -> None:
        (annotations, truth_path), (results, result_path) = truth_file, result_file
        truths = tabulate(actions_by_video(annotations, subset, truth_path), truth_path, label)
        predictions = tabulate(section(results, "results", result_path), result_path, label, "score")
        self.activity_index = {name: index for index, name in enumerate(dict.fromkeys(truths.labels))}
        self._detections, self._truths = numbered(predictions, truths, self.activity_index)


class ANETdetection(_Evaluator):
    """`evaluate` sets ``ap`` (thresholds, classes of ``activity_index``), ``mAP`` and ``average_mAP``."""

    def __init__(
        self,
        ground_truth_filename: str | Path | None = None,
        prediction_filename: str | Path | None = None,
        ground_truth_fields: Sequence[str] = _TRUTH_FIELDS,
        prediction_fields: Sequence[str] = _RESULT_FIELDS,
        tiou_thresholds: ArrayLike = _THRESHOLDS,
        subset: str = "validation",
        verbose: bool = False,
        check_status: bool = True,
    ) -> None:
        self.subset, self.tiou_thresholds, self.verbose = subset, tiou_thresholds, verbose
        self.ap: np.ndarray | None = None
        self._load(
            _read(ground_truth_filename, ground_truth_fields, "ground truth"),
            _read(prediction_filename, prediction_fields, "predictions"),
            subset,
            lambda entry, where: as_name(entry.get("label"), "label", where),
        )

    def evaluate(self) -> None:
        """Scores the predictions, and sets the figures as attributes. They are fractions."""
        class_count = len(self.activity_index)
        self.ap = average_precision(self._detections, self._truths, self.tiou_thresholds, class_count)
        self.mAP = self.ap.mean(axis=1)
        self.average_mAP = self.mAP.mean()
        if self.verbose:
            print(f"Average mAP on {self.subset}: {self.average_mAP:.2%}")


class ANETproposal(_Evaluator):
    """`evaluate` sets the curve: ``recall`` (thresholds, 100), ``avg_recall`` and ``proposals_per_video``.

    The videos share a budget of ``max_avg_nr_proposals`` each, in proportion to the proposals that they have.
    """

    def __init__(
        self,
        ground_truth_filename: str | Path | None = None,
        proposal_filename: str | Path | None = None,
        ground_truth_fields: Sequence[str] = _TRUTH_FIELDS,
        proposal_fields: Sequence[str] = _RESULT_FIELDS,
        tiou_thresholds: ArrayLike = _THRESHOLDS,
        max_avg_nr_proposals: float | None = None,
        subset: str = "validation",
        verbose: bool = False,
        check_status: bool = True,
    ) -> None:
        self.max_avg_nr_proposals = max_avg_nr_proposals
        self.subset, self.tiou_thresholds, self.verbose = subset, tiou_thresholds, verbose
        self.recall: np.ndarray | None = None
        self.avg_recall: np.ndarray | None = None
        self.proposals_per_video: np.ndarray | None = None
        self._load(
            _read(ground_truth_filename, ground_truth_fields, "ground truth"),
            _read(proposal_filename, proposal_fields, "proposals"),
            subset,
            lambda entry, where: "action",
        )

    def evaluate(self) -> None:
        """Scores the proposals, and sets the curve as attributes. Recall is a fraction."""
        proposals, truths = self._detections, self._truths
        videos, video_of_truth = np.unique(truths.videos, return_inverse=True)
        offered = np.bincount(proposals.videos, minlength=videos[-1] + 1)[videos]
        per_video = self.max_avg_nr_proposals or len(proposals) / len(videos)
        budget = per_video * len(videos)
        # Counts are rounded down, so the order of these operations decides the last proposal of a video.
        kept = np.minimum(np.floor(offered * (budget / max(len(proposals), 1))), offered)
        steps = np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS
        shares = steps * (budget / max(kept.sum(), 1))
        allowed = np.minimum(np.floor(np.outer(shares, kept)), kept)[:, video_of_truth]

        ranks = first_hit_ranks(proposals, truths, self.tiou_thresholds)
        self.recall = (ranks[:, None, :] < allowed).mean(axis=2)
        self.avg_recall = curve = self.recall.mean(axis=0)
        self.proposals_per_video = steps * per_video
        if self.verbose:
            area = (curve[1:] + curve[:-1]).sum() / (2 * _CURVE_POINTS)
            print(f"Area under the curve of average recall on {self.subset}: {area:.2%}")
