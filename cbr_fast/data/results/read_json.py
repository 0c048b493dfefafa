"""ActivityNet's JSON of results."""

import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, Raw, UnsetType

from cbr_fast.data.messages import quoted
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import ROWS_AT_ONCE, UNLABELLED, UNMARKED, event_marks, from_columns
from cbr_fast.data.text import as_name, as_number, open_text
from cbr_fast.errors import InputError

_NOT_FINITE = re.compile(rb"(?:NaN|-?Infinity)(?=\s*[,\]}])")


class _Key:
    """Equals no other key, so that a repeated one is seen, where it would replace the first in silence."""

    def __init__(self, name: str) -> None:
        self.name = name


_Videos = dict[_Key, list[Raw]]  # the entries are still views of the file's bytes


class _Document(msgspec.Struct):
    results: _Videos | None = None
    database: Raw = Raw()  # ActionFormer's name, but other files have other things under it


class _Segment(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    start: float
    end: float


class _Entry(msgspec.Struct, gc=False):
    segment: _Segment
    score: float | None = None
    scores: float = math.nan  # this and label_id are ActionFormer's names
    label: str | int | UnsetType = UNSET
    label_id: str | int | None = UNLABELLED
    event: Any = None


_ENTRIES = msgspec.json.Decoder(_Entry, strict=False)  # numbers may be in quotation marks


def read_activitynet(path: Path) -> Results:
    videos = _videos(path)
    names = [as_name(key.name, "video", str(path)) for key in videos]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path}: the key {quoted(repeated[0])} appears twice in one object.")
    encoded = list(chain.from_iterable(videos.values()))
    video_ids = np.repeat(np.arange(len(names)), [len(own) for own in videos.values()])

    def where(row: int) -> str:
        first = np.searchsorted(video_ids, video_ids[row])
        return f"{path}, video {quoted(names[video_ids[row]])}, row {row - first + 1}"

    classes = defaultdict[str | int | None, int](count().__next__)
    numbers = np.empty((len(encoded), 3))
    labels, marks = np.empty_like(video_ids), np.empty(len(encoded), np.int8)
    for first in range(0, len(encoded), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        entries = _decoded(encoded[rows], first, where)
        numbers[rows, 0] = [e.segment.start for e in entries]
        numbers[rows, 1] = [e.segment.end for e in entries]
        numbers[rows, 2] = [e.scores if e.score is None else e.score for e in entries]
        labels[rows] = [classes[e.label_id if e.label is UNSET else e.label] for e in entries]
        marks[rows] = [0 if e.event is False else 1 if e.event is True else UNMARKED for e in entries]
    for row, column in np.argwhere(~(abs(numbers) < np.finfo(np.float32).max))[:1]:
        as_number(float(numbers[row, column]), ("start", "end", "score")[column], where(row))
    firsts = np.searchsorted(np.maximum.accumulate(labels), range(len(classes)))
    class_names = [as_name(name, "label", where(row)) for name, row in zip(classes, firsts, strict=True)]
    return from_columns((names, video_ids), (class_names, labels), numbers, event_marks(marks, where))


def _decoded(encoded: list[Raw], first: int, where: Callable[[int], str]) -> list[_Entry]:
    """Only if the entries fail together are they decoded one by one, to name the one at fault."""
    with suppress(ValueError):
        return _ENTRIES.decode_lines(b"\n".join(encoded))
    entries = []
    for row, entry in enumerate(encoded, first):
        try:
            entries.append(_ENTRIES.decode(entry))
        except ValueError as error:
            raise InputError(f"{where(row)}: {error}, in {quoted(str(entry, 'utf-8'))}.") from error
    return entries


def _videos(path: Path) -> _Videos:
    data = bytearray()
    with open_text(path) as file:
        while text := file.read(2**16):
            data += text.encode()
    try:
        try:
            return _entries_by_video(data)
        except msgspec.DecodeError:
            # Python writes NaN and Infinity, which JSON lacks. As strings, they are refused with their row.
            return _entries_by_video(_NOT_FINITE.sub(rb'"\g<0>"', data))
    except msgspec.ValidationError as error:
        opening = " ".join(data[:200].decode(errors="ignore").split())
        raise InputError(
            f'{path} holds no results. Expected {{"results": {{VIDEO: [{{"segment": [start, end], '
            f'"label": NAME, "score": X}}]}}}}, but it begins {quoted(opening)}.'
        ) from error
    except msgspec.DecodeError as error:
        byte = re.search(r"byte (\d+)", str(error))
        line = data.count(b"\n", 0, int(byte[1]) if byte else None) + 1
        raise InputError(f"{path} is not valid JSON, at line {line}. {error}.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be read as JSON.") from error


def _entries_by_video(data: bytes | bytearray) -> _Videos:
    document = msgspec.json.decode(data, type=_Document, dec_hook=operator.call)
    if document.results is not None:
        return document.results
    return msgspec.json.decode(document.database or data, type=_Videos, dec_hook=operator.call)
