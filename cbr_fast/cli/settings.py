"""The options that choose a recipe and change its settings."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cbr_fast.cli.options import add_device_argument
from cbr_fast.data.settings import read_settings
from cbr_fast.errors import InputError
from cbr_fast.model import DEFAULT_RECIPE, RECIPES
from cbr_fast.model.settings import SETTING_TYPES


def add_settings_arguments(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    group = parser.add_argument_group("settings", f"The names are: {', '.join(names)}.")
    group.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    group.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="one setting; may be repeated"
    )


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", choices=RECIPES, help=f"default: {DEFAULT_RECIPE}")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    add_device_argument(parser)
    add_settings_arguments(parser, SETTING_TYPES)


def settings_from(arguments: argparse.Namespace) -> dict[str, Any]:
    settings, config = read_settings(arguments.config, arguments.set), arguments.config
    outputs = (vars(arguments).get(name) for name in ("out", "summary"))
    if config and any(out and Path(out).exists() and config.samefile(out) for out in outputs):
        raise InputError(f"Cannot write {config}: it is an input. Give another name.")
    return settings


def recipe_and_settings(arguments: argparse.Namespace) -> tuple[str | None, dict[str, Any]]:
    settings = settings_from(arguments)
    in_settings = settings.pop("recipe", None)
    return arguments.recipe or (None if in_settings is None else str(in_settings)), settings
