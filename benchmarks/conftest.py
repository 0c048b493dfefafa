"""Side-by-side timing on pytest-benchmark. `--benchmark-json` saves each race under `extra_info`."""

import compileall
import importlib
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch

import cbr_fast
from cbr_fast.workflows.info import info

SECONDS_A_SIDE = 1.0
SECONDS_A_SIDE_ON_A_GPU = 0.2  # most calls there take microseconds
FEWEST_ROUNDS = 5
ROUNDS_OF_A_COMMAND = 3


def pytest_addoption(parser):
    parser.addoption(
        "--rehearse",
        action="store_true",
        help="without a GPU, run the GPU benchmarks on the CPU and record nothing",
    )


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["cbr"] = info() | {"THP_MEM_ALLOC_ENABLE": os.environ.get("THP_MEM_ALLOC_ENABLE")}


def pytest_benchmark_update_json(output_json):
    machine = output_json["machine_info"]
    output_json["machine_info"] = {
        "cpu": {"brand_raw": machine["cpu"].get("brand_raw")},
        "cbr": machine["cbr"],
    }
    output_json.pop("commit_info")
    for entry in output_json["benchmarks"]:
        entry["stats"].pop("data", None)


@pytest.fixture
def gpu(request):
    if torch.cuda.is_available():
        return torch.device("cuda")
    if not request.config.getoption("--rehearse"):
        pytest.skip("not measured: no GPU")
    request.node.rehearsal = True
    return torch.device("cpu")


@pytest.fixture
def actionformer():
    """The package `libs` of the checkout that CBR_ACTIONFORMER names; its extension must be importable."""
    if "CBR_ACTIONFORMER" not in os.environ:
        pytest.skip("peer absent: set CBR_ACTIONFORMER to a checkout of ActionFormer")
    pytest.importorskip("nms_1d_cpu", reason="peer absent: nms_1d_cpu")
    if os.environ["CBR_ACTIONFORMER"] not in sys.path:
        sys.path.append(os.environ["CBR_ACTIONFORMER"])
    for part in ("utils", "modeling", "core"):
        importlib.import_module(f"libs.{part}")
    return sys.modules["libs"]


def _run_command(folder, environment, *arguments):
    command = [sys.executable, "-m", "cbr_fast.cli", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True).stdout


@pytest.fixture(scope="session")
def cbr(tmp_path_factory):
    """Runs the command in a process of its own, as a user would."""
    compileall.compile_dir(Path(cbr_fast.__file__).parent, quiet=1)  # as pip does, and did for the release
    return partial(_run_command, tmp_path_factory.mktemp("commands"), None)


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The same for release 0.1.0, from the folder CBR_RELEASED."""
    if "CBR_RELEASED" not in os.environ:
        pytest.skip("peer absent: install release 0.1.0 into a folder, and name it in CBR_RELEASED")
    environment = os.environ | {"PYTHONPATH": str(Path(os.environ["CBR_RELEASED"]).resolve())}
    return partial(_run_command, tmp_path_factory.mktemp("released"), environment)


def _finished(call):
    if not torch.cuda.is_available():
        return call

    def run():
        call()
        torch.cuda.synchronize()

    return run


def _seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


@pytest.fixture
def race(benchmark, request):
    """race(name, ours, peers, target): how many times faster ours is than the fastest peer, by medians.

    The sides take turns, so that a noisy moment hits them alike. A missed target is recorded, never failed.
    With ``at_most``, the figure is instead how many times as long ours takes.
    """

    def run(name, ours, peers, target, at_most=False, **facts):
        sides = {side: _finished(call) for side, call in {"ours": ours, **peers}.items()}
        for call in sides.values():
            call()
        if getattr(request.node, "rehearsal", False):
            benchmark.disabled = True
            benchmark(lambda: None)
            return
        seconds = SECONDS_A_SIDE_ON_A_GPU if "gpu" in request.fixturenames else SECONDS_A_SIDE
        repeats = {
            side: max(int(seconds / FEWEST_ROUNDS / _seconds(call)), 1) for side, call in sides.items()
        }
        times = {side: [] for side in sides}
        for _ in range(FEWEST_ROUNDS):
            for side, call in sides.items():
                times[side] += [_seconds(call) for _ in range(repeats[side])]
        benchmark.pedantic(sides["ours"], rounds=max(repeats["ours"], 3))  # for --benchmark-compare

        _record(benchmark, name, times, target, at_most, **facts)

    return run


@pytest.fixture
def long_race(benchmark):
    """As `race`, for calls that take seconds: no call is spent on warming up."""

    def run(name, ours, peers, target, at_most=False, rounds=ROUNDS_OF_A_COMMAND):
        sides = {"ours": ours, **peers}
        times = {side: [] for side in sides}

        def take_turns():
            for side, call in sides.items():
                times[side].append(_seconds(call))

        benchmark.pedantic(take_turns, rounds=rounds)
        _record(benchmark, name, times, target, at_most)

    return run


def _record(benchmark, name, times, target, at_most, **facts):
    medians = {side: statistics.median(values) for side, values in times.items()}
    record = {"name": name, "seconds": medians, "target": target, "at_most": at_most, **facts}
    if peers := medians.keys() - {"ours"}:
        record["peer"] = min(peers, key=medians.get)
        record["ratio"] = (medians[record["peer"]] / medians["ours"]) ** (-1 if at_most else 1)
    benchmark.extra_info.update(record)
