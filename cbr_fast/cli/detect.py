"""``cbr detect``."""

import argparse

import numpy as np

from cbr_fast.cli.options import (
    add_device_argument,
    add_layout_argument,
    add_settings_arguments,
    add_timing_arguments,
    timing_from,
)
from cbr_fast.cli.table import format_table
from cbr_fast.data import Results
from cbr_fast.data.messages import counted
from cbr_fast.data.settings import read_settings
from cbr_fast.model.recipe import DETECTION_SETTINGS
from cbr_fast.workflows.detect import CONFIDENT, IncompleteResults, detect, rows_to_save


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="from cbr train")
    add("inputs", nargs="+", metavar="INPUT", help="feature files, videos, or folders of them")
    add("--out", metavar="FILE", help=".json, .csv, .tsv, .txt (THUMOS-14) or .vtt; else a table is printed")
    add("--annotations", metavar="FILE", help="only picks the videos, and supplies their fps and durations")
    add("--subset", metavar="NAME", help="use only this subset of the annotations")
    add("--proposals", action="store_true", help="give class-blind segments, with no score threshold")
    add(
        "--show",
        type=float,
        default=CONFIDENT,
        metavar="SCORE",
        help="least score to print, or to put in WebVTT (default: %(default)s)",
    )
    add_device_argument(parser)
    add_layout_argument(parser)
    add_timing_arguments(parser)
    add_settings_arguments(parser, DETECTION_SETTINGS)


def run(arguments: argparse.Namespace) -> None:
    names = (
        "model",
        "inputs",
        "out",
        "annotations",
        "subset",
        "fps",
        "proposals",
        "show",
        "device",
        "layout",
    )
    settings = read_settings(arguments.config, arguments.set)
    if "recipe" in settings:
        settings["name"] = settings.pop("recipe")
    try:
        results = detect(
            **{name: getattr(arguments, name) for name in names},
            timing=timing_from(arguments),
            settings=settings,
        )
    except IncompleteResults as error:
        _print(error.results, arguments)
        raise
    if results is not None:
        _print(results, arguments)


def _print(results: Results, arguments: argparse.Namespace) -> None:
    if arguments.out:
        saved = rows_to_save(results, arguments.out, arguments.show)
        print(
            f"Wrote {counted(len(saved.scores), 'detection')} in {counted(len(saved.video_names), 'video')}."
        )
        return
    order = np.lexsort((results.segments[:, 0], results.videos))
    rows = [
        [
            results.video_names[results.videos[row]],
            *(f"{seconds:.2f}" for seconds in results.segments[row]),
            results.classes[results.labels[row]],
            f"{results.scores[row]:.2f}",
        ]
        for row in order[results.scores[order] >= arguments.show]
    ]
    print(format_table(["video", "start", "end", "label", "score"], rows) if rows else "No actions found.")
    if hidden := len(order) - len(rows):
        print(
            f"{counted(hidden, 'candidate')} scored under {arguments.show:g}: "
            "--show lowers that, and --out saves all."
        )
