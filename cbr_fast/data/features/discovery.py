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
from cbr_fast.data.results.recognition import is_summary_file
from cbr_fast.data.tables import FRAME_HEADINGS, HEADINGS, header_of
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

STREAM_WORDS = ("rgb", "flow", "audio", "depth", "pose")  # in the order in which they are joined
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


def find_arrays(inputs: list[Path], problems: Problems, footage: Collection[Path]) -> dict[Path, Named]:
    """The arrays of each place that could be a stream: a folder, or a file that holds many videos."""
    places: defaultdict[Path, Named] = defaultdict(list)
    units: defaultdict[tuple[Path, str], list[tuple[int, int, Path]]] = defaultdict(list)
    files: dict[Path, Path] = {}
    others: dict[Path, Path] = {}
    for path in inputs:
        with problems.gather(), reading(path):
            features, rest = _sorted_files(path)
            files |= {file.absolute(): file for file in features}
            others |= {file.absolute(): file for file in rest}
    if skipped := sorted(
        str(others[file]) for file in others.keys() - files - set(map(Path.absolute, footage))
    ):
        logger.info(
            "Passed over %s with no features to read: %s.", counted(len(skipped), "file"), some(skipped, 5)
        )
    for absolute, file in files.items():
        if unit := UNIT_FILE.fullmatch(file.name):
            units[absolute.parent, unit["video"]].append((int(unit["start"]), int(unit["end"]), file))
            continue
        with problems.gather(), reading(file):
            arrays = _matrices(file)
            if own := _one_video(
                file.stem, arrays, any_key=_LISTERS[file.suffix.lower()] != binary.list_hdf5
            ):
                places[absolute.parent] += own
            else:
                places[absolute] += _many_videos(file, arrays)
    for (folder, video), video_units in units.items():
        with problems.gather():
            places[folder].append((video, join_units(video, video_units)))
    return places


def is_feature_file(path: Path) -> bool:
    """Whether ``path`` would be read as features, were its folder given."""
    return path.suffix.lower() in _LISTERS and not _is_bystander(path)


def holds_features(path: Path) -> bool:
    with suppress(InputError):
        return bool(_sorted_files(path)[0])
    return False


def _sorted_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The feature files at any depth, and the others."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir():
        if path.suffix.lower() not in _LISTERS:
            raise InputError(f"{path} is not a feature file. {_HOW_TO_SAVE}")
        return ([], [path]) if _is_side_file(path) or is_model(path) else ([path], [])
    files = {file: is_feature_file(file) and not _is_side_file(file) for file in visible_files(path)}
    if not any(files.values()):
        raise InputError(f"{path} holds no feature files. {_HOW_TO_SAVE}")
    return [file for file in files if files[file]], [file for file in files if not files[file]]


def _is_side_file(path: Path) -> bool:
    match = _SIDE_FILE.fullmatch(path.name)
    return match is not None and any(
        path.with_name(f"{match[1]}_{word}.npy").exists() for word in STREAM_WORDS
    )


def _is_bystander(path: Path) -> bool:
    """Annotations, results and models are often kept in the features' folder."""
    with suppress(InputError), reading(path):  # a damaged file is named later, along with the others
        if _LISTERS[path.suffix.lower()] is list_delimited:
            return is_summary_file(path) or any(
                header_of(path, known) for known in (HEADINGS, FRAME_HEADINGS)
            )
        return is_model(path)
    return False


def _matrices(path: Path) -> binary.Arrays:
    arrays = _LISTERS[path.suffix.lower()](path)
    matrices = {key: array for key, array in arrays.items() if len(array.axes) == 2}
    for key, array in matrices.items():
        if min(array.shape) < 1:
            raise InputError(
                f"{path} holds no values: {quoted(key or path.stem)} has the shape {array.shape}."
            )
    if not matrices:
        found = (
            ", ".join(quoted(array.stored_shape) for array in list(arrays.values())[:3])
            or "no array of real numbers"
        )
        raise InputError(f"{path} must hold an array of the shape (rows, width), but has {found}.")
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
