"""Annotations of any format: from the files that a user names to ``Annotations``."""

import math
from pathlib import Path

from cbr_fast.data.annotations.builder import build, note_repeats
from cbr_fast.data.annotations.combining import combine
from cbr_fast.data.annotations.file import AnnotationFiles, Entry, LabelFile
from cbr_fast.data.annotations.finding import label_files
from cbr_fast.data.annotations.formats import FORMATS, formats_of
from cbr_fast.data.messages import Problems, quoted, some, some_names
from cbr_fast.data.paths import Paths
from cbr_fast.data.records import Annotations
from cbr_fast.data.subsets import select_subset
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError

COLUMNS = ("video", "start", "end", "duration", "time", "label", "subset", "fps")
TIME_UNITS = ("seconds", "milliseconds", "frames")


def read_annotations(
    path: Paths,
    subset: str | None = None,
    *,
    fps: float | None = None,
    timing: Timing | None = None,
    whole_frames: bool = False,
) -> Annotations:
    """Reads annotations into seconds, leaving out point events. Repeats are kept, with a warning.

    Args:
        path: files or folders, or ``AnnotationFiles`` that also say how to read them.
        subset: keeps only this subset's videos, in any letter case, or "all". ``classes`` still covers the
            whole file.
        fps: frames a second, for labels that count frames.
        timing: that of the features, whose frame rate serves if ``fps`` is not given.
        whole_frames: ``fps`` was given for the labels alone, so a table of whole numbers counts frames.

    Examples:
        >>> _ = Path("labels.csv").write_text("video,start_frame,end_frame,label\\nmonday,45,120,rear\\n")
        >>> labels = read_annotations("labels.csv", fps=30)
        >>> labels.classes, labels.videos["monday"].segments.tolist()
        (('rear',), [[1.5, 4.0]])
    """
    given = path if isinstance(path, AnnotationFiles) else AnnotationFiles(path)
    _check_options(given, fps)
    columns = {column: str(heading) for column, heading in given.columns.items()}
    fps, problems, notes = fps or (timing.fps if timing else None), Problems(), set[str]()

    def opened(path: Path) -> LabelFile:
        return LabelFile(path, columns, given.time_unit, fps, whole_frames, problems, set(), notes)

    entries, unused = {}, dict(columns)
    for group in label_files(list(given)):
        for file, name in formats_of([*map(opened, group)], given.format):
            entries[file.path] = own = list[Entry]()
            with problems.gather():
                own += FORMATS[name].read(file)
            unused = {column: unused[column] for column in unused.keys() - file.used_columns}
    if unused and not problems:
        problems.add(f"`columns` names {some_names(sorted(unused.values()))}, which no table has.")
    annotations = build(combine(entries), problems)
    if not annotations.videos:
        raise InputError(f"No video is labelled in {some([*map(str, given)]) or 'an empty list of files'}.")
    annotations = annotations if subset is None else select_subset(annotations, subset)
    note_repeats(annotations)
    return annotations


def _check_options(given: AnnotationFiles, fps: float | None) -> None:
    options = [("format", given.format, FORMATS), ("time_unit", given.time_unit, TIME_UNITS)]
    for option, value, known in (*options, *(("columns", column, COLUMNS) for column in given.columns)):
        if value is not None and value not in known:
            raise InputError(f"`{option}` takes {', '.join(known)}; got {quoted(value)}.")
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"`fps` must be a positive number, got {fps}.")
