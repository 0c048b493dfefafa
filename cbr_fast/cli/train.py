"""``cbr train``."""

import argparse
from dataclasses import fields

from cbr_fast.cli.options import (
    add_dataset_arguments,
    add_device_argument,
    add_settings_arguments,
    timing_from,
)
from cbr_fast.data.settings import read_settings
from cbr_fast.model import Recipe
from cbr_fast.training import DEFAULT_RECIPE, RECIPES
from cbr_fast.workflows.train import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    add = parser.add_argument
    add(
        "--out", required=True, metavar="MODEL", help="the model file; the same command resumes a stopped run"
    )
    add("--val-subset", metavar="NAME", help="a subset to score as training goes")
    add("--recipe", choices=RECIPES, help=f"default: {DEFAULT_RECIPE}")
    add("--proposals", action="store_true", help="merge all classes into one")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add_device_argument(parser)
    add_settings_arguments(parser, [field.name for field in fields(Recipe) if field.name != "name"])


def run(arguments: argparse.Namespace) -> None:
    settings = read_settings(arguments.config, arguments.set)
    recipe = settings.pop("recipe", DEFAULT_RECIPE)
    names = ("subset", "val_subset", "proposals", "seed", "device", "layout", "fps")
    train(
        arguments.features,
        arguments.annotations,
        arguments.out,
        timing_from(arguments),
        recipe=arguments.recipe or str(recipe),
        settings=settings,
        **{name: getattr(arguments, name) for name in names},
    )
    print(f"Wrote {arguments.out}.")
