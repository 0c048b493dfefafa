import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from cbr_fast.cli.options import add_annotation_arguments, annotations_from
from cbr_fast.cli.table import format_table, printable
from cbr_fast.metrics import PROTOCOLS, DetectionScore, EventFigures, EventScore
from cbr_fast.workflows.evaluate import Evaluation, ProposalScore, compare_detections, compare_proposals

_EVENT_HEADINGS = ("precision", "recall", "F1", "events", "truths", "count error")


def add_scoring_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """The options that ``evaluate`` and ``report`` share."""
    add_annotation_arguments(parser, "the true actions", required=required)
    parser.add_argument(
        "--subset", metavar="NAME", help="a subset, or 'all' (default: the one with the results' videos)"
    )
    parser.add_argument("--fps", type=float, help="frame rate, for annotations that count frames")
    parser.add_argument(
        "--protocol", choices=PROTOCOLS, default="activitynet", help="rules for mAP (default: %(default)s)"
    )
    parser.add_argument("--proposals", action="store_true", help="score segments whatever their labels")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", metavar="RESULTS", help="from cbr detect; several files are compared"
    )
    add_scoring_arguments(parser, required=True)
    parser.add_argument(
        "--tiou",
        type=float,
        nargs="+",
        metavar="X",
        help="thresholds (default: 0.3 0.4 0.5 0.6 0.7; for proposals 0.5 0.55 ... 1)",
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON with fractions, not a table in percent"
    )


def run(arguments: argparse.Namespace) -> None:
    files, annotations = list(dict.fromkeys(arguments.results)), annotations_from(arguments)
    options = {"subset": arguments.subset, "thresholds": arguments.tiou, "fps": arguments.fps}
    if arguments.proposals:
        recalls = dict(zip(files, compare_proposals(files, annotations, **options), strict=True))
        figures = {file: score.recall for file, score in recalls.items()}
        tables = format_recall(recalls)
    else:
        scores = compare_detections(files, annotations, protocol=arguments.protocol, **options)
        evaluations = dict(zip(files, scores, strict=True))
        figures = {file: _as_json(evaluation) for file, evaluation in evaluations.items()}
        tables = _format_comparison(evaluations) if len(files) > 1 else _format_evaluation(scores[0])
    document = figures if len(arguments.results) > 1 else figures[files[0]]
    print(json.dumps(document, indent=2) if arguments.json else tables)


def format_precision(score: DetectionScore) -> str:
    rows = [*score.by_class.items(), ("mAP", score.by_threshold)]
    return f"Average precision in percent, protocol {score.protocol}\n{_precision_table(rows)}"


def format_events(score: EventScore) -> str:
    table = _event_table("class", [*score.by_class.items(), ("all", score)], score.tiou)
    return table if score.marked else f"{table}\nThe file marks no events, so all its rows are counted."


def format_recall(scores: Mapping[str, ProposalScore]) -> str:
    first = next(iter(scores.values()))
    names = slice(0 if len(scores) > 1 else 1, None)  # one file needs no column for its name
    rows = [[file, *map(_percent, score.recall.values())][names] for file, score in scores.items()]
    table = format_table(["results", *first.recall][names], rows)
    thresholds = ", ".join(f"{threshold:g}" for threshold in first.thresholds)
    return f"Recall in percent, averaged over tIoU {thresholds}\n{table}"


def _format_evaluation(evaluation: Evaluation) -> str:
    return f"{format_precision(evaluation.candidates)}\n\n{format_events(evaluation.events)}"


def _format_comparison(evaluations: Mapping[str, Evaluation]) -> str:
    first = next(iter(evaluations.values()))
    by_class = [
        [name, *(_percent(fmean(each.candidates.by_class[name].values())) for each in evaluations.values())]
        for name in first.candidates.by_class
    ]
    means = [(file, each.candidates.by_threshold) for file, each in evaluations.items()]
    events = [(file, each.events) for file, each in evaluations.items()]
    lines = [
        "Average precision in percent, averaged over tIoU",
        format_table(["class", *evaluations], by_class),
        "",
        f"mAP in percent, protocol {first.candidates.protocol}",
        _precision_table(means),
        "",
        _event_table("results", events, first.events.tiou),
    ]
    if unmarked := [printable(file) for file, each in evaluations.items() if not each.events.marked]:
        lines.append(f"No events are marked in {', '.join(unmarked)}, so all rows there are counted.")
    return "\n".join(lines)


def _precision_table(rows: Sequence[tuple[str, dict[float, float]]]) -> str:
    header = ["tIoU", *(f"{threshold:g}" for threshold in rows[0][1]), "average"]
    cells = [[name, *map(_percent, (*values.values(), fmean(values.values())))] for name, values in rows]
    return format_table(header, cells)


def _event_table(heading: str, rows: Sequence[tuple[str, EventFigures]], tiou: float) -> str:
    cells = [
        [
            name,
            *map(_percent, (figures.precision, figures.recall, figures.f1)),
            figures.events,
            figures.truths,
            "-" if figures.count_error is None else f"{figures.count_error:+.0%}",
        ]
        for name, figures in rows
    ]
    table = format_table([heading, *_EVENT_HEADINGS], cells)
    return f"Events at tIoU {tiou:g}, with precision, recall and F1 in percent\n{table}"


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def _as_json(evaluation: Evaluation) -> dict[str, Any]:
    score = evaluation.candidates
    return {
        "protocol": score.protocol,
        "mAP": score.by_threshold,
        "average_mAP": score.average,
        "AP": score.by_class,
        "detections": score.detection_count,
        "truths": score.truth_count,
        "reversed_detections": score.reversed_count,
        "classes_without_truth": score.classes_without_truth,
        "events": asdict(evaluation.events),
    }
