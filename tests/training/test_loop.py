from dataclasses import replace

import pytest
import torch

from cbr_fast import InputError, Timing
from cbr_fast.training import fit, loop, named_recipe
from cbr_fast.training.recipes import fit_recipe
from cbr_fast.training.trainer import Trainer

TINY = {"steps": 12, "hidden": 16}


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_the_seed_alone_decides_the_model(dataset, tmp_path, name):
    def model_bytes(seed, **options):
        torch.rand(1)
        state = torch.get_rng_state()
        fit(dataset, named_recipe(name, TINY), seed=seed, out=tmp_path / "model", **options)
        assert torch.equal(state, torch.get_rng_state())
        return (tmp_path / "model").read_bytes()

    def validate(detector):
        return str(len(detector.detect(dataset.videos[0].features[:])))

    assert model_bytes(1) == model_bytes(1, validate=validate) != model_bytes(2)


@pytest.mark.parametrize(("name", "stop_at"), [("plus", 5), ("paper", 5), ("paper", 12), ("paper", 17)])
def test_an_interrupted_run_resumes_to_the_same_model(dataset, tmp_path, monkeypatch, name, stop_at):
    recipe, out = named_recipe(name, TINY), tmp_path / "model"
    fit(dataset, recipe, out=out)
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
        fit(dataset, recipe, out=out)
    assert out.read_bytes() == b"an older model"
    fit(dataset, recipe, out=out)
    assert out.read_bytes() == uninterrupted
    assert len(steps) == (24 if name == "paper" else 12) + 1
    assert list(tmp_path.iterdir()) == [out]


def test_divergence_is_named_and_leaves_the_old_model(dataset, tmp_path):
    (tmp_path / "model").write_bytes(b"an older model")
    with pytest.raises(InputError, match=r"diverged at step \d+ .*learning_rate"):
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
def test_the_paper_s_windows_in_frames(dataset, name, stride, merge_rows, windows):
    recipe = fit_recipe(
        named_recipe(name), replace(dataset, kind=replace(dataset.kind, timing=Timing(stride=stride)))
    )
    assert (recipe.merge_rows, list(recipe.windows)) == (merge_rows, windows)


def first_layer(dataset, name, device, **settings):
    settings |= {"steps": 4, "hidden": 8, "stem_width": 4, "batch_size": 16, "windows": [[16, 8]]}
    network = fit(dataset, named_recipe(name, settings), device=device).network
    return network.classifier.stem.narrow.weight.detach().cpu()


STEADY = {"dropout": 0, "noise": 0, "mixing": 0, "gain": 0}  # a GPU draws other random numbers


@pytest.fixture(scope="module", params=["paper", "plus"])
def trained_on_the_cpu(request, dataset):
    return request.param, first_layer(dataset, request.param, "cpu", **STEADY)


def test_every_back_end_trains_alike(dataset, trained_on_the_cpu, device):
    name, expected = trained_on_the_cpu
    torch.testing.assert_close(first_layer(dataset, name, device, **STEADY), expected, atol=2e-4, rtol=0)
    assert (first_layer(dataset, name, device) - expected).abs().max() > 1e-3


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, lambda: torch.device("meta"), lambda: torch.autocast("cpu")]
)
def test_the_caller_s_modes_change_nothing(dataset, mode):
    def scores():
        return (
            fit(dataset, named_recipe("plus", TINY))
            .detect(dataset.videos[0].features[:], proposals=True)
            .scores
        )

    with mode():
        inside = scores()
    assert torch.equal(inside, scores())


def test_training_under_a_float64_default(dataset):
    torch.set_default_dtype(torch.float64)
    try:
        assert fit(dataset, named_recipe("plus", TINY)).network.classifier.stage.bias.dtype == torch.float32
    finally:
        torch.set_default_dtype(torch.float32)
