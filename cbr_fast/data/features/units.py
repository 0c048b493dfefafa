"""The CBR authors' folders: one vector a file, named ``<video>.mp4_<first frame>_<end frame>.npy``."""

import re
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from cbr_fast.data.features.binary import list_npy
from cbr_fast.data.features.stored import Index, StoredArray, reading
from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

# Without ".mp4" only the authors' floats mark a unit: "take_1_2.npy" is an ordinary video.
UNIT_FILE = re.compile(
    r"(?P<video>.+?)(?:\.mp4_|_(?=\d+\.0_))(?P<start>\d+)(?:\.0)?_(?P<end>\d+)(?:\.0)?\.npy"
)


def join_units(video: str, units: list[tuple[int, int, Path]]) -> StoredArray:
    """``units`` are the first frame, end frame and file of each of the video's units."""
    units = sorted(units)
    first_start, first_end, first = units[0]
    stride = min([first_end - first_start, *(b[0] - a[0] for a, b in pairwise(units))])
    for row, (start, _, path) in enumerate(units):
        expected = min(first_start, 1) + row * stride  # frames count from 0 or from 1
        if start != expected or stride <= 0:
            raise InputError(
                f"Video {quoted(video)} has a gap or an overlap among its units: expected one from frame "
                f"{expected}, found {path}."
            )
    files = [path for _, _, path in units]
    width = len(_vector(first))
    return StoredArray(first, (len(files), width), partial(_stack, files, width), rows_first=True)


def _vector(path: Path) -> np.ndarray:
    with reading(path):
        vector = np.array(list_npy(path)[""].take(()), copy=True).squeeze()
    if vector.ndim != 1 or not len(vector):
        raise InputError(
            f"{path} is named as one unit, but has the shape {vector.shape} instead of a vector's."
        )
    return vector


def _stack(files: list[Path], width: int, index: Index) -> np.ndarray:
    rows = index[0]
    assert isinstance(rows, slice)
    vectors = {path: _vector(path) for path in files[rows]}
    for path, vector in vectors.items():
        if len(vector) != width:
            raise InputError(f"{path} has {len(vector)} values, where the video's first unit has {width}.")
    return np.stack(list(vectors.values()))
