"""Folds that run side by side, each in a process of its own."""

import logging
import os
import subprocess
import sys
from functools import partial

import pytest
import torch

from cbr_fast import InputError
from cbr_fast.data import Timing, load_dataset
from cbr_fast.training import fit, named_recipe
from cbr_fast.workflows.folds import run_folds

pytestmark = pytest.mark.slow

PARTS = [["video_00", "video_01"], ["video_02"], ["video_04"]]
quick_fit = partial(fit, recipe=named_recipe("plus", {"steps": 20}), device="cpu")


@pytest.fixture
def load(synthetic):
    return partial(load_dataset, synthetic / "features", synthetic / "annotations.json", Timing(rate=4))


def test_workers_find_what_one_thread_finds_and_pass_on_their_warnings(load, caplog):
    def train(dataset):
        logging.getLogger("cbr_fast").warning("Training on %d videos.", len(dataset.videos))
        return quick_fit(dataset)

    together = list(run_folds(load(), load, PARTS, train, cores=2))
    about_the_data, *from_workers = caplog.messages
    assert about_the_data.startswith("Using the subsets")
    assert from_workers == [f"Training on {count} videos." for count in (10, 11, 11)]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        assert together == list(run_folds(load(), load, PARTS, quick_fit, cores=1))
    finally:
        torch.set_num_threads(threads)
    assert list(map(list, together)) == PARTS


def test_a_workers_error_reaches_the_caller(load):
    train = partial(quick_fit, recipe=named_recipe("plus", {"steps": 20, "learning_rate": 1e30}))
    with pytest.raises(InputError, match="diverged"):
        list(run_folds(load(), load, PARTS, train, cores=2))


def test_a_script_without_a_main_guard_runs_once(synthetic, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from cbr_fast import Timing, workflows\n"
        "print('started')\n"
        "data = 'features', 'annotations.json', Timing(rate=4)\n"
        "print(len(workflows.crossval(*data, folds=2, settings={'steps': 1}, device='cpu').folds))\n"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, script], cwd=synthetic, env=environment, text=True)
    assert printed.split() == ["started", "2"]
