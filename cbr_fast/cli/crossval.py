"""``cbr crossval``."""

import argparse
import json

from cbr_fast.cli.options import add_dataset_arguments, add_overwrite_argument, annotations_from, timing_from
from cbr_fast.cli.settings import add_training_arguments, recipe_and_settings
from cbr_fast.cli.table import format_table
from cbr_fast.model import DEFAULT_RECIPE
from cbr_fast.workflows.crossval import DEFAULT_FOLDS, CrossValidation, crossval


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    add = parser.add_argument
    add("--folds", type=int, metavar="N", help=f"default: {DEFAULT_FOLDS}, or one a group if there are fewer")
    add("--group", metavar="COLUMN", help="keep together the videos that share this, such as subject")
    add("--out", metavar="RESULTS", help="write the held-out results, for cbr evaluate and cbr report")
    add("--json", action="store_true", help="print JSON with fractions, not a table in percent")
    add_overwrite_argument(parser)
    add_training_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    recipe, settings = recipe_and_settings(arguments)
    outcome = crossval(
        arguments.features,
        annotations_from(arguments),
        timing_from(arguments),
        folds=arguments.folds,
        group=arguments.group,
        out=arguments.out,
        subset=arguments.subset,
        recipe=recipe or DEFAULT_RECIPE,
        settings=settings,
        seed=arguments.seed,
        device=arguments.device,
        layout=arguments.layout,
        fps=arguments.fps,
        overwrite=arguments.overwrite,
    )
    print(_as_json(outcome) if arguments.json else _as_table(outcome))


def _as_json(outcome: CrossValidation) -> str:
    folds = [{"videos": fold.held_out, **fold.figures} for fold in outcome.folds]
    summaries = {"mean": outcome.mean, "deviation": outcome.deviation, "pooled": outcome.pooled}
    return json.dumps({"folds": folds, **summaries}, indent=2)


def _as_table(outcome: CrossValidation) -> str:
    lines = [(number, len(fold.held_out), fold.figures) for number, fold in enumerate(outcome.folds, 1)]
    summaries = [
        ("mean", "", outcome.mean),
        ("deviation", "", outcome.deviation),
        ("pooled", len(outcome.results.video_names), outcome.pooled),
    ]
    rows = [
        [name, videos, *(f"{100 * value:.1f}" for value in figures.values())]
        for name, videos, figures in (*lines, *summaries)
    ]
    table = format_table(["fold", "videos", "average mAP", "precision", "recall", "F1", "count error"], rows)
    return f"Held-out figures in percent: mAP over tIoU 0.3 to 0.7, and events at tIoU 0.5\n{table}"
