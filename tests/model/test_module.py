"""`CBR` in a user's own loop."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from small_models import random_features, random_model
from torch.testing import assert_close

from cbr_fast import CBR, Detector, InputError, Timing
from cbr_fast.metrics import MeanAveragePrecision

every_recipe = pytest.mark.parametrize("recipe", ["plus", "paper", "paper-thumos14", "paper-tvseries"])
NOTHING = {"segments": torch.zeros(0, 2), "labels": torch.zeros(0, dtype=torch.int64)}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def target(*actions):
    table = torch.tensor(actions)
    return {"segments": table[:, :2].float(), "labels": table[:, 2].long()}


def video_with_actions():
    """Class c adds to column c."""
    rows, actions = torch.randn(120, 6) * 0.3, []
    for start in range(5, 100, 30):
        actions.append(
            [
                start + int(torch.randint(5, ())),
                start + int(torch.randint(12, 22, ())),
                int(torch.randint(3, ())),
            ]
        )
        rows[actions[-1][0] : actions[-1][1], actions[-1][2]] += 1
    return rows, target(*actions)


@every_recipe
def test_losses_reach_the_features_and_every_weight(device, recipe):
    model = CBR(6, 3, (4, 30), recipe, hidden=8, batch_size=16, merge_rows=2).to(device)
    features = [random_features(rows).to(device).requires_grad_() for rows in (41, 30)]
    losses = model(features, [target([3, 20, 2], [25, 50, 0]), target([2, 28, 1])])
    assert all(loss.shape == () and loss > 0 for loss in losses.values())
    sum(losses.values()).backward()
    assert all(t.grad.isfinite().all() and t.grad.any() for t in [*features, *model.parameters()])


@every_recipe
@pytest.mark.parametrize("lengths", [[30], [1], [0, 9]])
def test_videos_with_no_action(recipe, lengths):
    model = CBR(6, 3, (4, 30), recipe, hidden=8)
    losses = model([random_features(rows) for rows in lengths], [NOTHING] * len(lengths))
    sum(losses.values()).backward()
    assert losses["regression"] == 0 < losses["classification"]
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


@every_recipe
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_under_autocast(recipe, dtype):
    backbone, model = (
        torch.nn.Linear(6, 6),
        CBR(6, 3, (4, 30), recipe, hidden=8, min_score=0, proposal_threshold=0),
    )
    rows, truth = video_with_actions()
    with torch.autocast("cpu", dtype):
        loss = sum(model([backbone(rows)], [truth]).values())
        [with_gradients] = model.eval()([backbone(rows)])
        with torch.no_grad():
            [found] = model([backbone(rows)])
    loss.backward()
    assert loss.dtype == found["scores"].dtype == found["segments"].dtype == torch.float32
    assert backbone.weight.grad.isfinite().all() and backbone.weight.grad.any()
    assert_close(found["scores"][0], with_gradients["scores"][0], atol=0.02, rtol=0)


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_detections_count_rows_and_are_those_of_the_detector(device, recipe):
    model = random_model(recipe, merge_rows=2).double().eval()
    features = [random_features(rows, seed=rows).double() for rows in (31, 0, 20)]
    expected = list(Detector(model, "abc", Timing(rate=1)).detect_many(features))
    with torch.no_grad():
        found = model.to(device)([rows.to(device) for rows in features])
    for own, wanted in zip(found, expected, strict=True):
        assert_close(
            own,
            {name: getattr(wanted, name) for name in own},
            check_dtype=False,
            check_device=False,
            atol=1e-5,
            rtol=0,
        )
    assert len(found[0]["scores"]) > 0 and model([]) == []


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_scores_have_gradients_however_many_windows_there_are(recipe):
    model, rows = random_model(recipe).double().eval(), random_features(200).double().requires_grad_()
    [found] = model([rows])
    with torch.no_grad():
        assert_close([found], model([rows]))
    found["scores"][0].backward()
    assert rows.grad.any() and model.classifier.stage.weight.grad.any()


def test_a_module_trained_by_hand_is_saved_as_a_detector(tmp_path):
    model = CBR(6, 3, (8, 22), stem_width=16, hidden=32, batch_size=64)
    model.fit_scaling([video_with_actions()[0] for _ in range(4)])
    optimiser = torch.optim.Adam(model.parameters(), 0.005)
    for _ in range(200):
        optimiser.zero_grad()
        sum(model(*zip(*(video_with_actions() for _ in range(2)), strict=True)).values()).backward()
        optimiser.step()
    Detector(model, ["x", "y", "z"], Timing(rate=2)).save(tmp_path / "model")
    detector, metric = Detector.load(tmp_path / "model", "cpu"), MeanAveragePrecision()
    for rows, truth in (video_with_actions() for _ in range(5)):
        found = detector.detect(rows)
        metric.update(found.segments, found.scores, found.labels, truth["segments"] / 2, truth["labels"])
    assert metric.compute().average > 0.9


def test_a_module_in_bfloat16():
    model, (rows, truth) = (
        CBR(6, 3, (4, 30), hidden=np.int64(8), min_score=0).bfloat16(),
        video_with_actions(),
    )
    sum(model([rows.bfloat16()], [truth]).values()).backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())
    with torch.no_grad():
        assert model.eval()([rows])[0]["segments"].max() <= len(rows)


def test_a_module_built_on_the_default_device(gpu):
    with gpu:
        model = CBR(6, 3, (4, 30))
    assert all(loss.is_cuda for loss in model([random_features(30).to(gpu)], [NOTHING]).values())


def test_a_state_dict_carries_the_scaling():
    model, other, rows = (
        random_model().eval(),
        CBR(6, 3, recipe=random_model().recipe).eval(),
        random_features(30),
    )
    model.fit_scaling([rows + 5])
    other.load_state_dict(model.state_dict())
    assert_close(other([rows * 20]), model([rows * 20]), atol=0, rtol=0)


RANK = """
import sys, torch, torch.distributed as dist
from cbr_fast import CBR

rank = int(sys.argv[1])
dist.init_process_group("gloo", store=dist.FileStore(sys.argv[2], 2), rank=rank, world_size=2)
for recipe in ("plus", "paper"):
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(CBR(6, 3, (4, 30), recipe, hidden=8))
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    before = torch.nn.utils.parameters_to_vector(model.parameters())
    actions = {"segments": [[3, 20]][:rank], "labels": [1][:rank]}  # rank 0 has none
    for _ in range(3):
        optimiser.zero_grad()
        sum(model([torch.randn(40 + rank, 6)], [actions]).values()).backward()
        optimiser.step()
    after = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    both = [torch.empty_like(after) for _ in range(2)]
    dist.all_gather(both, after)
    assert torch.equal(*both) and not torch.equal(before, after)
dist.destroy_process_group()
"""


@pytest.mark.slow
def test_two_ranks_keep_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, rank, tmp_path / "store"]) for rank in "01"]
    try:
        assert [rank.wait(120) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


ROWS = random_features(30)


@pytest.mark.parametrize(
    ("features", "targets", "message"),
    [
        (ROWS, [NOTHING], r"list of \(T, 6\) tensors"),
        ([ROWS, ROWS.T], [NOTHING] * 2, r"features\[1\] has \(6, 30\)\. It looks transposed"),
        ([ROWS.numpy()], [NOTHING], r"features\[0\] must be a tensor"),
        ([ROWS], None, r"call \.eval\(\)"),
        ([ROWS], [NOTHING] * 2, "each of the 1 videos"),
        ([ROWS], [{"boxes": []}], r"targets\[0\] must be a dict with the keys"),
        (
            [ROWS],
            [{"segments": torch.ones(2, 3), "labels": [0, 0]}],
            r"\['segments'\] must have shape .* \(2, 3\)",
        ),
        ([ROWS], [{"segments": [[1, 2]], "labels": [0, 0]}], r"\['labels'\] must have shape \(1,\)"),
        ([ROWS], [{"segments": [[1, 2]], "labels": [0.5]}], "must be integers"),
        ([ROWS], [{"segments": [[1, 2]], "labels": ["wave"]}], r"\['labels'\] must hold numbers"),
        ([ROWS], [target([1, 2, 0], [1, 2, 3])], r"\['labels'\]\[1\] is not a class from 0 to 2: 3"),
        ([ROWS], [target([1, 2, -1])], "is not a class"),
        ([ROWS], [target([5, 5, 0])], r"\['segments'\]\[0\] does not end after it starts: \[5.0, 5.0\]"),
        ([ROWS], [target([40, 50, 0])], "outside the video's 30 rows"),
        ([ROWS], [target([1, float("nan"), 0])], "is not finite"),
    ],
)
def test_wrong_input_is_named(features, targets, message):
    with pytest.raises(InputError, match=message):
        random_model()(features, targets)


def test_wrong_arguments_are_named():
    for arguments, settings, message in [
        ((6, 3), {}, "shortest and the longest"),
        ((6, 3, (9, 2)), {}, "shortest and the longest"),
        ((6, 0, (2, 9)), {}, "1 or more"),
        ((6, 3, (2, 9), "best"), {}, "no recipe 'best'"),
        ((6, 3, (2, 9)), {"hiden": 4}, "hidden"),
    ]:
        with pytest.raises(InputError, match=message):
            CBR(*arguments, **settings)
    with pytest.raises(InputError, match=r"features\[1\] holds a value that is not finite"):
        random_model().eval()([ROWS, ROWS / 0])
