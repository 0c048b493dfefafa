import argparse
from dataclasses import astuple

from cbr_fast.cli.options import add_dataset_arguments, annotations_from, timing_from
from cbr_fast.cli.table import format_table, printable
from cbr_fast.data.messages import counted
from cbr_fast.model import DEFAULT_RECIPE, RECIPES
from cbr_fast.workflows.check import DatasetSummary, Spread, check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument(
        "--recipe",
        choices=RECIPES,
        default=DEFAULT_RECIPE,
        help="whose windows to try (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> None:
    summary = check(
        arguments.features,
        annotations_from(arguments),
        timing_from(arguments),
        subset=arguments.subset,
        layout=arguments.layout,
        fps=arguments.fps,
        recipe=arguments.recipe,
    )
    print(_overview(summary), _lengths(summary), _classes(summary), _coverage(summary), sep="\n\n")


def _overview(summary: DatasetSummary) -> str:
    dataset = summary.dataset
    streams = f", streams {printable(' + '.join(dataset.kind.streams))}" if dataset.kind.streams else ""
    return (
        f"{counted(len(dataset.videos), 'video')}, {summary.total_seconds / 60:.1f} minutes; "
        f"{counted(summary.actions, 'action')} of {counted(len(dataset.classes), 'class')}; "
        f"{summary.background:.0%} background\n"
        f"Features of width {dataset.kind.width}, stored as ({', '.join(dataset.kind.layout)}){streams}"
    )


def _lengths(summary: DatasetSummary) -> str:
    spreads = {
        "video, seconds": summary.video_seconds,
        "video, rows": summary.video_rows,
        "action, seconds": summary.action_seconds,
        "action, rows": summary.action_rows,
    }
    rows = [[name, *_cells(spread)] for name, spread in spreads.items()]
    return format_table(["length", "shortest", "median", "longest"], rows)


def _classes(summary: DatasetSummary) -> str:
    rows = [
        [
            name,
            own.actions,
            own.videos,
            *_cells(own.seconds),
            "-" if own.coverage is None else f"{own.coverage:.0%}",
        ]
        for name, own in summary.classes.items()
    ]
    lengths = "shortest (s)", "median (s)", "longest (s)"
    return format_table(["class", "actions", "videos", *lengths, "covered at 0.5"], rows)


def _coverage(summary: DatasetSummary) -> str:
    shares = ", ".join(f"{share:.1%} at tIoU {tiou}" for tiou, share in summary.coverage.items())
    return f"Actions that a sliding window covers: {shares}"


def _cells(spread: Spread | None) -> list[str]:
    return [f"{value:.1f}" for value in astuple(spread)] if spread else ["-"] * 3
