"""``cbr info``."""

import argparse

from cbr_fast.cli.table import printable
from cbr_fast.workflows.info import info


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="describe this model, not the installation")


def run(arguments: argparse.Namespace) -> None:
    lines = info(arguments.model)
    width = max(map(len, lines)) + 2
    for heading, text in lines.items():
        print(f"{heading + ':':<{width}}{printable(text)}")
