"""Lining up the names of videos and classes between annotations, features and results."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache, partial

from cbr_fast.data.features.sources import FeatureSet, FeatureSource
from cbr_fast.data.messages import counted, some_names
from cbr_fast.data.paths import EXTENSION
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import positions
from cbr_fast.data.text import tidy_label
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

_DECORATION = re.compile(rf"^.*[/\\]|{EXTENSION.pattern}")
_DEEPLABCUT = r"dlc_.*shuffle\d+.*"  # the network's name, which follows the video's


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


@lru_cache(maxsize=1 << 16)
def _video_key(name: str) -> str:
    return re.sub(rf"^(?:v_)+|_(?:rgb|flow)$|{_DEEPLABCUT}", "", _DECORATION.sub("", _plain(name)))


def label_key(label: str) -> str:
    return re.sub(r"[\s_]+", " ", _plain(label))


def pair_names(names: Collection[str], known: Collection[str], key: Callable[[str], str]) -> dict[str, str]:
    """Each name's counterpart: itself, or the only one left on each side with the same key."""
    ours, theirs = set(names), set(known)
    pairs = {name: name for name in ours & theirs}
    leftovers: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name in ours ^ theirs:
        leftovers[key(name)][name in theirs].append(name)
    return pairs | {left[0]: right[0] for left, right in leftovers.values() if len(left) == len(right) == 1}


def pair_videos(names: Collection[str], annotations: Annotations) -> dict[str, str]:
    """The annotations' name for each of ``names`` that has one, in any subset."""
    known = annotations.videos.keys() | annotations.other_videos
    # As many folders count as it takes to tell the annotated videos apart, if the names have them.
    depths = range(max((name.count("/") for name in names), default=0) + 1)
    keys = [partial(_key_with_folders, depth) for depth in depths]
    best = max(keys, key=lambda key: len(set(map(key, known)))) if len(keys) > 1 else _video_key
    return pair_names(names, known, best)


def _key_with_folders(depth: int, name: str) -> str:
    return "/".join([*re.split(r"[/\\]", _plain(name))[-1 - depth : -1], _video_key(name)])


def _nothing_lines_up(what: str, names: Collection[str], known: Collection[str], fix: str) -> InputError:
    return InputError(
        f"None of the {what} ({some_names(names, 3)}) is in the annotations ({some_names(known, 3)}). {fix}"
    )


def _pair_some_videos(source: str, names: Collection[str], annotations: Annotations) -> dict[str, str]:
    pairs = pair_videos(names, annotations)
    if annotations.videos.keys().isdisjoint(pairs.values()):
        fix = "They belong to another subset: check `subset`." if pairs else "Give them the same names."
        raise _nothing_lines_up(f"{source}' videos", names, annotations.videos, fix)
    return pairs


def _note(names: Collection[str], noun: str, remark: str) -> None:
    if names:
        logger.warning("%s %s: %s.", counted(len(names), noun), remark, some_names(names))


def match_videos(
    features: FeatureSet, annotations: Annotations, elsewhere: Collection[str] = ()
) -> dict[str, FeatureSource]:
    """The features of each annotated video that has any, under the annotations' names and in their order.

    ``elsewhere`` are annotated videos that need no features.
    """
    pairs = _pair_some_videos("features", dict.fromkeys([*features.videos, *elsewhere]), annotations)
    found = {annotated: features.videos[name] for name, annotated in pairs.items() if name in features.videos}
    _note(
        [name for name in features.videos if name not in pairs], "video", "with features but no annotations"
    )
    lacking = [name for name in annotations.videos if name not in found and name not in elsewhere]
    _note(lacking, "annotated video", "without features")
    return {name: found[name] for name in annotations.videos if name in found}


def align_results(results: Results, annotations: Annotations, *, labels: bool = True) -> Results:
    """Gives videos and classes the annotations' names where they plainly are the same. No row is dropped.

    With ``labels=False`` classes are left alone, as proposals have none that matter.
    """
    if not len(results.scores):
        logger.warning("The results have no rows.")
    if not results.video_names:
        return results
    pairs = _pair_some_videos("results", results.video_names, annotations)
    names = dict.fromkeys(pairs.get(name, name) for name in results.video_names)
    results = _align_classes(results, annotations.classes) if labels else results
    _note([name for name in names if name not in annotations.videos], "video", "with results but no truth")
    _note([name for name in annotations.videos if name not in names], "annotated video", "without results")
    return replace(results, video_names=tuple(names))


def _align_classes(results: Results, known: tuple[str, ...]) -> Results:
    tidy = [label if label in known else tidy_label(label) for label in results.classes]
    classes = tuple(dict.fromkeys(tidy))
    pairs = pair_names(classes, known, label_key)
    if classes and not pairs:
        fix = "Use the annotations' class names or ids, or `proposals` to ignore classes."
        raise _nothing_lines_up("results' labels", classes, known, fix)
    _note([label for label in classes if label not in pairs], "class", "with results but no truth")
    renamed = tuple(pairs.get(label, label) for label in classes)
    return replace(results, classes=renamed, labels=positions(tidy, classes)[results.labels])
