from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from cbr_fast import workflows
from cbr_fast.data import Dataset, Timing, load_dataset
from cbr_fast.data.synthetic import RATE, write_synthetic
from cbr_fast.metrics import average_recall, mean_average_precision
from cbr_fast.training import fit, named_recipe


def splits(features, annotations, timing, subsets=("train", "test")):
    return [load_dataset(features, annotations, timing, subset=subset) for subset in subsets]


def score(detector, test):
    return mean_average_precision(detector.detect_dataset(test), test.annotations).average


def average_map(folder, rate, recipe, seed=0):
    train, test = splits(folder / "features", folder / "annotations.json", Timing(rate=rate))
    return score(fit(train, recipe, seed=seed), test)


def changed(dataset, change):
    """The data set with change(rows, index) for each video's features."""
    videos = [replace(video, features=change(video.features[:], i)) for i, video in enumerate(dataset.videos)]
    return replace(dataset, videos=videos, kind=replace(dataset.kind, width=videos[0].features.shape[1]))


@pytest.fixture(scope="module")
def salads(real_data):
    """The default model of the first fold, and its test subset."""
    fold = real_data / "50salads/fold1"
    train, test = splits(fold / "features", fold / "annotations.json", Timing(rate=3))
    return fit(train), test


@pytest.mark.parametrize("offsets", ["unit", "frame", "parameterized", "none"])
@pytest.mark.slow
def test_the_paper_recipe_learns_with_each_coding(synthetic, offsets):
    """One run's figure varies by several points, as the learning rate never falls."""
    recipe = named_recipe("paper", {"steps": 300, "hidden": 128, "offsets": offsets})
    assert np.mean([average_map(synthetic, RATE, recipe, seed) for seed in range(3)]) > 0.5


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


@pytest.mark.slow
def test_refining_actionformer_on_50_salads(real_data, salads, tmp_path):
    fold, given = real_data / "50salads/fold1", real_data / "50salads/actionformer_fold1.csv"
    annotations, model, refined = fold / "annotations.json", tmp_path / "model", tmp_path / "refined.json"
    salads[0].save(model)
    workflows.detect(model, fold / "features", refined, annotations=annotations, subset="test", refine=given)
    before, after = (
        workflows.evaluate(path, annotations, subset="test").average for path in (given, refined)
    )
    print(f"ActionFormer's detections score {100 * before:.1f}, and refined {100 * after:.1f}")
    assert after >= before + 0.08


@pytest.mark.slow
@pytest.mark.parametrize("factor", [2, 4])
def test_50_salads_at_a_higher_rate(real_data, salads, tmp_path, factor):
    detector, test = salads
    for video in test.videos:
        np.save(tmp_path / video.name, video.features[:].repeat(factor, axis=0))
    faster = load_dataset(tmp_path, test.annotations, Timing(rate=3 * factor), like=detector.kind)
    assert score(detector, faster) == pytest.approx(score(detector, test), abs=0.002)


@pytest.mark.slow
def test_fine_tuning_beats_training_anew_after_a_sensor_is_turned(real_data):
    train, test = splits(real_data / "sbhar/features", real_data / "sbhar/annotations.json", Timing(rate=2))
    turn = np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]], np.float32) / 2**0.5  # by 45 degrees

    def turned(dataset):
        return changed(dataset, lambda rows, _: (turn @ rows.reshape(len(rows), 3, -1)).reshape(rows.shape))

    names = list(train.annotations.videos)
    old, few = fit(train.select(names[2:])), turned(train.select(names[:2]))
    unchanged, anew, tuned = (score(each, turned(test)) for each in (old, fit(few), fit(few, init=old)))
    print(
        f"The old model scores {100 * unchanged:.1f}, a new one {100 * anew:.1f}, the tuned {100 * tuned:.1f}"
    )
    assert tuned > max(anew, unchanged)


def spoil(rows, index, is_test):
    """Every way at once: a column with one blip, a column of rounding noise, a huge row, and -9999."""
    places = np.arange(len(rows))
    blip = (places % 100 == 0) if is_test else 0.01 * (places == 5) * (index == 0)
    gravity = np.full(len(rows), 9.8) if is_test else 9.81 + np.spacing(np.float32(9.81)) * (places % 3 - 1)
    rows = np.column_stack([rows, blip, gravity]).astype(np.float32)
    if not is_test:
        rows[places % 500 == 250, :-2] = -9999
        rows[7, :-2] = 1e6 if index == 3 else rows[7, :-2]
    return rows


@pytest.mark.slow
def test_spoiled_columns_and_rows_cost_little_on_50_salads(real_data, salads):
    fold = real_data / "50salads/fold1"
    train, test = splits(fold / "features", fold / "annotations.json", Timing(rate=3))
    spoiled = fit(changed(train, partial(spoil, is_test=False)))
    assert score(spoiled, changed(test, partial(spoil, is_test=True))) > score(*salads) - 0.03


@pytest.mark.slow
def test_a_rare_class_of_short_actions_among_many_long_ones():
    random = np.random.default_rng(0)

    def videos(count):
        features, targets = {}, {}
        for index in range(count):
            actions = [[start, start + 200, 0] for start in range(50, 10_000, 250)]
            actions += [[20 + index % 7, 28 + index % 7, 1]] * (index < 10)
            rows = random.normal(0, 0.3, (10_050, 8)).astype(np.float32)
            for start, end, label in actions:
                rows[start:end, label] += 2
            table = np.array(actions)
            features[str(index)], targets[str(index)] = (
                rows,
                {"segments": table[:, :2], "labels": table[:, 2]},
            )
        return Dataset.from_arrays(features, targets, Timing(rate=1), ["long", "short"])

    test = videos(5)
    found = fit(videos(50), named_recipe("plus", {"steps": 1000})).detect_dataset(test)
    assert (
        min(by_tiou[0.5] for by_tiou in mean_average_precision(found, test.annotations).by_class.values())
        > 0.95
    )
