"""``cbr train``."""

import argparse

from cbr_fast.cli.options import add_dataset_arguments, add_overwrite_argument, annotations_from, timing_from
from cbr_fast.cli.settings import add_training_arguments, recipe_and_settings
from cbr_fast.workflows.train import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    add = parser.add_argument
    add("--out", required=True, metavar="MODEL", help="the model file; the same command resumes a run")
    add("--init", metavar="MODEL", help="fine-tune this model, on its own classes or on new ones")
    add("--val-subset", metavar="NAME", help="a subset to score as training goes")
    add("--proposals", action="store_true", help="merge all classes into one")
    add_overwrite_argument(parser)
    add_training_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    recipe, settings = recipe_and_settings(arguments)
    train(
        arguments.features,
        annotations_from(arguments),
        arguments.out,
        timing_from(arguments),
        subset=arguments.subset,
        val_subset=arguments.val_subset,
        recipe=recipe,
        settings=settings,
        init=arguments.init,
        proposals=arguments.proposals,
        seed=arguments.seed,
        device=arguments.device,
        layout=arguments.layout,
        fps=arguments.fps,
        overwrite=arguments.overwrite,
    )
    print(f"Wrote {arguments.out}.")
