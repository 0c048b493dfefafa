"""Without a GPU, tests/test_pretend_gpu.py runs these on the pretend one."""

from dataclasses import replace

import pytest
import torch
from small_models import random_detector, random_features
from torch.testing import assert_close

from cbr_fast import Timing
from cbr_fast.detection import packs, pieces


@pytest.mark.parametrize("recipe", ["paper", "plus"])
@pytest.mark.parametrize("batch_bytes", [1, 1 << 30], ids=["in pieces", "in one pack"])
def test_packs_give_the_detections_of_the_cpu(gpu, monkeypatch, recipe, batch_bytes):
    detector = random_detector(recipe, merge_rows=2)
    detector.model.double()
    videos = [random_features(rows, seed=rows).numpy() for rows in (41, 0, 1, 1500, 33)]
    segments, labels = [[1, 5], [700, 730], [2, 4.5]], ["b", "a", "c"]

    def run():
        return [*map(vars, detector.detect_many(videos)), vars(detector.refine(videos[3], segments, labels))]

    on_cpu = run()
    monkeypatch.setitem(pieces.BATCH_BYTES, "cuda", batch_bytes)
    detector.model.cuda()
    assert_close(run(), on_cpu)


def test_a_bad_video_fails_alone_in_its_pack(gpu):
    detector, clock = random_detector(width=32), Timing(rate=2).time_base()
    detector.model.cuda()
    good = detector._recording(random_features(50, 32), None)
    bad = replace(
        good, name="bad", features=random_features(50, 32).index_fill(0, torch.tensor(9), torch.nan)
    )
    first, error, last = detector.outcomes((video, None) for video in (good, bad, good))
    assert "video 'bad' has nan at row 9" in str(error)
    assert len(first) == len(last) > 0 and last.segments.max() <= clock.duration(50)


def test_one_buffer_may_be_filled_again_while_its_last_video_goes_up(gpu, monkeypatch):
    monkeypatch.setitem(pieces.BATCH_BYTES, "cuda", 1 << 20)
    monkeypatch.setattr(packs, "_UPLOAD_BYTES", 1000)
    detector, videos = random_detector(), [random_features(200, seed=seed) for seed in range(12)]
    detector.model.double()
    on_cpu = [vars(detector.detect(video)) for video in videos]
    detector.model.cuda()
    for buffer in (torch.empty(200, 6), torch.empty(200, 6).pin_memory(), torch.empty(200, 6, device=gpu)):
        hold_up_the_uploads(gpu)
        found = detector.detect_many(buffer.copy_(video) for video in videos)
        assert_close(list(map(vars, found)), on_cpu)


def hold_up_the_uploads(gpu):
    with torch.cuda.stream(packs._copy_stream(torch.empty(0, device=gpu).device)):
        torch.cuda._sleep(200_000_000)
