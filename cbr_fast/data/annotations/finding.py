"""The files of annotations under the paths that a user gives."""

import logging
from pathlib import Path

from cbr_fast.data.annotations.data_sets import bundled_videos
from cbr_fast.data.messages import some
from cbr_fast.data.paths import visible_files
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

_KINDS = ((".eaf",), (".txt",), (".csv", ".tsv"), (".json",), ("",))
_NOT_LABELS = ("readme", "license", "mapping")


def label_files(paths: list[Path]) -> list[list[Path]]:
    """The files of each path, each once. MS-TCN's bundles and its groundTruth folder bring each other in."""
    groups = [_in_folder(path) if path.is_dir() else [path] for path in paths]
    bundles = [path for path in paths if path.suffix.lower() == ".bundle"]
    if not bundles:
        groups += map(_first_split, {group[0].parent for group in groups if group[0] not in paths})
    elif bundles == paths:
        listed = {video for bundle in bundles for video in bundled_videos(bundle)}
        if not (folder := bundles[0].absolute().parent / ".." / "groundTruth").is_dir():
            raise InputError(f"{bundles[0]} only lists videos. Give the folder of their labels too.")
        groups.append([file for file in _in_folder(folder.resolve()) if file.stem in listed])
    unread = {file.resolve() for group in groups for file in group}
    for group in groups:
        group[:] = [file for file in group if file.resolve() in unread]
        unread -= {*map(Path.resolve, group)}
    return groups


def _in_folder(folder: Path) -> list[Path]:
    """The files of the first kind that the folder has: its own, or else those of its subfolders."""
    files = [file for file in visible_files(folder) if file.stem.casefold() not in _NOT_LABELS]
    kinds = [[file for file in files if file.suffix.lower() in kind] for kind in _KINDS]
    if not (first := next(filter(None, kinds), None)):
        raise InputError(f"{folder} holds no annotations: no .eaf, .txt, .csv, .tsv or .json file.")
    chosen = [file for file in first if file.parent == folder] or first
    if others := sorted(map(str, {file for kind in kinds for file in kind}.difference(chosen))):
        logger.warning("Not read as annotations: %s. Name any that should be.", some(others, 3))
    return chosen


def _first_split(folder: Path) -> list[Path]:
    splits = folder.resolve().parent / "splits"
    if folder.resolve().name != "groundTruth" or not (tests := sorted(splits.glob("test.split*.bundle"))):
        return []
    bundles = [*splits.glob(tests[0].name.replace("test", "train")), tests[0]]
    names = " and ".join(bundle.name for bundle in bundles)
    logger.info("The subsets are those of %s in %s. To use others, give their bundles too.", names, splits)
    return bundles
