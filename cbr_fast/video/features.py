"""One video to its rows of features, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from cbr_fast.data.records import Provenance
from cbr_fast.data.timebase import TimeBase, Timing
from cbr_fast.errors import InputError
from cbr_fast.video.encoders import Encoder
from cbr_fast.video.extra import require
from cbr_fast.video.files import VideoError, fingerprint
from cbr_fast.video.units import UnitCutter

# The timing may come from a stranger's model file. These limits bound the frames held at once.
_HIGHEST_RATE = 1000
_MOST_OVERLAP = 256
_FRAMING_THREADS_FOR_A_GPU = 4  # with one, converting and scaling pictures is most of the wait

Units = Iterator[list[Future[torch.Tensor]]]


def encode_video(
    path: str | Path, encoder: Encoder, timing: Timing, batch_size: int | None = None
) -> tuple[np.ndarray, Provenance]:
    """Decodes one video and encodes each of its units.

    Args:
        path: the video file.
        encoder: from `load_encoder`.
        timing: how to cut it into units, such as ``Timing(rate=4)``.
        batch_size: how many frames are encoded at once. The default suits the device.

    Returns:
        The float32 features ``(T, D)``, and a record of how they were made.
    """
    path = Path(path)
    source = fingerprint(path)  # taken first, so that a file which is still growing never passes for done
    units_at_once, batches = max(1, (batch_size or encoder.batch_frames) // encoder.frames), []
    with (
        _units(path, encoder, timing) as (units, cutter),
        tqdm(desc=path.name, unit=" rows", leave=False, disable=None) as progress,
        ThreadPoolExecutor(1) as decoder,
    ):
        # The next batch is decoded while this one is encoded. Its rows stay on the device until the end.
        coming = decoder.submit(_take, units, units_at_once)
        while batch := coming.result():
            coming = decoder.submit(_take, units, units_at_once)
            batches.append(encoder.encode(batch))
            progress.update(len(batch))
    values = torch.cat(batches).cpu().numpy()
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise VideoError(f"{path}: the encoder gave a value that is not finite in row {finite.argmin()}.")
    return values, Provenance(timing, cutter.duration, encoder.spec, source)


def encode_first_unit(path: Path, encoder: Encoder, timing: Timing) -> np.ndarray:
    with _units(path, encoder, timing) as (units, _):
        return encoder.encode(_take(units, 1))[0].cpu().numpy()


def unit_clock(timing: Timing) -> TimeBase:
    """The time base of every video that is cut with ``timing``."""
    if timing.stride is not None and timing.fps is None:
        raise InputError(
            "Videos are cut by time, as their frame rates vary. Give --rate, or with --stride "
            "the --fps at which its frames are counted."
        )
    base = timing.time_base()
    if base.step < 1 / _HIGHEST_RATE or not base.duration(1) <= _MOST_OVERLAP * base.step < np.inf:
        raise InputError(
            f"Videos can be cut into at most {_HIGHEST_RATE} rows a second, with a window of at most "
            f"{_MOST_OVERLAP} strides; got a window of {base.duration(1):g} s every {base.step:g} s."
        )
    return base


def _take(units: Units, count: int) -> list[list[torch.Tensor]]:
    begun = list(islice(units, count))  # all first, so that their pictures are framed side by side
    return [[picture.result() for picture in unit] for unit in begun]


@contextmanager
def _units(path: Path, encoder: Encoder, timing: Timing) -> Iterator[tuple[Units, UnitCutter]]:
    require("av")
    from cbr_fast.video.decoding import open_video
    from cbr_fast.video.pictures import Display

    base = unit_clock(timing)
    threads = _FRAMING_THREADS_FOR_A_GPU if encoder.device.type == "cuda" else 1
    with open_video(path) as video, ThreadPoolExecutor(threads) as framers:
        frames = video.frames()
        first = next(frames)
        display = Display(video, first[0])
        room = Semaphore(2 * threads)  # a frame that waits is still of its full size

        def begin(frame: Any) -> Future[torch.Tensor]:
            room.acquire()
            picture = framers.submit(lambda: encoder.prepare(display.picture(frame)))
            picture.add_done_callback(lambda _: room.release())
            return picture

        cutter: UnitCutter = UnitCutter(base, encoder.frames, begin)
        yield cutter.cut(chain([first], frames)), cutter
