"""What a heading says that a column of a feature table is."""

import re
from typing import Literal

Role = Literal["feature", "time", "dates", "counter", "index", "label", "text", "empty"]


def _among(words: str) -> frozenset[str]:
    return frozenset(words.split())


_UNITS = {
    3600.0: _among("h hours"),
    60.0: _among("min minutes"),
    1.0: _among("s sec secs second seconds"),
    1e-3: _among("ms msec millis milliseconds"),
    1e-6: _among("us \u03bcs micros microseconds"),
    1e-9: _among("ns nanos nanoseconds"),
}
# A heading has a role if it has one of the role's words, and otherwise only words that qualify those.
_ROLES: dict[Role, frozenset[str]] = {
    "time": _among("time timestamp timestamps datetime t ts pts clock elapsed sec secs seconds ms millis"),
    "counter": _among("frame frames frameid frameidx framenumber framenum"),
    "label": _among(
        "class classes action activity behavior behaviour category annotation target event gt truth "
        "groundtruth subject participant video session trial subset split fold"
    ),
    "index": _among("index idx row sample unnamed id"),
}
_QUALIFIERS = _among(
    "id idx index no nr num number name code type stamp true ground in of since start date epoch unix utc "
    "local relative rel absolute video frame sample sensor system device recording trial"
)


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()))


def role_of(heading: str) -> Role:
    words = _words(heading)
    if heading in ("", "#") or "unnamed" in words:
        return "index"
    if words & {"label", "labels"}:
        return "label"
    if not re.search(r"\d", heading):  # t1, frame_2 and class_3 are members of a series of features
        for role, own in _ROLES.items():
            if words & own and words <= own.union(_QUALIFIERS, *(_UNITS.values() if role == "time" else ())):
                return role
    return "feature"


def tick_seconds(heading: str) -> tuple[float, ...]:
    """The unit that a time column's heading names, or else all those that loggers use."""
    named = tuple(seconds for seconds, words in _UNITS.items() if words & _words(heading))
    return named or (1.0, 1e-3, 1e-6, 1e-9)
