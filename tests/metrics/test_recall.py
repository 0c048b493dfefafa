import pytest

from cbr_fast.metrics import average_recall


def test_recall_is_averaged_over_eleven_thresholds_whatever_the_label(results, annotations):
    recall = average_recall(results(("v", 0, 7, "action", 1)), annotations(("v", 0, 10, "a"), duration=10))
    assert recall == pytest.approx(dict.fromkeys(["AR@F=1", "AR@50", "AR@100", "AR@200"], 5 / 11))


def test_each_video_has_its_own_budget(results, annotations):
    found = results(
        ("u", 0, 1, "x", 0.1), ("v", 2, 2.5, "x", 0.9), ("v", 1, 2, "x", 0.8), ("v", 0, 1, "x", 0.7)
    )
    truth = annotations(("u", 0, 1, "a"), ("v", 0, 1, "a"), duration=2.9)
    assert average_recall(found, truth, counts=[1, 3], frequencies=[1, 2]) == {
        "AR@F=1": 0.5,
        "AR@F=2": 1,
        "AR@1": 0.5,
        "AR@3": 1,
    }


def test_repeated_truths_count_once(results, annotations):
    truth = annotations(("v", 0, 1, "dive"), ("v", 0, 1, "cliff dive"), ("v", 5, 6, "dive"), duration=9)
    assert average_recall(results(("v", 0, 1, "x", 1)), truth)["AR@100"] == 0.5


def test_frequency_is_left_out_when_a_duration_is_unknown(results, annotations, caplog):
    recall = average_recall(results(("clip", 0, 1, "x", 1)), annotations(("clip", 0, 1, "a")))
    assert list(recall) == ["AR@50", "AR@100", "AR@200"]
    assert "duration" in caplog.text and "clip" in caplog.text
