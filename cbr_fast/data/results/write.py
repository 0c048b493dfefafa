"""Writing detections: JSON, CSV, THUMOS-14's text and WebVTT. Numbers keep every digit."""

import html
import json
import logging
import re
from collections.abc import Collection, Mapping
from itertools import chain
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
from cbr_fast.data.results.rows import HEADINGS, split_by_video, to_rows
from cbr_fast.data.results.streams import create_text, write_table
from cbr_fast.data.tables import protect
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

JSON_OPENING = '{"version": "cbr-fast", "results": {'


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


def _write_activitynet(path: Path, results: Results) -> None:
    labels = {label: msgspec.Raw(_json_string(label)) for label in results.classes}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(JSON_OPENING.encode())
        for index, (name, video) in enumerate(split_by_video(results)):
            entries = [_Entry((r.start, r.end), labels[r.label], r.score, r.event) for r in to_rows(video)]
            file.writelines([b",\n" if index else b"\n", _json_string(name), b": "])
            file.write(msgspec.json.encode(entries))
        file.write(b'\n}, "external_data": {}}\n')  # ActivityNet's own evaluator wants all three keys


def _json_string(name: str) -> bytes:
    """In ASCII, which other evaluators read whatever their locale. A file's name may hold stray bytes."""
    return json.dumps(name.encode(errors="backslashreplace").decode()).encode()


def _write_table(path: Path, results: Results) -> None:
    only_events = results.is_event is None or results.is_event.all()
    header = HEADINGS if only_events else (*HEADINGS, "event")
    rows = (
        (protect(video), start, end, protect(label), score, "true" if event else "false")[: len(header)]
        for video, start, end, label, score, event in to_rows(results)
    )
    write_table(path, chain([header], rows), (*results.video_names, *results.classes))


def _write_thumos(path: Path, results: Results, annotations: Annotations | None) -> None:
    candidates = numberings(annotations, thumos_text=True).values() if annotations else ()
    ids = next((numbers for numbers in candidates if numbers.keys() >= set(results.classes)), {})
    videos = {name: _field(name) for name in results.video_names}
    labels = {label: _field(ids.get(label, label)) for label in results.classes}
    with create_text(path) as file:
        for row in to_rows(results):
            file.write(f"{videos[row.video]} {row.start} {row.end} {labels[row.label]} {row.score}\n")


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
            start = max(round(row.start * 1000), 0)
            end = max(round(row.end * 1000), start + 1)  # a cue must end after it starts
            label = html.escape(" ".join(row.label.split()), quote=False)
            file.write(f"\n{_clock(start)} --> {_clock(end)}\n{label} ({row.score:.2f})\n")


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
