"""Checks on an output path, made before the long work."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from cbr_fast.errors import InputError


def check_output(out: Path, inputs: Iterable[str | Path | None]) -> None:
    if out.is_dir():
        raise InputError(f"--out must name a file, but {out} is a folder.")
    if out.exists() and any(given and Path(given).exists() and out.samefile(given) for given in inputs):
        raise InputError(f"--out would overwrite {out}, which is an input. Give another name.")
    existing = next(folder for folder in out.absolute().parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
