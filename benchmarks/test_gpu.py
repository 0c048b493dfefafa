"""Imports only torch and NumPy; the peers are optional. `--rehearse` runs the same code on the CPU."""

from functools import partial

import baselines
import pytest
import torch
import workloads
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.data import Timing, load_dataset
from cbr_fast.data.synthetic import RATE, write_synthetic
from cbr_fast.model import Video
from cbr_fast.model.cascade import cascade
from cbr_fast.model.network import Network
from cbr_fast.model.windows import sliding_windows
from cbr_fast.training import RECIPES
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.recipes import fit_recipe
from cbr_fast.training.trainer import Trainer


@pytest.fixture
def lengths(gpu):
    return workloads.thumos_lengths() if gpu.type == "cuda" else [40, 70]


@pytest.fixture
def pooling(gpu):
    return workloads.features(2304, 2048, gpu), workloads.paper_windows(2304, gpu), 4


def test_window_pool_against_a_copy(race, pooling):
    moved = pooling[0].numel() + ops.window_pool(*pooling).numel()
    source, target = pooling[0].new_zeros(2, moved // 2)  # a copy reads half of its traffic and writes half
    peers = {"a copy of the bytes it must move": partial(target.copy_, source)}
    race("`window_pool`, 2,304 x 2,048", partial(ops.window_pool, *pooling), peers, 0.7)


def test_window_pool(race, pooling):
    peer = partial(torch.compile(partial(baselines.window_pool, baselines.gather_means)), *pooling)
    assert_close(ops.window_pool(*pooling), peer(), atol=1e-3, rtol=0)
    race("`window_pool`, 2,304 x 2,048", partial(ops.window_pool, *pooling), {"torch.compile": peer}, 1)


def test_cascade(race, gpu, lengths):
    job = workloads.proposal_job(lengths, gpu)
    ours = partial(cascade, *job, 3, workloads.PAPER)
    literal = baselines.literal_cascade(
        torch.compile(partial(baselines.literal_step, baselines.gather_means)), *job
    )
    baselines.assert_cascades_agree(ours(), literal())
    race("Proposal cascade, 213 videos", ours, {"the compiled literal form": literal}, 5)


@pytest.mark.parametrize("op", ["tiou", "match"])
def test_overlaps(race, gpu, op):
    pair = workloads.segments(12_000, gpu)[0], workloads.segments(200, gpu, seed=1, units=12_000 / 3.5)[0]
    ours, peer = partial(getattr(ops, op), *pair), partial(torch.compile(getattr(baselines, op)), *pair)
    assert_close(*(call() if op == "tiou" else call()[0] for call in (ours, peer)))
    race(f"`{op}`, 12,000 x 200", ours, {"the compiled broadcast form": peer}, 1)


def test_nms(race, gpu):
    vision = pytest.importorskip("torchvision.ops", reason="peer absent: torchvision")
    segments, scores = workloads.segments(12_000, gpu)
    ours, peer = (
        partial(ops.nms, segments, scores, 0.5),
        partial(vision.nms, baselines.as_boxes(segments), scores, 0.5),
    )
    assert torch.equal(ours(), peer())
    race("`nms`, 12,000 segments", ours, {"torchvision's nms": peer}, 1)


def test_grouped_nms(race, gpu):
    vision = pytest.importorskip("torchvision.ops", reason="peer absent: torchvision")
    segments, scores, groups = workloads.grouped_segments(gpu)
    ours = partial(ops.nms, segments, scores, 0.5, groups)
    peer = partial(vision.batched_nms, baselines.as_boxes(segments), scores, groups, 0.5)
    assert torch.equal(ours(), peer())
    race("`nms`, 213 x 20 groups of 100", ours, {"torchvision's batched_nms": peer}, 5)


def test_grouped_soft_nms(race, gpu):
    extension = pytest.importorskip("nms_1d_cpu", reason="peer absent: nms_1d_cpu")
    segments, scores, groups = workloads.grouped_segments(gpu)
    ours = partial(ops.soft_nms, segments, scores, groups=groups)
    parts = list(zip(segments.cpu().split(100), scores.cpu().split(100), strict=True))

    def peer():
        return [baselines.extension_soft_nms(extension, *part)[1] for part in parts]

    assert_close(ours()[1][:100_000].cpu(), torch.cat(peer()).topk(100_000).values, atol=1e-4, rtol=0)
    race("`soft_nms`, 213 x 20 groups of 100", ours, {"nms_1d_cpu, on the CPU": peer}, 50)


@pytest.mark.parametrize("op", ["nms", "soft_nms"])
def test_grouped_suppression_against_our_cpu_kernel(race, gpu, op):
    """Needs no peer, so that a machine with none still gives these two kernels a figure."""
    segments, scores, groups = workloads.grouped_segments()
    on_cpu = partial(getattr(ops, op), segments, scores, 0.5, groups=groups)
    on_gpu = partial(getattr(ops, op), segments.to(gpu), scores.to(gpu), 0.5, groups=groups.to(gpu))
    assert_close(on_gpu(), on_cpu(), atol=0, rtol=0, check_device=False)
    race(f"`{op}`, 213 x 20 groups of 100", on_gpu, {"our CPU kernel": on_cpu}, None)


def test_detect(race, gpu, lengths):
    detector = workloads.default_detector(2048, gpu)
    rows, clock = (
        [4 * units for units in lengths],
        detector.timing.time_base(),
    )  # a row every 4 frames, not 16
    videos = [
        Video(part, clock, clock.duration(len(part)))
        for part in workloads.features(sum(rows), 2048).split(rows)
    ]
    work = {
        "windows": len(sliding_windows(detector.recipe.windows, rows)[0]),
        "hours of video": sum(rows) * clock.step / 3600,
    }
    race(
        "`detect`, 213 videos from host memory",
        lambda: list(detector.detect_many(videos)),
        {},
        None,
        work=work,
    )


def test_training_step(race, gpu, tmp_path):
    write_synthetic(tmp_path, videos=8, actions_a_video=30, width=2048)
    dataset = load_dataset(
        tmp_path / "features", tmp_path / "annotations.json", Timing(rate=RATE), subset="train"
    )
    recipe = fit_recipe(RECIPES["plus"], dataset)
    network = Network(dataset.kind.width, len(dataset.classes), recipe, proposals_only=False)
    corpus = Corpus(dataset, network, recipe.merge_rows, tmp_path)
    trainer = Trainer(network.to(gpu).classifier, corpus, recipe, len(dataset.classes))
    race(
        "A training step, width 2,048",
        partial(trainer.step, 0.5),
        {},
        None,
        work={"windows": recipe.batch_size},
    )
