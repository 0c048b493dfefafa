import pytest
import torch

from cbr_fast.devices import choose_device
from cbr_fast.errors import InputError


def pretend(monkeypatch, gpus, local_rank):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    if local_rank is not None:
        monkeypatch.setenv("LOCAL_RANK", str(local_rank))
        monkeypatch.setenv("TORCHELASTIC_RUN_ID", "job")


def test_a_scheduler_s_local_rank_is_not_a_gpu(monkeypatch):
    pretend(monkeypatch, gpus=1, local_rank=None)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert choose_device() == torch.device("cuda:0")


@pytest.mark.parametrize(
    ("gpus", "local_rank", "name", "expected"),
    [
        (0, None, None, "cpu"),
        (0, 1, None, "cpu"),
        (2, None, None, "cuda:0"),
        (2, 1, None, "cuda:1"),
        (2, 1, "cuda", "cuda:1"),
        (2, 1, "cuda:0", "cuda:0"),
        (2, None, torch.device("cpu"), "cpu"),
    ],
)
def test_choice(monkeypatch, gpus, local_rank, name, expected):
    pretend(monkeypatch, gpus, local_rank)
    assert choose_device(name) == torch.device(expected)


@pytest.mark.parametrize(
    ("gpus", "local_rank", "name", "message"),
    [
        (1, None, "gpu", "got 'gpu'"),
        (1, None, "meta", "got 'meta'"),
        (0, None, "cuda", "finds no GPU"),
        (1, None, "cuda:1", "no cuda:1"),
        (1, 1, None, "no more torchrun processes"),
    ],
)
def test_a_bad_or_absent_device_is_named(monkeypatch, gpus, local_rank, name, message):
    pretend(monkeypatch, gpus, local_rank)
    with pytest.raises(InputError, match=message):
        choose_device(name)
