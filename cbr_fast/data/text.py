"""Text and JSON files, and the names and numbers in them."""

import codecs
import io
import json
import math
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, TextIO

from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20
_FLOAT32_MAX = 3.4e38  # anything larger becomes infinite in the model
_SURROGATE = re.compile("[\ud800-\udfff]")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with _decoded(path, "strict") as text:
            yield text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        with _decoded(path, "replace") as text:
            line = next(number for number, line in enumerate(text, 1) if "\ufffd" in line)
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        ) from error


def _decoded(path: Path, errors: str) -> TextIO:
    file = path.open("rb")
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors, newline="")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than the {MAX_TEXT_BYTES >> 20} MiB limit for text files.")
        return file.read(MAX_TEXT_BYTES)


def utf8_bytes(path: Path) -> bytes:
    """A large text file in UTF-8. One that is so already is only checked, since decoding is slow."""
    import pyarrow as pa

    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    bounds = struct.pack("qq", 0, len(data))
    with suppress(ValueError):
        pa.LargeStringArray.from_buffers(1, pa.py_buffer(bounds), pa.py_buffer(data)).validate(full=True)
        if b"\0" not in data[:2]:  # as UTF-16 has
            return data
    with open_text(path) as text:
        return text.read().encode()


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers from 1."""
    lines = list(map(str.strip, text.replace("\r\n", "\n").replace("\r", "\n").split("\n")))
    return list(compress(enumerate(lines, 1), lines))


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be read as JSON.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):  # json would keep the last and lose the others in silence
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quoted(key)} appears twice in one object")
    return entries


def as_number(value: Any, what: str, where: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= _FLOAT32_MAX:
        raise InputError(f"{where}: the {what} must be a finite number, got {quoted(value)}.")
    return number


def as_name(value: Any, what: str, where: str) -> str:
    if type(value) not in (str, int) or not str(value).strip() or _SURROGATE.search(str(value)):
        raise InputError(f"{where}: the {what} must be a name, got {quoted(value)}.")
    return str(value)


def as_label(value: Any, where: str) -> str:
    return tidy_label(as_name(value, "label", where))


@lru_cache(maxsize=1024)
def tidy_label(label: str) -> str:
    """Without the invisible differences that would split one class in two."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def as_segment(entry: Any, where: str) -> tuple[float, float]:
    """The bounds of a JSON entry such as ``{"segment": [1.5, 4.0], ...}``."""
    segment = entry.get("segment") if isinstance(entry, dict) else None
    if not isinstance(segment, list) or len(segment) != 2:
        raise InputError(f'{where}: expected "segment": [start, end], got {quoted(entry)}.')
    return as_number(segment[0], "start", where), as_number(segment[1], "end", where)
