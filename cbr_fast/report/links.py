"""Which files the page plays for each video."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote

from cbr_fast.data import Annotations
from cbr_fast.data.names import pair_videos

logger = logging.getLogger(__name__)

_PLAYABLE = (".mp4", ".m4v", ".webm", ".mov", ".mkv", ".ogv", ".3gp")  # the surest first


def video_links(names: Collection[str], files: Iterable[Path], page: Path) -> dict[str, list[str]]:
    """For each name with a playable file, the URLs to try in turn, relative to ``page``.

    The surest format is taken, and a copy further down, as in ``backup/``, gives way. Other files of that
    format and name may show other footage, so their name gets an empty list, and a warning.
    """
    playable = [path for path in files if path.suffix.lower() in _PLAYABLE]
    playable.sort(key=lambda path: (_PLAYABLE.index(path.suffix.lower()), len(path.parts)))
    links, doubts = {}, []
    for name, paths in files_by_name(names, playable).items():
        first = paths[0]
        rival = next((path for path in paths if _is_rival(path, first)), None)
        links[name] = [] if rival else [_url(path, page) for path in paths if path.parent == first.parent]
        if rival:
            doubts.append(f"{first} and {rival} could both be '{name}'")
    if doubts:
        advice = "Such videos are left without a file: give the folder that holds the right ones."
        logger.warning("%s (%d of %d videos). %s", doubts[0], len(doubts), len(names), advice)
    return links


def files_by_name(names: Collection[str], files: Iterable[Path]) -> dict[str, list[Path]]:
    """The files of each name that has any, in their order. A name may include folders, as ``day1/clip``."""
    by_stem, by_ending = defaultdict(list), defaultdict(list)
    for path in files:
        by_stem[path.stem].append(path)
        parts = (*path.absolute().parent.parts, path.stem)
        for first in range(len(parts)):
            by_ending["/".join(parts[first:])].append(path)
    exact = {name: paths for name in names if (paths := by_ending.get(_without_suffix(name)))}
    stems = pair_videos(names, Annotations({}, (), other_videos=frozenset(by_stem)))
    taken = {path for paths in exact.values() for path in paths}
    return {name: by_stem[stem] for name, stem in stems.items() if taken.isdisjoint(by_stem[stem])} | exact


def _without_suffix(name: str) -> str:
    """Annotations may name a video by its file."""
    is_file_name = name.lower().endswith((*_PLAYABLE, ".avi"))
    return name.rpartition(".")[0] if is_file_name else name


def _is_rival(path: Path, first: Path) -> bool:
    is_elsewhere = first.parent not in path.parents and path.resolve() != first.resolve()
    return is_elsewhere and path.suffix.lower() == first.suffix.lower()


def _url(path: Path, page: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(path, page.parent)).as_posix()))
