from functools import partial

import baselines
import models
import pytest
import torch
import workloads
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.ops.linear import linear

PRODUCTS = {"torch's product": torch.nn.functional.linear, "our product": linear}


def pooling_forms():
    gather = partial(baselines.window_pool, baselines.gather_means)
    return {
        "embedding_bag": partial(baselines.window_pool, baselines.bag_means),
        "indexing": gather,
        "torch.compile": torch.compile(gather),
    }


def test_window_pool(race):
    arguments = workloads.features(2304, 2048), workloads.paper_windows(2304), 4
    peers = {name: partial(form, *arguments) for name, form in pooling_forms().items()}
    for peer in peers.values():
        assert_close(ops.window_pool(*arguments), peer(), atol=1e-3, rtol=0)
    race("`window_pool`, 2,304 x 2,048", partial(ops.window_pool, *arguments), peers, 1.5)


def test_window_pool_backward(race, monkeypatch):
    monkeypatch.setattr("torch._functorch.config.donated_buffer", False)  # to run one backward many times
    features, windows = workloads.features(2304, 2048).requires_grad_(), workloads.paper_windows(2304)
    upstream = workloads.features(len(windows), 3 * 2048)

    def backward(form):
        return partial(torch.autograd.grad, form(features, windows, 4), features, upstream, retain_graph=True)

    peers = {f"autograd of {name}": backward(form) for name, form in pooling_forms().items()}
    for peer in peers.values():
        assert_close(backward(ops.window_pool)(), peer(), atol=1e-3, rtol=0)
    race("`window_pool` backward", backward(ops.window_pool), peers, 3)


@pytest.mark.parametrize("units", [400, 3000])
def test_cascade(race, units):
    job = models.proposal_job([units])
    ours = partial(models.proposal_cascade, *job)
    peers = {}
    for name, product in PRODUCTS.items():
        step = partial(baselines.literal_step, baselines.bag_means, product=product)
        peers[f"embedding_bag, then the MLP by {name}"] = literal = baselines.literal_cascade(step, *job)
        baselines.assert_cascades_agree(ours(), literal())
    race(f"Proposal cascade, {units:,} units", ours, peers, 9)


@pytest.mark.parametrize("units", [400, 3000])
def test_cascade_against_a_matrix_product(race, units):
    """Release 0.1.0 took at least the time of torch's product."""
    stage, features, *rest = models.proposal_job([units])
    product = partial(torch.mm, features, stage.weight.flatten(0, 1).T, out=torch.empty(units, 3000))
    ours = partial(models.proposal_cascade, stage, features, *rest)
    race(f"Proposal cascade, {units:,} units", ours, {"torch.mm of its first layer alone": product}, 1.7)
