"""The last steps of detection: a video's candidates are suppressed, put in seconds, and marked as events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from cbr_fast import ops
from cbr_fast.data import Results
from cbr_fast.data.results.rows import UNLABELLED
from cbr_fast.detection.events import EventRule
from cbr_fast.detection.packs import Job
from cbr_fast.model import Recipe
from cbr_fast.model.candidates import Candidates, suppress

PROPOSAL_LABEL = UNLABELLED  # so that proposals read back, and refine, as rows with no class

_RECORD = np.dtype([("segments", "f8", 2), ("scores", "f4"), ("labels", "i8"), ("is_event", "?")])
_LEAST_GIVEN_SCORE = 1e-12  # a score of 0 would erase ours
_FEWEST_PROPOSALS = 200
_PROPOSALS_A_SECOND = 2  # AR@F=1 needs one; the rest is for a duration that is longer in the annotations


@dataclass(frozen=True)
class Detections:
    """One video's candidates, best first, on the CPU. They include the unlikely tail that mAP needs."""

    segments: Tensor  # (N, 2) float64, in seconds
    scores: Tensor  # (N,) float32
    labels: Tensor  # (N,) int64, into Detector.classes; all 0 for proposals
    is_event: Tensor  # (N,) bool

    def __len__(self) -> int:
        return len(self.scores)

    def events(self) -> "Detections":
        """The final answer: the actions that one would count."""
        return Detections(*(column[self.is_event] for column in vars(self).values()))


def finish(job: Job, recipe: Recipe, rule: EventRule, proposals: bool) -> Detections:
    found = job.found[0] if len(job.found) == 1 else Candidates(*map(torch.cat, zip(*job.found, strict=True)))
    own_scores, decoding = found.scores, recipe.decoding
    if job.given is not None:  # the geometric mean of the two detectors' scores, or ours where it gave none
        theirs = job.given.scores.to(own_scores.dtype).clamp(min=_LEAST_GIVEN_SCORE)
        found = found._replace(scores=(own_scores * theirs).sqrt().where(~theirs.isnan(), own_scores))
        decoding = structs.replace(decoding, min_score=0.0)  # the other detector has chosen its own tail
    if proposals:
        most = max(_FEWEST_PROPOSALS, int(job.duration * _PROPOSALS_A_SECOND))
        kept = ops.nms(found.segments, found.scores, decoding.proposal_nms_threshold)
        scores = found.scores[kept]
    else:
        kept, scores = suppress(found, decoding, job.units)
        most = len(kept)

    rows = found.segments[kept].numpy() * recipe.architecture.merge_rows
    seconds = job.time_base.to_seconds(rows).clip(0, job.duration)
    inside = np.flatnonzero(seconds[:, 1] > seconds[:, 0])[:most]
    seconds, labels = seconds[inside], found.labels[kept].numpy()[inside]
    # The threshold was fitted to this model's own scores, so those decide, decayed alike.
    deciding = scores if job.given is None else scores * (own_scores / found.scores)[kept]
    is_event = rule.mark(seconds, deciding.float().numpy()[inside], labels)
    return Detections(*map(torch.from_numpy, (seconds, scores.float().numpy()[inside], labels, is_event)))


def compact(found: Detections) -> bytes:
    """For keeping until all videos are done.

    Thousands of small tensors that stay alive between the model's large ones would scatter the heap, which
    then grows by about a quarter of a megabyte for each video.
    """
    records = np.empty(len(found), _RECORD)
    for name, column in vars(found).items():
        records[name] = column.numpy()
    return records.tobytes()


def to_results(found: Mapping[str, bytes], classes: Sequence[str], proposals: bool = False) -> Results:
    """The table that files and metrics take, from each video's `compact` detections.

    Proposals have no classes and no events.
    """
    records = np.frombuffer(b"".join(found.values()), _RECORD)
    return Results(
        video_names=tuple(found),
        classes=(PROPOSAL_LABEL,) if proposals else tuple(classes),
        videos=np.repeat(np.arange(len(found)), [len(part) // _RECORD.itemsize for part in found.values()]),
        segments=records["segments"].copy(),
        scores=records["scores"].astype(np.float64),
        labels=records["labels"].copy(),
        is_event=None if proposals else records["is_event"].copy(),
    )
