"""JSON that maps each video to its actions: ActivityNet's, its variants, and action triples."""

from collections.abc import Iterator
from typing import Any

from cbr_fast.data.annotations.file import Entry, LabelFile
from cbr_fast.data.messages import quoted
from cbr_fast.data.text import as_label, as_name, as_number, as_segment
from cbr_fast.errors import InputError

_READ_FIELDS = ("subset", "duration", "duration_second", "frame", "duration_frame", "fps")
_NAME_FIELDS = ("label", "class", "class_name", "label_name")
_LONGEST_SECONDS = 3 * 3600  # triples in whole numbers that run longer are as likely to count frames


def _database(file: LabelFile) -> dict[str, Any]:
    database = file.json.get("database", file.json) if isinstance(file.json, dict) else None
    return database if isinstance(database, dict) else {}


def is_activitynet(file: LabelFile) -> bool:
    videos = _database(file).values() if file.suffix == ".json" else ()
    return any(
        isinstance(v, dict) and v.keys() & {"annotations", "actions", "duration", "fps"} for v in videos
    )


def read_activitynet(file: LabelFile) -> Iterator[Entry]:
    for name, video in _database(file).items():
        with file.problems.gather():
            yield from _read_video(file, as_name(name, "video", str(file.path)), video)


def _read_video(file: LabelFile, name: str, video: Any) -> Iterator[Entry]:
    where = f"{file.path}, video {quoted(name)}"
    # Test videos come without labels, but any other list here is probably the actions under a wrong key.
    actions = video.get("annotations", video.get("actions")) if isinstance(video, dict) else video
    if isinstance(video, dict) and actions is None and not any(isinstance(v, list) for v in video.values()):
        actions = []
    if not isinstance(video, dict) or not isinstance(actions, list):
        raise InputError(f'{where}: expected an object with a list of "annotations", got {quoted(video)}.')
    fps = _first_number(video, where, "fps")
    ticks = file.ticks_a_second(fps=fps)
    length = _first_number(video, where, "duration")
    duration = length / ticks if length else _first_number(video, where, "duration_second")
    frames = _first_number(video, where, "frame", "duration_frame")
    fps = fps or (frames / duration if frames and duration else None)
    subset = as_name(video["subset"], "subset", where).strip() if video.get("subset") else None
    scalars = {
        key: str(value).strip() for key, value in video.items() if isinstance(value, str | int | float)
    }
    attributes = {key: scalars[key] for key in scalars if key not in _READ_FIELDS}
    yield Entry(where, name, subset=subset, duration=duration, fps=fps, attributes=attributes)
    for number, action in enumerate(actions, 1):
        here = f"{where}, annotation {number}"
        if "annotations" not in video and isinstance(action, list):
            if not file.time_unit and (length or 0) > _LONGEST_SECONDS and {*map(type, action)} == {int}:
                raise file.unclear_unit()
            action = {"label": next(iter(action), None), "segment": action[1:]}
            action["label_id"] = action["label"]
        start, end = as_segment(action, here)
        yield Entry(here, name, (start / ticks, end / ticks), *_label(action, here))


def _label(action: dict[str, Any], where: str) -> tuple[str, int | None]:
    """The class and its id. Beside a field that holds a name, a number under "label" is the id."""
    given = [action[key] for key in _NAME_FIELDS if action.get(key) is not None]
    names = [value for value in given if isinstance(value, str) and not value.isdecimal()]
    number = action.get("label_id", action.get("label") if names else None)
    return as_label(next(iter(names + given), None), where), number if type(number) is int else None


def _first_number(video: dict[str, Any], where: str, *keys: str) -> float | None:
    """Converters write 0, null or nothing for what they do not know."""
    return next((as_number(video[key], key, where) for key in keys if video.get(key)), None)
