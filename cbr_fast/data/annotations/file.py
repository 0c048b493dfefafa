"""What every reader is given, and what it yields."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from cbr_fast.data.messages import Problems, quoted
from cbr_fast.data.numbers import looks_numeric
from cbr_fast.data.paths import EXTENSION, Paths, as_paths
from cbr_fast.data.tables import (
    DELIMITERS,
    Header,
    Headings,
    Table,
    TableByColumn,
    first_rows,
    heading_key,
    read_table,
)
from cbr_fast.data.text import read_json, read_text
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

AMBIGUOUS = "Ambiguous"
_TOOLS_SUFFIX = re.compile(r"(?<=.)(?:\.Table\.\d+\.selections|\.audacity|[-_.]labels?|-phase)$")


@dataclass(frozen=True)
class AnnotationFiles:
    """Files or folders of annotations, and how to read them. It is taken wherever their paths are.

    Attributes:
        format: the name of their format, where the content does not tell.
        columns: the heading, or the number from 1, of a table's "video", "start", "end", "duration",
            "label", "subset" or "fps", or of the "time" in a table of frames.
        time_unit: "seconds", "milliseconds" or "frames", for times whose file does not name a unit.
    """

    paths: Paths
    format: str | None = None
    columns: Mapping[str, str | int] = field(default_factory=dict)
    time_unit: str | None = None

    def __iter__(self) -> Iterator[Path]:
        return iter(as_paths(self.paths))


class Entry(NamedTuple):
    """An action, or without a segment, facts about a video or a class. Times are in seconds."""

    where: str
    video: str | PurePath | None  # a path is later cut to as little as tells it from the others
    segment: tuple[float, float] | None = None
    label: str | None = None
    label_id: int | None = None
    subset: str | None = None
    duration: float | None = None
    fps: float | None = None
    attributes: Mapping[str, str] = {}
    only_listed: bool = False  # in a list of subsets, which does not make it a labelled video


def attribute_values(entries: Iterable[Entry]) -> dict[str, set[str]]:
    """The distinct values under each heading, leaving out empty cells."""
    values = defaultdict(set)
    for heading, value in (pair for entry in entries for pair in entry.attributes.items() if pair[1]):
        values[heading].add(unicodedata.normalize("NFC", value))
    return values


def media_path(link: str) -> PurePath:
    """The video that a tool's link to a media file stands for."""
    return PurePath(EXTENSION.sub("", link.replace("\\", "/")))


@dataclass
class LabelFile:
    """One file, which is read once however many formats look at it."""

    path: Path
    columns: Mapping[str, str]
    time_unit: str | None
    fps: float | None
    whole_frames: bool
    problems: Problems
    used_columns: set[str]  # those of ``columns`` that this file has
    notes: set[str]  # shared by the files, so that each is logged once

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def json(self) -> Any:
        return read_json(self.path)

    @cached_property
    def head(self) -> list[Header]:
        return [row for row in first_rows(self.path, self.text, DELIMITERS + " ") if len(row[2]) > 1]

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def video(self) -> PurePath:
        """The video of a file that labels only one."""
        return media_path(str(self.path.absolute().with_name(_TOOLS_SUFFIX.sub("", self.path.stem))))

    def known(self, usual: Headings) -> Headings:
        """The ``usual`` headings, behind those that the user named."""
        if not self.columns:
            return usual
        named = {column: heading_key(heading) for column, heading in self.columns.items()}
        rest = {column: [key for key in keys if key not in named.values()] for column, keys in usual.items()}
        return rest | {column: [key, *rest.get(column, ())] for column, key in named.items()}

    def header(self, usual: Headings, *required: str) -> Header | None:
        """The first row that has the ``required`` columns."""
        known = self.known({column: usual[column] for column in required})
        wanted = [known[column] for column in required]
        rows = (row for row, keys in self._worded_rows if not any(map(keys.isdisjoint, wanted)))
        return next(rows, None)

    @cached_property
    def _worded_rows(self) -> list[tuple[Header, set[str]]]:
        return [
            (row, {*map(heading_key, row[2])}) for row in self.head if not all(map(looks_numeric, row[2]))
        ]

    def is_below_titles(self, delimiter: str, line: int) -> bool:
        """Whether every row above is narrower, so that none of them is a header."""
        rows = {row[1]: row[2] for row in self.head if row[0] == delimiter and row[1] <= line}
        widths = {key: max(place for place, cell in enumerate(cells) if cell) for key, cells in rows.items()}
        return all(width < widths[line] for above, width in widths.items() if above < line)

    def table(self, usual: Headings, header: Header | None) -> Table:
        return self.table_by_column(usual, header).by_row()

    def table_by_column(self, usual: Headings, header: Header | None) -> TableByColumn:
        if header is None:
            raise InputError(f"{self.path} lacks the columns of this format; it begins {self.beginning}.")
        table = read_table(self.path, self.text, header, self.known(usual))
        for column, heading in self.columns.items():
            if heading_key(table.headings.get(column, "")) == heading_key(heading):
                self.used_columns.add(column)
        return table

    @property
    def beginning(self) -> str:
        return quoted(self.text.lstrip()[:200].partition("\n")[0].strip())

    def ticks_a_second(self, unit: str | None = None, fps: float | None = None) -> float:
        """Of times in the ``unit`` that the file names, if any. ``fps`` is the video's own."""
        unit = unit or self.time_unit
        if unit != "frames":
            return 1000 if unit == "milliseconds" else 1
        if not (fps := fps or self.fps):
            raise InputError("The annotations count frames. Give `fps`, the number of them in a second.")
        return fps

    def note(self, text: str, level: int = logging.WARNING) -> None:
        if text not in self.notes:
            self.notes.add(text)
            logger.log(level, "%s", text)

    def unclear_unit(self) -> InputError:
        return InputError(
            f"{self.path} has times in whole numbers, which could be seconds, milliseconds or frames. "
            "Say which with `time_unit`."
        )
