"""Reading the annotations of a command, and for scoring, the subset that its results lie in."""

from collections.abc import Sequence
from pathlib import Path

from cbr_fast.data import Annotations, Results, Timing, read_annotations, read_results
from cbr_fast.data.names import pair_videos
from cbr_fast.data.subsets import subset_holding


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
            truth = subset_holding(truth, covered)
    return found, truth
