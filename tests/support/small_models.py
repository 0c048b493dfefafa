"""Small untrained detectors whose random weights move windows a long way."""

import torch

from cbr_fast import CBR, Detector, Timing

SMALL = {"hidden": 16, "merge_rows": 1, "windows": [[2, 1], [5, 2], [12, 3]]}
SMALL_STEM = {"stem_width": 8, "stem_dilations": [1, 3]}


def random_model(recipe="plus", width=6, **settings):
    settings = SMALL | (SMALL_STEM if recipe == "plus" else {}) | settings
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        model = CBR(width, 3, (2, 12), recipe, **settings)
        for branch in model.branches():
            branch.stage.head.weight *= 60 if settings.get("offsets") == "frame" else 4
            if branch.stage.length_weight is not None:
                branch.stage.length_weight.normal_(std=0.1)
    return model


def random_detector(recipe="plus", timing=None, width=6, **settings):
    model = random_model(recipe, width, **settings).requires_grad_(False).eval()
    return Detector(model, ("a", "b", "c"), timing or Timing(rate=2))


def random_features(rows, width=6, seed=1):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(seed))
