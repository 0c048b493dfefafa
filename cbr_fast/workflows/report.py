"""Write the HTML report of a results file."""

import logging
from dataclasses import dataclass
from pathlib import Path

from cbr_fast.data import read_results
from cbr_fast.data.atomic import atomic_path
from cbr_fast.data.paths import Paths, visible_files
from cbr_fast.errors import InputError
from cbr_fast.report.content import scored_content, unscored_content
from cbr_fast.report.links import files_by_name, video_links
from cbr_fast.report.page import render_page
from cbr_fast.workflows.outputs import check_output
from cbr_fast.workflows.truth import read_for_scoring

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """The page that was written, and how many videos and detections its figures count."""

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
            video["sources"] = links.get(video["name"])
    with atomic_path(out) as scratch:
        # The page's policy holds a hash of its script, so every byte must be written as it is.
        scratch.write_bytes(render_page(content | {"title": results.name}).encode())
    return Report(out, len(content["videos"]), content["candidateCount"])


def _video_links(names: list[str], folder: Path, page: Path) -> dict[str, list[str]]:
    if not folder.exists():
        raise InputError(f"{folder} does not exist.")
    files = visible_files(folder) if folder.is_dir() else [folder]
    links = video_links(names, files, page)
    missing = [name for name in names if name not in links]
    if missing and not links and not _holds_any_video(names, files):
        raise InputError(f"No video in {folder} is named as in the results, such as '{missing[0]}.mp4'.")
    if missing:
        which = f"{len(missing)} of {len(names)} videos, such as '{missing[0]}'"
        advice = "Convert other formats to MP4 or WebM, under the same name."
        logger.warning("%s has no file that a browser plays for %s. %s", folder, which, advice)
    return links


def _holds_any_video(names: list[str], files: list[Path]) -> bool:
    from cbr_fast.video import is_video  # loads torch, which takes longer than the rest of a report

    return bool(files_by_name(names, filter(is_video, files)))
