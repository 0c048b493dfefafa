"""ActivityNet's JSON, with the variants of ActionFormer, OpenTAD and BMN."""

from pathlib import Path
from typing import Any

from cbr_fast.data.annotations.builder import AnnotationBuilder
from cbr_fast.data.messages import Problems, quoted
from cbr_fast.data.text import as_label, as_name, as_number, as_segment, read_json
from cbr_fast.errors import InputError

_READ_FIELDS = ("subset", "duration", "duration_second", "frame", "duration_frame", "fps")
_NAME_FIELDS = ("label", "class", "class_name", "label_name")


def read_activitynet(path: Path, builder: AnnotationBuilder) -> None:
    document = read_json(path)
    database = document.get("database", document) if isinstance(document, dict) else None
    if not isinstance(database, dict) or not any(
        isinstance(video, dict) and video.keys() & {"annotations", "duration", "fps"}
        for video in database.values()
    ):
        raise InputError(
            f'{path} holds no annotations. Expected {{"database": {{VIDEO: {{"annotations": '
            f'[{{"segment": [start, end], "label": NAME}}]}}}}}}, got {quoted(document)}.'
        )
    problems = Problems()
    for name, video in database.items():
        with problems.gather():
            _read_video(as_name(name, "video", str(path)), video, f"{path}, video {quoted(name)}", builder)
    problems.raise_any()


def _read_video(name: str, video: Any, where: str, builder: AnnotationBuilder) -> None:
    # Test videos come without labels, but any other list here is probably the actions under a wrong key.
    actions = video.get("annotations") if isinstance(video, dict) else video
    if isinstance(video, dict) and actions is None and not any(isinstance(v, list) for v in video.values()):
        actions = []
    if not isinstance(video, dict) or not isinstance(actions, list):
        raise InputError(f'{where}: expected an object with a list of "annotations", got {quoted(video)}.')
    duration = _first_number(video, where, "duration", "duration_second")
    frames = _first_number(video, where, "frame", "duration_frame")
    fps = _first_number(video, where, "fps") or (frames / duration if frames and duration else None)
    subset = as_name(video["subset"], "subset", where).strip() if video.get("subset") else None
    builder.add_video(name, where, subset=subset, duration=duration, fps=fps)
    scalars = {key: value for key, value in video.items() if isinstance(value, str | int | float)}
    builder.add_attributes(
        name, {key: str(scalars[key]).strip() for key in scalars if key not in _READ_FIELDS}
    )
    for number, action in enumerate(actions, 1):
        here = f"{where}, annotation {number}"
        segment = as_segment(action, here)
        label, label_id = _label(action, here)
        if type(label_id) is int:
            builder.add_class(label, label_id)
        builder.add_action(name, segment, label)


def _label(action: dict[str, Any], where: str) -> tuple[str, Any]:
    """The class and its id. Beside a field that holds a name, a number under "label" is the id."""
    given = [action[key] for key in _NAME_FIELDS if action.get(key) is not None]
    names = [value for value in given if isinstance(value, str) and not value.isdecimal()]
    label = as_label(next(iter(names + given), None), where)
    return label, action.get("label_id", action.get("label") if names else None)


def _first_number(video: dict[str, Any], where: str, *keys: str) -> float | None:
    """Converters write 0, null or nothing for what they do not know."""
    return next((as_number(video[key], key, where) for key in keys if video.get(key)), None)
