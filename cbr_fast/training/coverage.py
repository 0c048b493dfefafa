"""How well a recipe's sliding windows cover a data set's actions."""

import numpy as np
import torch

from cbr_fast import ops
from cbr_fast.data import Dataset
from cbr_fast.model.windows import sliding_windows
from cbr_fast.training.recipes import DEFAULT_RECIPE, fit_recipe, named_recipe


def window_coverage(dataset: Dataset, recipe: str = DEFAULT_RECIPE) -> np.ndarray:
    """Each action's best tIoU with any window."""
    fitted = fit_recipe(named_recipe(recipe), dataset)
    assert fitted.windows is not None and fitted.merge_rows is not None
    best = []
    for video in dataset.videos:
        windows, _ = sliding_windows(fitted.windows, [video.features.shape[0] / fitted.merge_rows])
        best.append(ops.match(torch.from_numpy(video.segments / fitted.merge_rows), windows)[0])
    return torch.cat(best).numpy()
