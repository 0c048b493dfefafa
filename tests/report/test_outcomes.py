import numpy as np
import pytest

from cbr_fast.metrics.matching import Rows, match_detections
from cbr_fast.metrics.paired import Paired
from cbr_fast.report.outcomes import OUTCOMES, outcomes


@pytest.mark.parametrize(
    ("segment", "label", "activitynet", "thumos14"),
    [
        ([20, 30], 1, "correct", "correct"),
        ([0, 9], 0, "duplicate", "duplicate"),
        ([0, 5], 0, "duplicate", "badly-placed"),
        ([20, 25], 1, "correct", "badly-placed"),
        ([8, 14], 0, "badly-placed", "badly-placed"),
        ([20, 30], 0, "wrong-class", "wrong-class"),
        ([29, 35], 0, "wrong-class", "wrong-class"),
        ([10, 20], 0, "background", "background"),
        ([41, 49], 0, "background", "ignored"),
        ([9, 0], 0, "background", "duplicate"),
    ],
)
def test_a_detection_after_a_correct_one(segment, label, activitynet, thumos14):
    found = Rows([0, 0], [[0, 10], segment], [0, label], [0.9, 0.5])
    paired = Paired(
        ("v",), ("a", "b"), found, Rows([0, 0], [[0, 10], [20, 30]], [0, 1]), Rows([0], [[40, 50]])
    )
    for protocol, expected in [("activitynet", activitynet), ("thumos14", thumos14)]:
        matches = match_detections(found, paired.truths, [0.5], 2, protocol, paired.ambiguous).matches
        assert np.take(OUTCOMES, outcomes(paired, matches, [0.5], protocol)).tolist() == [
            ["correct", expected]
        ]
