"""Annotations of any layout: choosing the reader."""

import re
from pathlib import Path

from cbr_fast.data.annotations.activitynet import read_activitynet
from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.annotations.framewise import is_framewise, read_framewise
from cbr_fast.data.annotations.repeats import note_repeats
from cbr_fast.data.annotations.table import read_annotation_table
from cbr_fast.data.annotations.thumos import CLASS_FILE, read_thumos
from cbr_fast.data.paths import visible_entries
from cbr_fast.data.records import Annotations
from cbr_fast.data.subsets import select_subset
from cbr_fast.data.text import read_text
from cbr_fast.errors import InputError

_TVSERIES_FILE = re.compile(r"GT-(\w+)", re.IGNORECASE)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_annotations(
    path: str | Path, subset: str | None = None, *, fps: float | None = None, whole_frames: bool = False
) -> Annotations:
    """Reads a file or folder of annotations, leaving out point events. Repeats are kept, with a warning.

    Args:
        subset: keeps only this subset's videos, in any letter case, or "all". ``classes`` still covers the
            whole file.
        fps: frames a second, for labels that count frames.
        whole_frames: ``fps`` was given for the labels alone, so a table of whole numbers counts frames.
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
        read_annotation_table(path, text, builder, fps, whole_frames)
    annotations = builder.build()
    if not annotations.videos:
        raise InputError(f"{path} names no video.")
    annotations = annotations if subset is None else select_subset(annotations, subset)
    note_repeats(annotations)
    return annotations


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
            read_annotation_table(file, read_text(file), builder, subset=subset)
    elif any(CLASS_FILE.fullmatch(file.stem) and not is_framewise(read_text(file)) for file in files):
        read_thumos(files, builder)
    elif own:
        read_framewise(own, fps, builder)
    else:
        raise InputError(
            f"{folder} holds no annotations: no <class>_<subset>.txt, GT-<subset>.txt "
            "or frame-wise <video>.txt. For a JSON or CSV file, name the file itself."
        )
