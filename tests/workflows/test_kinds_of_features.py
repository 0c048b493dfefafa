"""Features of a fixed length, and streams of several encoders, from training to detection."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from small_models import random_detector, random_features

from cbr_fast import InputError, Timing
from cbr_fast.data import Provenance, load_dataset, write_features
from cbr_fast.workflows import detect, detect_inputs

DURATIONS = {"a": 20, "b": 55, "c": 140}


def fixed_length(folder, durations=DURATIONS, rows=None):
    """100 rows a video, each with an action from 20% to 50% of the way."""
    folder.joinpath("f").mkdir(exist_ok=True)
    videos = {}
    for name, duration in durations.items():
        np.save(folder / f"f/{name}.npy", random_features(100).numpy() if rows is None else rows)
        action = {"segment": [0.2 * duration, 0.5 * duration], "label": "x"}
        videos[name] = {"duration": duration, "annotations": [action]}
    folder.joinpath("l.json").write_text(json.dumps({"database": videos}))
    return folder / "f", folder / "l.json"


@pytest.mark.parametrize("timing", [None, Timing(rate=1), Timing(stride=16, fps=30)])
def test_each_video_of_a_fixed_length_has_its_own_rate(tmp_path, caplog, timing):
    caplog.set_level(logging.INFO)
    dataset = load_dataset(*fixed_length(tmp_path), timing)
    np.testing.assert_allclose([video.segments[0] for video in dataset.videos], [[20, 50]] * 3)
    assert dataset.kind.timing == Timing(rows_per_video=100)
    assert "rescaled" in caplog.text


def test_equal_clips_and_padded_ones_are_not_rescaled(tmp_path):
    with pytest.raises(InputError, match="timing does not fit"):
        load_dataset(*fixed_length(tmp_path, rows=np.eye(100, 6)), Timing(rate=1))
    clips = fixed_length(tmp_path, {"a": 20, "b": 20, "c": 9})
    assert load_dataset(*clips, Timing(rate=5)).kind.timing == Timing(rate=5)


def test_a_model_of_a_fixed_length_needs_durations_or_a_rate(cbr, tmp_path):
    features, labels = fixed_length(tmp_path)
    model = tmp_path / "model"
    cbr("train", "--features", features, "--annotations", labels, "--set", "steps=1", "--out", model)
    assert "100 rows a video" in cbr("info", model)
    assert "Give --annotations that hold" in cbr("detect", model, features, status=2)

    random_detector(timing=Timing(rows_per_video=100)).save(model)
    a, c = (detect(model, features / f"{name}.npy", annotations=labels).segments for name in "ac")
    assert len(a)
    np.testing.assert_allclose(c, 7 * a)
    together = detect(model, features, annotations=labels)
    np.testing.assert_allclose(together.segments[together.videos == 2], c, atol=1e-3)
    np.save(tmp_path / "a.npy", np.load(features / "a.npy").repeat(3, axis=0))
    np.testing.assert_allclose(
        detect(model, tmp_path / "a.npy", timing=Timing(rate=15)).segments, a, atol=1e-3
    )


def test_a_model_of_joined_streams_keeps_each_encoder(tmp_path, monkeypatch):
    rows = dict(zip("xy", np.hsplit(random_features(40).numpy(), 2), strict=True))

    def extracted(folder, encoder):
        made = Provenance(Timing(rate=2), 20, {"name": encoder})
        write_features(tmp_path / folder / "a.safetensors", rows.get(encoder, rows["x"]), made)
        return tmp_path / folder

    folders = [extracted("one", "x"), extracted("two", "y")]
    (tmp_path / "l.csv").write_text("a,1,4,x\n")
    kind = load_dataset(folders, tmp_path / "l.csv", None).kind
    model = tmp_path / "model"
    replace(random_detector(timing=kind.timing), streams=kind.streams, encoder=kind.encoder).save(model)
    from_features = detect(model, folders)

    (tmp_path / "a.mp4").touch()
    monkeypatch.setattr(detect_inputs, "load_encoder", lambda spec, *_: spec["name"])
    monkeypatch.setattr(
        detect_inputs, "encode_video", lambda _, name, timing: (rows[name], Provenance(timing, 20, {}))
    )
    assert len(from_features.scores)
    np.testing.assert_array_equal(detect(model, tmp_path / "a.mp4").segments, from_features.segments)
    with pytest.raises(InputError, match=r"another encoder.*'z', against 'y'"):
        detect(model, [folders[0], extracted("two", "z")])


def test_the_command_line_spells_arguments_as_flags(cbr, tmp_path):
    features, labels = fixed_length(tmp_path, {"a": 20}, np.ones((100, 100)))
    printed = cbr("check", "--features", features, "--annotations", labels, "--rate", 5, status=2)
    assert "Give --layout TD if it is the first, or --layout DT if" in printed
