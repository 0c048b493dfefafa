"""Writing detections, in the format that a file's name asks for. JSON, tables and text keep every digit."""

import html
import json
import logging
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from urllib.parse import quote

import msgspec
import numpy as np

from cbr_fast.data.annotations.export import is_for_tool, write_for_tool
from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.messages import quoted
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.class_ids import numberings
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import HEADINGS, pieces, split_by_video, to_rows
from cbr_fast.data.results.stamp import is_stamped, stamp
from cbr_fast.data.results.streams import as_cell, create_text, delimiter_of, write_table
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

_JSON_OPENING = b'{"version": "cbr-fast", "results": {'


class _Entry(msgspec.Struct, omit_defaults=True, gc=False):
    segment: tuple[float, float]
    label: msgspec.Raw
    score: float
    event: bool | None = None


def check_results_path(path: str | Path) -> None:
    """Raises what ``write_results`` would raise about the name, for use before long work."""
    path = Path(path)
    if path.suffix.lower() not in (".json", ".csv", ".tsv", ".txt", ".vtt", ".eaf") or path.is_dir():
        raise InputError(
            f"Cannot write results to {path}: name a file that ends in .json (ActivityNet), .csv, .tsv, "
            ".txt (THUMOS-14), .vtt (WebVTT), .eaf (ELAN) or .label-studio.json."
        )


def is_for_people(path: str | Path) -> bool:
    """Whether the format is one that people read, and so wants the events, not every candidate."""
    return Path(path).suffix.lower() in (".csv", ".tsv", ".vtt") or is_for_tool(path)


def files_written(path: Path, video_names: Collection[str]) -> list[Path]:
    """WebVTT and ELAN hold one video, so several get a file each. Label Studio needs a configuration."""
    if is_for_tool(path) and path.suffix.lower() == ".json":
        return [path, path.with_suffix(".xml")]
    if path.suffix.lower() not in (".vtt", ".eaf") or len(video_names) <= 1:
        return [path]
    unsafe = re.compile(r'[\x00-\x1f<>:"/\\|?*%]')
    safe_names = (unsafe.sub(lambda match: quote(match[0], safe=""), name) for name in video_names)
    return [path.with_name(f"{path.stem}.{name}{path.suffix}") for name in safe_names]


def write_results(
    path: str | Path,
    results: Results,
    annotations: Annotations | None = None,
    media: Mapping[str, Path] | None = None,
) -> None:
    """Writes every row, in the format that the extension names.

    ``annotations`` give THUMOS-14's text its class ids, and ``media`` a labelling tool each video's file.
    """
    path = Path(path)
    check_results_path(path)
    finite = np.isfinite(results.segments).all(axis=1) & np.isfinite(results.scores)
    if not finite.all():
        video = results.video_names[results.videos[finite.argmin()]]
        raise InputError(f"Cannot write {path}: a result of video {quoted(video)} is not finite.")
    match path.suffix.lower():
        case _ if is_for_tool(path):
            write_for_tool(files_written(path, results.video_names), results, media or {})
        case ".json":
            _write_activitynet(path, results)
        case ".txt":
            _write_thumos(path, results, annotations)
        case ".vtt":
            _write_tracks(path, results)
        case _:
            _write_table(path, results)
    for written in files_written(path, results.video_names):
        stamp(written, "results")


def is_results_file(path: Path) -> bool:
    """Whether `write_results` was the last to save the file, or it is our JSON, which no tool corrects."""
    with path.open("rb") as file:
        return is_stamped(path, "results") or file.read(len(_JSON_OPENING)) == _JSON_OPENING


def _write_activitynet(path: Path, results: Results) -> None:
    labels = [msgspec.Raw(_json_string(label)) for label in results.classes]
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(_JSON_OPENING)
        for index, (name, video) in enumerate(split_by_video(results)):
            entries = b",".join(_entries(piece, labels) for piece in pieces(video))
            file.writelines([b",\n" if index else b"\n", _json_string(name), b": [", entries, b"]"])
        file.write(b'\n}, "external_data": {}}\n')  # ActivityNet's own evaluator wants all three keys


def _entries(rows: Results, labels: list[msgspec.Raw]) -> bytes:
    segments = zip(*rows.segments.T.tolist(), strict=True)
    own_labels = map(labels.__getitem__, rows.labels.tolist())
    marks = repeat(None) if rows.is_event is None else rows.is_event.tolist()
    return msgspec.json.encode([*map(_Entry, segments, own_labels, rows.scores.tolist(), marks)])[1:-1]


def _json_string(name: str) -> bytes:
    """In ASCII, which other evaluators read whatever their locale. A file's name may hold stray bytes."""
    return json.dumps(name.encode(errors="backslashreplace").decode()).encode()


def _write_table(path: Path, results: Results) -> None:
    if results.is_event is not None and results.is_event.all():
        results = replace(results, is_event=None)
    videos = [as_cell(name, path) for name in results.video_names]
    labels = [as_cell(name, path) for name in results.classes]
    header = HEADINGS if results.is_event is None else (*HEADINGS, "event")
    write_table(path, header, _lines(results, videos, labels, delimiter_of(path), "\r\n"), (*videos, *labels))


def _write_thumos(path: Path, results: Results, annotations: Annotations | None) -> None:
    candidates = numberings(annotations, thumos_text=True).values() if annotations else ()
    ids = next((numbers for numbers in candidates if numbers.keys() >= set(results.classes)), {})
    videos = [_field(name) for name in results.video_names]
    labels = [_field(ids.get(label, label)) for label in results.classes]
    with create_text(path) as file:
        file.writelines(_lines(replace(results, is_event=None), videos, labels, " ", "\n"))


def _lines(results: Results, videos: list[str], labels: list[str], delimiter: str, end: str) -> Iterator[str]:
    """Many lines at a time. ``videos`` and ``labels`` are the names as the file spells them."""
    for rows in pieces(results):
        columns = [
            map(videos.__getitem__, rows.videos.tolist()),
            *map(_spelled, rows.segments.T),
            map(labels.__getitem__, rows.labels.tolist()),
            _spelled(rows.scores),
            *([] if rows.is_event is None else [_spelled(rows.is_event)]),
        ]
        yield end.join(map(delimiter.join, zip(*columns, strict=True))) + end


def _spelled(values: np.ndarray) -> list[str]:
    """As JSON spells numbers and truth values. msgspec does it several times as fast as `str`."""
    return msgspec.json.encode(values.tolist()).decode()[1:-1].split(",")


def _field(text: str) -> str:
    return text if text.isprintable() and re.fullmatch(r'[^\s"]+', text) else _json_string(text).decode()


def _write_tracks(path: Path, results: Results) -> None:
    tracks = files_written(path, results.video_names)
    if tracks == [path]:
        _write_track(path, results)
        return
    for track, (_, video) in zip(tracks, split_by_video(results), strict=True):
        _write_track(track, video)
    logger.info("WebVTT holds one video a file: wrote %s.", path.with_name(f"{path.stem}.VIDEO{path.suffix}"))


def _write_track(path: Path, video: Results) -> None:
    with create_text(path) as file:
        file.write("WEBVTT\n")
        for row in sorted(to_rows(video), key=lambda row: (row.start, row.end)):
            start, end = row.ticks(1000)
            label = html.escape(" ".join(row.label.split()), quote=False)
            file.write(f"\n{_clock(start)} --> {_clock(end)}\n{label} ({row.score:.2f})\n")


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
