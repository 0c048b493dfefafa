"""Arrays in files, known by their shape and read only when asked for."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cbr_fast.data.features.clock import Clock
from cbr_fast.data.records import Provenance
from cbr_fast.errors import InputError

Index = tuple[slice | int, ...]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a format's library raises about a damaged file, which is of any type, into our error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
        raise InputError(f"Cannot read features from {path}: {cause}.") from error


@dataclass(frozen=True)
class Columns:
    """What a table says about its columns."""

    headings: tuple[str, ...]  # of the columns that were read; empty if it has no header
    left_out: tuple[str, ...]  # the headings of clocks, labels and text
    rising: dict[int, Clock]  # the columns that were read, but rise as evenly as a clock


@dataclass(frozen=True, eq=False)
class StoredArray:
    """One stream of one video."""

    path: Path
    stored_shape: tuple[int, ...]
    take: Callable[[Index], Any] = field(repr=False)  # indexes the array as it is stored
    provenance: Provenance | None = None
    rows_first: bool = False  # the format itself says that the layout is (T, D)
    columns: Columns | None = None
    clock: Clock | None = None
    transposed: bool = False
    column_order: np.ndarray | None = None  # the stored column of each column, if they differ
    row_order: np.ndarray | None = None  # the stored row of each row, if they differ; -1 for a missing one

    @cached_property
    def axes(self) -> list[int]:
        """The stored axes, time first. Spare axes of length 1, as in (T, 1, D), do not count."""
        axes = list(range(len(self.stored_shape)))
        for axis in axes[::-1]:
            if len(axes) > 2 and self.stored_shape[axis] == 1:
                axes.remove(axis)
        return axes[::-1] if self.transposed else axes

    @cached_property
    def shape(self) -> tuple[int, int]:
        rows, width = (self.stored_shape[axis] for axis in self.axes)
        return (
            rows if self.row_order is None else len(self.row_order),
            width if self.column_order is None else len(self.column_order),
        )

    def read(self, start: int, stop: int) -> np.ndarray:
        """These rows as floats, in memory of their own."""
        if self.row_order is None:
            return self._read_stored(start, stop)
        wanted = self.row_order[start:stop]
        present = wanted[wanted >= 0]
        values = np.full((len(wanted), self.shape[1]), np.nan, np.float32)
        if len(present):
            values[wanted >= 0] = self._read_stored(present[0], present[-1] + 1)[present - present[0]]
        return values

    def _read_stored(self, start: int, stop: int) -> np.ndarray:
        slices = dict(zip(self.axes, (slice(start, stop), slice(None)), strict=True))
        with reading(self.path):
            values = np.asarray(self.take(tuple(slices.get(a, 0) for a in range(len(self.stored_shape)))))
            values = values.T if self.transposed else values
            values = values if self.column_order is None else values.take(self.column_order, axis=1)
            size = min(values.dtype.itemsize, 8) if values.dtype.kind == "f" else 4
            return np.require(values, f"f{size}", ["C_CONTIGUOUS", "OWNDATA", "WRITEABLE"])


class Unpacked:
    """Indexes an array that can only be read whole. The latest ones are kept, for their next ranges."""

    MAX_BYTES = 256 * 2**20
    MIN_ARRAYS = 5  # the streams of one video, however large
    _kept: ClassVar[OrderedDict["Unpacked", np.ndarray]] = OrderedDict()
    _kept_bytes = 0
    _lock = threading.Lock()

    def __init__(self, unpack: Callable[[], np.ndarray], values: np.ndarray | None = None) -> None:
        self._unpack = unpack
        if values is not None:
            self._keep(values)

    def __call__(self, index: Index) -> np.ndarray:
        values = self._kept.get(self)
        if values is None:
            values = self._unpack()
            self._keep(values)
        return values[index]

    def _keep(self, values: np.ndarray) -> None:
        with self._lock:
            Unpacked._kept_bytes += 0 if self in self._kept else values.nbytes
            self._kept[self] = values
            while Unpacked._kept_bytes > self.MAX_BYTES and len(self._kept) > self.MIN_ARRAYS:
                Unpacked._kept_bytes -= self._kept.popitem(last=False)[1].nbytes
