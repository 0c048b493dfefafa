"""Finds the arrays under the paths that a user gives, and the video that each belongs to."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cbr_fast.data.features import binary
from cbr_fast.data.features.delimited import list_delimited
from cbr_fast.data.features.extracted import is_model
from cbr_fast.data.features.stored import StoredArray, reading
from cbr_fast.data.features.units import UNIT_FILE, join_units
from cbr_fast.data.messages import Problems, counted, quoted, some, some_names
from cbr_fast.data.paths import visible_files
from cbr_fast.data.results.summary import is_summary_table
from cbr_fast.data.tables import FRAME_HEADINGS, header_of
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

STREAM_WORDS = ("rgb", "flow", "audio", "depth", "pose")  # in the order in which they are joined
EXTRACTORS = ("resnet", "r21d", "s3d", "clip", "timm", "vggish")  # video_features ends names with these
Named = list[tuple[str, StoredArray]]

_LISTERS = {
    ".npy": binary.list_npy,
    ".npz": binary.list_npz,
    ".safetensors": binary.list_safetensors,
    ".pt": binary.list_torch,
    ".pth": binary.list_torch,
    ".h5": binary.list_hdf5,
    ".hdf5": binary.list_hdf5,
    ".csv": list_delimited,
    ".tsv": list_delimited,
}
_FEATURE_KEYS = ("feats", "features", "feature", "feat", "embeddings", "data", "arr_0")
_SIDE_FILE = re.compile(r"(.+)_(?:fps|timestamps_ms)\.npy")  # video_features writes these beside the rows
_HOW_TO_SAVE = f"Features are read from {', '.join(_LISTERS)} files; nothing is unpickled."
_ON_MORE_AXES = " If an axis counts crops, average over it. If it counts joints, reshape to (rows, -1)."
_OTHER_FILES = {
    ".slp": f"a project of SLEAP's. {binary.FROM_SLEAP}",
    ".eaf": "a file of ELAN's labels, so give it as the annotations.",
    ".boris": "a project of BORIS's. Export its events, and give them as the annotations.",
}


def find_arrays(inputs: list[Path], problems: Problems, footage: Collection[Path]) -> dict[Path, Named]:
    """The arrays of each place that could be a stream: a folder, or a file that holds many videos."""
    places: defaultdict[Path, Named] = defaultdict(list)
    units: defaultdict[tuple[Path, str], list[tuple[int, int, Path]]] = defaultdict(list)
    files: dict[Path, Path] = {}  # by absolute path, so that each counts once
    others: dict[Path, Path] = {}
    for path in inputs:
        with problems.gather(), reading(path):
            features, rest = _sorted_files(path)
            files |= {file.absolute(): file for file in features}
            others |= {file.absolute(): file for file in rest}
    used = {*files, *map(Path.absolute, footage)}
    if skipped := [str(file) for absolute, file in others.items() if absolute not in used]:
        count = counted(len(skipped), "file")
        logger.info("Passed over %s with no features to read: %s.", count, some(skipped, 5))
    for absolute, file in files.items():
        if unit := UNIT_FILE.fullmatch(file.name):
            units[absolute.parent, unit["video"]].append((int(unit["start"]), int(unit["end"]), file))
            continue
        with problems.gather(), reading(file):
            lister = _LISTERS[file.suffix.lower()]
            arrays = _matrices(file, lister(file))
            if own := _one_video(file.stem, arrays, any_key=lister != binary.list_hdf5):
                places[absolute.parent] += own
            elif arrays:
                places[absolute] += _many_videos(file, arrays)
    for (folder, video), video_units in units.items():
        with problems.gather():
            places[folder].append((video, join_units(video, video_units)))
    return places


def is_feature_file(path: Path) -> bool:
    """Whether ``path`` would be read as features, were its folder given, as labels and results are not."""
    if _LISTERS.get(path.suffix.lower()) is not list_delimited:
        return _may_hold_features(path)
    with suppress(InputError):  # a damaged file is named later, along with the others
        return not (is_summary_table(path) or header_of(path, FRAME_HEADINGS))
    return True


def holds_features(path: Path) -> bool:
    with suppress(OSError):
        if path.is_dir():
            return any(map(is_feature_file, visible_files(path)))
    return path.is_file() and _may_hold_features(path)


def _may_hold_features(path: Path) -> bool:
    """Models do not, nor do the files that video_features writes beside the rows."""
    if path.suffix != ".npy":
        return path.suffix.lower() in _LISTERS and not is_model(path)
    side, endings = _SIDE_FILE.fullmatch(path.name), STREAM_WORDS + EXTRACTORS
    return not (side and any(path.with_name(f"{side[1]}_{ending}.npy").exists() for ending in endings))


def _sorted_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The feature files at any depth, and the others."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        files = {file: is_feature_file(file) for file in visible_files(path)}
    else:
        files = {path: _may_hold_features(path)}
    if not any(files.values()) and (path.is_dir() or path.suffix.lower() not in _LISTERS):
        known = [f"{f.name} is {_OTHER_FILES[f.suffix]}" for f in files if f.suffix in _OTHER_FILES]
        raise InputError(f"{path} holds no features. {known[0] if known else _HOW_TO_SAVE}")
    return [file for file in files if files[file]], [file for file in files if not files[file]]


def _matrices(path: Path, arrays: binary.Arrays) -> binary.Arrays:
    """The arrays of rows. Extractors give an empty one for a video that is too short, which is left out."""
    empty = [key or path.stem for key, array in arrays.items() if 0 in array.stored_shape]
    matrices = {key: array for key, array in arrays.items() if len(array.axes) == 2 and min(array.shape) > 0}
    if empty:
        logger.warning("Left out %s of %s, which holds no values.", some_names(empty), path)
    elif not matrices:
        shapes = [array.stored_shape for array in arrays.values()]
        found = some(list(map(quoted, shapes)), 3) or "no array of real numbers"
        hint = _ON_MORE_AXES if any(len(shape) > 2 for shape in shapes) else ""
        raise InputError(f"{path} must hold an array of the shape (rows, width), but has {found}.{hint}")
    return matrices


def _one_video(name: str, arrays: binary.Arrays, any_key: bool) -> Named:
    """The arrays as the streams of one video, or nothing if their keys seem to name videos."""
    if all(key.casefold() in STREAM_WORDS for key in arrays):
        return [(f"{name}_{key}", array) for key, array in arrays.items()]
    if key := next((key for key in _FEATURE_KEYS if key in arrays), None):
        if "arr_1" in arrays:
            raise InputError(
                f"{arrays[key].path} holds several unnamed arrays. Save the features as 'feats'."
            )
        return [(name, arrays[key])]
    return [(name, array) for array in arrays.values() if any_key and len(arrays) == 1]


def _many_videos(path: Path, arrays: binary.Arrays) -> Named:
    groups: defaultdict[str, binary.Arrays] = defaultdict(dict)
    for key, array in arrays.items():
        video, _, inner_key = key.partition("/")
        groups[video][inner_key] = array
    found = []
    for video, group in groups.items():
        if not (streams := _one_video(video, group, any_key=True)):
            raise InputError(
                f"{path}: cannot tell which of {some_names(group)} holds the features of {quoted(video)}. "
                "Key the arrays by video, or call the right one 'features'."
            )
        found += streams
    return found
