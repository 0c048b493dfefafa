"""The first step of detection: videos are read, cut, uploaded, and gathered into packs of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor

from cbr_fast.data import FeatureRows, Recording, TimeBase
from cbr_fast.detection.pieces import Piece, cut, units_at_once
from cbr_fast.errors import InputError
from cbr_fast.model import CBR
from cbr_fast.model.candidates import Candidates
from cbr_fast.model.inputs import check_features
from cbr_fast.model.scaling import as_tensor

_UPLOAD_BYTES = 16 << 20  # small enough that the bus copies one block while the host fills the next
_CPU_PACK_UNITS = 4096  # enough to hide the Python around the kernels, and few enough for the cache


@dataclass
class Job:
    """One video on its way through. It does not hold the features, and so keeps no file open."""

    name: str
    time_base: TimeBase
    duration: float
    units: float
    given: Candidates | None  # segments to refine, in place of sliding windows
    found: list[Candidates] = field(default_factory=list)  # by each of its pieces
    error: InputError | None = None

    @property
    def title(self) -> str:
        return f"video {self.name!r}" if self.name else "this video"


@dataclass
class Pack:
    """Pieces that go through the model together, each as a video of its own."""

    jobs: list[Job] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    rows: list[Tensor] = field(default_factory=list)  # on the model's device
    units: int = 0
    completes: list[Job] = field(default_factory=list)  # those that have no piece in a later pack


def read_packs(
    model: CBR, videos: Iterable[tuple[Recording, Candidates | None]], inspect: Callable[[Job, Tensor], None]
) -> Iterator[Pack]:
    """A video that cannot be read fails alone. ``inspect`` sees the first rows of each, before the upload."""
    device, merge_rows, most_units = model.device, model.scaling.merge_rows, units_at_once(model)
    room = most_units if device.type == "cuda" else min(most_units, _CPU_PACK_UNITS)
    # An iterator may fill one buffer again and again, so rows that wait for others must be copies.
    may_change = not isinstance(videos, Sequence)
    pack = Pack()
    for video, given in videos:
        job = Job(video.name, video.time_base, video.duration, 0, given)
        try:
            check_features(video.features, model.width, job.title)
            job.units = video.features.shape[0] / merge_rows
            longest = float(given.segments.diff().max()) if given and len(given.scores) else 0
            for piece in cut(model, job.units, most_units, longest):
                if pack.pieces and pack.units + piece.last - piece.first > room:
                    yield pack
                    pack = Pack()
                rows = _read(video.features, piece, merge_rows)
                if piece.first == 0:
                    inspect(job, rows)
                pack.jobs.append(job)
                pack.pieces.append(piece)
                pack.units += piece.last - piece.first
                pack.rows.append(_upload(rows, device, copy=may_change and pack.units < room))
        except InputError as error:
            job.error = error.with_traceback(None)  # its frames would keep the file open
        pack.completes.append(job)
        if pack.units >= room:
            yield pack
            pack = Pack()
    if pack.completes:
        yield pack


def joined_rows(pack: Pack) -> Tensor:
    """The pack's rows as one tensor, which the current stream may use."""
    device = pack.rows[0].device
    if device.type == "cuda":
        torch.cuda.current_stream(device).wait_stream(_copy_stream(device))
    return pack.rows[0] if len(pack.rows) == 1 else torch.cat(pack.rows)


def _read(features: FeatureRows, piece: Piece, merge_rows: int) -> Tensor:
    return as_tensor(features[piece.first * merge_rows : piece.last * merge_rows]).detach()


def _upload(rows: Tensor, device: torch.device, copy: bool) -> Tensor:
    """Starts the copy on a stream of its own, so that it overlaps the work on the pack before."""
    if not (rows.is_cpu and device.type == "cuda"):
        return rows.to(device, copy=copy)
    with torch.cuda.stream(_copy_stream(device)):
        uploaded = torch.empty(rows.shape, dtype=rows.dtype, device=device)
        block = max(_UPLOAD_BYTES // (rows.shape[1] * rows.element_size()), 1)
        for source, target in zip(rows.split(block), uploaded.split(block), strict=True):
            # Rows that are pinned already are copied too, since their owner may change them meanwhile.
            staged = torch.empty(source.shape, dtype=source.dtype, device="cpu", pin_memory=True)
            target.copy_(staged.copy_(source), non_blocking=True)
    uploaded.record_stream(torch.cuda.current_stream(device))
    return uploaded


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
