"""The cascade, detection, training and extraction on a GPU. `--rehearse` runs the same code on the CPU."""

from dataclasses import replace
from functools import partial

import baselines
import models
import pytest
import torch
import workloads

from cbr_fast.data import Timing, load_dataset
from cbr_fast.data.synthetic import RATE, write_synthetic
from cbr_fast.training import named_recipe
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.start import new_model
from cbr_fast.training.trainer import Trainer
from cbr_fast.video import load_encoder


@pytest.fixture
def lengths(gpu):
    return workloads.thumos_lengths() if gpu.type == "cuda" else [40, 70]


def test_cascade(race, gpu, lengths):
    job = models.proposal_job(lengths, gpu)
    ours = partial(models.proposal_cascade, *job)
    step = torch.compile(partial(baselines.literal_step, baselines.gather_means))
    literal = baselines.literal_cascade(step, *job)
    baselines.assert_cascades_agree(ours(), literal())
    race("Proposal cascade, 213 videos", ours, {"the compiled literal form": literal}, 5)


def test_detect(race, gpu, lengths):
    detector = models.default_detector(2048, gpu)
    rows = [4 * units for units in lengths]  # a row every 4 frames, not 16
    videos = workloads.features(sum(rows), 2048).split(rows)
    peers = {"uploading their features": lambda: [video.to(gpu) for video in videos]}
    name = "`detect`, 213 videos from host memory"
    race(name, lambda: list(detector.detect_many(videos)), peers, 1.3, at_most=True)


def test_training_step(race, gpu, tmp_path):
    write_synthetic(tmp_path, videos=8, actions_a_video=30, width=2048)
    dataset = load_dataset(
        tmp_path / "features", tmp_path / "annotations.json", Timing(rate=RATE), subset="train"
    )

    def step_on(device):
        model = new_model(dataset, named_recipe("plus"), proposals=False)
        corpus = Corpus(dataset, model.scaling, tmp_path)
        return partial(Trainer(model.to(device), corpus).step, 0.5)

    race("A training step, width 2,048", step_on(gpu), {"the CPU": step_on("cpu")}, 10)


def test_extraction_in_half_precision(race, gpu):
    """Random weights in the shape of DINOv2-small, so that neither a download nor a decoder is needed."""
    transformers = pytest.importorskip("transformers", reason="the video extra is absent")
    torch.manual_seed(0)
    layers, frames = (12, 64) if gpu.type == "cuda" else (1, 2)
    shape = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, num_hidden_layers=layers)
    network = transformers.Dinov2Model(shape)
    network.register_forward_hook(lambda _, pixels, output: output.pooler_output)
    exact = load_encoder({"name": "module"}, gpu, network)
    units = torch.randint(256, (frames, 1, 3, 168, 294), dtype=torch.uint8)
    ours, peer = (partial(each.encode, units) for each in (replace(exact, precision=torch.float16), exact))
    assert 0 < (ours() - peer()).norm() < 0.03 * peer().norm()
    race("Encoding 64 frames in half precision", ours, {"float32": peer}, 1)
