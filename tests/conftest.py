import os
from pathlib import Path

import native_build
import pytest
import torch

from cbr_fast.cli import main
from cbr_fast.ops import _native

# The op tests need only torch, so fixtures import the rest of the package when they are used.


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CBR_DATA")
    if not folder:
        pytest.skip("CBR_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def host_core():
    core = native_build.load_core(os.environ.get("CBR_SANITIZE"))
    core.use_thread_pool(_native.PARALLEL_FOR_ADDRESS)
    return core


@pytest.fixture
def gpu():
    if not torch.cuda.is_available() or _native._C.CUDA_BUILD is None:
        (pytest.fail if os.environ.get("CBR_REQUIRE_CUDA") else pytest.skip)(
            "no GPU, or a build without CUDA"
        )
    return torch.device("cuda")


@pytest.fixture(params=["cpu", pytest.param("on_host", marks=pytest.mark.slow), "gpu"])
def device(request, monkeypatch):
    """Each back end in turn: the CPU kernels, the CUDA kernels on the host, and those on a GPU."""
    if request.param == "gpu":
        return request.getfixturevalue("gpu")
    if request.param == "on_host":
        kernels = request.getfixturevalue("host_core").cuda
        monkeypatch.setattr(_native, "uses_cuda_kernels", lambda device: True)
        monkeypatch.setattr(
            _native, "call_cuda", lambda name, device, values: getattr(kernels, name)(*values)
        )
    elif os.environ.get("CBR_SANITIZE"):
        monkeypatch.setattr(_native, "_C", request.getfixturevalue("host_core"))
    return torch.device("cpu")


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    from cbr_fast.data.synthetic import write_synthetic

    folder = tmp_path_factory.mktemp("synthetic")
    write_synthetic(folder, videos=12, width=16, noise=0.7)
    return folder


@pytest.fixture(scope="session")
def dataset(synthetic):
    from cbr_fast.data import Timing, load_dataset

    return load_dataset(
        synthetic / "features", synthetic / "annotations.json", Timing(rate=4), subset="train"
    )


@pytest.fixture
def cbr(capsys):
    """Runs the command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status, capsys.readouterr().err
        return "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data_options(synthetic):
    return [
        "--features",
        synthetic / "features",
        "--annotations",
        synthetic / "annotations.json",
        "--rate",
        4,
    ]


@pytest.fixture(scope="session")
def model(data_options, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    assert (
        main(list(map(str, ["train", *data_options, "--out", path, "--set", "steps=200", "--device", "cpu"])))
        == 0
    )
    return path


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("real_data")
        if "host_core" in item.fixturenames:
            item.add_marker("slow")  # it compiles the core again
        if "gpu" in item.fixturenames:
            item.extra_keyword_matches.add("gpu")  # so that `-k gpu` finds every test that needs one
