"""Several files as one set of annotations: settling their videos' names and subsets."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path, PurePath

from cbr_fast.data.annotations.file import Entry, attribute_values
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.paths import EXTENSION
from cbr_fast.data.subsets import SUBSET_WORDS, TRAINING, subset_field

logger = logging.getLogger(__name__)


def combine(files: dict[Path, list[Entry]]) -> list[Entry]:
    """All the files' entries, with each video under one name, and its subset wherever that is told."""
    names = _names({entry.video for own in files.values() for entry in own if entry.video})
    for path, own in files.items():
        own[:] = [entry._replace(video=names.get(entry.video or "")) for entry in _by_field(path, own)]
    _note_shared_videos(files.values())
    entries = [entry for own in files.values() for entry in own]
    unmarked = {path: own for path, own in files.items() if not any(entry.subset for entry in own)}
    if len(files) < 2 or any(entry.only_listed for entry in entries):
        return entries

    common = os.path.commonpath([path.absolute() for path in files])
    by_name: dict[str, str] = {}
    for path, own in unmarked.items():
        videos = {str(entry.video) for entry in own if entry.video}
        if subset := _subset_in_name(path.absolute().relative_to(common), videos):
            by_name.setdefault(subset, f"{quoted(subset)} for {path}")
            entries += [Entry(f"The name of {path}", video, subset=subset) for video in sorted(videos)]
    if by_name:
        logger.info("The files' names give the subsets, such as %s.", " and ".join(by_name.values()))
    # New labels beside a set that has subsets are meant for training.
    placed = {entry.video: entry.subset for entry in entries if entry.subset}
    training = next((subset for subset in placed.values() if subset.casefold() in TRAINING), None)
    new = {entry.video for own in unmarked.values() for entry in own}.difference(placed)
    return entries + [Entry("", video, subset=training) for video in new]


def _names(videos: Collection[str | PurePath]) -> dict[str | PurePath, str]:
    """A path keeps as many folders as tell it from the others, and 'a.mp4' beside 'a' is that video."""
    names: dict[str | PurePath, str] = {video: video for video in videos if isinstance(video, str)}
    alike = defaultdict(list)
    for video in videos:
        if isinstance(video, PurePath):
            alike[video.name].append(video)
    for paths in alike.values():
        depths = range(1, 1 + max(len(path.parts) for path in paths))
        depth = next((n for n in depths if len({path.parts[-n:] for path in paths}) == len(paths)), 1)
        names |= {path: "/".join(path.parts[-depth:]) or "." for path in paths}
    taken = set(names.values())
    bare = {video: EXTENSION.sub("", name) for video, name in names.items()}
    return names | {video: name for video, name in bare.items() if name in taken}


def _by_field(path: Path, entries: list[Entry]) -> list[Entry]:
    """Without a field called subset, another may mark the held-out videos."""
    if any(entry.subset for entry in entries) or not (marker := subset_field(attribute_values(entries))):
        return entries
    logger.info("The subsets of %s are those under %s.", path.name, quoted(marker))
    marked = ((entry, entry.attributes.get(marker) or None) for entry in entries)
    return [e._replace(where=f"{e.where}, under {quoted(marker)}", subset=subset) for e, subset in marked]


def _subset_in_name(path: Path, videos: set[str]) -> str | None:
    """As in ``labels_test.csv`` or ``test/a.txt``. The words of a video's own name do not count."""
    is_its_name = len(videos) == 1 and _words(PurePath(*videos).name) <= _words(path.stem)
    found = SUBSET_WORDS & _words(str(path.parent if is_its_name else path.with_suffix("")))
    return min(found) if len(found) == 1 else None


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", name.casefold()))


def _note_shared_videos(files: Iterable[list[Entry]]) -> None:
    """Files that each hold other classes belong together. Those that share one may be old and new labels."""
    seen, shared = set[tuple[str, str | None]](), set()
    for own in files:
        pairs = {(str(entry.video), entry.label) for entry in own if entry.segment}
        shared |= {video for video, _ in pairs & seen}
        seen |= pairs
    if shared:
        logger.warning(
            "Several files label %s, and all their actions count. If one corrects another, leave that out.",
            some_names(sorted(shared), 3),
        )
