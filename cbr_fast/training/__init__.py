"""Recipes, sampling, losses and the training loop."""

from cbr_fast.training.coverage import window_coverage
from cbr_fast.training.loop import fit
from cbr_fast.training.recipes import DEFAULT_RECIPE, RECIPES, named_recipe

__all__ = ["DEFAULT_RECIPE", "RECIPES", "fit", "named_recipe", "window_coverage"]
