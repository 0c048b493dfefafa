"""What `cbr detect` gives people and programs, and the commands that say how far to trust it."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cbr_fast import Detector, InputError, Timing
from cbr_fast.data import Dataset, read_results
from cbr_fast.workflows.crossval import split

FORMAT_1 = Path(__file__).parents[1] / "detection/format_1"


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def clip(synthetic):
    return synthetic / "features/video_03.npy"


def test_every_view_gives_the_same_events(cbr, model, clip, tmp_path):
    found = Detector.load(model).detect(np.load(clip))
    count = len(found.events())
    for suffix in ("json", "csv", "txt", "vtt"):
        cbr("detect", model, clip, "--out", tmp_path / f"a.{suffix}", "--summary", tmp_path / "summary.csv")
    marks = [row["event"] for row in json.loads((tmp_path / "a.json").read_text())["results"]["video_03"]]
    assert marks == found.is_event.tolist() and 0 < count < len(found)
    assert [float(row["start"]) for row in rows_of(tmp_path / "a.csv")] == found.events().segments[
        :, 0
    ].tolist()
    assert (tmp_path / "a.vtt").read_text().count("-->") == count
    assert len((tmp_path / "a.txt").read_text().splitlines()) == len(found)
    assert cbr("detect", model, clip).count("\nvideo_03") == count
    assert sum(int(row["count"]) for row in rows_of(tmp_path / "summary.csv")) == count

    cbr("detect", model, clip, "--all", "--out", tmp_path / "a.csv")
    assert read_results(tmp_path / "a.csv").is_event.tolist() == marks
    assert cbr("detect", model, clip, "--all").count(" yes\n") == count
    assert "No actions found" in cbr("detect", model, clip, "--show", 1)


def test_a_model_of_format_1_says_that_it_has_no_threshold(cbr):
    command = "detect", FORMAT_1 / "plus.safetensors", FORMAT_1 / "features.npy"
    assert "no fitted threshold" in cbr(*command)
    assert "no fitted threshold" not in cbr(*command, "--show", 0.5)
    assert "not fitted" in cbr("info", FORMAT_1 / "plus.safetensors")


def test_info_describes_a_model(cbr, model):
    lines = dict(map(str.strip, line.split(":", 1)) for line in cbr("info", model).splitlines())
    assert lines["classes"] == "jump, pick up, sit down, wave" and lines["timing"] == "--rate 4"
    assert lines["threshold"].startswith(f"{Detector.load(model).event_rule.threshold:.3f}")
    assert (lines["recipe"], lines["steps"]) == ("plus", "200") and "none" in lines["encoder"]


@pytest.mark.parametrize("with_labels", [True, False])
def test_refining_a_file_of_loose_segments(cbr, model, synthetic, tmp_path, with_labels):
    database = json.loads((synthetic / "annotations.json").read_text())["database"]
    lines = ["video,start,end,score" + ",label" * with_labels, "elsewhere,1,2,0.5" + ",wave" * with_labels]
    for name in ("video_03", "video_07", "video_11"):
        for action in database[name]["annotations"]:
            start, end = np.array(action["segment"]) + np.diff(action["segment"]) * 0.3
            lines.append(f"{name}.mp4,{start},{end},0.7" + f",{action['label'].upper()}" * with_labels)
    (tmp_path / "loose.csv").write_text("\n".join(lines))
    picked = "--annotations", synthetic / "annotations.json", "--subset", "test"
    refine = "--refine", tmp_path / "loose.csv", "--out", tmp_path / "refined.json"
    assert "'elsewhere'" in cbr("detect", model, synthetic / "features", *picked, *refine)
    figures = json.loads(cbr("evaluate", tmp_path / "refined.json", *picked, "--json"))
    assert figures["detections"] == 30 and figures["mAP"]["0.7"] > 0.75  # every given tIoU is 0.54


def test_segments_that_cannot_be_refined_are_named(cbr, model, clip, tmp_path):
    for row, message in [
        ("video_03,1,4,dance,0.5", "'dance', which the model lacks"),
        ("other,1,4,wave,0.5", "is among the inputs"),
        ("video_03,1,4,wave,12.5", "Video 'video_03': scores[0] is not from 0 to 1"),
    ]:
        (tmp_path / "r.csv").write_text(f"video,start,end,label,score\n{row}\n")
        assert message in cbr("detect", model, clip, "--refine", tmp_path / "r.csv", status=2)
    assert "is an input" in cbr(
        "detect", model, clip, "--refine", tmp_path / "r.csv", "--out", tmp_path / "r.csv", status=2
    )


def test_fine_tuning_onto_renamed_classes(cbr, model, synthetic, tmp_path):
    renamed = tmp_path / "renamed.json"
    renamed.write_text((synthetic / "annotations.json").read_text().replace('"wave"', '"greet"'))
    data = (
        "--features",
        synthetic / "features",
        "--annotations",
        renamed,
        "--init",
        model,
    )  # at the model's rate
    printed = cbr("train", *data, "--set", "steps=60", "--val-subset", "test", "--out", tmp_path / "tuned")
    assert "New classes: 'greet'" in printed and float(printed.split("validation mAP")[-1].split()[0]) > 85
    assert Detector.load(tmp_path / "tuned").classes == ("greet", "jump", "pick up", "sit down")
    assert "is an input" in cbr("train", *data, "--out", model, status=2)
    assert "cannot be fine-tuned as paper" in cbr(
        "train", *data, "--recipe", "paper", "--out", tmp_path / "m", status=2
    )


def test_a_model_tuned_at_another_rate_assumes_that_rate(cbr, model, synthetic, clip, tmp_path):
    np.save(tmp_path / clip.name, np.load(clip).repeat(2, axis=0))
    data = (
        "--features",
        tmp_path / clip.name,
        "--annotations",
        synthetic / "annotations.json",
        "--subset",
        "test",
    )
    settings = "--set", "steps=1", "--set", "learning_rate=1e-9"
    cbr("train", *data, "--rate", 8, "--init", model, *settings, "--out", tmp_path / "tuned")
    old, tuned = (
        Detector.load(model).detect(np.load(clip)),
        Detector.load(tmp_path / "tuned").detect(np.load(tmp_path / clip.name)),
    )
    np.testing.assert_allclose(
        np.sort(tuned.events().segments, axis=0), np.sort(old.events().segments, axis=0), atol=0.5
    )


def test_the_file_of_settings_is_never_replaced(cbr, data_options, tmp_path):
    (tmp_path / "c.toml").write_text("steps = 1")
    both = "--config", tmp_path / "c.toml", "--out", tmp_path / "c.toml"
    assert "is an input" in cbr("train", *data_options, *both, "--overwrite", status=2)


def test_a_model_matches_columns_by_their_headings(cbr, synthetic, tmp_path):
    def write(folder, name, order):
        (tmp_path / folder).mkdir(exist_ok=True)
        rows, header = np.load(synthetic / f"features/{name}.npy")[:, order], ",".join(f"c{i}" for i in order)
        np.savetxt(tmp_path / folder / f"{name}.csv", rows, delimiter=",", header=header, comments="")

    write("usual", "video_00", list(range(16)))
    write("shuffled", "video_00", list(range(15, -1, -1)))
    data = "--features", tmp_path / "usual", "--annotations", synthetic / "annotations.json", "--rate", 4
    cbr("train", *data, "--set", "steps=20", "--out", tmp_path / "model")
    usual, shuffled = (
        cbr("detect", tmp_path / "model", tmp_path / name, "--all") for name in ("usual", "shuffled")
    )
    assert usual == shuffled and usual.count("video_00") > 5


@pytest.mark.slow
def test_crossval_keeps_subjects_apart_and_its_results_open(cbr, synthetic, tmp_path):
    document = json.loads((synthetic / "annotations.json").read_text())
    for index, video in enumerate(document["database"].values()):
        video["Subject"] = index // 4
    annotations, results = tmp_path / "annotations.json", tmp_path / "held out.json"
    annotations.write_text(json.dumps(document))
    data = (
        "--features",
        synthetic / "features",
        "--annotations",
        annotations,
        "--rate",
        4,
        "--set",
        "steps=60",
    )
    printed = cbr("crossval", *data, "--group", "subject", "--out", results, "--json")
    figures = json.JSONDecoder().raw_decode(printed)[0]
    by_subject = [[f"video_{index:02}" for index in range(first, first + 3)] for first in (0, 4, 8)]
    assert sorted(fold["videos"] for fold in figures["folds"]) == by_subject  # and the test subset is in none
    scores = [fold["average_mAP"] for fold in figures["folds"]]
    assert min(scores) > 0.6 and figures["deviation"]["average_mAP"] == pytest.approx(np.std(scores, ddof=1))
    again = json.JSONDecoder().raw_decode(cbr("evaluate", results, "--annotations", annotations, "--json"))[0]
    assert (again["average_mAP"], again["events"]["f1"]) == (
        figures["pooled"]["average_mAP"],
        figures["pooled"]["f1"],
    )
    assert "videos: 9" in cbr(
        "report", results, "--annotations", annotations, "--out", tmp_path / "report.html"
    )
    assert "no single 'cage'. It has 'Subject'" in cbr("crossval", *data, "--group", "cage", status=2)
    assert "deviation" in cbr("crossval", *data, "--folds", 2, "--set", "steps=1")


def test_every_fold_gets_actions_and_every_video_one_fold():
    counts = dict(enumerate([9, 0, 1, 0, 0, 2, 1]))
    features = {str(name): np.ones((40, 2)) for name in counts}
    targets = {
        str(name): {"segments": [[start, start + 1] for start in range(count)], "labels": ["a"] * count}
        for name, count in counts.items()
    }
    dataset = Dataset.from_arrays(features, targets, Timing(rate=1))
    for seed in range(5):
        parts = split(dataset, None, None, seed)
        assert len(parts) == 4 and sorted(name for part in parts for name in part) == list(features)
        assert all(any(counts[int(name)] for name in part) for part in parts)
    with pytest.raises(InputError, match=r"Cannot make 5 folds.* have 4"):
        split(dataset, 5, None, 0)


def test_check_names_rare_classes_and_spoiled_features(cbr, synthetic, tmp_path):
    shutil.copytree(synthetic / "features", tmp_path / "features")
    for path in (tmp_path / "features").iterdir():
        rows = np.load(path)
        rows[:, 5] = 9.81
        rows[17, 2] = -9999 if path.stem == "video_01" else 0
        np.save(path, rows)
    labels = tmp_path / "labels.json"
    labels.write_text((synthetic / "annotations.json").read_text().replace('"wave"', '"bow"', 2))
    printed = cbr("check", "--features", tmp_path / "features", "--annotations", labels, "--rate", 4)
    assert "training ignores them: 5." in printed
    assert "1 row of 'video_01' (17); in the columns 2." in printed
    assert "Too few examples to learn or score well: 'bow' has 2 actions in " in printed
    assert next(line for line in printed.splitlines() if line.startswith("bow")).endswith("100%")


def test_the_commands_are_functions_of_the_package():
    code = """
import inspect, sys
import cbr_fast.workflows.evaluate
from cbr_fast import workflows
assert cbr_fast.workflows.evaluate.evaluate is workflows.evaluate and "torch" not in sys.modules
from cbr_fast.workflows.train import train
assert workflows.train is train
assert all(inspect.isfunction(getattr(workflows, name)) for name in workflows.__all__)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_outputs_may_lie_among_the_features(cbr, model, clip, tmp_path):
    shutil.copy(clip, tmp_path)
    for _ in range(2):
        outputs = "--out", tmp_path / "events.csv", "--summary", tmp_path / "counts.csv"
        assert "in 1 video" in cbr("detect", model, tmp_path, *outputs)
