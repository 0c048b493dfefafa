"""Write the HTML report of a results file."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from cbr_fast.data import Annotations, read_results
from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.names import pair_videos
from cbr_fast.data.paths import Paths
from cbr_fast.errors import InputError
from cbr_fast.report.content import scored_content, unscored_content
from cbr_fast.report.page import render_page
from cbr_fast.workflows.outputs import check_output
from cbr_fast.workflows.truth import read_for_scoring

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    path: Path
    video_count: int
    detection_count: int


def report(
    results: str | Path,
    out: str | Path,
    *,
    annotations: Paths | None = None,
    subset: str | None = None,
    videos: str | Path | None = None,
    protocol: str = "activitynet",
    proposals: bool = False,
    fps: float | None = None,
    overwrite: bool = False,
) -> Report:
    """Writes one HTML file that needs no network.

    Args:
        subset: by default the one that holds the results' videos; "all" pools the subsets.
        videos: a folder, whose files are linked, not copied.
        overwrite: replace ``out`` even if it is not an earlier report.
    """
    results, out = Path(results), Path(out)
    check_output(out, "report", [results, annotations], overwrite)
    if annotations is not None:
        [found], truth = read_for_scoring([results], annotations, subset, fps)
        content = scored_content(found, truth, protocol, proposals)
    elif subset is not None:
        raise InputError("--subset picks videos from the annotations, so it needs --annotations.")
    else:
        content = unscored_content(read_results(results))
    if videos is not None:
        links = _video_links([video["name"] for video in content["videos"]], Path(videos), out)
        for video in content["videos"]:
            video["source"] = links.get(video["name"])
    with atomic_path(out) as scratch:
        # The page's policy holds a hash of its script, so every byte must be written as it is.
        scratch.write_bytes(render_page(content | {"title": results.name}).encode())
    return Report(out, len(content["videos"]), content["candidateCount"])


def _video_links(names: list[str], folder: Path, page: Path) -> dict[str, str]:
    """Relative URLs, so that the page can move together with its videos."""
    from cbr_fast.video import find_videos  # loads torch, which a report without videos does not need

    by_stem = {path.stem: path for path in find_videos([folder])}
    stems = pair_videos(names, Annotations({}, (), other_videos=frozenset(by_stem)))
    files = {name: by_stem[stem] for name, stem in stems.items()}
    missing = [name for name in names if name not in files]
    if missing and len(missing) == len(names):
        raise InputError(f"No video in {folder} is named as in the results, such as '{missing[0]}.mp4'.")
    if missing:
        logger.warning(
            "%s has no file for %d of %d videos, such as '%s'.", folder, len(missing), len(names), missing[0]
        )
    return {
        name: quote(os.fsencode(Path(os.path.relpath(path, page.parent)).as_posix()))
        for name, path in files.items()
    }
