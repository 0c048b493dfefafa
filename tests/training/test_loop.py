import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from cbr_fast import InputError
from cbr_fast.model.recipes import Task
from cbr_fast.model.settings import Training
from cbr_fast.model.stem import Stem
from cbr_fast.training import fit, loop, named_recipe
from cbr_fast.training.crops import Crops
from cbr_fast.training.optimisers import AdamW, Muon
from cbr_fast.training.trainer import Trainer, learning_rate

TINY = {"steps": 12, "hidden": 16}


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_the_seed_alone_decides_the_model(dataset, tmp_path, name):
    def model_bytes(seed, **options):
        torch.rand(1)
        state = torch.get_rng_state()
        fit(dataset, named_recipe(name, TINY), seed=seed, device="cpu", out=tmp_path / "model", **options)
        assert torch.equal(state, torch.get_rng_state())
        return (tmp_path / "model").read_bytes()

    def validate(detector):
        return str(len(detector.detect(dataset.videos[0].features[:])))

    assert model_bytes(1) == model_bytes(1, validate=validate) != model_bytes(2)


@pytest.mark.parametrize(("name", "stop_at"), [("plus", 5), ("paper", 1), ("paper", 11)])
def test_an_interrupted_run_resumes_to_the_same_model(dataset, tmp_path, monkeypatch, name, stop_at):
    recipe, out = named_recipe(name, TINY), tmp_path / "model"
    fit(dataset, recipe, device="cpu", out=out)
    uninterrupted = out.read_bytes()
    out.write_bytes(b"an older model")
    real_step, steps = Trainer.step, []

    def step(self, progress):
        steps.append(progress)
        if len(steps) == stop_at + 1:
            raise KeyboardInterrupt
        return real_step(self, progress)

    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(dataset, recipe, device="cpu", out=out)
    assert out.read_bytes() == b"an older model"
    fit(dataset, recipe, device="cpu", out=out)
    assert out.read_bytes() == uninterrupted
    assert len(steps) == 12 + 1
    assert list(tmp_path.iterdir()) == [out]


def test_divergence_is_named_and_leaves_the_old_model(dataset, tmp_path):
    (tmp_path / "model").write_bytes(b"an older model")
    with pytest.raises(InputError, match=r"diverged by step \d+\. .*learning_rate"):
        fit(dataset, named_recipe("plus", TINY | {"learning_rate": 1e25}), out=tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"an older model"]


@pytest.mark.parametrize(
    ("name", "stride", "merge_rows", "windows"),
    [
        ("paper-thumos14", 16, 1, [(1, 1), (2, 1), (4, 1), (8, 2), (16, 4), (32, 8)]),
        ("paper-thumos14", 4, 4, [(1, 1), (2, 1), (4, 1), (8, 2), (16, 4), (32, 8)]),
        ("paper-tvseries", 6, 1, [(2, 1), (4, 1), (8, 2), (12, 3), (16, 4), (32, 8), (64, 16)]),
    ],
)
def test_the_paper_s_windows_in_frames(name, stride, merge_rows, windows):
    recipe = named_recipe(name).fit(task([20], stride=stride))
    assert (recipe.architecture.merge_rows, list(recipe.decoding.windows)) == (merge_rows, windows)


def task(*lengths_by_class, stride=None):
    labels = np.repeat(np.arange(len(lengths_by_class)), list(map(len, lengths_by_class)))
    return Task(16, len(lengths_by_class), np.concatenate(lengths_by_class), labels, stride)


def test_a_setting_is_honoured_by_the_paper_s_recipes():
    recipe = named_recipe("paper-thumos14", {"merge_rows": 2}).fit(task([20], stride=4))
    assert (recipe.architecture.merge_rows, recipe.architecture.frames_per_unit) == (2, 8)
    assert recipe.decoding.windows[::5] == ((2, 2), (64, 16))  # still 16 to 512 frames


@pytest.mark.parametrize("name", ["plus", "paper"])
@pytest.mark.parametrize("rare", [8, 5000])
def test_windows_are_fitted_to_every_class(name, rare):
    recipe = named_recipe(name).fit(task([200] * 2000, [rare] * 10))
    rows = np.array(recipe.decoding.windows)[:, 0] * recipe.architecture.merge_rows
    assert all(np.abs(np.log2(rows / length)).min() <= 0.5 for length in (200, rare))
    assert rare / recipe.architecture.merge_rows >= 4


@pytest.mark.parametrize(("rows", "steps"), [(50, 100), (2000, 500), (10**6, 1500 + 20 + 10)])
def test_little_video_gets_few_steps(rows, steps):
    assert named_recipe("plus").fit(replace(task([40] * 20), total_rows=rows)).training.steps == steps


def test_the_schedule_by_hand():
    training = Training(steps=1, learning_rate=0.2, schedule="one-cycle")
    rates = [learning_rate(training, progress) for progress in (0, 0.05, 0.1, 0.4, 0.55, 1)]
    assert rates == pytest.approx([0, 0.1, 0.2, 0.15, 0.1, 0])
    assert learning_rate(Training(steps=1, learning_rate=0.2), 0.9) == 0.2


def test_each_step_takes_the_rate_at_its_middle(dataset, monkeypatch):
    rates = []
    for optimiser in (AdamW, Muon):
        monkeypatch.setattr(optimiser, "step", lambda self, rate: rates.append(rate))
    fit(dataset, named_recipe("plus", TINY | {"steps": 10, "learning_rate": 0.01}), device="cpu")
    # 0.05 of the way is half of the warm-up, and 0.25 and 0.55 are a sixth and a half of the cosine.
    expected = np.outer([0.5, (1 + 3**0.5 / 2) / 2, 0.5], [0.01, 0.01])
    np.testing.assert_allclose(np.reshape(rates, (-1, 2))[[0, 2, 5]], expected)


@pytest.mark.parametrize("kind", [None, "gain", "noise", "mixing"])
def test_each_augmentation_reaches_the_stem_as_its_own_kind_of_change(dataset, monkeypatch, kind):
    real_draw, real_forward, batches, inputs = Crops.draw, Stem.forward, [], []
    monkeypatch.setattr(Crops, "draw", lambda self: batches.append(real_draw(self)) or batches[-1])
    monkeypatch.setattr(Stem, "forward", lambda *given: inputs.append(given[1]) or real_forward(*given))
    strengths = {name: 0.5 * (name == kind) for name in ("gain", "noise", "mixing")}
    fit(dataset, named_recipe("plus", TINY | strengths | {"steps": 1}), device="cpu")

    first_crop = slice(int(batches[0].packing.starts[1]))
    drawn, seen = batches[0].units[first_crop], inputs[0][first_crop]
    factor, shift = (seen * drawn).sum() / drawn.square().sum(), (seen - drawn).mean(dim=0)
    simplest_first = {None: drawn, "gain": drawn * factor, "noise": drawn + shift}
    fitting = (name for name, units in simplest_first.items() if torch.allclose(units, seen, atol=1e-4))
    assert next(fitting, "mixing") == kind


def test_muon_moves_about_four_times_the_rate_in_every_direction():
    weights = torch.nn.Parameter(torch.zeros(3, 5))
    weights.grad = torch.eye(3, 5) * torch.tensor([[50.0], [-10], [2]])
    Muon([weights], weight_decay=0).step(0.025)
    assert weights.diagonal().tolist() == pytest.approx([-0.1, 0.1, -0.1], rel=0.35)


def test_muon_takes_exactly_four_times_the_rate():
    weights = torch.nn.Parameter(torch.ones(3, 5))
    weights.grad = torch.zeros(3, 5)
    Muon([weights], weight_decay=0.5).step(0.01)
    torch.testing.assert_close(weights.detach(), torch.full((3, 5), 1 - 0.04 * 0.5), atol=0, rtol=1e-7)


def test_adamw_is_that_of_torch():
    ours, theirs = (torch.nn.Parameter(torch.ones(5)) for _ in range(2))
    optimiser, reference = AdamW([ours], 0.1), torch.optim.AdamW([theirs], 0.01, weight_decay=0.1)
    for step in range(5):
        ours.grad = theirs.grad = torch.arange(5.0) - step
        optimiser.step(0.01)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_training_does_not_load_the_compiler(data_options, tmp_path):
    """It would add over a second to every run."""
    code = (
        "import sys; from cbr_fast.cli import main; main(sys.argv[1:]); print('torch._dynamo' in sys.modules)"
    )
    arguments = ["train", *data_options, "--out", tmp_path / "model", "--set", "steps=2"]
    assert subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)]).split()[-1] == b"False"


def first_layer(dataset, name, device, **settings):
    settings |= {"steps": 4, "hidden": 8, "stem_width": 4, "batch_size": 16, "batch_units": 128}
    model = fit(dataset, named_recipe(name, settings | {"windows": [[16, 8]]}), device=device).model
    return model.classifier.stem.narrow.weight.detach().cpu()


# A GPU draws other random numbers. Labelled windows are drawn on the CPU, and nothing else is drawn here.
STEADY = {"sampling": "labelled", "dropout": 0, "stem_dropout": 0, "noise": 0, "mixing": 0, "gain": 0}


@pytest.fixture(scope="module", params=["paper", "plus"])
def trained_on_the_cpu(request, dataset):
    return request.param, first_layer(dataset, request.param, "cpu", **STEADY)


def test_every_back_end_trains_alike(dataset, trained_on_the_cpu, device):
    name, expected = trained_on_the_cpu
    torch.testing.assert_close(first_layer(dataset, name, device, **STEADY), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, lambda: torch.device("meta"), lambda: torch.autocast("cpu")]
)
def test_the_caller_s_modes_change_nothing(dataset, mode):
    def scores():
        return (
            fit(dataset, named_recipe("plus", TINY), device="cpu")
            .detect(dataset.videos[0].features[:], proposals=True)
            .scores
        )

    with mode():
        inside = scores()
    assert torch.equal(inside, scores())


def test_training_under_a_float64_default(dataset):
    torch.set_default_dtype(torch.float64)
    try:
        assert fit(dataset, named_recipe("plus", TINY)).model.classifier.stage.bias.dtype == torch.float32
    finally:
        torch.set_default_dtype(torch.float32)
