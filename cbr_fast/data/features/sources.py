"""Features that are known by their shape and read only when asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cbr_fast.data.records import Layout, Provenance
from cbr_fast.errors import InputError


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
class StoredArray:
    """One stream of one video, as its file has it."""

    path: Path
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    provenance: Provenance | None = None
    rows_first: bool = False  # the format itself says that the layout is (T, D)

    def oriented_shape(self, layout: Layout) -> tuple[int, ...]:
        return self.shape if self.rows_first or layout == "TD" else self.shape[::-1]

    def read(self, layout: Layout) -> np.ndarray:
        with reading(self.path):
            values = np.asarray(self.load()).reshape(self.shape)
            size = min(values.dtype.itemsize, 8) if values.dtype.kind == "f" else 4
            values = values.astype(f"f{size}", copy=False)
        return values if self.rows_first or layout == "TD" else values.T


@dataclass(frozen=True)
class FeatureSource:
    """The features of one video."""

    name: str
    rows: int
    width: int
    provenance: Provenance | None
    parts: tuple[StoredArray, ...] = field(repr=False)
    layout: Layout = "TD"

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.width

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.read()[rows]

    def read(self) -> np.ndarray:
        """(rows, width) in the stored float type, or float32; a view of the file where the format allows."""
        streams = [part.read(self.layout)[: self.rows] for part in self.parts]
        return streams[0] if len(streams) == 1 else np.concatenate(streams, axis=1)


@dataclass(frozen=True)
class FeatureSet:
    videos: dict[str, FeatureSource]
    width: int
    streams: tuple[str, ...]  # in the order in which they are joined; empty if the files name none
    layout: Layout
