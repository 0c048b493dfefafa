import numpy as np
import pytest

from cbr_fast import Detector, InputError
from cbr_fast.detection.events import EventRule, fit_rivals, fit_threshold

RANKED = [  # start, end, label, score
    [0, 10, 0, 0.9],
    [10, 20, 1, 0.9],
    [2, 6, 0, 0.8],  # under its own class
    [7, 13, 2, 0.7],  # under two others, neither of which covers most of it alone
    [15, 25, 1, 0.6],  # exactly half under its own class
    [3, 5, 2, 0.5],
    [30, 40, 0, 0.49],
]


@pytest.mark.parametrize(
    ("rivals", "events"), [("none", [0, 1, 2, 3, 4, 5]), ("same class", [0, 1, 3, 4, 5]), ("all", [0, 1, 4])]
)
def test_the_rule_by_hand(rivals, events):
    table = np.array(RANKED)
    assert EventRule(0.5, rivals).mark(table[:, :2], table[:, 3], table[:, 2]).nonzero()[0].tolist() == events


@pytest.mark.parametrize("seed", range(10))
def test_the_rule_equals_the_obvious_form(seed):
    random = np.random.default_rng(seed)
    starts, events = random.integers(0, 100, 60), []
    segments = np.stack([starts, starts + random.integers(1, 30, 60)], axis=1).astype(float)
    for index, (start, end) in enumerate(segments):
        covered = sum(max(min(end, last) - max(start, first), 0) for first, last in segments[events])
        events += [index] * int(covered <= (end - start) / 2)
    assert EventRule(0, "all").mark(segments, np.ones(60), np.zeros(60)).nonzero()[0].tolist() == events


@pytest.mark.parametrize(
    ("extra", "rivals"), [([20, 30, 1], "all"), ([2, 6, 1], "same class"), ([2, 6, 0], "none")]
)
def test_events_may_overlap_where_the_labels_do(extra, rivals):
    table = np.array([extra, [0, 10, 0], [9, 20, 1]])
    assert fit_rivals([table[:, :2]], [table[:, 2]]) == rivals


def test_the_threshold_lies_in_the_middle_of_a_gap():
    by_heart = np.array([0.95] * 20 + [0.15] * 30)
    assert fit_threshold(by_heart, 20, least=0.05) == pytest.approx(0.55)
    assert fit_threshold(np.linspace(0, 1, 1001), 300, least=0.05) == pytest.approx(0.7, abs=0.002)
    assert fit_threshold(np.array([0.9]), 1, least=0.1) == pytest.approx(0.5)
    assert fit_threshold(np.array([]), 5, least=0.05) == 0.05


def test_a_trained_model_counts_unseen_actions(model, synthetic):
    detector, features = Detector.load(model), np.load(synthetic / "features/video_03.npy")
    found = detector.detect(features)
    assert detector.event_rule.rivals == "all"
    assert len(found.events()) == pytest.approx(10, abs=1) and len(found) > 15
    assert found.events().scores.min() >= detector.event_rule.threshold
    assert len(detector.with_threshold(1).detect(features).events()) == 0
    with pytest.raises(InputError, match="from 0 to 1"):
        detector.with_threshold(40)
