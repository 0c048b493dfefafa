"""The files that ``cbr extract`` writes: rows, and how they were made."""

import json
import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.records import Provenance
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError

FORMAT_VERSION = 1
_KEY = "cbr_fast.features"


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


def parse_provenance(path: Path, metadata: dict[str, str]) -> Provenance | None:
    if _KEY not in metadata:
        return None
    try:
        record = json.loads(metadata[_KEY])
        version = int(record["format_version"])
        if version <= FORMAT_VERSION:
            provenance = Provenance(
                Timing(**record["timing"]),
                float(record["duration"]),
                dict(record["encoder"]),
                record.get("source"),
            )
            if not 0 <= provenance.duration < math.inf:
                raise ValueError("impossible duration")
            return provenance
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The metadata of {path} is damaged. Extract its features again.") from error
    raise InputError(
        f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. Upgrade cbr-fast."
    )
