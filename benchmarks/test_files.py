"""Large files: scoring a million detections, and reading features and labels."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torch.utils._pytree import tree_map

from cbr_fast.data import Results, open_features, read_annotations, write_results

DETECTIONS = 1_000_000
TRUTHS = 20_000
TOTAL_SECONDS = 200_000
# A new process inherits its parent's peak memory, so a small one starts the command and reports on it.
WITH_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_scored_set(results, annotations, videos, class_count):
    generator, seconds = np.random.default_rng(0), TOTAL_SECONDS / videos
    names = tuple(f"video_{number:05}" for number in range(videos))
    classes = tuple(f"class_{number}" for number in range(class_count))
    starts = generator.uniform(0, seconds, DETECTIONS)
    segments = np.column_stack([starts, starts + generator.uniform(1, 6, DETECTIONS)])
    scores = generator.random(DETECTIONS, np.float32).astype(np.float64)
    labels = generator.integers(class_count, size=DETECTIONS)
    owners = np.arange(DETECTIONS) * videos // DETECTIONS
    write_results(results, Results(names, classes, owners, segments, scores, labels))

    def actions():
        starts = np.linspace(0, seconds, TRUTHS // videos, endpoint=False).tolist()
        return [{"segment": [t, t + 4], "label": classes[generator.integers(class_count)]} for t in starts]

    annotations.write_text(json.dumps({"database": {name: {"annotations": actions()} for name in names}}))


def evaluation(results, annotations):
    return "evaluate", results, "--annotations", annotations, "--json"


def peak_gigabytes(*arguments):
    command = sys.executable, "-c", WITH_PEAK, sys.executable, "-m", "cbr_fast.cli", *arguments
    return int(subprocess.check_output(command).split()[-1]) * 1024 / 1e9


@pytest.mark.parametrize(
    ("suffix", "videos", "classes"),
    [(".json", 1000, 20), (".csv", 1000, 20), (".txt", 1000, 20), (".json", 4, 20), (".json", 20_000, 200)],
)
def test_evaluate(long_race, cbr, released, tmp_path, suffix, videos, classes):
    files = tmp_path / f"results{suffix}", tmp_path / "annotations.json"
    write_scored_set(*files, videos, classes)
    figures = []

    def evaluate(command):
        figures.append(json.loads(command(*evaluation(*files)))["average_mAP"])

    name = f"`cbr evaluate`, a million rows of {suffix}, {videos:,} videos, {classes} classes"
    long_race(name, partial(evaluate, cbr), {"release 0.1.0": partial(evaluate, released)}, 3)
    assert min(figures) == pytest.approx(max(figures))


@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_memory_of_evaluate(benchmark, tmp_path, suffix):
    files = tmp_path / f"results{suffix}", tmp_path / "annotations.json"
    write_scored_set(*files, 1000, 20)
    gigabytes = benchmark.pedantic(peak_gigabytes, evaluation(*files))
    name = f"Peak memory of `cbr evaluate`, a million rows of {suffix}"
    benchmark.extra_info.update(name=name, gigabytes=gigabytes, target=0.5)


@pytest.mark.parametrize(
    ("rows", "width", "extra"),
    [
        (500_000, 6, ""),
        (1460, 2048, ""),
        (430_000, 6, " with seconds"),
        (335_000, 6, " with timestamps"),
        (500_000, 6, " with gaps"),
        (500_000, 6, " with `None` for gaps"),
        (490_000, 6, " as Excel saves UTF-8"),
        (380_000, 6, " aligned by spaces"),
    ],
)
def test_feature_table(race, tmp_path, rows, width, extra):
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow.csv")
    polars = pytest.importorskip("polars", reason="peer absent: polars")
    values, path = np.random.default_rng(0).standard_normal((rows, width)).round(5), tmp_path / "a.csv"
    table = pandas.DataFrame(values.copy(), columns=[f"f{column}" for column in range(width)])
    peers = {"pyarrow": partial(arrow.read_csv, path), "polars": partial(polars.read_csv, path)}
    options = {"encoding": "utf-8-sig", "lineterminator": "\r\n"} if "Excel" in extra else {}
    if "seconds" in extra:
        table.insert(0, "time", np.arange(rows) / 10)
    if "timestamps" in extra:
        table.insert(0, "time", np.datetime64("2024-01-01T00:00:00.000") + 100 * np.arange(rows))
    if "gaps" in extra:
        table.iloc[51::100] = np.nan
    if "None" in extra:
        options, peers = {"na_rep": "None"}, {"polars": partial(polars.read_csv, path, null_values="None")}
    if "aligned" in extra:  # Arrow and polars cannot read it
        np.savetxt(path, values, "%10.5f")
        peers = {"NumPy": partial(np.loadtxt, path), "pandas": partial(pandas.read_csv, path, sep=r"\s+")}
    else:
        table.to_csv(path, index=False, **options)

    def ours():
        return open_features(path).videos["a"].read()

    np.testing.assert_allclose(ours()[::2], values[::2], rtol=1e-6)
    race(f"Reading a 25 MB table, {rows:,} x {width:,}{extra}", ours, peers, 2, at_most=True)


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        (".npz", lambda arrays, path: np.savez(path, **arrays)),
        (".pt", lambda arrays, path: torch.save(tree_map(torch.from_numpy, arrays), path)),
        (".safetensors", save_file),
    ],
)
def test_one_file_of_many_videos(long_race, tmp_path, suffix, save):
    generator, whole, folder = np.random.default_rng(0), tmp_path / f"all{suffix}", tmp_path / "videos"
    arrays = {f"v{number}": generator.random((100 + number % 9, 64), np.float32) for number in range(4000)}
    save(arrays, whole)
    folder.mkdir()
    for name, rows in arrays.items():
        np.save(folder / name, rows)

    def read(path):
        assert sum(len(video.read()) for video in open_features(path).videos.values()) > 400_000

    peers = {"a .npy file for each": partial(read, folder)}
    long_race(f"Reading 4,000 videos from one {suffix}", partial(read, whole), peers, 2, at_most=True)


def test_labels_of_frames(long_race, tmp_path):
    """The layout and about the size of Cholec80."""
    for video in range(80):
        lines = (f"{frame}\tphase {frame // 8000}\n" for frame in range(56_000))
        (tmp_path / f"video{video}-phase.txt").write_text("Frame\tPhase\n" + "".join(lines))
    read = partial(read_annotations, tmp_path, fps=25)
    assert read().videos["video79"].segments[-1].tolist() == [1920, 2240]
    long_race("Reading the labels of 4.5 million frames, in 80 tables", read, {}, None)
