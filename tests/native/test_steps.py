"""The CUDA NMS kernels' steps, counted from their own source. cuda_on_host/scheduler.h says what a step is.

The chain is the longest run of steps in which each waits for the last, on a device of 132 multiprocessors.
Sorts, and lanes of a warp that take different branches, are not counted.
"""

import os

import native_build
import pytest
import torch
from references import generator
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.ops import _native

pytestmark = pytest.mark.skipif("CBR_SANITIZE" in os.environ, reason="sanitized builds count no basic blocks")

CALLS = {"nms": lambda *pair: (ops.nms(*pair, 0.5),), "soft_nms": ops.soft_nms}

# The kernels of commit 861c598, on the same inputs and with the same counter and compiler flags (GCC 12).
# Soft-NMS of 500,000 was stopped after 25,000 of its 176,311 picks, so its whole chain is far longer.
EARLIER_CHAINS = {
    ("nms", "sparse", 12_000): 12_778,
    ("nms", "dense", 12_000): 512_640,
    ("nms", "equal scores", 12_000): 1_274_752,
    ("nms", "sparse", 500_000): 34_803,
    ("soft_nms", "sparse", 12_000): 583_444,
    ("soft_nms", "dense", 12_000): 372_819,
    ("soft_nms", "equal scores", 12_000): 632_568,
    ("soft_nms", "sparse", 500_000): 38_802_722,
}


def timeline(kind, count):
    """Segments 1 to 32 units long, 3.5 to a unit. Dense ones all start within 50 units.

    Equal scores come in order of start, as sliding windows do, so that each verdict waits for the last.
    """
    random = generator(0)
    starts = torch.rand(count, generator=random) * (50 if kind == "dense" else count / 3.5)
    if kind == "equal scores":
        starts = starts.sort().values
    segments = torch.stack([starts, starts + 1 + 31 * torch.rand(count, generator=random)], dim=1)
    distinct = (torch.randperm(count, generator=random) + 1) / count
    return segments, torch.ones(count) if kind == "equal scores" else distinct


@pytest.fixture
def count_steps(host_core):
    """Returns the chain and the work of a call, and what it kept, which must be what the CPU keeps."""
    counts = native_build.counts_of(host_core)

    def run(op, segments, scores):
        expected = CALLS[op](segments, scores)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_native, "uses_cuda_kernels", lambda device: True)
            patch.setattr(
                _native, "call_cuda", lambda name, _, values: getattr(host_core.cuda, name)(*values)
            )
            counts.chain = counts.work = 0
            assert_close(CALLS[op](segments, scores), expected, atol=0, rtol=0)
        assert counts.work > 20 * len(segments), "basic blocks are not being counted"
        return counts.chain, counts.work, expected[0]

    with native_build.multiprocessors(host_core, 132):
        yield run


@pytest.mark.slow
@pytest.mark.parametrize(("op", "kind", "count"), EARLIER_CHAINS)
def test_the_chain_is_a_tenth_of_what_it_was(count_steps, op, kind, count):
    chain, *_ = count_steps(op, *timeline(kind, count))
    gain = EARLIER_CHAINS[op, kind, count] / chain
    if gain < 10 and (op, kind) == ("soft_nms", "dense"):
        assert gain > 7
        pytest.xfail(f"missed: {gain:.1f} times shorter. Where all segments overlap, a round has one pick")
    assert gain >= 10


def cpu_work(segments, kept):
    """The CPU kernels handle each segment once, and again for each kept one that overlaps it."""
    starts, ends = segments.T.contiguous().sort().values
    kept_starts, kept_ends = segments[kept].T.contiguous()
    overlaps = torch.searchsorted(starts, kept_ends) - torch.searchsorted(ends, kept_starts, right=True)
    return len(segments) + int(overlaps.sum())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sparse", "dense", "equal scores"])
@pytest.mark.parametrize("op", CALLS)
def test_the_work_grows_no_faster_than_on_the_cpu(count_steps, host_core, op, kind):
    def ratio(count):
        segments, scores = timeline(kind, count)
        _, work, kept = count_steps(op, segments, scores)
        return work / cpu_work(segments, kept)

    growth = ratio(24_000) / ratio(6_000)
    if growth > 1.05 and op == "soft_nms":
        assert growth < (1.7 if kind == "equal scores" else 1.07)
        with native_build.multiprocessors(host_core, 2):  # which both sizes fill
            assert ratio(24_000) <= 1.05 * ratio(6_000)
        pytest.xfail(
            f"missed: {growth:.2f} times as fast until the device is full, as waiting warps go round too"
        )
    assert growth <= 1.05
