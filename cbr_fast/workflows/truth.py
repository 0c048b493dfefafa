"""Reading results and their annotations, in the subset that the results lie in."""

from collections.abc import Sequence
from pathlib import Path

from cbr_fast.data import Annotations, Results, read_annotations, read_results
from cbr_fast.data.names import pair_videos
from cbr_fast.data.paths import Paths
from cbr_fast.data.subsets import subset_holding


def read_for_scoring(
    results: Sequence[str | Path], annotations: Paths, subset: str | None, fps: float | None
) -> tuple[list[Results], Annotations]:
    """Without ``subset``, takes the one that holds the results' videos. Subsets are never pooled unasked."""
    truth = read_annotations(annotations, subset, fps=fps, whole_frames=True)
    found = [read_results(Path(path), truth) for path in results]
    if subset is None:
        covered = {name for each in found for name in pair_videos(each.video_names, truth).values()}
        if covered or not any(each.video_names for each in found):  # else scoring says that no name fits
            truth = subset_holding(truth, covered)
    return found, truth
