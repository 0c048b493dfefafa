from dataclasses import astuple, replace

import numpy as np
import pytest

from cbr_fast.metrics import event_scores

TRUTH = [("v", 0, 10, "a"), ("v", 20, 30, "a"), ("v", 40, 50, "b"), ("v", 60, 70, "c")]


def test_events_are_matched_alone_and_pooled(results, annotations):
    found = results(
        ("v", 0, 10, "a", 0.9),  # no event, so it leaves the action to the next
        ("v", 1, 10, "a", 0.8),
        ("v", 2, 10, "a", 0.7),
        ("v", 20, 24, "a", 0.7),
        ("v", 40, 50, "b", 0.1),
        ("v", 60, 70, "d", 0.5),
    )
    score = event_scores(replace(found, is_event=np.arange(6) > 0), annotations(*TRUTH))
    assert astuple(score)[:6] == (2 / 5, 2 / 4, 4 / 9, 5, 4, 0.25)
    assert {name: astuple(figures) for name, figures in score.by_class.items()} == {
        "a": (1 / 3, 1 / 2, 2 / 5, 3, 2, 0.5),
        "b": (1, 1, 1, 1, 1, 0),
        "c": (0, 0, 0, 0, 1, -1),
        "d": (0, 0, 0, 1, 0, None),
    }
    unmarked = event_scores(found, annotations(*TRUTH), tiou=0.4)
    assert (score.marked, unmarked.marked, unmarked.events, unmarked.recall) == (True, False, 6, 0.75)


def test_no_event_among_the_candidates(results, annotations):
    found = replace(results(("v", 0, 10, "a", 0.1)), is_event=np.array([False]))
    assert astuple(event_scores(found, annotations(*TRUTH)))[:6] == (0, 0, 0, 0, 4, -1)


@pytest.mark.parametrize(("protocol", "precision"), [("activitynet", 0.5), ("thumos14", 1)])
def test_an_event_on_an_ambiguous_stretch(results, annotations, protocol, precision):
    found = results(("v", 0, 10, "a", 1), ("v", 80, 90, "a", 1))
    score = event_scores(found, annotations(*TRUTH, ambiguous=[("v", 80, 90)]), protocol=protocol)
    assert (score.precision, score.events) == (precision, 2)
