"""The marks that tell a file's events from its other candidates."""

from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError

_MARKS = {"true": True, "false": False}


class EventMarks:
    """Reads one file's ``event`` values. Other tools give the word other uses, so the first row decides."""

    def __init__(self) -> None:
        self._marked: bool | None = None

    def read(self, value: object, where: str) -> bool | None:
        mark = _MARKS.get(str(value).lower())
        if self._marked is None:
            self._marked = mark is not None
        if self._marked != (mark is not None):
            raise InputError(
                f"{where}: 'event' must be true or false in every row or in none. "
                f"Here it is {quoted(value) if value not in (None, '') else 'missing'}, unlike in the first."
            )
        return mark
