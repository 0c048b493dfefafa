"""What the default recipe asks of a GPU."""

import resource

import numpy as np
import pytest
import torch
from pretend_gpu import counting, machine
from pretend_gpu.ledger import Stream
from small_models import random_detector, random_features

from cbr_fast import CBR, Detector, Timing
from cbr_fast.detection import pieces
from cbr_fast.model import named_recipe
from cbr_fast.training import fit
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.start import new_model
from cbr_fast.training.trainer import Trainer


def default_detector(classes=20, **settings):
    torch.manual_seed(0)
    model = CBR(32, classes, (4, 200), **settings)
    model.fit_scaling([random_features(100, 32)])
    return Detector(model.cuda(), map(str, range(classes)), Timing(rate=4))


def test_the_pretend_gpu_catches_what_it_is_for():
    rows, other = torch.ones(3), torch.cuda.Stream()
    with counting() as ledger:
        rows.to("cuda", non_blocking=True)
        on_gpu = rows.pin_memory().to("cuda", non_blocking=True)
        (on_gpu + 1).sum().item()
    assert [entry.kind for entry in ledger] == ["upload", "wait", "upload", "launch", "launch", "wait"]
    with pytest.raises(RuntimeError, match="same device"):
        on_gpu + rows
    downloaded = on_gpu.to("cpu", non_blocking=True)
    assert not downloaded.equal(rows)
    torch.cuda.synchronize()
    assert downloaded.equal(rows)
    with torch.cuda.stream(other):
        late = rows.pin_memory().to("cuda", non_blocking=True)
    with pytest.raises(RuntimeError, match="another stream"):
        late + 1
    torch.cuda.current_stream().wait_stream(other)


@pytest.mark.parametrize("classes", [20, 200])
def test_detecting_in_one_video(classes):
    detector = default_detector(classes)
    with counting() as ledger:
        assert len(detector.detect(random_features(600, 32))) > 0
    assert len(ledger.of("launch")) <= 70
    assert len(ledger.of("wait")) <= 3


@pytest.mark.parametrize("classes", [20, 200])
def test_a_cascade_step(classes):
    def count(steps):
        detector = default_detector(classes, detection_steps=steps)
        with counting() as ledger:
            detector.detect(random_features(600, 32))
        return len(ledger.of("launch")), len(ledger.of("wait"))

    (launches, waits), (more_launches, more_waits) = count(3), count(4)
    assert 0 < more_launches - launches <= 3 and more_waits == waits


def test_many_videos_go_in_packs_whose_uploads_overlap_the_work(monkeypatch):
    monkeypatch.setitem(pieces.BATCH_BYTES, "cuda", 12 << 20)
    videos = [random_features(20 + seed % 50, 32, seed) for seed in range(213)]
    with counting() as ledger:
        assert len(list(default_detector().detect_many(videos))) == 213
    ledger = ledger[next(i for i, entry in enumerate(ledger) if entry.stream is not Stream.default) :]
    packs = sum(entry.what == "cbr standardise" for entry in ledger)
    assert 2 < packs < 10
    assert sum(entry.kind == "wait" for entry in ledger) <= 3 * packs
    assert not [entry for entry in ledger if "pageable" in entry.what]
    assert sum(entry.kind == "upload" and entry.stream is not Stream.default for entry in ledger) == 213

    # Between a pack's launch and the wait for it, the host uploads the next pack.
    marks = {"cbr standardise": "L", "nonzero": "W"}
    order = "".join(
        "u" if entry.stream is not Stream.default else marks.get(entry.what, "") for entry in ledger
    )
    assert order.count("Lu") == packs - 1


def test_a_pack_holds_no_file_open(tmp_path):
    for index in range(300):
        np.save(tmp_path / f"{index}.npy", random_features(8, seed=index).numpy())
    detector, limits = random_detector(), resource.getrlimit(resource.RLIMIT_NOFILE)
    detector.model.cuda()
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, limits[1]))
    try:
        found = list(
            detector.detect_many(np.load(path, mmap_mode="c") for path in sorted(tmp_path.iterdir()))
        )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(found) == 300


@pytest.mark.parametrize("fits", [True, False])
def test_a_training_step(dataset, monkeypatch, fits):
    monkeypatch.setattr(machine, "free_bytes", 1 << 30 if fits else 0)
    model = new_model(dataset, named_recipe("plus"), proposals=False)
    corpus = Corpus(dataset, model.scaling, None)
    trainer = Trainer(model.cuda(), corpus)
    with counting() as ledger:
        for _ in range(2):
            trainer.step(0.5)
    assert ledger.of("launch") and not ledger.of("wait")
    assert bool(ledger.of("upload")) != fits


@pytest.mark.slow
def test_a_longer_run_waits_no_more_often(dataset, monkeypatch):
    monkeypatch.setattr("cbr_fast.training.loop.SECONDS_BETWEEN_CHECKPOINTS", 1e9)

    def waits(steps):
        with counting() as ledger:
            fit(dataset, named_recipe("plus", {"steps": steps, "batch_units": 64, "batch_size": 16}))
        return len(ledger.of("wait"))

    assert waits(5) >= waits(15)
