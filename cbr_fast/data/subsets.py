"""Subsets of the annotations: which field marks them, and which one is used."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace

from cbr_fast.data.messages import counted, quoted, some, some_names
from cbr_fast.data.records import Annotations
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

TRAINING = ("train", "training")
SUBSET_WORDS = frozenset({*TRAINING, "val", "valid", "validation", "dev", "eval", "test", "testing"})
_SUBSET_FIELDS = ("subset", "split", "set", "partition", "fold")


def subset_field(fields: Mapping[str, Collection[str]]) -> str | None:
    """The field that holds only words such as train and test, or else has a name such as partition."""
    by_value = [name for name, values in fields.items() if {v.casefold() for v in values} <= SUBSET_WORDS]
    by_name = [name for word in _SUBSET_FIELDS for name in fields if name.casefold() == word]
    if len(by_value) > 1:
        raise InputError(
            f"Each of {some_names(by_value)} could be the subset. Rename the right one 'subset'."
        )
    return next(iter(by_value + by_name), None)


def subset_names(annotations: Annotations) -> list[str]:
    subsets = (video.subset for video in annotations.videos.values())
    return sorted({subset.casefold(): subset for subset in subsets if subset is not None}.values())


def select_videos(annotations: Annotations, names: Collection[str]) -> Annotations:
    chosen = {name: annotations.videos[name] for name in names}
    others = annotations.other_videos | (annotations.videos.keys() - chosen)
    return replace(annotations, videos=chosen, other_videos=frozenset(others))


def select_subset(annotations: Annotations, name: str) -> Annotations:
    """The videos of one subset, in any letter case, or "all". ``classes`` still covers every video."""
    present = subset_names(annotations)
    named = {subset.casefold() for subset in present}
    if name.casefold() == "all" and "all" not in named:
        return annotations
    if not present:
        logger.warning("The annotated set has no subsets, so all of it is used.")
        return annotations
    subsets = _subset_of_each_video(annotations)
    if name.casefold() not in subsets.values():
        raise InputError(f"The annotated set has no subset {quoted(name)}; it has {some_names(present, 20)}.")
    if unplaced := [video for video, subset in subsets.items() if not subset]:
        logger.warning("Left out, as they are in no subset: %s.", some_names(unplaced))
    return select_videos(
        annotations, [video for video, subset in subsets.items() if subset == name.casefold()]
    )


def _subset_of_each_video(annotations: Annotations) -> dict[str, str]:
    """In lower case, or "" for none. Where only the held-out videos are marked, the others are "train"."""
    subsets = {name: (video.subset or "").casefold() for name, video in annotations.videos.items()}
    unmarked = "" if any(subset in TRAINING for subset in subsets.values()) else "train"
    return {name: subset or unmarked for name, subset in subsets.items()}


def subset_holding(annotations: Annotations, scored: Collection[str]) -> Annotations:
    """What to score when no subset is asked for: the one that holds these videos. Subsets are never pooled.

    The whole subset counts, as a table of results cannot name the videos in which nothing was found.
    """
    subsets = _subset_of_each_video(annotations)
    if len(set(subsets.values())) == 1:
        return annotations
    holding = sorted({subsets[name] for name in scored or subsets})
    described = [f"the subset {quoted(subset)}" if subset else "no subset" for subset in holding]
    if len(holding) > 1:
        cause = "The results have videos" if scored else "The results name no video, and there are videos"
        raise InputError(
            f"{cause} in {some(described, 20, ' and in ')}. "
            'Choose one with `subset`, or pool them with `subset="all"`.'
        )
    chosen = [name for name, subset in subsets.items() if subset in holding]
    logger.info("The results lie in %s, so that is scored: %s.", described[0], counted(len(chosen), "video"))
    return select_videos(annotations, chosen)


def training_subset(annotations: Annotations) -> Annotations:
    """What to train on when no subset is asked for. Held-out videos are trained on only on request."""
    present = subset_names(annotations)
    unmarked = any(video.subset is None for video in annotations.videos.values())
    if len(present) + unmarked < 2:
        return annotations
    named = [name for name in present if name.casefold() in TRAINING]
    if not named and not unmarked:
        raise InputError(
            f"The annotations have the subsets {some_names(present)}. Pick the one to train on "
            'with `subset`, or give `subset="all"`.'
        )
    chosen = min(named, key=len, default="train")
    logger.info("Training on the subset %s; `subset` picks another.", quoted(chosen))
    return select_subset(annotations, chosen)
