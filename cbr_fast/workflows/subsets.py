"""Reading the annotations of a command, and for scoring, the subset that its results lie in."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from cbr_fast.data import Annotations, Results, Timing, read_annotations, read_results
from cbr_fast.data.messages import counted, quoted, some
from cbr_fast.data.names import pair_videos
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


def read_truth(
    annotations: str | Path, timing: Timing | None, fps: float | None, subset: str | None = None
) -> Annotations:
    """For a command that reads features too, whose timing may give the frame rate."""
    return read_annotations(annotations, subset, fps=fps or (timing.fps if timing else None))


def read_for_scoring(
    results: Sequence[str | Path], annotations: str | Path, subset: str | None, fps: float | None
) -> tuple[list[Results], Annotations]:
    """Without ``subset``, takes the one that holds the results' videos. Subsets are never pooled unasked."""
    truth = read_annotations(annotations, subset, fps=fps, whole_frames=True)
    found = [read_results(Path(path), truth) for path in results]
    if subset is None:
        covered = {name for each in found for name in pair_videos(each.video_names, truth).values()}
        if covered or not any(each.video_names for each in found):  # else scoring says that no name fits
            truth = _subset_holding(covered, truth)
    return found, truth


def _subset_holding(covered: Collection[str], annotations: Annotations) -> Annotations:
    """The whole subset counts, as a table of results cannot name the videos in which nothing was found."""
    subsets = _subset_of_each_video(annotations)
    if len(set(subsets.values())) == 1:
        return annotations
    [first, *others] = sorted({subsets[name] for name in covered or subsets})
    if others:
        cause = "The results have videos" if covered else "The results name no video, and there are videos"
        raise InputError(
            f"{cause} in {some([first, *others], 20, ' and in ')}. "
            "Choose one with --subset, or pool them with --subset all."
        )
    chosen = {name: video for name, video in annotations.videos.items() if subsets[name] == first}
    logger.info("The results lie in %s, so that is scored: %s.", first, counted(len(chosen), "video"))
    return replace(annotations, videos=chosen, other_videos=frozenset(subsets.keys() - chosen))


def _subset_of_each_video(annotations: Annotations) -> dict[str, str]:
    """As messages name it. Where only the held-out videos are marked, the others are the training set."""
    subsets = {name: (video.subset or "").casefold() for name, video in annotations.videos.items()}
    unmarked = "the subset 'train'" if {"train", "training"}.isdisjoint(subsets.values()) else "no subset"
    return {name: f"the subset {quoted(subset)}" if subset else unmarked for name, subset in subsets.items()}
