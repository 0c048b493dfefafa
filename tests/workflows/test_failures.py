"""Killed processes and full disks: a file is whole or absent."""

import multiprocessing
import random
import time

import pytest

CHILD = """
import resource, signal, sys, torch
from cbr_fast.cli import main
from cbr_fast.training import loop

torch.set_num_threads(1)
loop.SECONDS_BETWEEN_CHECKPOINTS = 0  # so that most kills land in a write
if limit:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
sys.exit(main(list(map(str, arguments))))
"""


def start(arguments, largest_file=None):
    # A fork of this process could not train once autograd has started its threads, and a spawn is slow.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "cbr_fast.cli.train", "cbr_fast.cli.detect"])
    process = context.Process(target=exec, args=(CHILD, {"arguments": arguments, "limit": largest_file}))
    process.start()
    return process


def finish(process):
    process.join(120)
    return process.exitcode


@pytest.fixture(params=["train", "detect"])
def command(request, data_options, synthetic, model, tmp_path):
    if request.param == "train":
        return ["train", *data_options, "--set", "steps=25", "--device", "cpu", "--out", tmp_path / "model"]
    return ["detect", model, synthetic / "features", "--device", "cpu", "--out", tmp_path / "found.csv"]


@pytest.mark.slow
def test_killed_at_random_moments(command):
    process = start(command)
    out, began = command[-1], time.monotonic()
    assert finish(process) == 0
    whole, seconds, choose = out.read_bytes(), time.monotonic() - began, random.Random(0)
    out.write_bytes(b"")  # may be replaced, and differs from every new file
    for _ in range(8):
        process = start(command)
        time.sleep(choose.uniform(0, seconds))
        process.kill()
        process.join()
        assert out.read_bytes() in (b"", whole)
    assert finish(start(command)) == 0
    assert out.read_bytes() == whole


@pytest.mark.parametrize("room", [4_000, 200_000])
def test_a_full_disk(command, room):
    """A limit on file size fails writes as a full disk does. The larger lets the training data through."""
    out = command[-1]
    assert finish(start(command)) == 0
    older = out.read_bytes()
    room = room if command[0] == "train" else max(room // 40, 400)  # the captured message must fit
    assert finish(start(command, room)) == 2
    assert [path.read_bytes() for path in out.parent.iterdir()] == [older]
