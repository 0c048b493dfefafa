"""Pieces of the messages that name a user's mistakes."""

import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from cbr_fast.errors import InputError

_short = reprlib.Repr()
_short.maxstring = 80
_short.maxlevel = 2


def quoted(value: object) -> str:
    """A value from a file, cut short and with its control characters escaped."""
    return _short.repr(value)


def some(items: Collection[str], limit: int = 8, separator: str = ", ") -> str:
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return separator.join(islice(items, limit)) + rest


def some_names(names: Collection[str], limit: int = 8) -> str:
    return some([quoted(name) for name in names], limit)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}{'es' if noun.endswith('s') else 's'}"


class Problems:
    """Gathers errors, so that one run names them all."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, message: str) -> None:
        self._messages[message] = None

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def error(self) -> InputError:
        count = f"{len(self._messages)} problems. " if len(self._messages) > 1 else ""
        return InputError(count + some(self._messages, 20, " "))

    def raise_any(self) -> None:
        if self:
            raise self.error()
