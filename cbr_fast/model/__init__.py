"""The trainable module and its parts. Everything here counts rows and units, never seconds."""

from cbr_fast.model.module import CBR
from cbr_fast.model.recipes import DEFAULT_RECIPE, RECIPES, AskedRecipe, named_recipe
from cbr_fast.model.settings import Recipe

__all__ = ["CBR", "DEFAULT_RECIPE", "RECIPES", "AskedRecipe", "Recipe", "named_recipe"]
