"""Training a detector on a data set: crops, optimisers, checkpoints and the loop."""

from cbr_fast.model import named_recipe
from cbr_fast.training.coverage import window_coverage
from cbr_fast.training.loop import fit
from cbr_fast.training.start import inherited_recipe

__all__ = ["fit", "inherited_recipe", "named_recipe", "window_coverage"]
