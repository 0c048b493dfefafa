from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from small_models import random_detector
from torch.testing import assert_close

from cbr_fast import Detector, InputError, Timing
from cbr_fast.data import Dataset
from cbr_fast.ops.sliding_windows import Span
from cbr_fast.training import fit, inherited_recipe

STILL = {"steps": 1, "learning_rate": 1e-9, "windows": [[4, 2]]}


def labelled(*classes, width=6):
    features = {"a": np.random.default_rng(0).standard_normal((60, width))}
    segments = [[index * 5, index * 5 + 4] for index in range(len(classes))]
    return Dataset.from_arrays(features, {"a": {"segments": segments, "labels": classes}}, Timing(rate=2))


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_classes_keep_their_outputs_by_name(recipe, caplog):
    old = random_detector(recipe)
    before = {name: weights.clone() for name, weights in old.model.state_dict().items()}
    new = fit(labelled("0 new", "a", "c", "d"), inherited_recipe(old, STILL), init=old, device="cpu")
    assert (
        new.classes == ("0 new", "a", "c", "d")
        and "drops the classes that these labels lack: 'b'" in caplog.text
    )
    assert_close(old.model.state_dict(), before, atol=0, rtol=0)

    def outputs(detector, name):
        stage, label = detector.model.classifier.stage, detector.classes.index(name)
        all_of_them = stage(torch.ones(1, stage.weight[:, 0].numel()), torch.ones(1, 1))
        logit = stage.logits(all_of_them)[:, label - len(detector.classes)]
        return logit, stage.offsets(all_of_them, torch.tensor([label]))

    for name in "ac":
        assert_close(outputs(new, name), outputs(old, name))


def test_the_same_classes_start_with_the_same_scores():
    old = random_detector().with_settings(windows=STILL["windows"])
    new = fit(labelled("A", "B", "C"), inherited_recipe(old, STILL), init=old, device="cpu")
    inputs = *old.model.scaling(torch.ones(20, 6).cumsum(0).sin(), [20]), [Span(20)], False
    assert_close(new.model.score(*inputs).scores, old.model.score(*inputs).scores)


def test_the_windows_cover_the_old_actions_and_the_new():
    old = random_detector(windows=[[50, 12]])
    windows = fit(labelled("a"), inherited_recipe(old, {"steps": 1}), init=old).recipe.decoding.windows
    assert windows[0] == (8, 2) and windows[-1] == (50, 12)


def test_a_model_of_format_1_can_be_fine_tuned():
    old = Detector.load(Path(__file__).parents[1] / "detection/format_1/plus.safetensors")
    dataset = labelled("jump", "hop", width=4)
    new = fit(replace(dataset, kind=old.kind), inherited_recipe(old, {"steps": 3}), init=old)
    assert new.recipe.architecture == old.recipe.architecture and new.event_rule is not None


def test_what_cannot_be_inherited_is_named():
    old = random_detector()
    with pytest.raises(InputError, match="hidden cannot change in fine-tuning"):
        fit(labelled("a"), inherited_recipe(old, {"hidden": 99}), init=old)
    with pytest.raises(InputError, match="width 6, but these have 5"):
        fit(labelled("a", width=5), init=old)
