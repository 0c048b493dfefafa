import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from small_models import random_detector, random_features
from torch.testing import assert_close

from cbr_fast import Detector, InputError
from cbr_fast.detection import model_file

STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def path(tmp_path):
    random_detector().save(tmp_path / "model")
    return tmp_path / "model"


def test_a_model_opens_as_it_was_saved(path):
    saved, loaded = random_detector(), Detector.load(path, "cpu")
    assert (loaded.recipe, loaded.classes, loaded.timing) == (saved.recipe, saved.classes, saved.timing)
    assert_close(
        *(vars(detector.detect(random_features(30))) for detector in (saved, loaded)), atol=0, rtol=0
    )


@pytest.mark.parametrize("recipe", ["paper", "plus", "merged", "proposals"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_format_1_gives_the_same_detections_for_ever(recipe, saved_again, tmp_path):
    """Never regenerate these files: they stand for the models that users have."""
    detector = Detector.load(STORED / f"{recipe}.safetensors")
    if saved_again:
        detector.save(tmp_path / "model")
        detector = Detector.load(tmp_path / "model")
    found = detector.detect(np.load(STORED / "features.npy"))
    assert detector.event_rule is None and torch.equal(found.is_event, found.scores >= 0.4)
    expected = json.loads((STORED / f"{recipe}.json").read_text())
    assert found.labels.tolist() == expected["labels"]
    assert found.scores.tolist() == pytest.approx(expected["scores"], abs=1e-4)
    np.testing.assert_allclose(found.segments, expected["segments"], atol=1e-3)


def test_truncated_and_foreign_files_are_named(path):
    whole = path.read_bytes()
    for size in (0, 5, 100, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut short"):
            Detector.load(path)
    path.write_bytes(whole[:-4] + b"oops")
    with pytest.raises(InputError, match="damaged"):
        Detector.load(path)
    torch.save({"weight": torch.ones(1)}, path)
    with pytest.raises(InputError, match="not a cbr-fast model"):
        Detector.load(path)
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(InputError, match="did not write"):
        Detector.load(path)
    with pytest.raises(InputError, match="no model file"):
        Detector.load(path.parent)


def test_a_newer_format_asks_for_an_upgrade(path):
    tensors, facts = model_file.read_tensors(path)
    model_file.write_tensors(path, tensors, facts | {"format_version": 3})
    with pytest.raises(InputError, match="newer cbr-fast"):
        Detector.load(path)


def test_hostile_metadata_is_refused_or_works(path):
    tensors, facts = model_file.read_tensors(path)
    choose, refused = random.Random(0), 0
    hostile = [
        None,
        -1,
        0,
        1e9,
        10**30,
        "x",
        [],
        [[]],
        [[1e300, 1]],
        [[1, 1]] * 5000,
        [1] * 10**5,
        {},
        {"a": 1},
        True,
        float("nan"),
    ]
    for _ in range(300):
        changed = json.loads(json.dumps(facts))
        features = changed["features"]
        target = choose.choice([changed, features, features["timing"], *list(changed["recipe"].values())[1:]])
        target[choose.choice(sorted(target))] = choose.choice(hostile)
        model_file.write_tensors(path, tensors, changed)
        try:
            assert Detector.load(path).detect(random_features(9)).segments.isfinite().all()
        except InputError:
            refused += 1
    assert 150 < refused < 300
