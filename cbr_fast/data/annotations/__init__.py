"""Annotations of any layout: choosing the reader, then the subset."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from cbr_fast.data.annotations.activitynet import read_activitynet
from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.annotations.framewise import is_framewise, read_framewise
from cbr_fast.data.annotations.table import read_annotation_table
from cbr_fast.data.annotations.thumos import CLASS_FILE, read_thumos
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.records import Annotations
from cbr_fast.data.text import read_text, visible_entries
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

_TVSERIES_FILE = re.compile(r"GT-(\w+)", re.IGNORECASE)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_annotations(path: str | Path, subset: str | None = None, *, fps: float | None = None) -> Annotations:
    """Reads a file or folder of annotations, keeping its rows as they are: empty, repeated or past the end.

    Args:
        subset: keeps only this subset's videos, in any letter case, or "all". ``classes`` still covers the
            whole file.
        fps: lines a second, for frame-wise label files.
    """
    path = Path(path)
    builder = AnnotationBuilder()
    if path.is_dir():
        _read_folder(path, fps, builder)
    elif path.suffix.lower() == ".json":
        read_activitynet(path, builder)
    elif path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save its sheet of annotations as 'CSV UTF-8'.")
    elif is_framewise(text := read_text(path)) and path.suffix.lower() == ".txt":
        read_framewise([path], fps, builder)
    else:
        read_annotation_table(path, text, builder)
    annotations = builder.build()
    if not annotations.videos:
        raise InputError(f"{path} names no video.")
    return annotations if subset is None else _select(annotations, subset, path)


def subset_names(annotations: Annotations) -> list[str]:
    subsets = (video.subset for video in annotations.videos.values())
    return sorted({subset.casefold(): subset for subset in subsets if subset is not None}.values())


def _text_files(folder: Path) -> list[Path]:
    files = (entry for entry in visible_entries(folder) if entry.suffix.lower() == ".txt")
    return [file for file in files if file.stem.casefold() not in ("readme", "license", "mapping")]


def _read_folder(folder: Path, fps: float | None, builder: AnnotationBuilder) -> None:
    own = _text_files(folder)
    files = own or [
        file for entry in visible_entries(folder) if entry.is_dir() for file in _text_files(entry)
    ]
    if episodes := [(file, match[1]) for file in files if (match := _TVSERIES_FILE.fullmatch(file.stem))]:
        for file, subset in episodes:
            read_annotation_table(file, read_text(file), builder, subset)
    elif any(CLASS_FILE.fullmatch(file.stem) and not is_framewise(read_text(file)) for file in files):
        read_thumos(files, builder)
    elif own:
        read_framewise(own, fps, builder)
    else:
        raise InputError(
            f"{folder} holds no annotations: no <class>_<subset>.txt, GT-<subset>.txt "
            "or frame-wise <video>.txt. For a JSON or CSV file, name the file itself."
        )


def _select(annotations: Annotations, subset: str, path: Path) -> Annotations:
    present = subset_names(annotations)
    named = {name.casefold() for name in present}
    if subset.casefold() == "all" and "all" not in named:
        return annotations
    if not present:
        logger.warning("%s has no subsets, so all of it is used.", path)
        return annotations
    # Where only the held-out videos are marked, the others are the training set.
    blank = "train" if named.isdisjoint(["train", "training"]) else ""
    chosen = {
        name: video
        for name, video in annotations.videos.items()
        if (video.subset or blank).casefold() == subset.casefold()
    }
    if not chosen:
        raise InputError(f"{path} has no subset {quoted(subset)}; it has {some_names(present, 20)}.")
    if unplaced := [name for name, video in annotations.videos.items() if video.subset is None and not blank]:
        logger.warning("Left out, as they are in no subset: %s.", some_names(unplaced))
    return replace(annotations, videos=chosen, other_videos=frozenset(annotations.videos.keys() - chosen))
