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
from cbr_fast.video import encode_video, load_encoder
from cbr_fast.video.pretrained import DEFAULT_ENCODER, PRETRAINED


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
    name, ours = "`detect`, 213 videos from host memory", lambda: list(detector.detect_many(videos))
    race(name, ours, {"uploading their features": lambda: [video.to(gpu) for video in videos]}, 1.3, True)


def test_detect_in_one_video(race, gpu):
    video = workloads.features(2304, 2048)
    ours, peer = (partial(models.default_detector(2048, device).detect, video) for device in (gpu, "cpu"))
    race("`detect`, 2,304 x 2,048 from host memory", ours, {"the CPU": peer}, 1)


@pytest.mark.parametrize("steps", [1, 20])
def test_training_steps(race, gpu, tmp_path, steps):
    """Training does not wait for the GPU between steps, so one alone also shows the delay in starting it."""
    write_synthetic(tmp_path, videos=8, actions_a_video=30, width=2048)
    dataset = load_dataset(
        tmp_path / "features", tmp_path / "annotations.json", Timing(rate=RATE), subset="train"
    )

    def steps_on(device):
        model = new_model(dataset, named_recipe("plus"), proposals=False)
        corpus = Corpus(dataset, model.scaling, tmp_path)
        trainer = Trainer(model.to(device), corpus)
        return lambda: [trainer.step(0.5) for _ in range(steps)]

    name = "A training step" if steps == 1 else f"{steps} training steps"
    race(f"{name}, width 2,048", steps_on(gpu), {"the CPU": steps_on("cpu")}, 10)


def test_the_train_command(long_race, cbr, gpu, tmp_path):
    if gpu.type != "cuda":
        pytest.skip("test_commands.py runs it on the CPU")
    write_synthetic(tmp_path, videos=40, actions_a_video=20, width=256)
    data = "--features", tmp_path / "features", "--annotations", tmp_path / "annotations.json", "--rate", RATE
    ours, peer = (
        partial(cbr, "train", *data, "--out", tmp_path / name, "--device", name) for name in ("cuda", "cpu")
    )
    long_race("`cbr train`, 40 videos", ours, {"the CPU": peer}, 1, rounds=1)


@pytest.fixture
def exact(gpu):
    """Random weights in the shape of DINOv2-small, so that no download is needed."""
    transformers = pytest.importorskip("transformers", reason="the video extra is absent")
    torch.manual_seed(0)
    layers = 12 if gpu.type == "cuda" else 1
    shape = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, num_hidden_layers=layers)
    network = transformers.Dinov2Model(shape)
    network.register_forward_hook(lambda _, pixels, output: output.pooler_output)
    return replace(load_encoder({"name": "module"}, gpu, network), framer=PRETRAINED[DEFAULT_ENCODER].framer)


def test_encoding_in_half_precision(race, gpu, exact):
    frames = 64 if gpu.type == "cuda" else 2
    units = torch.randint(256, (frames, 1, 3, 168, 294), dtype=torch.uint8)
    ours, peer = (partial(each.encode, units) for each in (replace(exact, precision=torch.float16), exact))
    assert 0 < (ours() - peer()).norm() < 0.03 * peer().norm()
    race("Encoding 64 frames in half precision", ours, {"float32": peer}, 1)


def test_extraction(race, gpu, exact, tmp_path):
    av = pytest.importorskip("av", reason="the video extra is absent")
    path, seconds = tmp_path / "pan.mp4", 30 if gpu.type == "cuda" else 1
    scene = torch.nn.functional.interpolate(torch.rand(1, 3, 68, 180), scale_factor=16, mode="bilinear")
    scene = scene[0].mul(255).byte().permute(1, 2, 0).contiguous().numpy()
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        stream.width, stream.height, stream.thread_type = 1920, 1080, "AUTO"
        for left in range(30 * seconds):
            picture = av.VideoFrame.from_ndarray(scene[:1080, left : left + 1920], "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())

    def decode():
        with av.open(path) as container:
            container.streams.video[0].thread_type = "AUTO"
            return sum(1 for _ in container.decode(video=0))

    ours = partial(encode_video, path, replace(exact, precision=torch.float16), Timing(rate=4))
    race("Extracting 4 rows a second from 30 s of 1080p", ours, {"only decoding it": decode}, None, True)
