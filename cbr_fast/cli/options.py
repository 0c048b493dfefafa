"""Options that several commands share."""

import argparse
import math
import re
from functools import partial
from pathlib import Path
from typing import Any

from cbr_fast.data import AnnotationFiles, Timing
from cbr_fast.data.annotations import COLUMNS, FORMATS, TIME_UNITS
from cbr_fast.errors import InputError


def add_timing_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "time", "how rows were cut from videos; `cbr extract` stores this itself"
    )
    group.add_argument("--rate", type=float, metavar="ROWS", help="rows a second")
    group.add_argument(
        "--stride", type=float, metavar="FRAMES", help="frames between rows, instead of --rate"
    )
    group.add_argument(
        "--window", type=float, metavar="FRAMES", help="frames a row covers (default: the stride)"
    )
    group.add_argument(
        "--fps",
        type=float,
        help="frames a second (default: from the annotations), also of labels that count frames",
    )


def timing_from(arguments: argparse.Namespace) -> Timing | None:
    """None without --rate and --stride. Unless it goes with --stride, --fps is left to the caller."""
    if arguments.fps is not None and not 0 < arguments.fps < math.inf:
        raise InputError(f"--fps must be a positive number, got {arguments.fps}.")
    if arguments.rate is None and arguments.stride is None:
        if arguments.window is not None:
            raise InputError("--window goes with --stride (frames between rows).")
        return None
    fps = None if arguments.stride is None else arguments.fps
    return Timing(arguments.rate, arguments.stride, arguments.window, fps)


def add_layout_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layout",
        type=str.upper,
        choices=("TD", "DT"),
        help="whether time is the first axis of the features or the second (if their shapes do not tell)",
    )


def add_annotation_arguments(parser: argparse.ArgumentParser, purpose: str, *, required: bool) -> None:
    add = parser.add_argument_group("annotations").add_argument
    several = partial(add, nargs="+", action="extend")
    several("--annotations", required=required, metavar="FILE", help=f"files or folders: {purpose}")
    add("--format", choices=sorted(FORMATS), metavar="NAME", help="if the content does not tell: %(choices)s")
    roles = ", ".join(COLUMNS)
    several(
        "--columns", metavar="ROLE=HEADING", help=f"a table's heading, or number from 1, for any of {roles}"
    )
    add("--time-unit", choices=TIME_UNITS, help="of times whose file names no unit (default: seconds)")


def annotations_from(arguments: argparse.Namespace) -> Any:
    """The `AnnotationFiles`, or None where they are optional and none were given."""
    if not arguments.annotations:
        if arguments.format or arguments.columns or arguments.time_unit:
            raise InputError(
                "--format, --columns and --time-unit say how to read --annotations, so they need it."
            )
        return None
    columns = {}
    for pair in (pair for pairs in arguments.columns or () for pair in re.split(r",\s*(?=\w+=)", pairs)):
        role, _, columns[role] = pair.partition("=")
        if not columns[role]:
            raise InputError(f"--columns takes ROLE=HEADING, such as start=onset, got {pair!r}.")
    return AnnotationFiles(arguments.annotations, arguments.format, columns, arguments.time_unit)


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--features",
        type=Path,
        nargs="+",
        required=True,
        metavar="DIR",
        help="folders or files of features; those with the same videos are joined as streams",
    )
    add_annotation_arguments(parser, "the true actions", required=True)
    parser.add_argument("--subset", metavar="NAME", help="use only this subset of the annotations")
    add_layout_argument(parser)
    add_timing_arguments(parser)


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: cuda when present)")


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an output that is another kind of file"
    )
