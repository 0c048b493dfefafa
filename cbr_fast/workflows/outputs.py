"""Checks on an output path, made before the long work."""

import tempfile
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

from cbr_fast.data import check_results_path
from cbr_fast.data.features.discovery import holds_features, is_feature_file
from cbr_fast.data.features.extracted import is_model
from cbr_fast.data.paths import Paths, as_paths
from cbr_fast.data.results.stamp import is_stamped
from cbr_fast.data.results.write import files_written, is_results_file
from cbr_fast.errors import InputError
from cbr_fast.report.page import is_report

OutputKind = Literal["model", "results", "summary", "report"]
Inputs = Iterable[Paths | None]

_IS_OF_KIND: dict[OutputKind, Callable[[Path], bool]] = {
    "model": is_model,
    "results": is_results_file,
    "summary": partial(is_stamped, kind="summary"),
    "report": is_report,
}
_SUFFIXES = {"summary": (".csv", ".tsv"), "report": (".html", ".htm")}


def check_output(out: str | Path, kind: OutputKind, inputs: Inputs, overwrite: bool = False) -> None:
    """Raises unless ``out`` can be written, and is new or an earlier file of that kind.

    Args:
        inputs: the files and folders that the command reads, and its other outputs. None is ever replaced.
        overwrite: replace any other file too.
    """
    out = Path(out)
    if out.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder. Name a file.")
    if kind == "results":
        check_results_path(out)
    if kind in _SUFFIXES and out.suffix.lower() not in _SUFFIXES[kind]:
        raise InputError(f"Cannot write the {kind} to {out}: the name must end in {_SUFFIXES[kind][0]}.")
    given = _paths_of(inputs)
    if not out.exists() and out.resolve() in (path.resolve() for path in given if not path.exists()):
        raise InputError(f"Cannot write the {kind} to {out}: the command has another use for that name.")
    _check_replacement(out, kind, given, overwrite)
    existing = next(folder for folder in out.absolute().parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error


def check_video_outputs(
    out: str | Path, video_names: Collection[str], inputs: Inputs, overwrite: bool = False
) -> None:
    """Follows ``check_output`` for results, once the videos are known: WebVTT gives each its own file."""
    given = _paths_of(inputs)
    for path in files_written(Path(out), video_names):
        if path != Path(out):
            _check_replacement(path, "results", given, overwrite)


def _paths_of(inputs: Inputs) -> list[Path]:
    return [path for paths in inputs if paths for path in as_paths(paths)]


def _check_replacement(out: Path, kind: OutputKind, inputs: list[Path], overwrite: bool) -> None:
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"Cannot write {out}: it is a folder, a device or a pipe. Name a file.")
    if any(_is_part_of(out, given) for given in inputs):
        raise InputError(f"Cannot write {out}: it is an input. Give another name.")
    if not (overwrite or out.stat().st_size == 0 or _IS_OF_KIND[kind](out)):
        raise InputError(
            f"{out} exists, and is not a {kind} file as cbr-fast left it. "
            "Give another name, or `overwrite=True` to replace it."
        )


def _is_part_of(out: Path, given: Path) -> bool:
    """Earlier results and models may lie in an input folder, and be replaced."""
    if not given.is_dir():
        return given.exists() and out.samefile(given)
    if not out.resolve().is_relative_to(given.resolve()):
        return False
    from cbr_fast.video import is_video  # loads torch, which a report does not need

    is_label_file = out.suffix.lower() == ".txt" and not holds_features(given)
    return is_feature_file(out) or is_video(out) or is_label_file
