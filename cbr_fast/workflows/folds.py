"""Trains a model for each fold, and runs it on the videos that the fold holds out."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO

import torch
from loky import ProcessPoolExecutor

from cbr_fast.data import Dataset
from cbr_fast.detection import Detector, compact

logger = logging.getLogger(__name__)

Found = dict[str, bytes]  # each video's compact detections
Train = Callable[[Dataset], Detector]


def run_folds(
    dataset: Dataset, load: Callable[[], Dataset], parts: Sequence[list[str]], train: Train, cores: int
) -> Iterator[Found]:
    """The results of each part in turn. ``load`` gives ``dataset`` again, in another process.

    A training step is too small to keep several cores busy, so the folds share ``cores`` among them.
    """
    workers = min(len(parts), cores)
    if workers == 1:
        yield from (_run_fold(dataset, train, held_out) for held_out in parts)
        return
    # Unlike the standard library's pool, this one does not run the caller's script again in each worker.
    pool = ProcessPoolExecutor(workers)
    try:
        for found, warnings in pool.map(partial(_in_worker, load, train, cores // workers), parts):
            if warnings:
                logger.warning("%s", warnings)
            yield found
    finally:
        pool.shutdown(kill_workers=True)


def _run_fold(dataset: Dataset, train: Train, held_out: list[str]) -> Found:
    detector = train(dataset.select(dataset.annotations.videos.keys() - held_out))
    unseen = dataset.select(held_out)
    found = map(compact, detector.detect_many(unseen.videos))
    return dict(zip(unseen.annotations.videos, found, strict=True))


def _in_worker(
    load: Callable[[], Dataset], train: Train, threads: int, held_out: list[str]
) -> tuple[Found, str]:
    """Also returns the warnings. With no terminal to write to, the workers draw no bars over each other."""
    torch.set_num_threads(threads)
    with redirect_stderr(StringIO()):  # the caller has seen these
        dataset = load()
    with redirect_stderr(StringIO()) as warnings:
        return _run_fold(dataset, train, held_out), warnings.getvalue().strip()
