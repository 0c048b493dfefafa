import json
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError
from cbr_fast.video import VideoError, encode_video, encoders, load_encoder
from cbr_fast.video.pretrained import DEFAULT_ENCODER, PRETRAINED


@pytest.fixture(scope="module")
def pictures():
    """Eight pictures with detail at every scale."""
    generator = torch.Generator().manual_seed(0)
    layers = [torch.rand(8, 3, side, side, generator=generator) for side in (4, 30, 200)]
    scaled = [torch.nn.functional.interpolate(layer, (361, 643), mode="bilinear") for layer in layers]
    return (sum(scaled) * 85).to(torch.uint8)


def published_dinov2(model, pixels):
    output = model(pixels)
    return torch.cat([output.pooler_output, output.last_hidden_state[:, 1:].mean(1)], 1)


@pytest.mark.parametrize(
    ("name", "processor", "published", "width"),
    [
        ("facebook/dinov2-small", "Bit", published_dinov2, 768),
        ("microsoft/resnet-50", "ConvNext", lambda model, pixels: model(pixels).pooler_output, 2048),
        (
            "microsoft/xclip-base-patch32",
            "VideoMAE",
            lambda model, pixels: model.get_video_features(pixels).pooler_output,
            512,
        ),
    ],
)
@pytest.mark.hub
def test_cropping_encoders_match_their_published_pipelines(pictures, name, processor, published, width):
    transformers = pytest.importorskip("transformers")
    encoder = load_encoder({"name": name, "framing": "crop"}, "cpu")
    revision = encoder.spec["revision"]
    processor = getattr(transformers, f"{processor}ImageProcessorPil").from_pretrained(
        name, revision=revision
    )
    mean, std = encoder.network.mean, encoder.network.std

    landscape = pictures[: encoder.frames]
    for frames in (landscape[:, :, :90, :121], landscape.transpose(2, 3), landscape):
        pixels = processor(list(frames.permute(0, 2, 3, 1).numpy()), return_tensors="pt").pixel_values
        unit = [encoder.prepare(frame) for frame in frames]
        error = ((torch.stack(unit) / 255 - mean) / std - pixels).abs() * std * 255
        assert error.max() < 2.01 and error.mean() < 0.05  # in grey levels

    model = transformers.AutoModel.from_pretrained(name, revision=revision, use_safetensors=True)
    with torch.inference_mode():
        expected = published(model, pixels).flatten()
    (row,) = encoder.encode([unit])
    assert row.shape == (width,)
    assert (row - expected).norm() < 0.01 * expected.norm()


class WideProducts(TorchDispatchMode):
    """Multiplies 16-bit values in float32 and rounds the result, as a processor with bfloat16 does."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if not any(name in str(function) for name in ("linear", "addmm", "matmul", "conv", "attention")):
            return function(*arguments, **(options or {}))
        result = function(*tree_map_only(torch.Tensor, torch.Tensor.float, arguments), **(options or {}))
        return tree_map_only(torch.Tensor, lambda tensor: tensor.to(arguments[0].dtype), result)


@pytest.mark.parametrize("name", PRETRAINED)
@pytest.mark.hub
def test_bfloat16_is_used_only_where_it_moves_features_by_under_3_percent(pictures, monkeypatch, name):
    pytest.importorskip("transformers")
    monkeypatch.setattr(encoders._C, "HAS_BFLOAT16", True)
    fast, exact = (load_encoder({"name": name}, "cpu", float32=float32) for float32 in (False, True))
    unit = [exact.prepare(picture) for picture in pictures[: exact.frames]]
    with WideProducts():
        row, wanted = fast.encode([unit]), exact.encode([unit])
    assert row.dtype == torch.float32 and (row - wanted).norm() < 0.03 * wanted.norm()
    assert row.equal(wanted) == (name == "microsoft/resnet-50")


@pytest.mark.hub
def test_bfloat16_keeps_every_row_of_a_plain_room_within_3_percent(real_data, monkeypatch):
    """With the pixels in bfloat16 too, one of them moves by 3.4%."""
    pytest.importorskip("transformers")
    monkeypatch.setattr(encoders._C, "HAS_BFLOAT16", True)
    clip = real_data / "falls/videos/s1_ADL_10.mp4"
    fast, exact = (load_encoder({"name": DEFAULT_ENCODER}, "cpu", float32=each) for each in (False, True))
    with WideProducts():
        rows, wanted = (encode_video(clip, encoder, Timing(rate=4))[0] for encoder in (fast, exact))
    assert 0 < (np.linalg.norm(rows - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max() < 0.03


@pytest.mark.hub
def test_the_default_encoder_can_be_sent_to_another_process(pictures):
    pytest.importorskip("transformers")
    encoder = load_encoder({"name": DEFAULT_ENCODER}, "cpu", float32=True)
    units = [[encoder.prepare(pictures[0])]]
    assert pickle.loads(pickle.dumps(encoder)).encode(units).equal(encoder.encode(units))


def test_the_next_batch_is_decoded_while_this_one_is_encoded(write_video, mean_colour, tmp_path, monkeypatch):
    encoder = load_encoder({"name": "module", "size": 4}, "cpu", mean_colour)
    prepared, prepare = threading.Semaphore(0), type(encoder).prepare
    monkeypatch.setattr(type(encoder), "prepare", lambda *given: (prepare(*given), prepared.release())[0])

    def wait_for_the_second_frame(*_):
        hook.remove()
        assert prepared.acquire(timeout=60) and prepared.acquire(timeout=60)

    hook = mean_colour.register_forward_pre_hook(wait_for_the_second_frame)
    rows, _ = encode_video(write_video(tmp_path / "a.mp4", [0] * 30), encoder, Timing(rate=1), batch_size=1)
    assert len(rows) == 3


@pytest.mark.hub
def test_loading_draws_no_bar_off_a_terminal_and_leaves_the_users_bars_alone(capsys):
    transformers = pytest.importorskip("transformers")
    load_encoder({"name": "facebook/dinov2-small"}, "cpu")
    assert capsys.readouterr().err == ""
    list(transformers.logging.tqdm(range(2), desc="The user's bar"))
    assert "The user's bar" in capsys.readouterr().err


def test_frames_of_a_unit_are_averaged_or_handed_over_as_a_clip(write_video, mean_colour, tmp_path):
    class Brightening(torch.nn.Module):
        def forward(self, clips):
            assert clips.shape[1:] == (2, 3, 16, 16)
            return (clips[:, 1] - clips[:, 0]).mean((2, 3))

    path = write_video(tmp_path / "a.mp4", [40] * 5 + [200] * 10 + [100] * 5)
    spec = {"name": "module", "frames": 2, "size": 16}
    means, _ = encode_video(path, load_encoder(spec, module=mean_colour), Timing(rate=1))
    changes, _ = encode_video(
        path, load_encoder(spec | {"clips": True}, module=Brightening()), Timing(rate=1)
    )
    assert means[:, 0] * 255 == pytest.approx([120, 150], abs=3)
    assert changes[:, 0] * 255 == pytest.approx([160, -100], abs=3)


def test_rows_do_not_depend_on_the_batch_even_for_a_module_left_in_training(write_video, noise, tmp_path):
    module = torch.nn.Sequential(torch.nn.BatchNorm2d(3), torch.nn.Dropout(), torch.nn.Flatten())
    encoder = load_encoder({"name": "module", "size": 4}, module=module)
    path = write_video(tmp_path / "a.mp4", noise)
    one, many = (encode_video(path, encoder, Timing(rate=3), size)[0] for size in (1, 7))
    np.testing.assert_allclose(one, many, rtol=1e-6)


def test_a_stored_spec_needs_the_same_module_again():
    module = torch.nn.Conv2d(3, 2, 1)
    spec = json.loads(json.dumps(load_encoder({"name": "module"}, module=module).spec))
    assert load_encoder(spec, module=module).spec == spec
    with pytest.raises(InputError, match="Pass that module"):
        load_encoder(spec)
    with pytest.raises(InputError, match="other layers or weights"):
        load_encoder(spec, module=torch.nn.Conv2d(3, 2, 1))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "os.system"}, "no encoder 'os.system'"),
        ({"name": "."}, "no encoder"),
        ({"name": ["facebook/dinov2-small"]}, "no encoder"),
        ([], "no encoder"),
        ({"name": "facebook/dinov2-small", "revision": "refs/pr/1"}, "cannot take 'revision'"),
        ({"name": "facebook/dinov2-small", "trust_remote_code": True}, "no such setting"),
        ({"name": "facebook/dinov2-small", "frames": 10**9}, "from 1 to 128"),
        ({"name": "facebook/dinov2-small", "framing": ["crop"]}, "must be 'whole' or 'crop'"),
        ({"name": "microsoft/xclip-base-patch32", "frames": 4}, "only with 8"),
    ],
)
def test_a_strangers_spec_loads_nothing(spec, message, monkeypatch):
    monkeypatch.setattr("cbr_fast.video.encoders.PretrainedNetwork", pytest.fail)
    with pytest.raises(InputError, match=message):
        load_encoder(spec)


@pytest.mark.parametrize(
    ("module", "timing", "error", "message"),
    [
        (torch.nn.Identity(), Timing(rate=1), InputError, r"shape \(1, D\), but it returned shape"),
        (
            torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Threshold(2, float("nan"))),
            Timing(rate=1),
            VideoError,
            "not finite in row 0",
        ),
        (torch.nn.Flatten(), Timing(stride=8), InputError, "--fps"),
        (torch.nn.Flatten(), Timing(rate=1e9), InputError, "at most 1000 rows"),
        (torch.nn.Flatten(), Timing(stride=1, window=1e9, fps=25), InputError, "at most 256 strides"),
    ],
)
def test_what_cannot_give_features_is_named(write_video, tmp_path, module, timing, error, message):
    encoder = load_encoder({"name": "module", "size": 4}, module=module)
    with pytest.raises(error, match=message):
        encode_video(write_video(tmp_path / "a.mp4", [0] * 10), encoder, timing)


def test_without_the_extra_the_error_says_how_to_install_it(tmp_path):
    script = """
import sys
sys.modules.update(av=None, transformers=None)
from cbr_fast.cli import main
from cbr_fast.video import is_video, load_encoder
print(is_video("a.MP4"), main(["extract", "a.mp4", "--out", "features"]))
load_encoder({"name": "facebook/dinov2-small"})
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "True 2\n"
    for package in ("av", "transformers"):
        assert f"'{package}', which comes with the video extra: pip install" in run.stderr


def test_a_gpu_gives_a_module_s_rows_in_order(gpu, write_video, noise, mean_colour, tmp_path):
    path = write_video(tmp_path / "a.mp4", noise)
    encoders = (load_encoder({"name": "module", "frames": 2}, device, mean_colour) for device in ("cpu", gpu))
    on_cpu, on_gpu = (encode_video(path, encoder, Timing(rate=5), 8)[0] for encoder in encoders)
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)


@pytest.mark.hub
def test_a_gpu_gives_the_rows_of_the_cpu(gpu, write_video, noise, tmp_path):
    pytest.importorskip("transformers")
    path, spec = write_video(tmp_path / "a.mp4", noise), {"name": "facebook/dinov2-small"}
    both = load_encoder(spec, "cpu", float32=True), load_encoder(spec, "cuda")
    cpu, gpu = (encode_video(path, encoder, Timing(rate=1))[0] for encoder in both)
    assert np.linalg.norm(gpu - cpu) < 0.01 * np.linalg.norm(cpu)


def test_decoding_does_not_run_far_ahead_of_framing(write_video, noise, mean_colour, tmp_path, monkeypatch):
    """Frames that wait are of their full size, so a batch of them could take gigabytes."""
    real_submit, real_prepare, submitted, ahead = ThreadPoolExecutor.submit, encoders.Encoder.prepare, [], []

    def prepare(self, picture):
        time.sleep(0.002)
        ahead.append(len(submitted) - len(ahead))
        return real_prepare(self, picture)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", lambda *call: submitted.append(1) or real_submit(*call))
    monkeypatch.setattr(encoders.Encoder, "prepare", prepare)
    encoder = load_encoder({"name": "module", "size": 16}, "cpu", mean_colour)
    encode_video(write_video(tmp_path / "a.mp4", noise), encoder, Timing(rate=10), batch_size=64)
    assert len(ahead) == 60 and max(ahead) <= 3  # two frames, and the batch's own task
