"""Hostile values and sizes, threads, forks and leaks. Out-of-bounds accesses show under the sanitizers."""

import math
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from op_calls import CALLS, clean_arguments
from references import generator
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.ops import _checks

FINITE = [0.0, -0.0, 1e-45, 5e-324, 0.5, 1, 31, 32, 33, 64 - 1e-13, -1, 2**31, 2**63, -(2**63), 1e30, -1e30]
HOSTILE = [*FINITE, 3e38, 1e308, -1e308, math.inf, -math.inf, math.nan]


def draw(choose, values, *shape):
    numbers = [
        choose.choice(values) if choose.random() < 0.4 else choose.uniform(-5, 80)
        for _ in range(math.prod(shape))
    ]
    return torch.tensor(numbers, dtype=torch.float64).view(shape)


@pytest.mark.parametrize("seed", range(30))
def test_hostile_pooling_and_matching(device, monkeypatch, seed):
    # A GPU gets offsets that nobody has read, so the kernels must bear any.
    monkeypatch.setattr(_checks, "offsets", lambda offsets, rows: offsets)
    choose = random.Random(seed)
    rows, width, count = (
        choose.choice([0, 1, 31, 32, 33, 70]),
        choose.choice([1, 3, 4, 65]),
        choose.choice([0, 1, 9, 66]),
    )
    dtype = choose.choice([torch.float16, torch.bfloat16, torch.float32, torch.float64])
    features = draw(choose, HOSTILE, rows, width).to(device, dtype).requires_grad_()
    segments = draw(choose, HOSTILE, count, 2).to(device, choose.choice([torch.float32, torch.float64]))
    ids = [0, 0, 1, 2, 5, rows, rows, rows + 1, -1, 2**63 - 1, -(2**63)]
    packing = {
        name: torch.tensor(choose.choices(ids, k=size), dtype=torch.int64, device=device)
        for name, size in [("videos", count), ("offsets", 4)]
        if seed % 2
    }
    regions = [ops.Region(*(choose.choice(HOSTILE[:-1]) for _ in range(4))), *ops.context_regions(3)]
    weight = torch.ones(16, width, device=device)
    table = ops.projected_sums(features, weight, packing.get("offsets"))
    results = [
        ops.region_pool(features, segments, regions, **packing),
        ops.roi_align(features, segments, 3, choose.choice([0, 2]), aligned=seed % 3 > 0, **packing),
        ops.segment_max(features, segments, **packing),
    ]
    sum(result.sum() for result in results).backward()
    head = torch.ones(4, 4, device=device)
    results.append(
        ops.pooled_mlp(table, segments, regions, head[0], head, head[0], videos=packing.get("videos"))
    )
    truths = draw(choose, HOSTILE, rows, 2).to(device)
    best, index = ops.match(segments, truths, **packing)
    assert ((index >= -1) & (index < rows)).all()
    for result in [*results, best, ops.tiou(segments, truths)]:
        assert result[segments.isnan().any(dim=1)].isnan().all()


@pytest.mark.parametrize("seed", range(30))
def test_hostile_suppression(device, seed):
    choose = random.Random(seed)
    count, dtype = choose.choice([1, 15, 16, 17, 33, 130]), choose.choice([torch.float32, torch.float64])
    segments, scores = (
        draw(choose, FINITE, count, 2).to(device, dtype),
        draw(choose, FINITE, count).to(device, dtype),
    )
    options = {
        "groups": torch.tensor(choose.choices([0, 1, 2**63 - 1, -(2**63)], k=count), device=device),
        "max_keep": choose.choice([None, 1, 2**63 - 1]),
        "dialect": ops.Dialect(seed % 2 > 0, 1e-6 * (seed % 3), True, seed % 4 > 1),
    }
    threshold = choose.choice(HOSTILE[:-1])
    hard = ops.nms(segments, scores, threshold, **options)
    soft, decayed = ops.soft_nms(segments, scores, choose.choice([1e-300, 0.5, math.inf]), 0, **options)
    for kept, kept_scores in [(hard, scores[hard]), (soft, decayed)]:
        assert len(kept.unique()) == len(kept)
        assert (kept_scores.diff() <= 0).all()
    assert hard[0] == scores.argmax()
    assert (decayed <= scores[soft]).all()
    assert (
        ops.segment_vote(segments, segments, scores.abs(), 0.5, dialect=options["dialect"]).isfinite().all()
    )


def run_all(count=12):
    arguments = clean_arguments("cpu", count=count, width=64)
    return [call(*arguments) for call in CALLS.values()]


def test_many_python_threads():
    expected = run_all(3000)
    with ThreadPoolExecutor(8) as pool:
        for results in pool.map(run_all, [3000] * 24):
            assert_close(results, expected, atol=0, rtol=0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_data_loader_workers_after_a_fork():
    expected = run_all(3000)  # starts the thread pool, which does not survive a fork
    loader = torch.utils.data.DataLoader(
        [3000] * 2,
        batch_size=None,
        collate_fn=run_all,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_close(list(loader), [expected] * 2, atol=0, rtol=0)


unsanitized = pytest.mark.skipif("CBR_SANITIZE" in os.environ, reason="the sanitizers change memory use")


def memory_bytes(file, field):
    line = next(line for line in Path(file).read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


@unsanitized
def test_memory_stays_flat_over_ten_thousand_calls():
    arguments = clean_arguments("cpu", count=300)

    def resident_after(rounds):
        for call in list(CALLS.values()) * rounds:
            call(*arguments)
        return memory_bytes("/proc/self/status", "VmRSS")

    before = resident_after(100)
    assert resident_after(1000) - before < 1 << 20  # one op's leaked output or scratch would be several MB


@unsanitized
@pytest.mark.slow
@pytest.mark.parametrize("where", ["cpu", "gpu"])
def test_past_two_to_the_31_elements(request, where):
    device = request.getfixturevalue("gpu") if where == "gpu" else "cpu"
    free = torch.cuda.mem_get_info()[0] if where == "gpu" else memory_bytes("/proc/meminfo", "MemAvailable")
    if free < 15 << 30:
        pytest.skip("needs 15 GB of free memory")
    rows, width = 2**19 + 40, 4096
    last = torch.randn(40, width, generator=generator(0)).to(device, torch.bfloat16)
    local = torch.tensor([[3.0, 39.5]], device=device)
    features = torch.zeros(rows, width, dtype=torch.bfloat16, device=device)
    features[-40:] = last
    for op in (ops.segment_mean, ops.segment_max, lambda *pair: ops.roi_align(*pair, 2)):
        assert_close(op(features, local + 2**19), op(last, local))
    del features
    for op in (ops.segment_mean, lambda *pair: ops.roi_align(*pair, 1, 1)):
        assert_close(op(last, local.expand(rows, 2))[-1:], op(last, local))
    assert ops.tiou(local.expand(rows, 2), local.expand(width, 2))[-1].min() == 1


@unsanitized
@pytest.mark.slow
@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_narrower_simd_passes_the_reference_tests(level):
    selection = "cpu and (reference or layers or sixteen or million or linear or convolutions)"
    options = "-q", "-p", "no:cacheprovider", "-k", selection
    command = [sys.executable, "-m", "pytest", *options, Path(__file__).parent]
    run = subprocess.run(command, env=os.environ | {"CBR_SIMD": level}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
