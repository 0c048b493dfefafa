"""Label Studio's timeline: reading its exports, and writing tasks with predictions."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element, SubElement

import msgspec

from cbr_fast.data.annotations.file import Entry, LabelFile, media_path
from cbr_fast.data.messages import some_names
from cbr_fast.data.paths import EXTENSION
from cbr_fast.data.results.rows import Row
from cbr_fast.data.text import as_label, as_name, as_number
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

TIMELINE_FPS = 30  # the timeline's frames are only a measure of time, and need not be the video's
_SIGNATURE = re.compile(r'"(timelinelabels|timeline_fps|from_name)"\s*:')
_FRAME_RATE = re.compile(r"""\bframerate\s*=\s*["']([1-9][\d.]*)["']""", re.IGNORECASE)
_LOCAL_FILES = "/data/local-files/?d="


class _Span(msgspec.Struct):
    start: float | None = None
    end: float | None = None


class _Region(_Span):
    """Ranges of frames, which count from 1 and include both ends; or on an audio track, seconds."""

    ranges: list[_Span] = []
    timelinelabels: list[str] = []
    labels: list[str] = []


class _Result(msgspec.Struct):
    value: dict[str, Any] = {}


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool | None = None
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    predictions: list[_Annotation | int] = []
    label_config: str | None = None


def is_label_studio(file: LabelFile) -> bool:
    return file.suffix == ".json" and _SIGNATURE.search(file.text) is not None


def read_label_studio(file: LabelFile) -> Iterator[Entry]:
    items = file.json if isinstance(file.json, list) else [file.json]
    try:
        tasks = msgspec.convert([*map(_as_task, msgspec.convert(items, list[dict]))], list[_Task])
        if not any(task.annotations for task in tasks):
            logger.warning("No task of %s was submitted, so its predictions count as labels.", file.path)
            for task in tasks:
                task.annotations = [each for each in task.predictions if isinstance(each, _Annotation)]
        unlabelled = []
        for number, task in enumerate(tasks, 1):
            where = f"{file.path}, task {number}"
            video = _video(task.data, where) if task.data else file.video
            if answers := [each for each in task.annotations if not each.was_cancelled]:
                yield from _read_answer(file, Entry(where, video), answers, _stated_rate(task, where))
            else:
                unlabelled.append(PurePath(video).name)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{file.path} is not an export of Label Studio's tasks: {error}.") from error
    if unlabelled:
        logger.warning("Left out, as nobody has submitted their tasks: %s.", some_names(unlabelled))


def _as_task(item: dict[str, Any]) -> dict[str, Any]:
    """Storages and webhooks get an annotation with its task, and JSON-MIN has the data beside the regions."""
    if "data" in item:
        return item
    if isinstance(annotation := item.get("annotation", item), dict) and "result" in annotation:
        task, project = item.get("task"), item.get("project")  # each is an object, or only its id
        return {
            "data": task.get("data") if isinstance(task, dict) else {},
            "annotations": [annotation],
            "label_config": project.get("label_config") if isinstance(project, dict) else None,
        }
    regions = (each for value in item.values() if isinstance(value, list) for each in value)
    result = [{"value": each} for each in regions if isinstance(each, dict)]
    return {"data": item, "annotations": [{"result": result}] if result or item.get("annotation_id") else []}


def _stated_rate(task: _Task, where: str) -> float | None:
    """The timeline's frames a second, which only our own tasks and a webhook's message hold."""
    configured = _FRAME_RATE.search(task.label_config or "")
    rate = configured[1] if configured else task.data.get("timeline_fps")
    return as_number(rate, "frame rate", where) if rate else None


def _read_answer(
    file: LabelFile, task: Entry, answers: list[_Annotation], rate: float | None
) -> Iterator[Entry]:
    if len(answers) > 1:
        file.note("Of a task's several annotations, the ground truth or else the latest is used.")
    answer = max(reversed(answers), key=lambda each: (bool(each.ground_truth), each.updated_at or ""))
    yield task
    where = task.where
    for value in (each.value for each in answer.result):
        if "ranges" not in value and not value.keys() >= {"start", "labels"}:  # a box, a choice or a note
            continue
        region, fps = msgspec.convert(value, _Region, strict=False), 1.0
        if region.ranges:
            if not (rate or file.fps):
                raise InputError(
                    f"{file.path} counts the frames of Label Studio's timeline. Give `fps`: the frameRate in "
                    "the project's labelling configuration, or 24 if it has none, whatever the video's own."
                )
            fps = file.ticks_a_second("frames", rate)
            if not rate:
                file.note(f"Taking {fps:g} as the frameRate of Label Studio's project.", logging.INFO)
        for span in region.ranges or [region]:
            start, end = as_number(span.start, "start", where), as_number(span.end, "end", where)
            segment = (start - bool(region.ranges)) / fps, end / fps
            for label in region.timelinelabels or region.labels or [""]:
                yield task._replace(segment=segment, label=as_label(label, where))


def _video(data: dict[str, Any], where: str) -> str | PurePath:
    if "timeline_fps" in data and "name" in data:
        return as_name(data["name"], "video", where)
    values = (value for value in (data.get("video"), *data.values()) if isinstance(value, str))
    links = [unquote(value.rpartition(_LOCAL_FILES)[2].partition("?")[0]) for value in values]
    link = as_name(next(filter(EXTENSION.search, links), data.get("video")), "video", where)
    return media_path(re.sub(r"(?<=upload/)(\d+/)?[0-9a-f]{8}-", "", link))  # an upload gets a random prefix


def label_studio_task(video: str, link: str, events: list[Row]) -> dict[str, Any]:
    """One video's task. ``link`` is its path below the document root."""
    regions = []
    for number, event in enumerate(events, 1):
        start, end = event.ticks(TIMELINE_FPS)
        value = {"ranges": [{"start": start + 1, "end": end}], "timelinelabels": [event.label]}
        names = {"id": f"event{number}", "type": "timelinelabels", "from_name": "events", "to_name": "video"}
        regions.append(names | {"value": value, "score": event.score})
    url = _LOCAL_FILES + quote(link, errors="surrogateescape")
    data = {"video": url, "name": video, "timeline_fps": TIMELINE_FPS}
    return {"data": data, "predictions": [{"model_version": "cbr-fast", "result": regions}]}


def label_studio_configuration(classes: Sequence[str]) -> Element:
    view = Element("View")
    labels = SubElement(view, "TimelineLabels", name="events", toName="video")
    labels.extend(Element("Label", value=label) for label in classes)
    SubElement(view, "Video", name="video", value="$video", frameRate=str(TIMELINE_FPS), timelineHeight="200")
    return view
