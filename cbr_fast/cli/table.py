"""Plain-text tables for the terminal."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_NUMBER = re.compile(r"-|[-+]?\d[\d.,:]*%?")


def format_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, those of numbers to the right. Cells are shown by ``str``, so format numbers first."""
    lines = [[printable(str(cell)) for cell in line] for line in (header, *rows)]
    columns = []
    for cells in zip(*lines, strict=True):
        width = max(map(_display_width, cells))
        numeric = all(_NUMBER.fullmatch(cell) for cell in cells[1:] if cell)
        pads = [" " * (width - _display_width(cell)) for cell in cells]
        columns.append([pad + cell if numeric else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot move the cursor or start a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _display_width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )
