import numpy as np
import pytest
import torch

from cbr_fast.data import (
    Dataset,
    FeatureKind,
    Provenance,
    Timing,
    load_dataset,
    read_annotations,
    write_features,
)
from cbr_fast.errors import InputError


def video(*segments, **facts):
    return {"annotations": [{"segment": segment, "label": "wave"} for segment in segments], **facts}


@pytest.fixture
def load(tmp_path, write, matrix):
    """Loads videos given as a number of rows or an array, with annotations given as JSON or CSV."""

    def load(features, annotations, timing, **options):
        for name, values in features.items():
            write(f"features/{name}.npy", matrix(values, 4) if isinstance(values, int) else values)
        path = write("a.csv" if isinstance(annotations, str) else "a.json", annotations)
        return load_dataset([tmp_path / "features"], path, timing, **options)

    return load


def test_seconds_become_units(load):
    [found] = load({"a": 28}, {"a": video([2, 6], fps=25, duration=10)}, Timing(stride=8, window=32)).videos
    assert found.segments.tolist() == [[4.75, 17.25]]
    assert found.time_base.to_seconds(0.5) == 0.64
    assert found.time_base.to_seconds(found.segments).tolist() == [[2, 6]]


def test_a_csv_and_a_rate_are_enough(load):
    dataset = load({"a": 40}, "video,start,end,label\na,1.5,4.0,wave\n", Timing(rate=2))
    [found] = dataset.videos
    assert (dataset.classes, found.segments.tolist(), found.duration) == (("wave",), [[3, 8]], 20)


@pytest.mark.parametrize(
    ("timing", "message"),
    [
        (Timing(stride=4, window=16), r"112 rows, but about 447 were expected.*`stride=16`"),
        (Timing(rate=7.5), r"about 450 were expected.*`rate=1\.87`"),
    ],
)
def test_wrong_timing_stops_and_names_the_right_one(load, timing, message):
    with pytest.raises(InputError, match=message):
        load(dict.fromkeys("abc", 112), {name: video([2, 6], duration=60, fps=30) for name in "abc"}, timing)


def test_times_in_frames_are_caught_without_durations(load):
    with pytest.raises(InputError, match=r"end at 20 s, but actions up to 300 s.*in seconds"):
        load({"a": 40}, {"a": video([10, 50], [200, 300])}, Timing(rate=2))


def test_single_misfits_and_leftovers_are_named(load, caplog):
    annotations = {name: video([2, 6], duration=10, subset="train") for name in ("a", "b", "long", "lost")}
    annotations["held_out"] = video(subset="test")
    features = {"v_a": 20, "b": 21, "long": 40, "stray": 20, "held_out": 20}
    dataset = load(features, annotations, Timing(rate=2), subset="train")
    assert [found.name for found in dataset.videos] == list(dataset.annotations.videos) == ["a", "b", "long"]
    assert all(name in caplog.text for name in ("'long' has 40 rows", "'stray'", "'lost'"))
    assert "held_out" not in caplog.text


def test_empty_and_overlong_actions_are_counted_in_one_line(load, caplog):
    dataset = load({"a": 20}, {"a": video([4, 3], [8, 12], [11, 12], [1, 2], duration=10)}, Timing(rate=2))
    assert dataset.videos[0].segments.tolist() == [[16, 20], [2, 4]]
    assert len(dataset.annotations.videos["a"].segments) == 4
    assert (
        "Of 4 actions: 1 left out as empty or reversed, 1 left out as outside the video, 1 clipped to it."
        in caplog.messages
    )


def test_every_problem_is_named_at_once(load, write, matrix):
    infinite, huge = matrix(30, 4), np.full((31, 4), 1e300)
    infinite[17, 2] = np.inf
    write("features/broken.npy", b"nonsense")
    annotations = {name: video([1, 2], duration=100) for name in "abc"}
    message = r"3 problems.*broken\.npy.*timing.*'b' has inf at row 17, video 'c' has 1e\+300 at row 0"
    with pytest.raises(InputError, match=message):
        load({"a": 32, "b": infinite, "c": huge}, annotations, Timing(rate=2))


@pytest.mark.parametrize(
    ("annotations", "timing", "message"),
    [
        ({"x": video([1, 2])}, Timing(rate=2), r"videos \('a'\) is in the annotations \('x'\)"),
        ({"a": video([1, 2])}, None, "Give `rate`"),
        ({"a": video([1, 2])}, Timing(stride=4), "Give the fps"),
        ({"a": video([1, 1])}, Timing(rate=2), "no action"),
    ],
)
def test_unusable_sets(load, annotations, timing, message):
    with pytest.raises(InputError, match=message):
        load({"a": 20}, annotations, timing)


@pytest.mark.parametrize(("duration", "layout"), [(32, "TD"), (150, "DT")])
def test_durations_settle_the_layout(load, matrix, duration, layout):
    assert (
        load({"a": matrix(64, 300)}, {"a": video([1, 2], duration=duration)}, Timing(rate=2)).kind.layout
        == layout
    )


def test_extracted_features_need_no_timing(tmp_path, load, matrix):
    def extract(name, rate=2, encoder="x"):
        provenance = Provenance(Timing(rate=rate), 10.2, {"name": encoder})
        write_features(tmp_path / f"features/{name}.safetensors", matrix(20, 32), provenance)

    annotations = {"a.mp4": video([1, 2]), "b.mp4": video()}
    extract("a"), extract("b")
    dataset = load({}, annotations, None)
    assert (dataset.kind.timing, dataset.kind.encoder, dataset.videos[0].duration) == (
        Timing(rate=2),
        {"name": "x"},
        10.2,
    )
    assert load({}, annotations, Timing(stride=15, fps=30)).videos[0].segments.tolist() == [[2, 4]]
    with pytest.raises(InputError, match="extracted with rate 2, not rate 3"):
        load({}, annotations, Timing(rate=3))
    extract("b", rate=4, encoder="y")
    with pytest.raises(InputError, match=r"another encoder.*rate 4, not rate 2"):
        load({}, annotations, None)


def test_an_encoder_is_told_by_its_whole_spec(tmp_path, load, matrix):
    provenance = Provenance(Timing(rate=2), 10, {"name": "x", "picture": "whole"})
    write_features(tmp_path / "features/a.safetensors", matrix(20, 4), provenance)
    like = FeatureKind(4, Timing(rate=2), encoder={"name": "x"})
    with pytest.raises(InputError, match=r"'picture' is 'whole', against not set. Extract it again"):
        load({}, {"a": video([1, 2])}, None, like=like)


def test_files_of_one_shape_need_a_layout(load, matrix):
    features, annotations = dict.fromkeys("ab", matrix(400, 192)), dict.fromkeys("ab", video([2, 40]))
    with pytest.raises(InputError, match="`layout"):
        load(features, annotations, Timing(rate=4))
    assert load(features, annotations, Timing(rate=4), layout="DT").kind.width == 400
    assert load(features, dict.fromkeys("ab", video([80, 99])), Timing(rate=4)).kind.width == 192


@pytest.mark.parametrize("rate", [2, 3])
def test_too_low_a_rate_leaves_the_ends_unlabelled(load, caplog, rate):
    load(dict.fromkeys("abc", 300), dict.fromkeys("abc", video([2, 6], [90, 99])), Timing(rate=rate))
    assert ("The last third of 3 of 3 videos has no label" in caplog.text) == (rate == 2)


@pytest.mark.parametrize("rate", [1, 2.5, 3, 6, 7, 12])
def test_rows_are_resampled_to_the_models_rate(load, rate):
    def centres(rate):
        return np.repeat((np.arange(round(20 * rate))[:, None] + 0.5) / rate, 2, axis=1)

    like = FeatureKind(2, Timing(rate=3))
    dataset = load({"a": centres(rate)}, {"a": video([2, 6])}, Timing(rate=rate), like=like)
    [found] = dataset.videos
    assert (dataset.kind, found.features.shape, found.duration) == (like, (60, 2), pytest.approx(20))
    np.testing.assert_allclose(found.segments, [[6, 18]])
    np.testing.assert_allclose(found.features[2:-2], centres(3)[2:-2], atol=0.02)
    np.testing.assert_allclose(np.concatenate([found.features[:17], found.features[17:]]), found.features[:])


def test_the_models_timing_is_assumed_aloud(load, caplog):
    [found] = load({"a": 20}, {"a": video([2, 6])}, None, like=FeatureKind(4, Timing(rate=2))).videos
    assert found.segments.tolist() == [[4, 12]]
    assert "Assuming 2 rows a second" in caplog.text


@pytest.mark.parametrize(("timing", "rows"), [(None, 40), (Timing(rate=5), 40), (Timing(stride=4), 20)])
def test_a_model_that_counts_frames_at_any_frame_rate(load, timing, rows):
    like = FeatureKind(4, Timing(stride=8))
    assert (
        load({"a": 40}, {"a": video([1, 2], fps=50)}, timing, like=like).videos[0].features.shape[0] == rows
    )


def test_annotations_may_be_given_as_read(tmp_path, write, matrix, caplog):
    truth = read_annotations(
        write("l.csv", "video,start,end,label,split\na,1,2,x,test\na,3,3,x,test\nb,1,2,x,\n")
    )
    dataset = load_dataset(write("a.npy", matrix(20, 4)), truth, Timing(rate=2), subset="test")
    assert list(dataset.annotations.videos) == ["a"]
    assert caplog.text.count("point event") == 1


def test_from_arrays_and_select(matrix):
    features = {"a": matrix(20, 40), "b": torch.ones(30, 40, dtype=torch.bfloat16, requires_grad=True)}
    targets = {
        "a": {"segments": [(1, 2)], "labels": ["sit"]},
        "b": {"segments": torch.tensor([[2.0, 20.0]]), "labels": torch.tensor([0])},
    }
    dataset = Dataset.from_arrays(features, targets, Timing(rate=2), classes=["wave", "sit"])
    assert (dataset.classes, dataset.kind) == (("wave", "sit"), FeatureKind(40, Timing(rate=2)))
    found = [(video.segments.tolist(), video.labels.tolist()) for video in dataset.videos]
    assert found == [([[2, 4]], [1]), ([[4, 30]], [0])]
    np.testing.assert_array_equal(dataset.videos[0].features[3:9], features["a"][3:9])
    fold = dataset.select(["b"])
    assert [video.name for video in fold.videos] == list(fold.annotations.videos) == ["b"]
    assert (fold.classes, fold.annotations.other_videos) == (dataset.classes, {"a"})
    with pytest.raises(InputError, match="no video 'c'"):
        dataset.select(["a", "c"])


@pytest.mark.parametrize(
    ("values", "target", "message"),
    [
        (np.zeros(20), {}, r"'a' must be real numbers of the shape \(T, D\)"),
        (np.full((20, 2), np.inf), {}, "'a' has inf at row 0"),
        (np.zeros((20, 2)), {"labels": [1]}, "'a', segment 0: 1 is neither"),
        (np.zeros((20, 2)), {"labels": ["y"]}, "'a', segment 0: 'y' is neither"),
        (np.zeros((20, 2)), {"labels": []}, "'a': expected"),
        (np.zeros((20, 2)), {"segments": [[1, np.nan]]}, "'a', segment 0: the end"),
        (np.zeros((20, 2)), {"segments": [[100, 200]]}, "timing does not fit.*'a' has 20 rows"),
    ],
)
def test_from_arrays_names_the_video_and_no_flag(values, target, message):
    targets = {"a": {"segments": [[1, 2]], "labels": [0]} | target}
    with pytest.raises(InputError, match=message) as raised:
        Dataset.from_arrays({"a": values}, targets, Timing(rate=2), ["x"])
    assert "--" not in str(raised.value)


def test_thumos14(real_data, caplog):
    dataset = load_dataset(
        [real_data / "thumos14/actionness"], real_data / "thumos14/annotations.json", Timing(stride=5)
    )
    assert (len(dataset.videos), dataset.kind.width, len(dataset.classes)) == (412, 3, 20)
    for note in ("video_test_0001292", "video_validation_0000190", "30 left out as outside"):
        assert note in caplog.text
