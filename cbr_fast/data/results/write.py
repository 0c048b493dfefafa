"""Writing detections: JSON, CSV, THUMOS-14's text and WebVTT. Numbers keep every digit."""

import csv
import html
import io
import json
import logging
import re
from pathlib import Path
from urllib.parse import quote

import numpy as np

from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.messages import quoted
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.class_ids import numberings
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import Row, rows_by_video, to_rows
from cbr_fast.data.tables import protect
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


def check_results_path(path: str | Path) -> None:
    """Raises what ``write_results`` would raise about the name, for use before long work."""
    path = Path(path)
    if path.suffix.lower() not in (".json", ".csv", ".tsv", ".txt", ".vtt") or path.is_dir():
        raise InputError(
            f"Cannot write results to {path}: name a file that ends in .json (ActivityNet), .csv, .tsv, "
            ".txt (THUMOS-14) or .vtt (WebVTT)."
        )


def write_results(path: str | Path, results: Results, annotations: Annotations | None = None) -> None:
    """Writes the format that the extension names. ``annotations`` give THUMOS-14's text its class ids."""
    path = Path(path)
    check_results_path(path)
    finite = np.isfinite(results.segments).all(axis=1) & np.isfinite(results.scores)
    if not finite.all():
        row = to_rows(results)[finite.argmin()]
        raise InputError(f"Cannot write {path}: a result of video {quoted(row.video)} is not finite.")
    match path.suffix.lower():
        case ".json":
            _write(path, _activitynet(results))
        case ".txt":
            _write(path, _thumos(results, annotations))
        case ".vtt":
            _write_tracks(path, results)
        case suffix:
            _write(path, _table(results, "," if suffix == ".csv" else "\t"))


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))


def _activitynet(results: Results) -> str:
    videos = {
        name: [{"segment": [row.start, row.end], "label": row.label, "score": row.score} for row in rows]
        for name, rows in rows_by_video(results).items()
    }
    # ActivityNet's own evaluator refuses a file without the other two keys.
    return json.dumps({"version": "cbr-fast", "results": videos, "external_data": {}}) + "\n"


def _table(results: Results, delimiter: str) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    writer.writerow(Row._fields)
    writer.writerows(
        row._replace(video=protect(row.video), label=protect(row.label)) for row in to_rows(results)
    )
    text = buffer.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without the mark, Excel garbles other letters


def _thumos(results: Results, annotations: Annotations | None) -> str:
    candidates = numberings(annotations, thumos_text=True).values() if annotations else ()
    ids = next((numbers for numbers in candidates if numbers.keys() >= set(results.classes)), {})
    return "".join(
        f"{_field(row.video)} {row.start} {row.end} {_field(ids.get(row.label, row.label))} {row.score}\n"
        for row in to_rows(results)
    )


def _field(text: str) -> str:
    return text if text.isprintable() and re.fullmatch(r'[^\s"]+', text) else json.dumps(text)


def _write_tracks(path: Path, results: Results) -> None:
    """A track belongs to one video, so several videos get a file each."""
    videos = rows_by_video(results)
    if len(videos) <= 1:
        _write(path, _webvtt(to_rows(results)))
        return
    for name, rows in videos.items():
        safe_name = re.sub(r'[\x00-\x1f<>:"/\\|?*%]', lambda match: quote(match[0], safe=""), name)
        _write(path.with_name(f"{path.stem}.{safe_name}{path.suffix}"), _webvtt(rows))
    logger.info("WebVTT holds one video a file: wrote %s.", path.with_name(f"{path.stem}.VIDEO{path.suffix}"))


def _webvtt(rows: list[Row]) -> str:
    cues = ["WEBVTT\n"]
    for row in sorted(rows, key=lambda row: (row.start, row.end)):
        start = max(round(row.start * 1000), 0)
        end = max(round(row.end * 1000), start + 1)  # a cue must end after it starts
        label = html.escape(" ".join(row.label.split()), quote=False)
        cues.append(f"{_clock(start)} --> {_clock(end)}\n{label} ({row.score:.2f})\n")
    return "\n".join(cues)


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
