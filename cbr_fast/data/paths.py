"""The paths that users give, and the files under them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

Paths = str | Path | Iterable[str | Path]
# Those that people leave on a recording's name. Any other dot is part of the name.
EXTENSION = re.compile(
    r"\.(?:mp4|m4v|mkv|avi|mov|webm|mpe?g|wmv|asf|flv|m?2?ts|vob|mxf|ogv|3gp|wav|flac|mp3|ogg|m4a|eaf|npy)$",
    re.I,
)


def as_paths(given: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The files at any depth, in order of name, without hidden ones such as macOS's ``._clip.npy``.

    Links to folders are followed, unless they lead back to one ``above``.
    """
    if (real := folder.resolve()) in above:
        return []
    files = []
    with os.scandir(folder) as entries:  # which knows a folder from a file without asking for each
        visible = sorted((entry.name, entry.is_dir()) for entry in entries if not entry.name.startswith("."))
    for name, is_folder in visible:
        files += visible_files(folder / name, (*above, real)) if is_folder else [folder / name]
    return files
