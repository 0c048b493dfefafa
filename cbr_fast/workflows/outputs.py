"""Checks on an output path, made before the long work."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from cbr_fast.data.features.discovery import holds_features, is_feature_file
from cbr_fast.errors import InputError
from cbr_fast.video import is_video


def check_output(out: Path, inputs: Iterable[str | Path | None]) -> None:
    if out.is_dir():
        raise InputError(f"--out must name a file, but {out} is a folder.")
    if out.exists() and any(_is_part_of(out, Path(given)) for given in inputs if given):
        raise InputError(f"--out would overwrite {out}, which is an input. Give another name.")
    existing = next(folder for folder in out.absolute().parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error


def _is_part_of(out: Path, given: Path) -> bool:
    """Earlier results and models may lie in an input folder, and be replaced."""
    if not given.is_dir():
        return given.exists() and out.samefile(given)
    is_data = (
        is_feature_file(out) or is_video(out) or (out.suffix.lower() == ".txt" and not holds_features(given))
    )
    return is_data and out.resolve().is_relative_to(given.resolve())
