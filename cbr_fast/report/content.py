"""What the page shows, as JSON values.

Detections are stored best first, so that any score threshold keeps a prefix of them.
"""

from typing import Any

import numpy as np

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.metrics import DETECTION_THRESHOLDS
from cbr_fast.metrics.matching import Rows, match_detections
from cbr_fast.metrics.paired import pair
from cbr_fast.metrics.precision import score_paired
from cbr_fast.report.outcomes import OUTCOMES, outcomes


def unscored_content(results: Results) -> dict[str, Any]:
    detections = Rows(results.videos, results.segments, results.labels, results.scores)
    return {
        "videos": [{"name": name} for name in results.video_names],
        "classes": results.classes,
        "detections": _detections(detections, np.argsort(-detections.scores, kind="stable")),
        "truths": _columns(Rows([], [])),
        "ambiguous": _columns(Rows([], [])),
        "levels": [],
    }


def scored_content(
    results: Results, annotations: Annotations, protocol: str, proposals: bool
) -> dict[str, Any]:
    paired, thresholds = pair(results, annotations, labels=not proposals), DETECTION_THRESHOLDS
    score = score_paired(paired, thresholds, protocol)
    matching = match_detections(
        paired.detections, paired.truths, thresholds, len(paired.classes), protocol, paired.ambiguous
    )
    order = matching.order[np.argsort(-paired.detections.scores[matching.order], kind="stable")]
    codes = outcomes(paired, matching.matches, thresholds, protocol)
    durations = {name: video.duration for name, video in annotations.videos.items()}
    return {
        "videos": [{"name": name, "duration": durations.get(name)} for name in paired.video_names],
        "classes": paired.classes,
        "detections": _detections(paired.detections, order),
        "truths": _columns(paired.truths),
        "ambiguous": _columns(paired.ambiguous),
        "protocol": protocol,
        "averageMap": score.average,
        "outcomeNames": OUTCOMES,
        "levels": [
            {
                "tiou": threshold,
                "map": score.by_threshold[threshold],
                "ap": [score.by_class.get(name, {}).get(threshold) for name in paired.classes],
                "outcomes": codes[index, order].tolist(),
                "finders": _finders(matching.matches[index, order], len(paired.truths)),
            }
            for index, threshold in enumerate(thresholds)
        ],
    }


def _columns(rows: Rows, order: np.ndarray | slice = slice(None)) -> dict[str, list[float]]:
    starts, ends = rows.segments[order].round(3).T.tolist()
    return {
        "video": rows.videos[order].tolist(),
        "label": rows.labels[order].tolist(),
        "start": starts,
        "end": ends,
    }


def _detections(rows: Rows, order: np.ndarray) -> dict[str, list[float]]:
    return _columns(rows, order) | {"score": rows.scores[order].tolist()}


def _finders(matches: np.ndarray, truth_count: int) -> list[int]:
    """For each truth, the detection that matched it, or one past the last, which no threshold keeps."""
    finders = np.full(truth_count, len(matches))
    hits = np.flatnonzero(matches >= 0)
    finders[matches[hits]] = hits
    return finders.tolist()
