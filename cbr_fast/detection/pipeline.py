"""The middle steps of detection: packs go through the model, and their candidates come back to the host."""

import math
from collections.abc import Iterable, Iterator

import torch

from cbr_fast.detection.device import plain_torch
from cbr_fast.detection.given import ANY_CLASS
from cbr_fast.detection.packs import Job, Pack, joined_rows
from cbr_fast.errors import InputError
from cbr_fast.model import CBR
from cbr_fast.model.candidates import Candidates
from cbr_fast.model.cascade import Scored
from cbr_fast.ops._native import upload
from cbr_fast.ops.sliding_windows import Windows


def find_candidates(model: CBR, packs: Iterable[Pack], proposals: bool) -> Iterator[list[Job]]:
    """The jobs in turn, some at a time, once they have all their candidates or an error.

    On a GPU three packs overlap: one is uploaded, while the one before it runs, and while the caller works on
    the jobs of the one before that.
    """
    running: tuple[Pack, Scored | None] | None = None
    for pack in packs:
        completed = _collect(model, *running, proposals) if running else []
        running = pack, _launch(model, pack, proposals)
        if model.device.type == "cpu":  # nothing overlaps, so nothing is held back
            completed, running = _collect(model, *running, proposals), None
        yield completed
    if running:
        yield _collect(model, *running, proposals)


@plain_torch(gradients=False)
def _launch(model: CBR, pack: Pack, proposals: bool) -> Scored | None:
    """Queues the model's work."""
    if not pack.pieces:
        return None
    units, packing = model.scaling(joined_rows(pack), [rows.shape[0] for rows in pack.rows])
    if pack.jobs[0].given is None:
        return model.score(units, packing, [piece.span for piece in pack.pieces], proposals)
    windows = Windows(*(upload(part, units.device) for part in _given_windows(model, pack)))
    return model.branches()[-1].score(units, packing, windows, model.recipe.decoding)


@plain_torch(gradients=False)
def _collect(model: CBR, pack: Pack, scored: Scored | None, proposals: bool) -> list[Job]:
    """Waits for the model's work, and hands each job its candidates, counted from the start of its video."""
    if scored is None:
        return pack.completes
    if pack.jobs[0].given is None:
        found = _download(model.candidates(scored, proposals))
    else:
        found = _download(_refined_candidates(pack, scored))
    is_finite = math.isfinite(found.scores.sum() + found.segments.sum())
    for index, part in enumerate(found.video_slices(len(pack.pieces))):
        job, piece, own = pack.jobs[index], pack.pieces[index], found.select(part)
        if not is_finite and not (own.scores.sum() + own.segments.sum()).isfinite():
            first_row = piece.first * model.scaling.merge_rows
            job.error = job.error or _not_finite(job, pack.rows[index], first_row)
        job.found.append(own._replace(segments=own.segments + piece.first) if piece.first else own)
    return pack.completes


def _download(found: Candidates) -> Candidates:
    if found.scores.is_cpu:
        return found
    on_host = Candidates(*(part.to("cpu", non_blocking=True) for part in found))
    torch.cuda.current_stream(found.scores.device).synchronize()
    return on_host


def _owned(pack: Pack) -> Iterator[Candidates]:
    """The given segments that start in each piece. They are sorted by start, so pieces keep their order."""
    for job, piece in zip(pack.jobs, pack.pieces, strict=True):
        assert job.given is not None
        starts = job.given.segments[:, 0]
        yield job.given.select((starts >= piece.span.begin) & (starts < piece.span.end))


def _given_windows(model: CBR, pack: Pack) -> Windows:
    parts = []
    for index, (given, piece) in enumerate(zip(_owned(pack), pack.pieces, strict=True)):
        starts, ends = given.segments.unbind(1)
        limits = torch.stack([starts.floor() - model.reach, ends.ceil() + model.reach], dim=1)
        limits = limits.clamp(0, piece.span.video_length) - piece.first
        parts.append((given.segments - piece.first, torch.full_like(given.labels, index), limits))
    return Windows(*map(torch.cat, zip(*parts, strict=True)))


def _refined_candidates(pack: Pack, scored: Scored) -> Candidates:
    """One for each given segment: where it moved to, and our score for its class, or for the best one."""
    bounds, videos, _ = scored.windows
    labels = upload(torch.cat([given.labels for given in _owned(pack)]), bounds.device)
    labels = labels.where(labels != ANY_CLASS, scored.scores.argmax(dim=1))
    return Candidates(bounds, scored.scores.take_along_dim(labels[:, None], 1)[:, 0], labels, videos)


def _not_finite(job: Job, rows: torch.Tensor, first_row: int) -> InputError:
    for row, column in (~rows.isfinite()).nonzero()[:1].tolist():
        value = rows[row, column].item()
        return InputError(
            f"Features must be finite in float32, but {job.title} has {value} at row {first_row + row}."
        )
    return InputError(
        f"The features of {job.title} lie so far from the training features that scores overflow."
    )
