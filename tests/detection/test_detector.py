import numpy as np
import pytest
import torch
from small_models import random_detector, random_features
from torch.testing import assert_close

from cbr_fast import Detector, InputError, Timing
from cbr_fast.detection import device as device_choice
from cbr_fast.detection import pieces
from cbr_fast.ops import _native


@pytest.mark.parametrize("proposals", [False, True])
@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("paper", {}), ("paper", {"offsets": "parameterized"}), ("plus", {}), ("plus", {"merge_rows": 3})],
)
def test_pieces_give_the_detections_of_the_whole(monkeypatch, recipe, settings, proposals):
    detector, features = random_detector(recipe, **settings), random_features(2501) * 3
    detector.model.double()  # in float32, two nearly equal scores could swap places
    whole = detector.detect(features, proposals=proposals)
    monkeypatch.setitem(pieces.BATCH_BYTES, "cpu", 1)
    assert len(pieces.cut(detector.model, 2501 / detector.model.scaling.merge_rows, 1)) > 3
    assert len(whole) > 100
    assert_close(vars(detector.detect(features, proposals=proposals)), vars(whole))


@pytest.mark.parametrize("recipe", ["paper", "plus"])
def test_many_videos_give_the_detections_of_each_alone(device, recipe):
    detector = random_detector(recipe)
    detector.model.double()
    videos = [random_features(rows, seed=rows).numpy() for rows in (20, 0, 1, 33)]
    alone = [vars(detector.detect(video)) for video in videos]
    detector.model.to(device)
    assert_close(list(map(vars, detector.detect_many(videos))), alone)
    assert len(alone[0]["scores"]) > 0 == len(alone[1]["scores"])


@pytest.mark.parametrize("proposals", [False, True])
@pytest.mark.parametrize("nms", ["hard", "gaussian"])
def test_videos_in_one_pack_each_keep_their_own_cap(nms, proposals):
    detector = random_detector(min_score=0, nms=nms, candidates_per_unit=0.5)
    detector.model.double()
    videos = [random_features(rows, seed=rows) for rows in (300, 40, 5000, 0, 170, 7)]
    alone = [detector.detect(video, proposals=proposals) for video in videos]
    assert_close(list(map(vars, detector.detect_many(videos, proposals=proposals))), list(map(vars, alone)))
    assert proposals or list(map(len, alone[:3])) == [150, 50, 2500]


def test_videos_may_arrive_in_one_buffer():
    detector, videos = random_detector(), [random_features(30, seed=seed) for seed in range(3)]
    buffer = torch.empty_like(videos[0])
    found = detector.detect_many(buffer.copy_(video) for video in videos)
    assert_close(list(map(vars, found)), list(map(vars, detector.detect_many(videos))), atol=0, rtol=0)


def test_a_bad_video_does_not_spoil_those_in_its_pack():
    detector, videos = random_detector(), [random_features(rows, seed=rows) for rows in (20, 21, 22)]
    detector.model.double()
    videos[1][-1] = torch.nan
    first, bad, last = detector.outcomes((detector._recording(video, None), None) for video in videos)
    assert "nan at row 20" in str(bad)
    assert_close([vars(first), vars(last)], [vars(detector.detect(video)) for video in videos[::2]])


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


def test_rows_at_twice_the_model_s_frame_rate_are_resampled():
    detector, features = random_detector(timing=Timing(stride=8, fps=25)), random_features(30)
    expected = detector.detect(features)
    assert_close(vars(detector.detect(features.repeat_interleave(2, dim=0), fps=50)), vars(expected))
    assert_close(detector.detect(features, fps=30).scores, expected.scores)


def test_bad_features_are_named():
    detector, features = random_detector(merge_rows=2), random_features(30)
    with pytest.raises(InputError, match=r"shape \(T, 6\), but this video has \(30, 5\)"):
        detector.detect(features[:, :5])
    with pytest.raises(InputError, match=r"shape \(T, 6\), but this video has \(6,\)"):
        detector.detect(features[0])
    features[17, 2] = torch.inf
    with pytest.raises(InputError, match="inf at row 17"):
        detector.detect(features)


def test_settings_at_detection():
    detector, features = random_detector(), random_features(30)
    assert len(detector.with_settings(min_score=1).detect(features)) == 0 < len(detector.detect(features))
    assert (detector.with_settings(detection_steps=0).detect(features).segments % 0.5 == 0).all()
    for settings, message in [
        ({"hidden": 3}, "fixed by training"),
        ({"proposal_steps": 1}, "no proposal stage"),
        ({"nms_threshold": 0.5}, "uses soft-NMS"),
        ({"min_scor": 1}, "min_score"),
        ({"min_score": "high"}, "cannot be 'high'. Expected `float`"),
        ({"min_score": 2}, "<= 1"),
        ({"min_score": float("nan")}, "cannot be nan"),
        ({"nms": "soft"}, "hard, gaussian"),
        ({"windows": [[1, 0]]}, "windows cannot be .* >= 0.25"),
    ]:
        with pytest.raises(InputError, match=message):
            detector.with_settings(**settings)


def test_a_gpu_without_kernels_is_not_the_default(monkeypatch):
    monkeypatch.setattr(device_choice, "choose_device", lambda name: torch.device("cuda", 0))
    monkeypatch.setattr(_native._C, "CUDA_BUILD", None)
    monkeypatch.setattr(device_choice, "gpu_fault", device_choice.gpu_fault.__wrapped__)
    assert device_choice.detector_device(None).type == "cpu"
    with pytest.raises(InputError, match="built without CUDA"):
        device_choice.detector_device("cuda")


@pytest.mark.parametrize(("rows", "most"), [(20, 50), (300, 300)])
def test_candidates_are_capped_in_proportion_to_the_length(rows, most):
    detector, features = random_detector(min_score=0), random_features(rows)
    capped, whole = detector.detect(features), detector.with_settings(candidates_per_unit=99).detect(features)
    assert len(capped) == most < len(whole)
    assert torch.equal(capped.scores, whole.scores[:most])


@pytest.mark.parametrize(("factor", "is_far"), [(1, False), (1.3, False), (9.81, True), (1 / 9.81, True)])
def test_features_in_other_units_get_a_warning(caplog, factor, is_far):
    detector = random_detector()
    detector.model.fit_scaling([random_features(500, seed=2) + 1])
    detector.detect((random_features(100) + 1) * factor)
    assert ("far from the training features" in caplog.text) == is_far


def test_a_quiet_video_is_not_far(caplog):
    detector = random_detector()
    detector.model.fit_scaling([random_features(500, seed=2)])
    detector.detect(random_features(100) / 100)
    assert not caplog.text


def test_a_module_is_wrapped_only_with_fitting_names_and_a_timing():
    model = random_detector().model
    for arguments, message in [
        ((model, ["a", "b"], Timing(rate=1)), "3 different names"),
        ((model, ["a", "b", "a"], Timing(rate=1)), "3 different names"),
        ((model, "abc", 4), "must be a Timing"),
        ((torch.nn.DataParallel(model), "abc", Timing(rate=1)), r"give its \.module"),
    ]:
        with pytest.raises(InputError, match=message):
            Detector(*arguments)
