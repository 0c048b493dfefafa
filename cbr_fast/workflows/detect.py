"""Find actions in feature files or videos."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from cbr_fast.data import (
    Annotations,
    Layout,
    Recording,
    Results,
    Timing,
    as_paths,
    is_for_people,
    read_annotations,
    write_results,
    write_summary,
)
from cbr_fast.data.annotations.export import is_for_tool
from cbr_fast.data.messages import Problems, quoted
from cbr_fast.data.paths import Paths
from cbr_fast.detection import Detector, compact, to_results
from cbr_fast.detection.events import UNFITTED
from cbr_fast.detection.given import given_candidates
from cbr_fast.errors import InputError
from cbr_fast.model.candidates import Candidates
from cbr_fast.workflows.detect_inputs import Input, find_inputs
from cbr_fast.workflows.media import find_media
from cbr_fast.workflows.outputs import check_output, check_video_outputs
from cbr_fast.workflows.ranks import is_first_rank, share_among_ranks
from cbr_fast.workflows.refining import Given, read_given

logger = logging.getLogger(__name__)


def detect(
    model: str | Path,
    inputs: Paths,
    out: str | Path | None = None,
    *,
    annotations: Paths | None = None,
    subset: str | None = None,
    timing: Timing | None = None,
    fps: float | None = None,
    proposals: bool = False,
    refine: str | Path | None = None,
    show: float | None = None,
    all_candidates: bool = False,
    summary: str | Path | None = None,
    videos: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | torch.device | None = None,
    layout: Layout | None = None,
    module: torch.nn.Module | None = None,
    overwrite: bool = False,
) -> Results | None:
    """Returns every candidate, with the events marked, and writes ``out``. Under torchrun, only rank 0 does.

    An input that cannot be read does not stop the others: they are written, and then it is raised.

    Args:
        inputs: feature files, videos, or folders of them.
        out: tables, subtitles and labelling tools get the events; JSON and THUMOS-14's text every candidate.
        annotations: only picks the videos, and supplies their frame rates and durations.
        timing: how rows were cut from the videos; by default as for the model.
        proposals: give class-blind segments, with no score threshold and no events.
        refine: another detector's results, whose segments take the place of the sliding windows.
        show: the least score of an event, in place of the model's own threshold.
        all_candidates: tables and subtitles get every candidate too.
        summary: a table to write, of the events' counts and durations by video and class.
        videos: a folder of the videos, which ELAN and Label Studio are to show if the inputs are features.
        settings: changes to the cascade steps and thresholds.
        module: the encoder, if the model was trained on features from your own.
        overwrite: replace ``out`` and ``summary`` even if they are other kinds of file.
    """
    paths = as_paths(inputs)
    if subset is not None and annotations is None:
        raise InputError("--subset picks videos from the annotations, so it needs --annotations.")
    if proposals and (refine or summary):
        raise InputError(
            "--refine and --summary work on classes and events, so they cannot go with --proposals."
        )
    if videos is not None and not Path(videos).exists():
        raise InputError(f"There is no folder of videos {videos}.")
    read = [model, annotations, refine, *paths]
    if out is not None:
        check_output(out, "results", [*read, summary], overwrite)
    if summary is not None:
        check_output(summary, "summary", [*read, out], overwrite)
    detector = Detector.load(model, device).with_settings(**(settings or {}))
    if show is not None:
        detector = detector.with_threshold(show)
    elif detector.event_rule is None and not proposals:
        logger.warning(
            "%s has no fitted threshold, so its events are the candidates that score %g or more, and their "
            "number may be far off. Train it again to fit one, or choose one with --show.",
            model,
            UNFITTED.threshold,
        )

    truth = None if annotations is None else read_annotations(annotations, subset, fps=fps, timing=timing)
    problems = Problems()
    sources = find_inputs(paths, detector.kind, detector.device, truth, timing, fps, layout, module, problems)
    names = [source.name for source in sources]
    if out is not None:
        check_video_outputs(out, names, read, overwrite)
    given = None if refine is None else read_given(refine, names, detector, truth)
    outcomes = share_among_ranks(partial(_detect_each, detector, given, proposals), sources)
    if outcomes is None:
        return None

    found = {}
    for name, outcome in zip(names, outcomes, strict=True):
        if isinstance(outcome, bytes):
            found[name] = outcome
        else:
            problems.add(outcome)
    if not found:
        raise problems.error()
    results = to_results(found, detector.classes, proposals)
    if out is not None:
        numbering = truth or Annotations({}, detector.classes, detector.class_ids)
        media = find_media(names, as_paths(videos or paths)) if is_for_tool(out) else None
        write_results(out, rows_for(results, out, show, all_candidates), numbering, media)
    if summary is not None:
        write_summary(summary, results)
    if problems:
        where = f" The other videos' results are in {out}." if out else ""
        raise IncompleteResults(f"{problems.error()}{where}", results)
    return results


def rows_for(results: Results, out: str | Path | None, show: float | None, all_candidates: bool) -> Results:
    """The rows that go to ``out``, or to the terminal if that is None."""
    if all_candidates or (out is not None and not is_for_people(out)):
        return results
    if results.is_event is not None:
        return results.events()
    # Proposals are for programs, so tables get them all. A screen has room only for the likely ones.
    is_on_screen = out is None or Path(out).suffix.lower() == ".vtt" or is_for_tool(out)
    return results.scoring_at_least(UNFITTED.threshold if show is None else show) if is_on_screen else results


class IncompleteResults(InputError):
    """Some inputs could not be used; ``results`` holds the others."""

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results


def _detect_each(
    detector: Detector, given: Mapping[str, Given] | None, proposals: bool, sources: list[Input]
) -> list[bytes | str]:
    """For each source, its compact detections or why there are none."""
    failures: dict[str, str] = {}

    def readable() -> Iterator[tuple[Recording, Candidates | None]]:
        quiet = None if is_first_rank() else True
        for name, read in tqdm(sources, "detecting", unit="video", leave=False, disable=quiet):
            try:
                video, segments = read(), None
                if given:
                    segments = given_candidates(detector.model, detector.classes, video, *given[name])
            except InputError as error:
                failures[name] = f"Video {quoted(name)}: {error}" if given else str(error)
            else:
                yield video, segments

    outcomes = detector.outcomes(readable(), proposals)
    found = iter([str(each) if isinstance(each, InputError) else compact(each) for each in outcomes])
    return [failures.get(source.name) or next(found) for source in sources]
