import itertools
import math
import socket

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from cbr_fast.compat import actionformer, activitynet, tridet
from cbr_fast.errors import InputError

COLUMNS = ("video-id", "t-start", "t-end", "label", "score")
TWO_CLASSES = [("a", 0, 10, 0), ("a", 20, 30, 2)]


def entries(rows):
    videos = {}
    for video, start, end, label, *score in rows:
        entry = {"segment": [start, end], "label": f"class {label}", "label_id": label}
        videos.setdefault(video, []).append(
            entry | ({"score": score[0], "scores": score[0]} if score else {})
        )
    return videos


def columns(rows):
    return {name: [row[index] for row in rows] for index, name in enumerate(COLUMNS)}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.delattr(socket, "socket")


@pytest.fixture
def truth_file(json_file):
    def write(rows):
        database = {name: {"subset": "Validation", "annotations": own} for name, own in entries(rows).items()}
        database["other"] = {"subset": "training", "annotations": entries([("other", 0, 10, 7)])["other"]}
        return json_file("truth.json", database=database, taxonomy=[], version="")

    return write


@pytest.fixture
def result_file(json_file):
    return lambda rows: json_file("results.json", results=entries(rows), version="", external_data={})


@pytest.fixture(params=["actionformer", "tridet", "activitynet"])
def mean_ap(request, truth_file, result_file):
    def score(truths, predictions, threshold=0.5, subset="validation"):
        if request.param == "activitynet":
            files = truth_file(truths), result_file(predictions)
            evaluator = activitynet.ANETdetection(*files, tiou_thresholds=[threshold], subset=subset)
            assert evaluator.evaluate() is None
            return evaluator.average_mAP
        toolbox, size = (tridet, 2) if request.param == "tridet" else (actionformer, 3)
        figures = toolbox.ANETdetection(truth_file(truths), subset, [threshold]).evaluate(
            columns(predictions)
        )
        assert len(figures) == size
        return figures[1]

    return score


class TestMeanAp:
    def test_area_under_the_envelope(self, mean_ap):
        predictions = [("other", 0, 10, 0, 0.95), ("a", 0, 10, 0, 0.9), ("a", 20, 25, 0, 0.8)]
        assert mean_ap([("a", 0, 10, 0), ("a", 20, 30, 0)], predictions) == pytest.approx(2 / 3)

    def test_thresholds_are_used_as_passed(self, mean_ap):
        rows = [("a", 0, 10, 0)], [("a", 0, 3, 0, 0.9)]
        assert (mean_ap(*rows, 0.3), mean_ap(*rows, np.linspace(0.1, 0.5, 5)[2])) == (1, 0)

    @pytest.mark.parametrize("row", [("a", math.nan, math.nan, 0, 0.9), ("a", 0, 10, 5, math.nan)])
    def test_nan_is_an_error(self, mean_ap, row):
        with pytest.raises(InputError, match="nan"):
            mean_ap(TWO_CLASSES, [row])

    def test_reversed_predictions_are_counted(self, mean_ap, caplog):
        assert mean_ap([("a", 0, 10, 0)], [("a", 60, 50, 0, 0.9)]) == 0
        assert "match nothing: 1" in caplog.text

    def test_a_class_without_truth_takes_no_other_place(self, mean_ap, caplog):
        assert mean_ap(TWO_CLASSES, [("a", 0, 10, 0, 0.9), ("a", 20, 30, 1, 0.8)]) == 0.5
        assert "no truth" in caplog.text and "1" in caplog.messages[0]

    def test_the_order_of_tied_rows_has_no_effect(self, mean_ap):
        rows = [("a", 0, 10, 0, 0.5), ("a", 40, 50, 0, 0.5), ("b", 0, 10, 0, 0.5)]
        assert len({mean_ap(TWO_CLASSES, list(order)) for order in itertools.permutations(rows)}) == 1

    def test_an_absent_subset_lists_the_others(self, mean_ap):
        with pytest.raises(InputError, match="no subset 'test'; it has 'Validation', 'training'"):
            mean_ap(TWO_CLASSES, [], subset="test")

    def test_no_predictions_and_foreign_videos(self, mean_ap, caplog):
        assert mean_ap(TWO_CLASSES, []) == 0 and not caplog.text
        assert mean_ap(TWO_CLASSES, [("v_a", 0, 10, 0, 0.9)]) == 0 and "'v_a'" in caplog.text


class TestActionFormer:
    ROWS = (("a", 0, 10, 3, 0.6), ("a", 50, 60, 3, 0.9), ("a", 20, 30, 3, 0.7), ("b", 0, 10, 8, 0.5))

    @pytest.mark.parametrize("form", ["arrays", "tensors", "frame", "file"])
    def test_every_form_of_predictions(self, truth_file, json_file, form):
        preds = columns(self.ROWS)
        if form == "file":
            preds = str(json_file("preds.json", database=entries(self.ROWS)))
        elif form == "frame":
            preds = pytest.importorskip("pandas").DataFrame(preds)
        else:
            preds |= {
                name: (np.array if form == "arrays" else torch.tensor)(preds[name]) for name in COLUMNS[1:]
            }
        evaluator = actionformer.ANETdetection(
            truth_file([("b", 0, 10, 8), ("a", 0, 10, 3), ("a", 20, 30, 3)])
        )
        mean_ap, average, mean_recall = evaluator.evaluate(preds, verbose=False)
        assert evaluator.activity_index == {3: 0, 7: 1, 8: 2}
        assert_allclose(evaluator.ap, [[2 / 3, 0, 1]] * 5)
        assert_allclose(evaluator.recall, [[[0.5, 0, 1], [1, 0, 1]]] * 5)
        assert_allclose([*mean_ap, average], 5 / 9)
        assert_allclose(mean_recall, [[0.5, 2 / 3]] * 5)
        assert form == "file" or preds["label"].tolist() == [3, 3, 3, 8]

    def test_repeated_and_short_truths_are_left_out(self, truth_file):
        truths = [
            ("a", 0, 10, 0),
            ("a", 0.0005, 10, 0),
            ("a", 4, 4.0005, 1),
            ("a", 0, 10, 2),
            ("b", 0, 10, 0),
        ]
        actions = entries(truths)["a"]
        assert actionformer.remove_duplicate_annotations(actions) == [actions[0], actions[3]]
        evaluator = actionformer.ANETdetection(truth_file(truths), "validation", [0.5])
        evaluator.evaluate(columns([("a", 0, 10, 0, 0.9)]))
        assert evaluator.ap.tolist() == [[0.5, 0]]

    def test_list_labels_are_folded(self, truth_file):
        evaluator = actionformer.ANETdetection(
            truth_file([("a", 0, 10, [1, 2])]), "validation", label_offset=10
        )
        assert evaluator.activity_index == {14: 0}

    def test_bad_columns_are_named(self, truth_file):
        evaluator = actionformer.ANETdetection(truth_file(TWO_CLASSES))
        with pytest.raises(InputError, match="lack t-start"):
            evaluator.evaluate({"video-id": []})
        with pytest.raises(InputError, match=r"score \(1,\)"):
            evaluator.evaluate(columns(self.ROWS) | {"score": [0.5]})


def test_tridet_leaves_out_repeated_and_empty_truths_but_not_short_ones(truth_file):
    truths = [("a", 0, 10, 0), ("a", 0, 10, 0), ("a", 4, 4, 0), ("a", 7, 7.0005, 0)]
    actions = entries(truths)["a"]
    assert tridet.remove_duplicate_annotations(actions) == actions[1:]
    evaluator = tridet.ANETdetection(truth_file(truths), "validation", [0.5], "label_id")
    assert evaluator.evaluate(columns([("a", 0, 10, 0, 0.9)]))[1] == 0.5


class TestActivityNet:
    def test_classes_come_as_first_seen_and_repeated_truths_count(self, truth_file, result_file):
        truths = truth_file([("a", 0, 10, 5), ("a", 0, 10, 5), ("a", 20, 30, 1)])
        evaluator = activitynet.ANETdetection(truths, result_file([("a", 0, 10, 5, 0.9)]))
        evaluator.evaluate()
        assert evaluator.ap.tolist() == [[0.5, 0]] * 10 and evaluator.mAP.tolist() == [0.25] * 10

    @pytest.mark.parametrize("evaluator", [activitynet.ANETdetection, activitynet.ANETproposal])
    def test_missing_files_and_fields(self, truth_file, json_file, evaluator):
        files = truth_file(TWO_CLASSES), json_file("bare.json", results={})
        with pytest.raises(OSError, match="ground truth"):
            evaluator()
        with pytest.raises(OSError, match="version, external_data"):
            evaluator(*files)
        evaluator(*files, ["database"], ["results"]).evaluate()

    @pytest.mark.parametrize(("budget", "first_hits"), [(None, [25, 100]), (2, [50, 101]), (100, [1, 4])])
    def test_videos_share_the_budget_in_proportion(self, truth_file, result_file, budget, first_hits):
        # Video a's hit is the first of its 4 proposals, and b's is the last of 4.
        rows = [("a", 0, 10, 0, 0.9), ("b", 0, 10, 0, 0.1)] + [(video, 50, 60, 0, 0.5) for video in "ab" * 3]
        files = truth_file([("a", 0, 10, 1), ("b", 0, 10, 2)]), result_file(rows)
        evaluator = activitynet.ANETproposal(*files, max_avg_nr_proposals=budget)
        evaluator.evaluate()
        points = np.arange(1, 101)
        curve = (points[:, None] >= first_hits).mean(axis=1)
        assert_allclose(evaluator.recall, [curve] * 10)
        assert_allclose(evaluator.avg_recall, curve)
        assert_allclose(evaluator.proposals_per_video, points / 100 * (budget or 4))
