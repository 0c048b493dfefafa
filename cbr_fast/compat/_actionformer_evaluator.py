"""ActionFormer's evaluator: mAP, and recall among the top k times as many predictions as truths."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from cbr_fast.compat._evaluation import (
    NamedRows,
    actions_by_video,
    average_precision,
    numbered,
    section,
    tabulate,
)
from cbr_fast.data.messages import quoted
from cbr_fast.data.text import as_number, read_json
from cbr_fast.errors import InputError
from cbr_fast.metrics.matching import Rows, first_hit_ranks

THRESHOLDS = np.linspace(0.1, 0.5, 5)
TOLERANCE = 1e-3
_COLUMNS = ("video-id", "t-start", "t-end", "label", "score")


def _distinct(segments: Any, groups: Any, tolerance: float, shortest: float) -> list[int]:
    """The rows that are long enough, and not within the tolerance of an earlier row of their group."""
    rows = []
    seen: defaultdict[Any, list[tuple[float, float]]] = defaultdict(list)
    for row, ((start, end), group) in enumerate(zip(segments, groups, strict=True)):
        if end - start >= shortest and not any(
            abs(start - other_start) <= tolerance and abs(end - other_end) <= tolerance
            for other_start, other_end in seen[group]
        ):
            seen[group].append((start, end))
            rows.append(row)
    return rows


def distinct_actions(
    actions: list[dict[str, Any]], tolerance: float, shortest: float
) -> list[dict[str, Any]]:
    segments = [action["segment"] for action in actions]
    labels = [tuple(np.ravel(action["label_id"])) for action in actions]
    return [actions[row] for row in _distinct(segments, labels, tolerance, shortest)]


def remove_duplicate_annotations(ants: list[dict[str, Any]], tol: float = TOLERANCE) -> list[dict[str, Any]]:
    """Leaves out the actions that are shorter than ``tol``, or repeat one with the same ``label_id``."""
    return distinct_actions(ants, tol, shortest=tol)


def _from_columns(preds: Any) -> NamedRows:
    if missing := [name for name in _COLUMNS if name not in preds]:
        raise InputError(f"The predictions lack {', '.join(missing)}. They need {', '.join(_COLUMNS)}.")
    videos, starts, ends, labels, scores = columns = [
        np.asarray(column.tolist() if isinstance(column, Tensor) else column)
        for column in (preds[name] for name in _COLUMNS)
    ]
    if videos.ndim != 1 or any(column.shape != videos.shape for column in columns):
        shapes = ", ".join(f"{name} {column.shape}" for name, column in zip(_COLUMNS, columns, strict=True))
        raise InputError(f"The columns of the predictions must be flat and equally long, got {shapes}.")
    return NamedRows(videos.tolist(), np.column_stack([starts, ends]), labels.tolist(), scores)


class ANETdetection:
    """Scores predictions against one split of an annotation file. ``num_workers`` has no effect.

    After `evaluate`, ``ap`` is (thresholds, classes) and ``recall`` is (thresholds, top_k, classes), where
    ``activity_index`` maps a label to its class.
    """

    _shortest = TOLERANCE  # shorter truths are left out, and empty ones always

    def __init__(
        self,
        ant_file: str | Path,
        split: str | None = None,
        tiou_thresholds: ArrayLike = THRESHOLDS,
        top_k: Sequence[int] = (1, 5),
        label: str = "label_id",
        label_offset: int = 0,
        num_workers: int = 8,
        dataset_name: str | None = None,
    ) -> None:
        path = Path(ant_file)
        self.split, self.num_workers = split, num_workers
        self.tiou_thresholds, self.top_k = tiou_thresholds, top_k
        self.dataset_name = path.stem if dataset_name is None else dataset_name
        self.ap: np.ndarray | None = None
        self.recall: np.ndarray | None = None
        self._label_key, self._label_offset = label, label_offset

        listed = tabulate(actions_by_video(read_json(path), split, path), path, self._label)
        segments = np.asarray(listed.segments)
        groups = zip(listed.videos, listed.labels, strict=True)
        rows = _distinct(segments.tolist(), groups, TOLERANCE, self._shortest)
        rows = [row for row in rows if segments[row, 0] != segments[row, 1]]
        if not rows:
            raise InputError(f"All the chosen actions of {path} are shorter than {TOLERANCE} seconds.")
        videos, labels = [listed.videos[row] for row in rows], [listed.labels[row] for row in rows]
        self._truths = NamedRows(videos, segments[rows], labels)
        self.activity_index = {label: index for index, label in enumerate(sorted(set(self._truths.labels)))}

    def _label(self, entry: dict[str, Any], where: str) -> int:
        value = entry.get(self._label_key)
        if not isinstance(value, list):
            return int(as_number(value, self._label_key, where))
        # Different lists can meet in one id, but it is the id under which callers give their predictions.
        parts = (int(as_number(part, self._label_key, where)) for part in value)
        return sum(self._label_offset**place + part for place, part in enumerate(parts))

    def evaluate(self, preds: Any, verbose: bool = True) -> tuple[np.ndarray, float, np.ndarray]:
        """mAP by threshold, its mean, and mean recall as (thresholds, top_k).

        ``preds`` is a dict or DataFrame with the columns video-id, t-start, t-end, label and score, or a JSON
        file of ``database -> video -> [{segment, label_id, scores}]``.
        """
        if isinstance(preds, str | Path):
            path = Path(preds)
            table = tabulate(section(read_json(path), "database", path), path, self._label, "scores")
        else:
            table = _from_columns(preds)
        detections, truths = numbered(table, self._truths, self.activity_index)
        self.ap = average_precision(detections, truths, self.tiou_thresholds, len(self.activity_index))
        self.recall = self._recall(detections, truths)
        mean_ap, mean_recall = self.ap.mean(axis=1), self.recall.mean(axis=2)
        if verbose:
            self._print(mean_ap, mean_recall)
        return mean_ap, mean_ap.mean(), mean_recall

    def _recall(self, detections: Rows, truths: Rows) -> np.ndarray:
        ranks = first_hit_ranks(detections, truths, self.tiou_thresholds)
        pairs = truths.videos * len(self.activity_index) + truths.labels
        _, pair_of_truth, truths_in_pair = np.unique(pairs, return_inverse=True, return_counts=True)
        recalled = ranks[:, None, :] < np.outer(self.top_k, truths_in_pair[pair_of_truth])
        labels = self.activity_index.values()
        return np.stack([recalled[..., truths.labels == label].mean(axis=2) for label in labels], axis=2)

    def _print(self, mean_ap: np.ndarray, mean_recall: np.ndarray) -> None:
        print(f"Detection results on {quoted(self.dataset_name)}")
        thresholds = np.asarray(self.tiou_thresholds)
        for threshold, precision, recalls in zip(thresholds, mean_ap, mean_recall, strict=True):
            recall = "".join(f"  Recall@{k}x {r:.2%}" for k, r in zip(self.top_k, recalls, strict=True))
            print(f"tIoU {threshold:.2f}  mAP {precision:.2%}{recall}")
        print(f"Average mAP {mean_ap.mean():.2%}")
