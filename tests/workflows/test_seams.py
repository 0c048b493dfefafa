"""Where train and detect meet the files that users have."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from small_models import random_detector, random_features

from cbr_fast import InputError, Timing
from cbr_fast.data import FeatureKind, read_annotations
from cbr_fast.data.messages import Problems
from cbr_fast.workflows import detect_inputs
from cbr_fast.workflows.detect import detect


def save(path, *shape):
    path.parent.mkdir(exist_ok=True)
    np.save(path, random_features(*shape).numpy())
    return path


@pytest.mark.parametrize(
    ("entry", "options", "fps"),
    [
        ({"subset": "test", "fps": None}, {}, 25),
        ({"fps": 24}, {}, 24),
        ({"fps": 24}, {"fps": 50}, 50),
        ({"fps": 30, "duration": 824 / 30}, {}, 30),
        ({"fps": 30, "duration": 824 / 25}, {}, 25),
        ({"fps": 24}, {"timing": Timing(stride=8)}, 24),
    ],
)
def test_which_frame_rate_counts(tmp_path, entry, options, fps):
    detector = random_detector(timing=Timing(stride=8, window=32, fps=25))
    detector.save(tmp_path / "model")
    (tmp_path / "a.json").write_text(json.dumps({"database": {"a": entry}}))
    found = detect(
        tmp_path / "model",
        save(tmp_path / "a.npy", 100),
        annotations=tmp_path / "a.json",
        device="cpu",
        **options,
    )
    np.testing.assert_allclose(found.segments, detector.detect(random_features(100), fps=fps).segments)


def test_marked_videos_are_held_out_when_the_rest_are_blank(cbr, tmp_path):
    for name in "ab":
        save(tmp_path / "rows" / f"{name}.npy", 60, 4)
    np.save(tmp_path / "rows/held.npy", np.full((50, 4), np.nan))  # training would stop at this
    (tmp_path / "l.csv").write_text("video,start,end,label,subset\na,1,4,x,\nb,1,4,x,\nheld,1,4,x,test\n")
    train = "train", "--features", tmp_path / "rows", "--annotations", tmp_path / "l.csv", "--rate", 4
    train += "--set", "steps=1", "--out", tmp_path / "model"
    cbr(*train)
    assert "held" in cbr(*train, "--subset", "all", status=2)
    assert "not trained on" in cbr(*train, "--val-subset", "train", status=2)


def test_a_wrong_rate_does_not_transpose_the_features(cbr, tmp_path):
    (tmp_path / "l.csv").write_text("video,start,end,label\na,10,14,x\n")
    check = "check", "--features", save(tmp_path / "a.npy", 80, 2048), "--annotations", tmp_path / "l.csv"
    assert "timing does not fit" in cbr(*check, "--rate", 30, status=2)


def test_out_never_replaces_a_file_of_an_input_folder(cbr, model, tmp_path):
    np.savetxt(tmp_path / "a.csv", random_features(40, 16), delimiter=",")
    (tmp_path / "truth").mkdir()
    (tmp_path / "truth/wave_test.txt").write_text("a 1 2\n")
    for out in ("a.csv", "truth/wave_test.txt"):
        assert "is an input" in cbr(
            "detect", model, tmp_path, "--annotations", tmp_path / "truth", "--out", tmp_path / out, status=2
        )
    for _ in range(2):
        cbr("detect", model, tmp_path, "--out", tmp_path / "results.csv")


def test_bad_files_cost_only_their_own_results(cbr, model, tmp_path):
    shutil.copy(model, tmp_path / "model.pt")
    save(tmp_path / "square.npy", 16, 16)
    save(tmp_path / "good.npy", 40, 16)
    np.save(tmp_path / "nan.npy", np.full((40, 16), np.nan))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:200])
    printed = cbr("detect", model, tmp_path, "--out", tmp_path / "found.json", status=2)
    assert "2 problems" in printed and "cut.npy" in printed and "'nan' has nan at row 0" in printed
    assert list(json.loads((tmp_path / "found.json").read_text())["results"]) == ["good", "square"]


def test_a_declared_rate_is_resampled_and_an_assumed_one_is_said(cbr, model, synthetic, tmp_path):
    original = synthetic / "features/video_03.npy"
    np.save(tmp_path / original.name, np.load(original).repeat(4, axis=0))
    found = detect(model, tmp_path / original.name, timing=Timing(rate=16))
    np.testing.assert_allclose(found.segments, detect(model, original).segments, atol=1e-3)
    assert "Assuming 4 rows a second" in cbr("detect", model, original)


def test_videos_beside_features_are_used_or_named(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    save(tmp_path / "a.npy", 40)
    (tmp_path / "a.mp4").touch(), (tmp_path / "b.mp4").touch()
    monkeypatch.setattr(detect_inputs, "load_encoder", lambda *arguments: None)

    def names(encoder):
        kind = FeatureKind(6, Timing(rate=2), encoder=encoder)
        found = detect_inputs.find_inputs(tmp_path, kind, "cpu", None, None, None, None, None, Problems())
        return sorted(source.name for source in found)

    assert names({"name": "x"}) == ["a", "b"]
    assert "Using the features of 'a'" in caplog.text and "b.mp4" not in caplog.text
    assert names(None) == ["a"]
    assert "b.mp4" in caplog.text


def test_evaluate_counts_frames_when_given_a_frame_rate(cbr, tmp_path):
    (tmp_path / "l.csv").write_text("video,start,end,label\na,50,100,hop\n")
    (tmp_path / "r.csv").write_text("video,start,end,label,score\na,2,4,hop,0.9\n")
    assert "100.00" in cbr("evaluate", tmp_path / "r.csv", "--annotations", tmp_path / "l.csv", "--fps", 25)


def test_subtitles_hold_only_the_events(model, synthetic, tmp_path):
    found = detect(model, synthetic / "features/video_03.npy", tmp_path / "a.vtt")
    assert 0 < (tmp_path / "a.vtt").read_text().count("-->") == found.is_event.sum() < len(found.scores)


@pytest.mark.parametrize(
    ("trained", "given", "joined"),
    [
        (("vgg", "i3d"), ("i3d", "vgg"), ("vgg", "i3d")),
        (("rgb", "flow"), ("test_flow", "test_rgb"), ("test_rgb", "test_flow")),
        (("i3d_train", "vgg_train"), ("i3d_test", "vgg_test"), ("i3d_test", "vgg_test")),
        (("vgg_train", "i3d_train"), ("vgg_test", "i3d_test"), ("vgg_test", "i3d_test")),
    ],
)
def test_streams_are_joined_in_the_model_s_order_or_else_as_given(tmp_path, trained, given, joined):
    detector = replace(random_detector(), streams=trained)
    detector.save(tmp_path / "model")
    paths = {name: save(tmp_path / name / "a.npy", 40, 3, seed) for seed, name in enumerate(given)}
    found = detect(tmp_path / "model", [path.parent for path in paths.values()], device="cpu")
    streams = [np.load(paths[name]) for name in joined]
    right, swapped = (detector.detect(np.hstack(order)).scores for order in (streams, streams[::-1]))
    np.testing.assert_allclose(found.scores, right, rtol=1e-5)
    assert not np.allclose(found.scores[:5], swapped[:5], rtol=1e-3)


def test_an_id_that_the_mapping_lacks_is_named(tmp_path):
    (tmp_path / "mapping.txt").write_text("0 background\n1 wave\n")
    (tmp_path / "a.txt").write_text("0\n1\n2\n")
    with pytest.raises(InputError, match="ids '2'"):
        read_annotations(tmp_path, fps=1)
