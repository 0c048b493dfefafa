"""From real footage and a CSV to detections in an .mp4 that training never saw."""

import csv
import json

import numpy as np
import pytest

from cbr_fast.cli import main
from cbr_fast.data import open_features

pytest.importorskip("transformers")
pytestmark = pytest.mark.hub


def cbr(*arguments):
    assert main(list(map(str, arguments))) == 0


def read_labels(path):
    with path.open(newline="") as file:
        return [
            (video, float(start), float(end), label) for video, start, end, label in [*csv.reader(file)][1:]
        ]


@pytest.fixture(scope="module")
def features(arrangements, tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    cbr("extract", arrangements / "train", "--out", folder, "--rate", 3)
    return folder


def test_rows_line_up_with_the_labels(arrangements, features):
    """A row inside an action is nearest to a row of that action in the other videos."""
    rows, labels, owners = [], [], []
    for name, video in open_features([features]).videos.items():
        values = video.read()
        centres = video.provenance.timing.time_base().to_seconds(np.arange(len(values)) + 0.5)
        label_of_row = np.full(len(values), "", object)
        for owner, start, end, label in read_labels(arrangements / "labels.csv"):
            if owner == name:
                label_of_row[(start <= centres) & (centres < end)] = label
        rows += list(values)
        labels += list(label_of_row)
        owners += [name] * len(values)
    rows, labels, owners = np.array(rows), np.array(labels), np.array(owners)
    distances = np.linalg.norm(rows[:, None] - rows, axis=2) + 1e9 * (owners[:, None] == owners)
    assert (labels[distances.argmin(1)] == labels)[labels != ""].mean() > 0.95


def test_actions_are_found_straight_from_an_unseen_video(arrangements, features, tmp_path):
    model, results = tmp_path / "model.safetensors", tmp_path / "results.json"
    labels = arrangements / "labels.csv"
    cbr("train", "--features", features, "--annotations", labels, "--out", model, "--set", "steps=300")
    cbr("detect", model, arrangements / "unseen.mp4", "--out", results)

    truths = read_labels(arrangements / "unseen.csv")
    found = sorted(json.loads(results.read_text())["results"]["unseen"], key=lambda row: -row["score"])
    best = sorted(found[: len(truths)], key=lambda row: row["segment"])
    assert [row["label"] for row in best] == [label for *_, label in truths]
    for row, (_, start, end, _) in zip(best, truths, strict=True):
        first, last = row["segment"]
        assert (min(last, end) - max(first, start)) / (max(last, end) - min(first, start)) >= 0.5
