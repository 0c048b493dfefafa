import random
from dataclasses import replace

import numpy as np
import pytest

from cbr_fast.errors import InputError
from cbr_fast.metrics import PROTOCOLS, average_recall, mean_average_precision


@pytest.mark.parametrize("row", [("v", np.nan, np.nan, "a", 0.9), ("v", 0, 10, "a", np.nan)])
def test_nan_is_an_error(results, annotations, row):
    with pytest.raises(InputError, match=r"Row 0 .* not finite"):
        mean_average_precision(results(row), annotations(("v", 0, 10, "a")))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_reversed_detection_elsewhere_scores_zero_and_is_counted(results, annotations, protocol):
    score = mean_average_precision(
        results(("v", 60, 50, "a", 1)), annotations(("v", 0, 10, "a")), [0.5], protocol
    )
    assert (score.average, score.reversed_count) == (0, 1)


def test_a_class_without_truth_is_left_out_and_never_takes_the_place_of_another(results, annotations):
    score = mean_average_precision(
        results(("v", 0, 10, "0", 0.9), ("v", 20, 30, "1", 0.9)),
        annotations(("v", 0, 10, "0"), ("v", 20, 30, "2")),
    )
    assert score.average == 0.5
    assert score.classes_without_truth == ("1",)
    assert {name: values[0.5] for name, values in score.by_class.items()} == {"0": 1, "2": 0}


@pytest.mark.parametrize(("protocol", "expected"), [("activitynet", 2 / 3), ("thumos14", 0.5)])
def test_the_protocols_differ_on_ambiguous_stretches_and_equality(results, annotations, protocol, expected):
    found = results(("v", 41, 49, "a", 0.95), ("v", 0, 10, "a", 0.9), ("v", 20, 25, "a", 0.8))
    truth = annotations(("v", 0, 10, "a"), ("v", 20, 30, "a"), ambiguous=[("v", 40, 50)])
    assert mean_average_precision(found, truth, [0.5], protocol).by_threshold == {
        0.5: pytest.approx(expected)
    }


def test_default_thresholds_are_exact(results, annotations):
    score = mean_average_precision(results(("v", 0, 6, "a", 1)), annotations(("v", 0, 10, "a")))
    assert score.by_threshold == {0.3: 1, 0.4: 1, 0.5: 1, 0.6: 1, 0.7: 0}


def test_thumos14_ranks_ties_by_video_name_then_row(results, annotations):
    hit, miss, elsewhere = ("v", 30, 40, "a", 0.5), ("v", 0, 10, "a", 0.5), ("u", 0, 10, "a", 0.5)
    for rows, expected in [((hit, miss), 1), ((miss, hit), 0.5), ((hit, elsewhere), 0.5)]:
        score = mean_average_precision(results(*rows), annotations(hit[:4]), [0.5], "thumos14")
        assert score.average == expected


def test_videos_of_other_subsets_are_left_out(results, annotations):
    truth = replace(annotations(("v", 0, 10, "a")), other_videos=frozenset({"trained"}))
    found = results(("trained.mp4", 0, 10, "a", 0.9), ("v", 0, 10, "a", 0.5))
    score = mean_average_precision(found, truth)
    assert (score.average, score.detection_count) == (1, 1)
    assert average_recall(found, truth, counts=[1], frequencies=[]) == {"AR@1": 1}


def test_under_activitynet_row_order_never_matters_when_scores_tie(results, annotations):
    rng = random.Random(0)

    def row():
        start = rng.randrange(20)
        return rng.choice("uvw"), start, start + rng.randrange(1, 9), rng.choice("abc")

    found, truth = [(*row(), rng.choice([0.5, 1])) for _ in range(150)], [row() for _ in range(60)]
    expected = mean_average_precision(results(*found), annotations(*truth))
    assert 0 < expected.average < 1
    for _ in range(10):
        rng.shuffle(found)
        rng.shuffle(truth)
        assert mean_average_precision(results(*found), annotations(*truth)) == expected


@pytest.mark.parametrize("thresholds", [[], [0], [50], [np.nan]])
def test_bad_thresholds_are_refused(results, annotations, thresholds):
    with pytest.raises(InputError, match="above 0 and at most 1"):
        mean_average_precision(results(("v", 0, 1, "a", 1)), annotations(("v", 0, 1, "a")), thresholds)


def test_annotations_with_no_action_are_refused(results, annotations):
    with pytest.raises(InputError, match="no action"):
        mean_average_precision(results(("v", 0, 1, "a", 1)), annotations())
