"""Whole commands, from the start of their process to its end, beside release 0.1.0."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

from cbr_fast.data.synthetic import RATE, write_synthetic

RELEASE = "release 0.1.0"
CLASSES = tuple(f"class {number}" for number in range(20))
WIDTH = 256
USUAL_VIDEOS = 40  # of about 1,000 rows and 20 actions


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """data(videos) is the folder of a synthetic set."""

    @cache
    def write(videos):
        folder = tmp_path_factory.mktemp("data")
        write_synthetic(folder, videos=videos, actions_a_video=20, classes=CLASSES, width=WIDTH)
        return folder

    return write


def labelled(folder):
    return "--features", folder / "features", "--annotations", folder / "annotations.json", "--rate", RATE


def train(command, folder, out):
    return partial(command, "train", *labelled(folder), "--subset", "train", "--out", out)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """trained(command) is a model with the defaults of that command's release."""

    @cache
    def model(command):
        out = tmp_path_factory.mktemp("model") / "model.safetensors"
        train(command, data(USUAL_VIDEOS), out)()
        return out

    return model


@pytest.mark.parametrize(("videos", "rows", "target"), [(3000, 128, 3), (1, 400_000, 1.5)])
def test_detect(long_race, cbr, released, data, trained, tmp_path, videos, rows, target):
    source = np.concatenate([np.load(file) for file in sorted(data(10 * USUAL_VIDEOS).rglob("*.npy"))])
    (tmp_path / "features").mkdir()
    for number, part in enumerate(np.resize(source, (videos, rows, WIDTH))):
        np.save(tmp_path / "features" / f"{number}.npy", part)
    ours, theirs = (
        partial(
            command, "detect", trained(command), tmp_path / "features", "--out", tmp_path / f"{side}.json"
        )
        for side, command in enumerate([cbr, released])
    )
    long_race(f"`cbr detect`, {videos:,} x {rows:,} rows", ours, {RELEASE: theirs}, target)


def test_extract(long_race, cbr, released, tmp_path):
    """Release 0.1.0 sees a central crop with as many patches as our whole picture has."""
    if "CBR_DATA" not in os.environ:
        pytest.skip("CBR_DATA does not name the folder of real data")
    video = max(Path(os.environ["CBR_DATA"], "videos").rglob("*.*"), key=lambda file: file.stat().st_size)
    ours, theirs = (
        partial(command, "extract", video, "--out", tmp_path / str(side))
        for side, command in enumerate([cbr, released])
    )
    long_race("`cbr extract`, 139 s of footage", ours, {RELEASE: theirs}, 2, rounds=1)


@pytest.mark.parametrize("videos", [USUAL_VIDEOS, 10 * USUAL_VIDEOS])
def test_train(long_race, cbr, released, data, tmp_path, videos):
    ours, theirs = (
        train(command, data(videos), tmp_path / str(side)) for side, command in enumerate([cbr, released])
    )
    long_race(f"`cbr train`, {videos} videos", ours, {RELEASE: theirs}, 2, at_most=True, rounds=1)


@pytest.mark.parametrize("videos", [USUAL_VIDEOS, 10 * USUAL_VIDEOS])
def test_crossval(long_race, cbr, data, videos):
    ours = partial(cbr, "crossval", *labelled(data(videos)))
    long_race(f"`cbr crossval`, 5 folds of {videos} videos", ours, {}, None, rounds=1)


@pytest.mark.parametrize("videos", [USUAL_VIDEOS, 10 * USUAL_VIDEOS])
@pytest.mark.parametrize("job", ["detect --refine", "report"])
def test_after_detect(long_race, cbr, data, trained, tmp_path, videos, job):
    folder, found = data(videos), tmp_path / "found.json"
    detect = partial(cbr, "detect", trained(cbr), folder / "features", "--out")
    detect(found)
    ours = partial(detect, tmp_path / "refined.json", "--refine", found)
    if job == "report":
        truth = "--annotations", folder / "annotations.json", "--subset", "all"
        ours = partial(cbr, "report", found, *truth, "--out", tmp_path / "report.html")
    long_race(f"`cbr {job}`, {videos} videos", ours, {}, None)
