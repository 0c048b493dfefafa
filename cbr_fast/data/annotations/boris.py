"""BORIS's exports: aggregated, with an event on each row, and tabular, with its start or its stop."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from cbr_fast.data.annotations.file import Entry, LabelFile, media_path
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.tables import Header, Table
from cbr_fast.data.text import as_label, as_name, as_number
from cbr_fast.errors import InputError

_HEADINGS = {
    "video": ["mediafilename", "mediafilepath", "mediafile", "observationid"],
    "observation": ["observationid"],
    "label": ["behavior"],
    "edge": ["status", "behaviortype"],
    "start": ["starts", "time"],
    "end": ["stops"],
    "offset": ["timeoffsets"],
    "playlist": ["source"],
    "video_duration": ["mediadurations", "totallength"],
    "fps": ["fps", "fpsframes"],
}
Row = dict[str, str]


def boris_header(file: LabelFile) -> Header | None:
    return file.header(_HEADINGS, "video", "label", "edge", "start")


def read_boris(file: LabelFile) -> Iterator[Entry]:
    header = boris_header(file)
    table = file.table(_HEADINGS, header)
    # Older tabular exports give these in lines above the header.
    above = {cells[0]: cells[1] for delimiter, _, cells in file.head if header and delimiter == header[0]}
    shared = {"observation": above.get("Observation id", ""), "offset": above.get("Time offset (s)", "")}
    media = defaultdict(set)
    for index, start, end in _events(table):
        where, row = table.rows[index][0], shared | table.rows[index][1]
        offset = table.numbers.seconds(row["offset"] or "0", "time offset", where)
        start, end = start - offset, end - offset
        event = Entry(
            where, None, (start, end), as_label(row["label"], where), attributes=table.other_cells(index)
        )
        playlist = row.get("playlist", "").partition("|")[0].removeprefix("player #1:").split(";")
        if len(playlist) > 1 and "video" not in file.used_columns:
            yield from _shared_out(event, start, end, playlist, row.get("video_duration", ""))
            continue
        # A live observation has no media.
        name = as_name(row["observation"] if row["video"] in ("", "NA") else row["video"], "video", where)
        media[row["observation"] or name].add(name)
        duration, fps = (_one_number(table, row.get(column, "")) for column in ("video_duration", "fps"))
        yield event._replace(video=media_path(name), duration=duration, fps=fps)
    for observation, names in media.items():
        if len(names) > 1:
            raise InputError(
                f"{file.path}: the times of {quoted(observation)} run on across {some_names(sorted(names))}, "
                "and the file does not give their lengths. Export it again with a current BORIS. If the "
                "videos are joined into one, name 'Observation id' as the video with `columns`."
            )


def _one_number(table: Table, cell: str) -> float | None:
    """BORIS writes NA for what it does not know, and a list if there are several media files."""
    with suppress(InputError):
        return table.numbers.number(cell, "", "") or None
    return None


def _events(table: Table) -> Iterator[tuple[int, float, float]]:
    """The row on which each event starts, and its bounds."""
    running: dict[tuple[str, ...], tuple[int, float]] = {}
    pairing = [cells for name, cells in table.others.items() if re.match("subject$|modifier", name.lower())]
    for index, (where, row) in enumerate(table.rows):
        time, edge = table.numbers.seconds(row["start"], "time", where), row["edge"].upper()
        key = (
            row.get("observation", ""),
            as_label(row["label"], where),
            *(cells[index] for cells in pairing),
        )
        if edge == "POINT":
            yield index, time, time
        elif "end" in row:
            yield index, time, table.numbers.seconds(row["end"], "stop", where)
        elif edge == "START" and key not in running:
            running[key] = index, time
        elif edge == "STOP" and key in running:
            yield *running.pop(key), time
        else:
            expected = "STOP" if key in running else "START"
            raise InputError(f"{where}: expected a {expected} of {quoted(row['label'])}, got {quoted(edge)}.")
    for index, _ in running.values():
        where, row = table.rows[index]
        raise InputError(f"{where}: {quoted(row['label'])} starts and never stops. Give it a STOP in BORIS.")


def _shared_out(event: Entry, start: float, end: float, playlist: list[str], lengths: str) -> Iterator[Entry]:
    """Times run on from one media file to the next, so each gets its part of the event."""
    for number, link in enumerate(playlist):
        cell = "".join(lengths.partition("|")[0].split(";")[number : number + 1])
        length = as_number(cell, "media duration", event.where)
        yield Entry(event.where, media_path(link), duration=length)
        if start < length and (end > 0 or start == 0):
            yield event._replace(video=media_path(link), segment=(max(start, 0), min(end, length)))
        start, end = start - length, end - length
