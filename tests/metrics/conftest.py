import os

import numpy as np
import pytest

from cbr_fast.data.records import Annotations, VideoAnnotations
from cbr_fast.data.results.record import Results
from cbr_fast.metrics import matching


def segments_of(rows):
    return np.array([row[1:3] for row in rows], dtype=np.float64).reshape(-1, 2)


def numbered(values):
    """The distinct values in order of appearance, and each value's place among them."""
    names = tuple(dict.fromkeys(values))
    return names, np.array([names.index(value) for value in values], dtype=np.int64)


@pytest.fixture
def results():
    """Builds Results from rows of (video, start, end, label, score)."""

    def build(*rows):
        (names, videos), (classes, labels) = (numbered([row[column] for row in rows]) for column in (0, 3))
        return Results(names, classes, videos, segments_of(rows), np.array([row[4] for row in rows]), labels)

    return build


@pytest.fixture
def annotations():
    """Builds Annotations from rows of (video, start, end, label)."""

    def build(*rows, ambiguous=(), duration=None):
        (names, videos), (classes, labels) = (numbered([row[column] for row in rows]) for column in (0, 3))
        return Annotations(
            {
                name: VideoAnnotations(
                    segments_of(rows)[videos == index],
                    labels[videos == index],
                    duration=duration,
                    ambiguous=segments_of([row for row in ambiguous if row[0] == name]),
                )
                for index, name in enumerate(names)
            },
            classes,
        )

    return build


@pytest.fixture(autouse=True)
def sanitized_core(request, monkeypatch):
    if os.environ.get("CBR_SANITIZE"):
        monkeypatch.setattr(matching, "_C", request.getfixturevalue("host_core"))
