import numpy as np
import pytest
import torch
from small_models import random_detector, random_features
from torch.testing import assert_close

from cbr_fast import Detector, InputError, ops
from cbr_fast.data import read_annotations
from cbr_fast.detection import pieces


@pytest.fixture(scope="module")
def unseen(model, synthetic):
    truth = read_annotations(synthetic / "annotations.json").videos["video_03"]
    return Detector.load(model), np.load(synthetic / "features/video_03.npy"), truth


def test_loose_bounds_move_onto_the_actions(unseen):
    detector, features, truth = unseen
    loose = truth.segments + np.diff(truth.segments) * 0.25
    found = detector.refine(features, loose, truth.labels, np.full(10, 0.8))
    overlaps, nearest = ops.match(found.segments, torch.from_numpy(truth.segments))
    assert len(found) == 10 and overlaps.mean() > 0.8  # they were 0.6
    assert found.labels.tolist() == truth.labels[nearest].tolist()


def test_scores_are_the_geometric_mean_and_labels_may_be_names(unseen):
    detector, features, truth = unseen
    names = [detector.classes[label] for label in truth.labels]
    ours, mixed = (
        detector.refine(features, truth.segments),
        detector.refine(features, truth.segments, names, [0.25] * 10),
    )
    assert_close(mixed.scores, (ours.scores * 0.25).sqrt())
    assert torch.equal(mixed.labels, ours.labels)
    assert torch.equal(mixed.is_event, ours.is_event) and ours.is_event.sum() >= 8


@pytest.mark.parametrize("nms", ["gaussian", "hard"])
def test_a_low_given_score_loses_no_event(unseen, nms):
    detector, features, truth = unseen
    sure, unsure = (
        detector.with_settings(nms=nms).refine(features, truth.segments, truth.labels, [s] * 10)
        for s in (1, 0)
    )
    assert len(sure.events()) == len(unsure.events()) >= 8


def test_a_wrong_class_is_no_event(unseen):
    detector, features, truth = unseen
    assert len(detector.refine(features, truth.segments, (truth.labels + 1) % 4, np.ones(10)).events()) == 0


@pytest.mark.parametrize("recipe", ["paper", "plus"])
def test_pieces_give_the_refinement_of_the_whole(monkeypatch, recipe):
    detector, features = random_detector(recipe, min_score=0), random_features(3000)
    detector.model.double()
    random = np.random.default_rng(0)
    starts = random.uniform(0, 1490, 200)
    given = (
        np.stack([starts, starts + random.uniform(1, 40, 200)], 1),
        random.integers(0, 3, 200),
        random.random(200),
    )
    whole = detector.refine(features, *given)
    monkeypatch.setitem(pieces.BATCH_BYTES, "cpu", 1)
    assert len(whole) > 100
    assert_close(vars(detector.refine(features, *given)), vars(whole))


def test_nothing_to_refine():
    assert len(random_detector().refine(random_features(30), [], [], [])) == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([1, 2],), r"segments must have shape \(N, 2\)"),
        (([[1, 2]], ["d"]), "no class 'd'"),
        (([[1, 2]], [3]), "not a class from 0 to 2"),
        (([[1, 2]], [0], [7.5]), r"scores\[0\] is not from 0 to 1"),
        (([[1, 2]], [0], [0.5, 0.5]), r"scores must have shape \(1,\)"),
        (([[300, 450]],), "in seconds"),
    ],
)
def test_bad_segments_are_named(given, message):
    with pytest.raises(InputError, match=message):
        random_detector().refine(random_features(30), *given)
