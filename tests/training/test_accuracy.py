import pytest

from cbr_fast.data import Timing, load_dataset
from cbr_fast.data.synthetic import RATE, write_synthetic
from cbr_fast.metrics import average_recall, mean_average_precision
from cbr_fast.training import fit, named_recipe


def splits(features, annotations, timing, subsets=("train", "test")):
    return [load_dataset(features, annotations, timing, subset=subset) for subset in subsets]


def average_map(folder, rate, recipe):
    train, test = splits(folder / "features", folder / "annotations.json", Timing(rate=rate))
    return mean_average_precision(fit(train, recipe).detect_dataset(test), test.annotations).average


@pytest.mark.parametrize("offsets", ["unit", "frame", "parameterized", "none"])
def test_the_paper_recipe_learns_with_each_coding(synthetic, offsets):
    assert (
        average_map(synthetic, RATE, named_recipe("paper", {"steps": 300, "hidden": 128, "offsets": offsets}))
        > 0.5
    )


EXTREMES = {
    "actions of 3 rows": {"action_rows": 3, "noise": 0.5},
    "actions of 3,000 rows": {"action_rows": 3000, "videos": 12, "width": 8},
    "5% background": {"background": 0.05},
    "95% background": {"background": 0.95},
    "2 classes": {"classes": ("a", "b")},
    "200 classes": {"classes": tuple(map(str, range(200))), "actions_a_video": 50, "width": 64},
    "overlapping actions": {"tracks": 2},
    "3 wide": {"width": 3, "noise": 0.5},
    "4,096 wide": {"width": 4096, "noise": 0.25, "videos": 20},
}


@pytest.mark.slow
@pytest.mark.parametrize("case", EXTREMES)
def test_the_default_recipe_works_untuned(tmp_path, case):
    write_synthetic(tmp_path, **EXTREMES[case])
    assert average_map(tmp_path, RATE, named_recipe("plus")) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "least"), [("paper", 0.26), ("plus", 0.67)])
def test_50_salads(real_data, recipe, least):
    scores = [
        average_map(real_data / "50salads" / fold, 3, named_recipe(recipe)) for fold in ("fold1", "fold2")
    ]
    assert sum(scores) / 2 >= least


def test_each_cascade_step_helps_on_thumos(real_data):
    folder = real_data / "thumos14"
    train, test = splits(
        folder / "actionness", folder / "annotations.json", Timing(stride=5), ("validation", "test")
    )
    detector = fit(train, named_recipe("paper"), proposals=True)
    found = [
        detector.with_settings(proposal_steps=steps).detect_dataset(test, proposals=True)
        for steps in (0, 1, 3)
    ]
    none, one, three = (average_recall(results, test.annotations)["AR@F=1"] for results in found)
    assert none < one < three
    assert three >= 0.47
