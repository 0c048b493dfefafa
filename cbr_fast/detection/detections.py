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
from cbr_fast.detection.device import plain_torch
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
    """One video's candidates, best first, on the CPU. They include the unlikely ones that mAP needs.

    Attributes:
        segments: ``(N, 2)`` float64, the start and the end in seconds.
        scores: ``(N,)`` float32, from 0 to 1.
        labels: ``(N,)`` int64, indices of `Detector.classes`. They are all 0 for proposals.
        is_event: ``(N,)`` bool, true for the candidates that `events` keeps.
    """

    segments: Tensor
    scores: Tensor
    labels: Tensor
    is_event: Tensor

    def __len__(self) -> int:
        return len(self.scores)

    def events(self) -> "Detections":
        """Only the events, which are the detector's final answer."""
        return Detections(*(column[self.is_event] for column in vars(self).values()))


@plain_torch(gradients=False)
def finish(jobs: Sequence[Job], recipe: Recipe, rule: EventRule, proposals: bool) -> list[Detections]:
    """Suppresses all the jobs' candidates in one call. All have given segments, or none has."""
    if not jobs:
        return []
    parts = [part for job in jobs for part in job.found]
    counts = [sum(part.scores.shape[0] for part in job.found) for job in jobs]
    videos = torch.from_numpy(np.arange(len(jobs)).repeat(counts))
    segments, own_scores, labels = (torch.cat([part[column] for part in parts]) for column in range(3))
    found, decoding = Candidates(segments, own_scores, labels, videos), recipe.decoding
    if given := [job.given.scores for job in jobs if job.given is not None]:
        # The geometric mean of the two detectors' scores, or ours where the other gave none.
        theirs = torch.cat(given).to(own_scores.dtype).clamp(min=_LEAST_GIVEN_SCORE)
        found = found._replace(scores=(own_scores * theirs).sqrt().where(~theirs.isnan(), own_scores))
        decoding = structs.replace(decoding, min_score=0.0)  # the other detector has chosen its own tail
    if proposals:
        kept = ops.nms(segments, own_scores, decoding.proposal_nms_threshold, videos)
        kept = kept[videos[kept].argsort(stable=True)]
        scores = own_scores[kept]
    else:
        kept, scores = suppress(found, decoding, [job.units for job in jobs])
    # The threshold was fitted to this model's own scores, so those decide, decayed alike.
    deciding = scores * (own_scores / found.scores)[kept] if given else scores

    found = found.select(kept)
    rows = found.segments.numpy() * recipe.architecture.merge_rows
    columns = rows, scores.float().numpy(), found.labels.numpy(), deciding.float().numpy()
    return [
        _in_seconds(job, rule, proposals, *(column[own] for column in columns))
        for job, own in zip(jobs, found.video_slices(len(jobs)), strict=True)
    ]


def _in_seconds(
    job: Job,
    rule: EventRule,
    proposals: bool,
    rows: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    deciding: np.ndarray,
) -> Detections:
    most = max(_FEWEST_PROPOSALS, int(job.duration * _PROPOSALS_A_SECOND)) if proposals else None
    seconds = job.time_base.to_seconds(rows).clip(0, job.duration)
    inside = (seconds[:, 1] > seconds[:, 0]).nonzero()[0][:most]
    seconds, labels = seconds[inside], labels[inside]
    is_event = rule.mark(seconds, deciding[inside], labels)
    return Detections(*map(torch.from_numpy, (seconds, scores[inside], labels, is_event)))


def compact(found: Detections) -> bytes:
    """The detections as bytes, in which form they are kept until all videos are done.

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
