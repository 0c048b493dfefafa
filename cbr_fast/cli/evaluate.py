import argparse
import json
from statistics import fmean
from typing import Any

from cbr_fast.cli.table import format_table
from cbr_fast.metrics import PROTOCOLS, DetectionScore
from cbr_fast.workflows.evaluate import ProposalScore, evaluate


def add_scoring_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """The options that ``evaluate`` and ``report`` share."""
    parser.add_argument("results", metavar="RESULTS", help="detections, as written by cbr detect")
    parser.add_argument("--annotations", metavar="FILE", required=required, help="the true actions")
    parser.add_argument("--subset", metavar="NAME", help="use only this subset of the annotations")
    parser.add_argument("--fps", type=float, help="frame rate, for annotations that count frames")
    parser.add_argument(
        "--protocol", choices=PROTOCOLS, default="activitynet", help="rules for mAP (default: %(default)s)"
    )
    parser.add_argument("--proposals", action="store_true", help="score segments whatever their labels")


def scoring_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("results", "annotations", "subset", "fps", "protocol", "proposals")
    return {name: getattr(arguments, name) for name in names}


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    score = evaluate(**scoring_options(arguments), thresholds=arguments.tiou)
    if isinstance(score, ProposalScore):
        print(json.dumps(score.recall, indent=2) if arguments.json else format_recall(score))
    else:
        print(json.dumps(_as_json(score), indent=2) if arguments.json else format_precision(score))


def format_precision(score: DetectionScore) -> str:
    rows = [
        [name, *(f"{100 * value:.2f}" for value in (*values.values(), fmean(values.values())))]
        for name, values in (*score.by_class.items(), ("mAP", score.by_threshold))
    ]
    table = format_table(["tIoU", *(f"{threshold:g}" for threshold in score.by_threshold), "average"], rows)
    return f"Average precision in percent, protocol {score.protocol}\n{table}"


def format_recall(score: ProposalScore) -> str:
    table = format_table(list(score.recall), [[f"{100 * value:.2f}" for value in score.recall.values()]])
    thresholds = ", ".join(f"{threshold:g}" for threshold in score.thresholds)
    return f"Recall in percent, averaged over tIoU {thresholds}\n{table}"


def _as_json(score: DetectionScore) -> dict[str, object]:
    return {
        "protocol": score.protocol,
        "mAP": score.by_threshold,
        "average_mAP": score.average,
        "AP": score.by_class,
        "detections": score.detection_count,
        "truths": score.truth_count,
        "reversed_detections": score.reversed_count,
        "classes_without_truth": score.classes_without_truth,
    }
