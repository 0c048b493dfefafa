"""``cbr info``."""

import argparse

from cbr_fast.workflows.info import info


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> None:
    for name, value in info().items():
        print(f"{name + ':':<14}{value}")
