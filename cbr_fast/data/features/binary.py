"""Lists the arrays in NumPy, safetensors, PyTorch and HDF5 files, and reads parts of them."""

import io
import math
import mmap
import os
import pickle
import re
import zipfile
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from safetensors import safe_open

from cbr_fast.data.features.extracted import parse_provenance
from cbr_fast.data.features.reopening import Opener, opener_for
from cbr_fast.data.features.stored import Index, StoredArray, Unpacked
from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

Arrays = dict[str, StoredArray]  # by key; a file that is one bare array has the key ""

# A file may unpack to this many bytes, or to this many times its size, whichever is more.
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_EXPANSION = 100
FROM_SLEAP = (
    "Its poses are not rows of features yet: in SLEAP, export the analysis as CSV, and give each animal's "
    "rows a file of their own, named after the video."
)


def check_expansion(path: Path, unpacked_bytes: int) -> None:
    size = path.stat().st_size
    if unpacked_bytes > max(MAX_UNPACKED_BYTES, MAX_EXPANSION * size):
        raise InputError(
            f"{path} has {size:,} bytes but claims to hold {unpacked_bytes:,}, over the limit of "
            f"{MAX_EXPANSION} times its size. If it is sound, store it uncompressed."
        )


def _is_real(dtype: np.dtype) -> bool:
    return dtype.kind in "fiub"


class _NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype


def _npy_header(file: IO[bytes]) -> _NpyHeader:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    length = file.read(2 if is_first_version else 4)
    return _parsed_header(length + file.read(min(int.from_bytes(length, "little"), 2**16)), is_first_version)


@lru_cache(1024)  # parsing takes longer than reading a short video
def _parsed_header(header: bytes, is_first_version: bool) -> _NpyHeader:
    parse = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    return _NpyHeader(*parse(io.BytesIO(header)))


def list_npy(path: Path) -> Arrays:
    with path.open("rb", buffering=0) as file:
        shape, _, dtype = header = _npy_header(file)
        offset, size = file.tell(), file.seek(0, os.SEEK_END)
    if not _is_real(dtype):
        raise InputError(
            f"{path} holds {dtype.name} values. Save a plain array of real numbers; nothing is unpickled."
        )
    if math.prod(shape) * dtype.itemsize > size - offset:
        raise InputError(f"{path} is cut short: it has too few bytes for its shape {quoted(shape)}.")
    return {"": StoredArray(path, shape, partial(_take_npy, path, header, offset))}


def _take_npy(path: Path, header: _NpyHeader, offset: int, index: Index) -> np.ndarray:
    with path.open("rb", buffering=0) as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(header.shape, header.dtype, mapped, offset, order="F" if header.is_fortran else "C")[
        index
    ]


def list_npz(path: Path) -> Arrays:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        check_expansion(path, sum(member.file_size for member in archive.infolist()))
        opener = opener_for(np.load, len(archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, _, dtype = _npy_header(file)
            if _is_real(dtype):
                check_expansion(path, math.prod(shape) * dtype.itemsize)
                key = member.filename.removesuffix(".npy")
                arrays[key] = StoredArray(path, shape, Unpacked(partial(_load_npz, opener, path, key)))
    return arrays


def _load_npz(opener: Opener, path: Path, key: str) -> np.ndarray:
    return opener(path)[key]


def list_safetensors(path: Path) -> Arrays:
    arrays = {}
    with safe_open(path, "numpy") as file:
        provenance = parse_provenance(path, file.metadata() or {})
        keys = file.keys()
        opener = opener_for(_open_safetensors, len(keys))
        for key in keys:
            tensor = file.get_slice(key)
            if re.fullmatch(r"BOOL|B?F(16|32|64)|[IU]\d+", tensor.get_dtype()):
                framework = "pt" if tensor.get_dtype() == "BF16" else "numpy"  # NumPy has no bfloat16
                take = partial(_take_safetensor, opener, path, key, framework)
                arrays[key] = StoredArray(path, tuple(tensor.get_shape()), take, provenance, bool(provenance))
    return arrays


def _open_safetensors(path: Path, framework: str) -> Any:
    return safe_open(path, framework)  # which itself cannot be pickled for a DataLoader's worker


def _take_safetensor(opener: Opener, path: Path, key: str, framework: str, index: Index) -> np.ndarray:
    return as_array(opener(path, framework).get_slice(key)[index])


def as_array(values: Any) -> np.ndarray:
    """An array, or a tensor of any device and type, as an array."""
    if not hasattr(values, "detach"):
        return np.asarray(values)
    import torch

    narrow = values.is_floating_point() and values.dtype not in (torch.float16, torch.float64)
    return (values.float() if narrow else values).numpy(force=True)


def list_torch(path: Path) -> Arrays:
    tensors, mapped = _tensors(path)
    check_expansion(path, sum(tensor.nbytes for tensor in tensors.values()))
    opener = opener_for(_tensors, len(tensors)) if mapped else _tensors
    arrays = {}
    for key, tensor in tensors.items():
        take = partial(_take_torch, opener, path, key)
        arrays[key] = StoredArray(path, tuple(tensor.shape), take if mapped else Unpacked(partial(take, ())))
    return arrays


def _tensors(path: Path) -> tuple[dict[str, Any], bool]:
    """The file's tensors, and whether they are mapped rather than read."""
    import torch

    mappable = zipfile.is_zipfile(path)
    if mappable:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        check_expansion(path, sum(member.file_size for member in members))
        mappable = all(member.compress_type == zipfile.ZIP_STORED for member in members)
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True, mmap=mappable)
    except pickle.UnpicklingError as error:  # torch's message advises unpickling it
        raise InputError(
            f"{path} is damaged, or holds more than tensors, and nothing is unpickled. Save the tensor alone."
        ) from error
    entries = stored.items() if isinstance(stored, dict) else [("", stored)]
    real = {str(key): value for key, value in entries if torch.is_tensor(value) and not value.is_complex()}
    return real, mappable


def _take_torch(opener: Opener, path: Path, key: str, index: Index) -> np.ndarray:
    return as_array(opener(path)[0][key][index])


def list_hdf5(path: Path) -> Arrays:
    import h5py

    arrays = {}
    unpacked_bytes = 0
    with h5py.File(path, "r") as file:
        if not {"node_names", "videos_json"}.isdisjoint(file):
            raise InputError(f"{path} is a file of SLEAP's. {FROM_SLEAP}")
        links: list[bytes] = []
        file.id.links.visit(links.append)  # lists links without following them, and each group once
        for link in links:
            key = link.decode()
            item = file[key] if file.id.links.get_info(link).type == h5py.h5l.TYPE_HARD else None
            if item is None or (isinstance(item, h5py.Dataset) and (item.is_virtual or item.external)):
                raise InputError(
                    f"{path}: {quoted(key)} is a link to data elsewhere, which is never followed. "
                    "Store the values in the file itself."
                )
            if isinstance(item, h5py.Dataset) and item.shape and _is_real(item.dtype):
                unpacked_bytes += (
                    max(math.prod(item.shape), math.prod(item.chunks or ())) * item.dtype.itemsize
                )
                arrays[key] = StoredArray(path, item.shape, partial(_take_hdf5, path, key))
    check_expansion(path, unpacked_bytes)
    return arrays


def _take_hdf5(path: Path, key: str, index: Index) -> np.ndarray:
    import h5py

    with h5py.File(path, "r") as file:
        return file[key][index]
