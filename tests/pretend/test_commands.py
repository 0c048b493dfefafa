"""The commands through the CUDA path."""

import json

import pytest
from pretend_gpu import counting

from cbr_fast import Detector, InputError
from cbr_fast.ops import _native
from cbr_fast.ops._probe import gpu_fault

pytestmark = pytest.mark.slow


def average_map(cbr, folder, rate, out, *options):
    """Trains, detects and evaluates; the first two on the device that ``options`` end with."""
    annotations = "--annotations", folder / "annotations.json"
    model, results, tested = out / "model", out / "found.json", (*annotations, "--subset", "test")
    cbr("train", "--features", folder / "features", *annotations, "--rate", rate, "--out", model, *options)
    cbr("detect", model, folder / "features", *tested, "--out", results, *options[-2:])
    printed = cbr("evaluate", results, *tested, "--json")
    return json.JSONDecoder().raw_decode(printed)[0]["average_mAP"]


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_both_devices_learn_alike(cbr, synthetic, tmp_path, recipe):
    options = "--recipe", recipe, "--set", "steps=60", "--set", "hidden=32", "--device"
    on_cpu = average_map(cbr, synthetic, 4, tmp_path, *options, "cpu")
    with counting() as ledger:
        on_gpu = average_map(cbr, synthetic, 4, tmp_path, *options, "cuda")
    assert len(ledger.of("launch")) > 1000
    assert on_cpu > 0.3 and on_gpu == pytest.approx(on_cpu, abs=0.02)


def test_50_salads_through_the_cuda_kernels(cbr, real_data, tmp_path, cuda_kernels):
    settings = [
        "steps=100",
        "hidden=32",
        "stem_width=32",
        "batch_size=128",
        "windows=[[8,8],[20,10],[50,25]]",
    ]
    options = *(word for setting in settings for word in ("--set", setting)), "--device"
    on_cpu, on_gpu = (
        average_map(cbr, real_data / "50salads/fold1", 3, tmp_path, *options, device)
        for device in ("cpu", "cuda")
    )
    print(f"average mAP {100 * on_cpu:.1f} on the CPU, and {100 * on_gpu:.1f} through the CUDA kernels")
    assert on_cpu > 0.2 and on_gpu == pytest.approx(on_cpu, abs=0.02)


@pytest.mark.parametrize(
    "cause",
    [
        "CUDA driver version is insufficient for CUDA runtime version",
        "no kernel image is available for execution on the device",
    ],
)
def test_a_gpu_that_the_build_cannot_use(cbr, model, synthetic, monkeypatch, request, cause):
    calls = []

    def fail(kernel, *_):
        calls.append(kernel)
        raise RuntimeError(f"CUDA error: {cause}")

    monkeypatch.setattr(_native, "call_cuda", fail)
    gpu_fault.cache_clear()
    request.addfinalizer(gpu_fault.cache_clear)
    printed = cbr("detect", model, synthetic / "features/video_03.npy")
    assert "Running on the CPU" in printed and cause in printed and "CUDAARCHS=90" in printed
    assert "video_03" in printed
    assert cause in cbr("info")
    with pytest.raises(InputError, match="CUDAARCHS=90"):
        Detector.load(model, "cuda")
    assert len(calls) == 1
