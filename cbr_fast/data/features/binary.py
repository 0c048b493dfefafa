"""Lists the arrays in NumPy, safetensors, PyTorch and HDF5 files without reading their values.

Files are mapped copy-on-write: nothing is copied, torch takes the arrays without a warning, and a caller
that writes to one never reaches the file.
"""

import json
import math
import pickle
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from cbr_fast.data.features.extracted import parse_provenance
from cbr_fast.data.features.sources import StoredArray
from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

Arrays = dict[str, StoredArray]  # by key; a file that is one bare array has the key ""

# A file may unpack to this many bytes, or to this many times its size, whichever is more.
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_EXPANSION = 100

_SAFETENSORS_TYPES = {"BF16": "<u2", "BOOL": "?"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}"
    for kind in "FIU"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("F", 8)
}


def check_expansion(path: Path, unpacked_bytes: int) -> None:
    size = path.stat().st_size
    if unpacked_bytes > max(MAX_UNPACKED_BYTES, MAX_EXPANSION * size):
        raise InputError(
            f"{path} has {size:,} bytes but claims to hold {unpacked_bytes:,}, over the limit of "
            f"{MAX_EXPANSION} times its size. If it is sound, store it uncompressed."
        )


def _is_real(dtype: np.dtype) -> bool:
    return dtype.kind in "fiub"


def _npy_header(file: Any) -> tuple[tuple[int, ...], np.dtype]:
    first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    return shape, dtype


def list_npy(path: Path) -> Arrays:
    with path.open("rb") as file:
        shape, dtype = _npy_header(file)
        stored_bytes = path.stat().st_size - file.tell()
    if not _is_real(dtype):
        raise InputError(
            f"{path} holds {dtype.name} values. Save a plain array of real numbers; nothing is unpickled."
        )
    if math.prod(shape) * dtype.itemsize > stored_bytes:
        raise InputError(f"{path} is cut short: it has too few bytes for its shape {quoted(shape)}.")
    return {"": StoredArray(path, shape, partial(np.load, path, mmap_mode="c"))}


def list_npz(path: Path) -> Arrays:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        check_expansion(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, dtype = _npy_header(file)
            if _is_real(dtype):
                check_expansion(path, math.prod(shape) * dtype.itemsize)
                key = member.filename.removesuffix(".npy")
                arrays[key] = StoredArray(path, shape, partial(_load_npz, path, key))
    return arrays


def _load_npz(path: Path, key: str) -> np.ndarray:
    with np.load(path) as archive:
        return archive[key]


def list_safetensors(path: Path) -> Arrays:
    with safe_open(path, "numpy") as checked:  # verifies every offset and shape against the file
        provenance = parse_provenance(path, checked.metadata() or {})
        keys = checked.keys()
    with path.open("rb") as file:  # the library would copy the values, and does not tell where they are
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    arrays = {}
    for key in keys:
        dtype, shape, (start, _) = (header[key][field] for field in ("dtype", "shape", "data_offsets"))
        if dtype in _SAFETENSORS_TYPES:
            load = partial(_map_safetensor, path, dtype, data_start + start, tuple(shape))
            arrays[key] = StoredArray(path, tuple(shape), load, provenance, rows_first=provenance is not None)
    return arrays


def _map_safetensor(path: Path, dtype: str, offset: int, shape: tuple[int, ...]) -> np.ndarray:
    values = np.memmap(path, _SAFETENSORS_TYPES[dtype], "c", offset, shape)
    return np.left_shift(values, 16, dtype=np.uint32).view(np.float32) if dtype == "BF16" else values


def list_torch(path: Path) -> Arrays:
    tensors = _tensors(path)
    check_expansion(path, sum(tensor.nbytes for tensor in tensors.values()))
    return {
        key: StoredArray(path, tuple(t.shape), partial(_load_torch, path, key)) for key, t in tensors.items()
    }


def _tensors(path: Path) -> dict[str, Any]:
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
    return {str(key): value for key, value in entries if torch.is_tensor(value) and not value.is_complex()}


def _load_torch(path: Path, key: str) -> np.ndarray:
    import torch

    tensor = _tensors(path)[key].detach()
    return (tensor if tensor.dtype in (torch.float16, torch.float64) else tensor.float()).numpy()


def list_hdf5(path: Path) -> Arrays:
    import h5py

    arrays = {}
    unpacked_bytes = 0
    with h5py.File(path, "r") as file:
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
                arrays[key] = StoredArray(path, item.shape, partial(_load_hdf5, path, key))
    check_expansion(path, unpacked_bytes)
    return arrays


def _load_hdf5(path: Path, key: str) -> np.ndarray:
    import h5py

    with h5py.File(path, "r") as file:
        dataset = file[key]
        offset = dataset.id.get_offset()  # None when chunked or compressed
        if (
            offset is None
            or file.userblock_size
            or dataset.id.get_type() != h5py.h5t.py_create(dataset.dtype)
        ):
            return dataset[()]
        return np.memmap(path, dataset.dtype, "c", offset, dataset.shape)
