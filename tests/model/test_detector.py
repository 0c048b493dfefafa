import numpy as np
import pytest
import torch
from small_models import random_detector, random_features
from torch.testing import assert_close

from cbr_fast import InputError, Timing
from cbr_fast.model import Video, search
from cbr_fast.model import device as device_choice


def as_video(detector, features):
    clock = detector.timing.time_base()
    return Video(features, clock, clock.duration(len(features)))


@pytest.mark.parametrize("proposals", [False, True])
@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("paper", {}), ("paper", {"offsets": "parameterized"}), ("plus", {}), ("plus", {"merge_rows": 3})],
)
def test_pieces_give_the_detections_of_the_whole(monkeypatch, recipe, settings, proposals):
    detector, features = random_detector(recipe, **settings), random_features(2501) * 3
    detector.network.double()  # in float32, two nearly equal scores could swap places
    whole = detector.detect(features, proposals=proposals)
    monkeypatch.setitem(search.BATCH_BYTES, "cpu", 1)
    assert len(search.cut(0, 2501 / detector.recipe.merge_rows, detector.recipe, 1)) > 3
    assert len(whole) > 100
    assert_close(vars(detector.detect(features, proposals=proposals)), vars(whole))


@pytest.mark.parametrize("recipe", ["paper", "plus"])
def test_packed_videos_give_the_detections_of_each_alone(device, recipe):
    detector = random_detector(recipe)
    detector.network.double()
    videos = [as_video(detector, random_features(rows, seed=rows)) for rows in (20, 0, 1, 33)]
    alone = list(detector.detect_many(videos))
    packed = search.Search(detector.network.to(device), detector.recipe, proposals=False)
    packed.packs_videos = True
    assert_close(list(map(vars, packed.run(videos))), list(map(vars, alone)))
    assert len(alone[0]) > 0 == len(alone[1])


@pytest.mark.parametrize("recipe", ["paper", "plus"])
def test_detections_are_in_seconds_within_the_video_and_best_first(recipe):
    found = random_detector(recipe).detect(random_features(40))
    assert found.segments.min() >= 0 and 15 < found.segments.max() <= 20
    assert (found.segments.diff() > 0).all() and (found.scores.diff() <= 0).all()
    assert found.labels.dtype == torch.int64


@pytest.mark.parametrize("recipe", ["paper", "plus"])
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_video_shorter_than_a_unit(recipe, rows):
    found = random_detector(recipe, merge_rows=4, min_score=0, proposal_threshold=0).detect(
        random_features(rows).numpy()[::-1]
    )
    assert found.segments.unique(dim=0).tolist() == ([[0, rows / 2]] if rows else [])


def test_arrays_of_any_kind_give_the_same_detections(tmp_path):
    detector, features = random_detector(), random_features(30).mul(3).round()
    np.save(tmp_path / "rows.npy", features.numpy().astype(">f2"))
    expected = vars(detector.detect(features))
    reversed_view = features.numpy()[::-1].copy()[::-1]
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    for given in (
        mapped,
        reversed_view,
        features.long(),
        features.tolist(),
        features.bfloat16().requires_grad_(),
    ):
        assert_close(vars(detector.detect(given)), expected)
    with torch.autocast("cpu"):
        assert_close(vars(detector.detect(features)), expected)


def test_a_frame_rate_is_never_guessed():
    detector, features = random_detector(timing=Timing(stride=8, window=32)), random_features(30)
    with pytest.raises(InputError, match="frame rate is unknown"):
        detector.detect(features)
    assert_close(detector.detect(features, fps=25).segments, 2 * detector.detect(features, fps=50).segments)


def test_bad_features_are_named():
    detector, features = random_detector(merge_rows=2), random_features(30)
    with pytest.raises(InputError, match="width 6, but these have width 5"):
        detector.detect(features[:, :5])
    with pytest.raises(InputError, match=r"shape \(T, 6\), got \(6,\)"):
        detector.detect(features[0])
    features[17, 2] = torch.inf
    with pytest.raises(InputError, match="inf at row 17"):
        detector.detect(features)


def test_settings_at_detection():
    detector, features = random_detector(), random_features(30)
    assert len(detector.with_settings(min_score=1).detect(features)) == 0
    assert (detector.with_settings(detection_steps=0).detect(features).segments % 0.5 == 0).all()
    for settings, message in [
        ({"hidden": 3}, "fixed by training"),
        ({"proposal_steps": 1}, "no proposal stage"),
        ({"nms_threshold": 0.5}, "uses soft-NMS"),
        ({"min_scor": 1}, "min_score"),
        ({"min_score": "high"}, "must be a number, got 'high'"),
        ({"min_score": 2}, "from 0 to 1"),
        ({"windows": [[1, 0]]}, "length, stride"),
    ]:
        with pytest.raises(InputError, match=message):
            detector.with_settings(**settings)


def test_a_gpu_without_kernels_is_not_the_default(monkeypatch):
    monkeypatch.setattr(device_choice, "choose_device", lambda name: torch.device("cuda", 0))
    monkeypatch.setattr(device_choice._native._C, "CUDA_BUILD", None)
    assert device_choice.detector_device(None).type == "cpu"
    with pytest.raises(InputError, match="built without CUDA"):
        device_choice.detector_device("cuda")
