"""Reading detections and proposals: JSON, tables and THUMOS-14's text."""

import json
import re
from pathlib import Path

from cbr_fast.data.messages import quoted
from cbr_fast.data.numbers import Numbers
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.class_ids import name_classes
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import UNLABELLED, Row, from_rows
from cbr_fast.data.tables import find_header, read_table
from cbr_fast.data.text import as_name, as_number, as_segment, numbered_lines, read_json, read_text
from cbr_fast.errors import InputError

_FIELD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')


def read_results(path: str | Path, annotations: Annotations | None = None) -> Results:
    """Reads detections, reversed ones included. ``annotations`` give names to classes that are numbered."""
    path = Path(path)
    suffix = path.suffix.lower()
    thumos_text = False
    if suffix == ".json":
        results = _read_activitynet(path)
    elif suffix in (".csv", ".tsv", ".txt"):
        text = read_text(path)
        thumos_text = suffix == ".txt" and not find_header(path, text)
        results = _read_thumos(path, text) if thumos_text else _read_table(path, text)
    else:
        raise InputError(f"Cannot read results from {path}: the name must end in .json, .csv, .tsv or .txt.")
    return results if annotations is None else name_classes(results, annotations, path, thumos_text)


def _read_activitynet(path: Path) -> Results:
    document = read_json(path)
    videos = (
        document.get("results", document.get("database", document)) if isinstance(document, dict) else None
    )
    if not isinstance(videos, dict) or not all(isinstance(entries, list) for entries in videos.values()):
        raise InputError(
            f'{path} holds no results. Expected {{"results": {{VIDEO: [{{"segment": [start, end], '
            f'"label": NAME, "score": X}}]}}}}, got {quoted(document)}.'
        )
    rows = []
    for video, entries in videos.items():
        place = f"{path}, video {quoted(as_name(video, 'video', str(path)))}"
        for number, entry in enumerate(entries, 1):
            where = f"{place}, row {number}"
            start, end = as_segment(entry, where)
            label = as_name(entry.get("label", entry.get("label_id", UNLABELLED)), "label", where)
            score = as_number(entry.get("score", entry.get("scores")), "score", where)
            rows.append(Row(video, start, end, label, score))
    return from_rows(rows, videos)


def _read_table(path: Path, text: str) -> Results:
    table = read_table(path, text)
    if "score" not in table.headings:
        raise InputError(
            f"{path} has no column of scores. Results need the header video,start,end,label,score."
        )
    return from_rows([_parse_row(cells, table.numbers, where) for where, cells in table.rows])


def _read_thumos(path: Path, text: str) -> Results:
    rows = []
    for number, line in numbered_lines(text):
        where = f"{path}, line {number}"
        try:
            fields = [json.loads(field) if field[0] == '"' else field for field in _FIELD.findall(line)]
            rows.append((where, dict(zip(Row._fields, fields, strict=True))))
        except ValueError as error:
            raise InputError(
                f"{where}: expected 'video start end class score', got {quoted(line)}."
            ) from error
    numbers = Numbers(cells[column] for _, cells in rows for column in ("start", "end", "score"))
    return from_rows([_parse_row(cells, numbers, where) for where, cells in rows])


def _parse_row(cells: dict[str, str], numbers: Numbers, where: str) -> Row:
    return Row(
        as_name(cells["video"], "video", where),
        numbers.seconds(cells["start"], "start", where),
        numbers.seconds(cells["end"], "end", where),
        as_name(cells.get("label", UNLABELLED), "label", where),
        numbers.number(cells["score"], "score", where),
    )
