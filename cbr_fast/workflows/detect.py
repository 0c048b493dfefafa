"""Find actions in feature files or videos."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from cbr_fast.data import (
    Annotations,
    Layout,
    Results,
    Timing,
    read_annotations,
    write_results,
)
from cbr_fast.data.messages import Problems
from cbr_fast.errors import InputError
from cbr_fast.model import Detections, Detector, Video
from cbr_fast.model.results import to_results
from cbr_fast.workflows.detect_inputs import Input, find_inputs
from cbr_fast.workflows.outputs import check_output, check_video_outputs
from cbr_fast.workflows.ranks import is_first_rank, share_among_ranks

CONFIDENT = 0.4


def detect(
    model: str | Path,
    inputs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    annotations: str | Path | None = None,
    subset: str | None = None,
    timing: Timing | None = None,
    fps: float | None = None,
    proposals: bool = False,
    show: float = CONFIDENT,
    settings: Mapping[str, Any] | None = None,
    device: str | torch.device | None = None,
    layout: Layout | None = None,
    module: torch.nn.Module | None = None,
) -> Results | None:
    """Returns the detections, and writes them to ``out`` if given. Under torchrun, only rank 0 does.

    An input that cannot be read does not stop the others: they are written, and then it is raised.

    Args:
        inputs: feature files, videos, or folders of them.
        annotations: only picks the videos, and supplies their frame rates and durations.
        timing: how rows were cut from the videos; by default as for the model.
        show: the least score of a WebVTT cue. Files that are for scoring get every detection.
        settings: changes to the cascade steps and thresholds.
        module: the encoder, if the model was trained on features from your own.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else list(map(Path, inputs))
    if subset is not None and annotations is None:
        raise InputError("--subset picks videos from the annotations, so it needs --annotations.")
    if out is not None:
        check_output(out, "results", [model, annotations, *paths])
    detector = Detector.load(model, device).with_settings(**(settings or {}))
    truth = (
        None
        if annotations is None
        else read_annotations(annotations, subset, fps=fps or (timing.fps if timing else None))
    )
    problems = Problems()
    sources = find_inputs(paths, detector, truth, timing, fps, layout, module, problems)
    if out is not None:
        check_video_outputs(out, [source.name for source in sources], [model, annotations, *paths])

    outcomes = share_among_ranks(lambda share: _detect_each(detector, share, proposals), sources)
    if outcomes is None:
        return None
    found = {source.name: o for source, o in zip(sources, outcomes, strict=True) if isinstance(o, Detections)}
    for outcome in outcomes:
        if isinstance(outcome, str):
            problems.add(outcome)
    if not found:
        raise problems.error()
    results = to_results(found, detector, proposals)
    if out is not None:
        saved = rows_to_save(results, out, show)
        write_results(out, saved, truth or Annotations({}, detector.classes, detector.class_ids))
    if problems:
        where = f" The other videos' results are in {out}." if out else ""
        raise IncompleteResults(f"{problems.error()}{where}", results)
    return results


def rows_to_save(results: Results, out: str | Path, show: float) -> Results:
    """Subtitles get the confident detections, and files that are for scoring get all."""
    return results.scoring_at_least(show) if Path(out).suffix.lower() == ".vtt" else results


class IncompleteResults(InputError):
    """Some inputs could not be used; ``results`` holds the others."""

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results


def _detect_each(detector: Detector, sources: list[Input], proposals: bool) -> list[Detections | str]:
    """For each source, its detections or why there are none."""
    failures: dict[int, str] = {}

    def readable() -> Iterator[Video]:
        for index, source in enumerate(
            tqdm(sources, "detecting", unit="video", leave=False, disable=None if is_first_rank() else True)
        ):
            try:
                yield source.read()
            except InputError as error:
                failures[index] = str(error)

    found = iter(list(detector.detect_many(readable(), proposals=proposals)))
    return [failures.get(index) or next(found) for index in range(len(sources))]
