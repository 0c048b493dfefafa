"""``cbr detect``."""

import argparse

import numpy as np

from cbr_fast.cli.options import (
    add_annotation_arguments,
    add_device_argument,
    add_layout_argument,
    add_overwrite_argument,
    add_timing_arguments,
    annotations_from,
    timing_from,
)
from cbr_fast.cli.settings import add_settings_arguments, settings_from
from cbr_fast.cli.table import format_table
from cbr_fast.data import Results
from cbr_fast.data.messages import counted
from cbr_fast.data.results.rows import to_rows
from cbr_fast.model.settings import Decoding
from cbr_fast.workflows.detect import IncompleteResults, detect, rows_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="from cbr train")
    add("inputs", nargs="+", metavar="INPUT", help="feature files, videos, or folders of them")
    add(
        "--out",
        metavar="FILE",
        help=".csv, .tsv, .vtt, .eaf (ELAN) or .label-studio.json for the events; "
        ".json or .txt for every candidate",
    )
    add("--all", action="store_true", help="give every candidate on the terminal, in tables and in subtitles")
    add("--show", type=float, metavar="SCORE", help="the least score of an event (default: the model's)")
    add("--summary", metavar="FILE.csv", help="write the events' counts and durations by video and class")
    add("--refine", metavar="RESULTS", help="pass another detector's segments through the cascade")
    add(
        "--videos",
        metavar="DIR",
        help="the videos for ELAN or Label Studio to show, if the inputs are features",
    )
    add_annotation_arguments(
        parser, "only picks the videos, and supplies their fps and durations", required=False
    )
    add("--subset", metavar="NAME", help="use only this subset of the annotations")
    add("--proposals", action="store_true", help="give class-blind segments, with no score threshold")
    add_overwrite_argument(parser)
    add_device_argument(parser)
    add_layout_argument(parser)
    add_timing_arguments(parser)
    add_settings_arguments(parser, Decoding.__struct_fields__)


def run(arguments: argparse.Namespace) -> None:
    try:
        results = detect(
            arguments.model,
            arguments.inputs,
            arguments.out,
            annotations=annotations_from(arguments),
            subset=arguments.subset,
            timing=timing_from(arguments),
            fps=arguments.fps,
            proposals=arguments.proposals,
            refine=arguments.refine,
            show=arguments.show,
            all_candidates=arguments.all,
            summary=arguments.summary,
            videos=arguments.videos,
            settings=settings_from(arguments),
            device=arguments.device,
            layout=arguments.layout,
            overwrite=arguments.overwrite,
        )
    except IncompleteResults as error:
        _print(error.results, arguments)
        raise
    if results is not None:
        _print(results, arguments)


def _print(results: Results, arguments: argparse.Namespace) -> None:
    chosen = rows_for(results, arguments.out, arguments.show, arguments.all)
    if arguments.out:
        print(f"Wrote {_count(chosen)} in {counted(len(chosen.video_names), 'video')}.")
        return
    with_marks = arguments.all and chosen.is_event is not None
    header = ["video", "start", "end", "label", "score", *["event"] * with_marks]
    rows = [
        [video, f"{start:.2f}", f"{end:.2f}", label, f"{score:.2f}", "yes" if event else "no"][: len(header)]
        for video, start, end, label, score, event in to_rows(_in_order_of_time(chosen))
    ]
    print(format_table(header, rows) if rows else "No actions found.")
    if hidden := len(results.scores) - len(rows):
        print(f"{counted(hidden, 'weaker candidate')} left out: --all lists them, and --show sets the bar.")


def _in_order_of_time(results: Results) -> Results:
    return results.select(np.lexsort((results.segments[:, 0], results.videos)))


def _count(results: Results) -> str:
    if results.is_event is None:
        return counted(len(results.scores), "proposal")
    events = counted(int(results.is_event.sum()), "event")
    return events if results.is_event.all() else f"{events} among {counted(len(results.scores), 'candidate')}"
