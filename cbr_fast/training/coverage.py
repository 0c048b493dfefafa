"""How well a recipe's sliding windows cover a data set's actions."""

import numpy as np
import torch

from cbr_fast import ops
from cbr_fast.data import Dataset
from cbr_fast.model import AskedRecipe
from cbr_fast.ops.sliding_windows import Span, sliding_windows
from cbr_fast.training.start import task_of


def window_coverage(dataset: Dataset, asked: AskedRecipe) -> np.ndarray:
    """Each action's best tIoU with any window."""
    recipe = asked.fit(task_of(dataset))
    merge_rows, best = recipe.architecture.merge_rows, []
    for video in dataset.videos:
        windows = sliding_windows(recipe.decoding.windows, [Span(video.features.shape[0] / merge_rows)])
        best.append(ops.match(torch.from_numpy(video.segments / merge_rows), windows.bounds)[0])
    return torch.cat(best).numpy()
