import subprocess
import sys
from functools import partial
from pathlib import Path

import models
import pytest
import torch
import workloads

from cbr_fast import ops
from cbr_fast.ops._native import allocate


def pooling(rows, width=256):
    return partial(ops.window_pool, workloads.features(rows, width), workloads.paper_windows(rows), 4)


def proposal_cascade(units):
    return partial(models.proposal_cascade, *models.proposal_job([units]))


def grouped_nms():
    segments, scores, groups = workloads.grouped_segments()
    return partial(ops.nms, segments, scores, 0.5, groups)


def filling():
    """The floor under `window_pool`, which is bound by memory."""
    shape = pooling(2304, 2048)().shape
    return lambda: allocate(torch.empty(0), *shape).fill_(1)


THREADED = {
    "`window_pool`": (partial(pooling, 2304, 2048), 1.6),
    "Only filling its output": (filling, None),
    "Proposal cascade": (partial(proposal_cascade, 3000), 1.6),
    "`nms`, 213 x 20 groups of 100": (grouped_nms, 1.6),
}

# Each makes a call of the given size, and comes with the smaller of the two sizes.
GROWING = {
    "`window_pool`": (pooling, 5000),
    "Proposal cascade": (proposal_cascade, 400),
    "`match`": (
        lambda n: partial(ops.match, workloads.segments(n)[0], workloads.segments(200, units=n / 3.5)[0]),
        12_000,
    ),
    "`nms`": (lambda n: partial(ops.nms, *workloads.segments(n), 0.5), 12_000),
    "`soft_nms`": (lambda n: partial(ops.soft_nms, *workloads.segments(n)), 12_000),
}


@pytest.mark.parametrize("name", THREADED)
def test_threads(race, name):
    make, target = THREADED[name]
    call, before = make(), torch.get_num_threads()

    def on(threads):
        torch.set_num_threads(threads)
        call()

    try:
        race(f"{name}, two threads", partial(on, 2), {"one thread": partial(on, 1)}, target)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("name", GROWING)
def test_growth(race, name):
    make, size = GROWING[name]
    race(f"{name}, size {10 * size:,}", make(10 * size), {f"size {size:,}": make(size)}, 16, at_most=True)


def test_memory_of_a_million_units(benchmark):
    command = [sys.executable, Path(__file__).with_name("million_units.py")]
    run = benchmark.pedantic(subprocess.run, (command,), {"check": True, "stdout": subprocess.PIPE}, rounds=1)
    benchmark.extra_info.update(
        name="Memory of `detect` beyond its features, 1,000,000 x 512",
        gigabytes=int(run.stdout) / 1e9,
        target=2,
    )
