"""The files that ``cbr extract`` writes: rows, and how they were made."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.records import Provenance
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError

FORMAT_VERSION = 2
_KEY = "cbr_fast.features"

# The values of an encoder spec's "framing": the whole picture, or its central square.
WHOLE, CROP = FRAMINGS = ("whole", "crop")


class _Version(msgspec.Struct):
    """Read first and alone, as a later format may change everything else."""

    format_version: Annotated[int, msgspec.Meta(ge=1)]


class _Metadata(msgspec.Struct):
    timing: Timing
    duration: Annotated[float, msgspec.Meta(ge=0)]
    encoder: dict[str, Any]
    source: str | None = None


def encoder_of_format_1(spec: dict[str, Any]) -> dict[str, Any]:
    """The spec that a feature or model file of format 1 means. That format cropped without saying so."""
    return {**spec, "framing": spec.get("framing", CROP)}


def write_features(path: str | Path, values: np.ndarray, provenance: Provenance) -> None:
    """Stores one video's (T, D) rows as ``path``, which should be ``<video>.safetensors``."""
    if values.ndim != 2:
        raise InputError(f"Features must have the shape (rows, width), got {values.shape}.")
    # One key, as safetensors writes several in a random order and equal features would differ in their bytes.
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(provenance)})}
    with atomic_path(Path(path)) as scratch:
        # save_file would make a file that only its owner can read.
        scratch.write_bytes(save({"features": np.ascontiguousarray(values)}, metadata))


def is_model(path: Path) -> bool:
    """Whether a file, of any name, is the other kind of safetensors that this package writes."""
    with suppress(SafetensorError, OSError), safe_open(path, "numpy") as file:
        return any(key.startswith("cbr_fast") and key != _KEY for key in file.metadata() or {})
    return False


def read_provenance(path: Path) -> Provenance | None:
    """How a file was extracted, or None if it is not a readable file of extracted features."""
    with suppress(SafetensorError, OSError, InputError), safe_open(path, "numpy") as file:
        return parse_provenance(path, file.metadata() or {})
    return None


def parse_provenance(path: Path, metadata: dict[str, str]) -> Provenance | None:
    if _KEY not in metadata:
        return None
    try:
        version = msgspec.json.decode(metadata[_KEY], type=_Version).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade cbr-fast."
            )
        stored = msgspec.json.decode(metadata[_KEY], type=_Metadata)
    except msgspec.DecodeError as error:
        raise InputError(f"The metadata of {path} is damaged ({error}). Extract it again.") from error
    encoder = encoder_of_format_1(stored.encoder) if version == 1 else stored.encoder
    return Provenance(stored.timing, stored.duration, encoder, stored.source)
