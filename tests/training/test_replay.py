"""Training by CUDA graph, which only a real GPU can show."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from cbr_fast.data import Timing, load_dataset
from cbr_fast.metrics import mean_average_precision
from cbr_fast.training import fit, loop, named_recipe
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.start import new_model
from cbr_fast.training.trainer import Trainer


def new_trainer(dataset, gpu, **settings):
    torch.manual_seed(0)
    model = new_model(dataset, named_recipe("plus", settings), proposals=False)
    corpus = Corpus(dataset, model.scaling, None)
    return Trainer(model.to(gpu), corpus)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings", [{}, {"proposal_stage": True, "optimiser": "adam"}], ids=["plus", "two stages"]
)
def test_replayed_steps_are_the_plain_steps_on_fresh_lessons(gpu, dataset, settings):
    replayed, plain = (new_trainer(dataset, gpu, stem_dropout=0, **settings) for _ in range(2))
    replayed.step(0.01)
    plain.model.load_state_dict(replayed.model.state_dict())
    for name, tensor in plain.optimiser_state().items():
        tensor.copy_(replayed.optimiser_state()[name])
    plain.replay, seen = None, []
    for progress in (0.02, 0.1, 0.5, 0.9):
        seen.append(copy.deepcopy(replayed.replay.prepared))
        plain._lessons = seen[-1].__iter__
        assert_close(replayed.step(progress), plain.step(progress), atol=1e-4, rtol=1e-4)
    weights = (torch.nn.utils.parameters_to_vector(each.model.parameters()) for each in (replayed, plain))
    assert torch.sub(*weights).abs().mean() < 1e-6
    assert len({lessons[0].units.sum().item() for lessons in seen}) == len(seen)


def test_an_interrupted_run_resumes_and_learns(gpu, dataset, synthetic, tmp_path, monkeypatch):
    recipe, real_step, steps = named_recipe("plus", {"steps": 300}), Trainer.step, []

    def step(self, progress):
        steps.append(progress)
        monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0 if len(steps) == 100 else 1e9)
        if len(steps) == 101:
            raise KeyboardInterrupt
        return real_step(self, progress)

    monkeypatch.setattr(Trainer, "step", step)
    with pytest.raises(KeyboardInterrupt):
        fit(dataset, recipe, device=gpu, out=tmp_path / "model")
    detector = fit(dataset, recipe, device=gpu, out=tmp_path / "model")
    assert len(steps) == 300 + 1
    test = load_dataset(synthetic / "features", synthetic / "annotations.json", Timing(rate=4), subset="test")
    assert mean_average_precision(detector.detect_dataset(test), test.annotations).average > 0.85


def test_a_finished_run_gives_its_memory_back(gpu, dataset):
    def held_after_a_run():
        fit(dataset, named_recipe("plus", {"steps": 3}), device=gpu)
        return torch.cuda.memory_allocated()

    assert held_after_a_run() >= held_after_a_run()


def test_runs_in_several_threads_each_learn(gpu, dataset):
    def average_map(seed):
        detector = fit(dataset, named_recipe("plus", {"steps": 300}), seed=seed, device=gpu)
        return mean_average_precision(detector.detect_dataset(dataset), dataset.annotations).average

    with ThreadPoolExecutor(3) as pool:
        assert min(pool.map(average_map, range(6))) > 0.85


def test_anomaly_detection_takes_plain_steps(gpu, dataset):
    trainer = new_trainer(dataset, gpu)
    with torch.autograd.set_detect_anomaly(True):
        assert all(trainer.step(0.5).isfinite() for _ in range(2))
