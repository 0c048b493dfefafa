"""ActivityNet's JSON of results, decoded a row at a time."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw

from cbr_fast.data.messages import quoted
from cbr_fast.data.results.marks import EventMarks
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import UNLABELLED, Row, from_rows
from cbr_fast.data.text import as_name, as_number, as_segment, open_text
from cbr_fast.errors import InputError

_NOT_FINITE = re.compile(r"(?:NaN|-?Infinity)(?=\s*[,\]}])")


class _Key:
    """Equals no other key, so that a repeated one is seen, where it would replace the first in silence."""

    def __init__(self, name: str) -> None:
        self.name = name


_OBJECT = msgspec.json.Decoder(dict[_Key, Raw], dec_hook=lambda kind, name: kind(name))
_LIST = msgspec.json.Decoder(list[Raw])


def read_activitynet(path: Path) -> Results:
    with open_text(path) as file:
        text = file.read()
    try:
        document = _document(path, text)
        videos = document.get("results", document.get("database"))
        entries = document if videos is None else _members(path, videos)
        return from_rows(_rows(path, entries), entries)
    except msgspec.ValidationError as error:
        raise InputError(
            f'{path} holds no results. Expected {{"results": {{VIDEO: [{{"segment": [start, end], '
            f'"label": NAME, "score": X}}]}}}}, but it begins {quoted(" ".join(text[:200].split()))}.'
        ) from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not valid JSON: {_with_line(str(error), text)}.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be read as JSON.") from error


def _document(path: Path, text: str) -> dict[str, Raw]:
    try:
        return _members(path, text)
    except msgspec.DecodeError:
        # Python writes NaN and Infinity, which JSON lacks. As strings, they are refused with their row.
        return _members(path, _NOT_FINITE.sub(r'"\g<0>"', text))


def _with_line(message: str, text: str) -> str:
    def place(byte: re.Match[str]) -> str:
        line = text.encode().count(b"\n", 0, int(byte[1])) + 1
        return f"line {line}, {byte[0]}"

    return re.sub(r"byte (\d+)", place, message.removeprefix("JSON is malformed: "))


def _members(path: Path, json_object: str | Raw) -> dict[str, Raw]:
    members = {}
    for key, value in _OBJECT.decode(json_object).items():
        if key.name in members:
            raise InputError(f"{path}: the key {quoted(key.name)} appears twice in one object.")
        members[key.name] = value
    return members


def _rows(path: Path, videos: dict[str, Raw]) -> Iterator[Row]:
    marks = EventMarks()
    for video, entries in videos.items():
        place = f"{path}, video {quoted(as_name(video, 'video', str(path)))}"
        for number, encoded in enumerate(_LIST.decode(entries), 1):
            where = f"{place}, row {number}"
            try:
                entry = msgspec.json.decode(encoded)
            except msgspec.DecodeError as error:  # a number out of range
                raise InputError(f"{where}: {error}.") from error
            start, end = as_segment(entry, where)
            label = as_name(entry.get("label", entry.get("label_id", UNLABELLED)), "label", where)
            score = as_number(entry.get("score", entry.get("scores")), "score", where)
            yield Row(video, start, end, label, score, marks.read(entry.get("event"), where))
