"""`batched_nms` against ActionFormer's own, at the settings of its four data sets."""

from typing import NamedTuple

import pytest
import torch

from cbr_fast.compat.actionformer import batched_nms

LEVELS = 6  # of ActionFormer's feature pyramid


class Configuration(NamedTuple):
    units: int
    classes: int
    actions: int
    candidates: int
    kept: int
    sigma: float
    multiclass: bool
    voting: float


CONFIGURATIONS = {
    "THUMOS-14": Configuration(2304, 20, 15, 2000, 200, 0.5, True, 0.7),
    "ActivityNet": Configuration(192, 1, 2, 2000, 100, 0.75, False, 0.9),
    "EPIC-Kitchens": Configuration(2304, 97, 130, 5000, 2000, 0.4, True, 0.75),
    "Ego4D": Configuration(1024, 110, 10, 5000, 2000, 0.9, True, 0.75),
}


def candidates(configuration):
    """As many as the configuration's top-k, on the feature grid: half around true actions, half clutter."""
    torch.manual_seed(0)
    units, classes, actions, count = configuration[:4]
    action = torch.randint(actions, (count,))
    near_action = torch.rand(count) < 0.5
    lengths, centres, labels = (
        torch.where(near_action, draw(actions)[action], draw(count))
        for draw in (
            lambda size: 4 * 2 ** (torch.rand(size) * (LEVELS - 1)),
            lambda size: torch.rand(size) * units,
            lambda size: torch.randint(classes, (size,)),
        )
    )
    reach = lengths[:, None] / 2 * (0.25 * torch.randn(count, 2)).exp()
    segments = centres[:, None] + reach * torch.tensor([-1, 1])
    # Distinct, since the original's order among equal scores is arbitrary.
    scores = torch.logspace(-2.9, -0.05, count)[(torch.rand(count) + 0.5 * near_action).argsort().argsort()]
    return segments, scores, labels


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_batched_nms(actionformer, race, name):
    configuration = CONFIGURATIONS[name]
    given = candidates(configuration)
    options = {
        "iou_threshold": 0.1,
        "min_score": 0.001,
        "max_seg_num": configuration.kept,
        "multiclass": configuration.multiclass,
        "sigma": configuration.sigma,
        "voting_thresh": configuration.voting,
    }

    def ours():
        return batched_nms(*given, **options)

    def original():
        return actionformer.utils.batched_nms(*given, **options)

    torch.testing.assert_close(ours(), original(), rtol=1e-5, atol=0)
    race(f"`batched_nms`, {name} settings", ours, {"ActionFormer": original}, target=10)
