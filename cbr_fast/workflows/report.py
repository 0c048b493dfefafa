"""Write the HTML report of a results file."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from cbr_fast.data import Annotations, read_annotations, read_results
from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.names import pair_videos
from cbr_fast.errors import InputError
from cbr_fast.report.content import scored_content, unscored_content
from cbr_fast.report.page import render_page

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
    annotations: str | Path | None = None,
    subset: str | None = None,
    videos: str | Path | None = None,
    protocol: str = "activitynet",
    proposals: bool = False,
    fps: float | None = None,
) -> Report:
    """Writes one HTML file that needs no network. Files in the folder ``videos`` are linked, not copied."""
    results, out = Path(results), Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so --out must end in .html; got {out}.")
    if annotations is not None:
        truth = read_annotations(Path(annotations), subset, fps=fps, whole_frames=True)
        content = scored_content(read_results(results, truth), truth, protocol, proposals)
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
    return Report(out, len(content["videos"]), len(content["detections"]["score"]))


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
