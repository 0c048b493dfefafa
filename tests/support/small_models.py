"""Small untrained detectors whose random weights move windows a long way."""

import torch

from cbr_fast.data import Timing
from cbr_fast.model import Detector
from cbr_fast.model.network import Network
from cbr_fast.training import named_recipe

SMALL = {
    "hidden": 16,
    "merge_rows": 1,
    "frames_per_unit": 16,
    "windows": [[2, 1], [5, 2], [12, 3]],
    "steps": 1,
}


def random_detector(recipe="plus", timing=None, width=6, **settings):
    recipe = named_recipe(recipe, SMALL | {"stem_width": 8 if recipe == "plus" else 0} | settings)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Network(width, 3, recipe, proposals_only=False).requires_grad_(False).eval()
        for branch in network.branches().values():
            branch.stage.head.weight *= 4 if recipe.offsets != "frame" else 60
            if branch.stage.length_weight is not None:
                branch.stage.length_weight.normal_(std=0.1)
    return Detector(network, recipe, ("a", "b", "c"), timing or Timing(rate=2))


def random_features(rows, width=6, seed=1):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(seed))
