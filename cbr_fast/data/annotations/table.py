"""Tables with an action on each row, with a header or without."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

from cbr_fast.data.annotations.file import AMBIGUOUS, Entry, LabelFile
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.numbers import looks_numeric
from cbr_fast.data.paths import EXTENSION
from cbr_fast.data.tables import FRAME_HEADINGS, Header, Table, heading_key
from cbr_fast.data.text import as_label, as_name
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

_UNITS = {
    "frames": r"frame",
    "seconds": r"\bss\b|sec(ond)?s?\b(?<!msec)(?<!milliseconds)|[\W_]s\W*$",
    "milliseconds": r"(ms|msec|millis|milliseconds)\W*$",
}
_RAVENS_OWN = re.compile(r"selection|view|channel|(begin|end) \w+|.*\(.+\)", re.IGNORECASE)
_RAVEN = {"selection": ["selection"], "view": ["view"], "start": ["begintimes"], "end": ["endtimes"]}


def unit_of(heading: str) -> str | None:
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, heading.lower())), None)


def _kind(cell: str) -> str:
    return "e" if not cell else "i" if cell.isdecimal() else "n" if looks_numeric(cell) else "t"


def first_row(file: LabelFile, shape: str) -> Header | None:
    """The first row of a table without a header, if its cells have this shape.

    ``shape`` is a pattern with a letter for each cell: text, integer, other number, or empty.
    """
    first = min((line for _, line, cells in file.head if sum(map(looks_numeric, cells)) > 1), default=0)
    for delimiter, line, cells in (row for row in file.head if row[1] == first and len(row[2]) > 2):
        has_shape = re.fullmatch(f"(?:{shape})e*", "".join(map(_kind, cells)))
        if has_shape and file.is_below_titles(delimiter, line):
            return delimiter, line, cells
    return None


def implied_header(row: Header | None, *names: str) -> Header | None:
    """These names for the first columns of the table that starts at ``row``."""
    return row and (row[0], row[1] - 1, [*names, *[""] * (len(row[2]) - len(names))])


def table_header(file: LabelFile) -> Header | None:
    if (start := file.columns.get("start", "")).isdecimal():
        rows = (row for row in file.head if any(map(looks_numeric, row[2][int(start) - 1 : int(start)])))
        if row := next(rows, None):
            return implied_header(row, *(str(number) for number, _ in enumerate(row[2], 1)))
    headed = file.header(FRAME_HEADINGS, "start", "end") or file.header(FRAME_HEADINGS, "start", "duration")
    return headed or implied_header(first_row(file, ".[in]{2}t"), "video", "start", "end", "label")


def read_any_table(file: LabelFile) -> Iterator[Entry]:
    return _read_with_notes(file, file.table(FRAME_HEADINGS, table_header(file)))


def _read_with_notes(file: LabelFile, table: Table) -> Iterator[Entry]:
    if not (chosen := table.headings.get("label") or table.headings.get("label_id")):
        raise InputError(
            f"{file.path} has no column of labels. Head one 'label', or name it with `columns`. "
            f"Its other columns are {some_names(table.others) or 'none'}."
        )
    rivals = [
        heading
        for heading, cells in table.others.items()
        if heading_key(heading) in FRAME_HEADINGS["label"]
        or (heading_key(chosen) != "label" and any(cell and not looks_numeric(cell) for cell in cells))
    ]
    if rivals and "label" not in file.used_columns:
        message = "The labels are the column %s of %s, not %s. To use another, name it with `columns`."
        logger.warning(message, quoted(chosen), file.path, some_names(rivals, 4))
    if "score" in table.headings:
        message = "%s has scores, as detections do. Every row counts as a true action, whatever its score."
        logger.warning(message, file.path)
    if table.others and table.headings.keys().isdisjoint(("video", "selection")):
        file.note("A table with no column of videos labels the video of its own name; `columns` names one.")
    if table.headings.keys() & {"end", "duration"} == {"duration"} and table.others and not file.columns:
        file.note(f"With no column of ends, {quoted(table.headings['duration'])} is each action's length.")
    if file.fps and file.whole_frames and not file.time_unit and _counts_frames(file, table):
        file = replace(file, time_unit="frames")
    return read_rows(file, table)


def _counts_frames(file: LabelFile, table: Table) -> bool:
    heading = table.headings["start"]
    if is_whole(table) and not unit_of(heading) and "time" not in heading.lower():
        message = "With `fps`, the whole numbers of %s count frames. Leave it out if they are seconds."
        logger.warning(message, file.path)
        return True
    if unit_of(heading) != "frames":
        logger.info("The times of %s do not count frames, so `fps` has no effect.", file.path)
    return False


def is_whole(table: Table) -> bool:
    return all(_kind(row.get(bound, "")) in "ie" for _, row in table.rows for bound in ("start", "end"))


def read_rows(file: LabelFile, table: Table) -> Iterator[Entry]:
    units = {column: unit_of(heading) for column, heading in table.headings.items()}
    if "start" not in units or units.keys().isdisjoint(("end", "duration")):
        raise InputError(f"{file.path} lacks a column of starts or of ends. Name them with `columns`.")
    last = "duration" if "duration" in file.used_columns or "end" not in units else "end"
    whole_file = None if "video" in units else file.video
    if whole_file:
        yield Entry(str(file.path), whole_file)

    def seconds(row: dict[str, str], column: str, where: str, fps: float | None) -> float:
        ticks = 1 if ":" in row[column] else file.ticks_a_second(units[column] or units["start"], fps)
        if ticks == 1:
            return table.numbers.seconds(row[column], column, where)
        return table.numbers.number(row[column], column, where, is_count=True) / ticks

    for index, (where, row) in enumerate(table.rows):
        with file.problems.gather():
            video = whole_file or as_name(row["video"], "video", where)
            fps = table.numbers.number(row["fps"], "fps", where) if row.get("fps") else None
            length = row.get("video_duration")
            duration = table.numbers.seconds(length, "video's duration", where) if length else None
            subset, attributes = row.get("subset") or None, table.other_cells(index)
            yield Entry(where, video, subset=subset, duration=duration, fps=fps, attributes=attributes)
            number = row.get("label_id", "")
            label = row.get("label", AMBIGUOUS if number == "-1" else number)
            if row["start"] or row[last] or label:  # a name alone is a video with no action
                start, end = (seconds(row, column, where, fps) for column in ("start", last))
                segment = start, start + end if last == "duration" else end
                label_id = int(number) if re.fullmatch("[0-9]{1,9}", number) else None
                yield Entry(where, video, segment, as_label(label, where), label_id)


def audacity_header(file: LabelFile, shape: str = "[in]{2}t|nni") -> Header | None:
    return implied_header(first_row(file, shape), "start", "end", "label")


def read_audacity(file: LabelFile) -> Iterator[Entry]:
    header = audacity_header(file, "[in]{2}.") if file.text.strip() else ("\t", 0, ["start", "end"])
    file.text = re.sub(r'(?<![^\r\n])[ "]*\\[^\r\n]*', "", file.text)  # the frequencies of the line above
    table = file.table(FRAME_HEADINGS, header)
    if table.rows and is_whole(table) and not file.time_unit:
        raise file.unclear_unit()
    return read_rows(file, table)


def is_dcase(file: LabelFile) -> bool:
    row = first_row(file, "tt[in]{2}t.*")
    return bool(row and EXTENSION.search(row[2][0]))


def read_dcase(file: LabelFile) -> Iterator[Entry]:
    header = implied_header(first_row(file, "..[in]{2}.+"), "video", "scene", "start", "end", "label")
    return read_rows(file, file.table(FRAME_HEADINGS, header))


def raven_header(file: LabelFile) -> Header | None:
    return file.header(_RAVEN, *_RAVEN)


def read_raven(file: LabelFile) -> Iterator[Entry]:
    """The labels are in a column of the user's own. A selection has a row for each view."""
    header = raven_header(file)
    own = [name for name in (header[2] if header else ()) if name and not _RAVENS_OWN.fullmatch(name)]
    labels = [*FRAME_HEADINGS["label"], "species", *(map(heading_key, own) if len(own) == 1 else ())]
    table = file.table(_RAVEN | {"label": labels}, header)
    kept = {row["selection"]: index for index, (_, row) in enumerate(table.rows)}.values()
    others = {name: [cells[index] for index in kept] for name, cells in table.others.items() if name in own}
    return _read_with_notes(file, replace(table, rows=[table.rows[index] for index in kept], others=others))


def subsets_header(file: LabelFile) -> Header | None:
    return file.header(FRAME_HEADINGS, "video", "subset")


def read_subsets(file: LabelFile) -> Iterator[Entry]:
    """A row for each video, which gives its subset and other fields but no action."""
    table = file.table({key: FRAME_HEADINGS[key] for key in ("video", "subset")}, subsets_header(file))
    if len({row["video"] for _, row in table.rows}) < len(table.rows):
        raise InputError(f"{file.path} has no column of starts or of ends. Name them with `columns`.")
    for index, (where, row) in enumerate(table.rows):
        video, attributes = as_name(row["video"], "video", where), table.other_cells(index)
        yield Entry(where, video, subset=row["subset"] or None, attributes=attributes, only_listed=True)
