"""Shares a job among the processes that torchrun started. A plain process is the only rank of its job."""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch.distributed as dist

from cbr_fast.devices import under_torchrun
from cbr_fast.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# A rank with short videos may wait far longer for the others than gloo's usual 30 minutes.
_LONGEST_WAIT = timedelta(days=14)


def is_first_rank() -> bool:
    """Whether this is the process that gets the results, and so the one that prints and saves them."""
    return _place()[0] == 0


def share_among_ranks(
    work: Callable[[list[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result] | None:
    """Calls ``work`` on this rank's share of ``items``, which may be empty; it returns one result an item.

    Every rank must call this with the same items. Rank 0 gets all the results, in the order of ``items``,
    and the other ranks get None. An InputError or OSError on any rank is raised on all of them.
    """
    rank, ranks = _place()
    if ranks == 1:
        return list(work(list(items)))

    group = _group()
    counts = _exchange(len(items), group)
    if len(set(counts)) > 1:
        raise InputError(f"The ranks found {counts} inputs. Every rank must see the same files.")

    results, failure = [], None
    try:
        results = list(work(list(items[rank::ranks])))
    except (InputError, OSError) as error:
        failure = error
    for failure_of_rank in _exchange(failure, group):
        if failure_of_rank is not None:
            raise failure or failure_of_rank

    shares: list[Any] = [None] * ranks
    dist.gather_object(results, shares if rank == 0 else None, dst=0, group=group)
    return [shares[index % ranks][index // ranks] for index in range(len(items))] if rank == 0 else None


def _place() -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    if not under_torchrun():
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


@cache
def _group() -> Any:
    """A gloo group of all ranks, beside any group that the caller's own script has made."""
    if dist.is_initialized():
        return dist.new_group(backend="gloo", timeout=_LONGEST_WAIT)
    dist.init_process_group("gloo", timeout=_LONGEST_WAIT)
    atexit.register(_leave)
    return None  # the default group


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def _exchange(value: Any, group: Any) -> list[Any]:
    values = [None] * dist.get_world_size(group)
    dist.all_gather_object(values, value, group=group)
    return values
