"""``cbr demo``."""

import argparse

from cbr_fast.cli.evaluate import format_precision
from cbr_fast.cli.options import add_device_argument
from cbr_fast.workflows.demo import demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="cbr-demo", metavar="DIR", help="default: %(default)s")
    add_device_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    result = demo(arguments.out, arguments.device)
    print(format_precision(result.score))
    print(f"The data is synthetic. The model is {result.model}; open {result.report} to see its detections.")
