"""Encoders see all of every picture."""

import numpy as np
import pytest
import torch

from cbr_fast.data.timebase import Timing
from cbr_fast.video import encode_video, load_encoder
from cbr_fast.video.pretrained import DEFAULT_ENCODER, PRETRAINED
from cbr_fast.workflows.detect import detect
from cbr_fast.workflows.extract import extract
from cbr_fast.workflows.train import train

EDGES = ("left", "right", "top", "bottom")


def grey(height, width):
    return np.full((height, width, 3), 60, np.uint8)


def lit(picture, edge, share=0.04):
    """A copy with a white strip along one edge. By default, a central crop would miss it on every side."""
    rows, columns = (max(1, round(share * side)) for side in picture.shape[:2])
    strips = (np.s_[:, :columns], np.s_[:, -columns:], np.s_[:rows], np.s_[-rows:])
    picture = picture.copy()
    picture[strips[EDGES.index(edge)]] = 255
    return picture


def as_tensor(picture):
    return torch.from_numpy(picture).permute(2, 0, 1)


@pytest.mark.parametrize(
    ("name", "shape", "expected"),
    [
        (DEFAULT_ENCODER, (1080, 1920), (168, 294)),
        (DEFAULT_ENCODER, (1920, 1080), (294, 168)),
        (DEFAULT_ENCODER, (480, 640), (196, 252)),
        (DEFAULT_ENCODER, (50, 50), (224, 224)),
        ("microsoft/resnet-50", (1080, 1920), (160, 288)),
        ("microsoft/resnet-50", (480, 640), (192, 256)),
        ("microsoft/xclip-base-patch32", (1080, 1920), (224, 224)),
    ],
)
def test_input_sizes(name, shape, expected):
    assert PRETRAINED[name].framer.whole(as_tensor(grey(*shape))).shape[1:] == expected


@pytest.mark.parametrize("name", PRETRAINED)
def test_any_shape_keeps_its_outermost_pixels_at_the_cost_of_the_square(name):
    framer, random = PRETRAINED[name].framer, np.random.default_rng(0)
    for shape in [(16, 800), (800, 16), *random.integers(16, 800, (20, 2))]:
        plain = framer.whole(as_tensor(grey(*shape)))
        assert 0.85 * 224**2 <= plain[0].numel() <= 224**2
        assert all(side % (framer.cell or 224) == 0 for side in plain.shape[1:])
        for edge in EDGES:
            assert framer.whole(as_tensor(lit(grey(*shape), edge, share=0))).max() > plain.max()


@pytest.mark.parametrize("name", PRETRAINED)
@pytest.mark.hub
def test_a_pretrained_encoder_sees_every_edge(name):
    pytest.importorskip("transformers")
    encoder = load_encoder({"name": name}, "cpu")
    for shape, edges in [((180, 320), ["left", "top"]), ((320, 180), ["right", "bottom"])]:
        pictures = [grey(*shape), *(lit(grey(*shape), edge) for edge in edges)]
        plain, *changed = encoder.encode([[encoder.prepare(as_tensor(p))] * encoder.frames for p in pictures])
        assert all((row - plain).norm() > 0.05 * plain.norm() for row in changed)


@pytest.mark.parametrize("edge", EDGES)
def test_a_rotated_video_keeps_its_edges(write_video, tmp_path, edge):
    stored = np.rot90(lit(grey(96, 48), edge, share=1 / 8), -1)
    path = write_video(tmp_path / "a.mp4", [stored] * 2, configure=lambda s: s.set_display_rotation(90))
    encoder = load_encoder({"name": "module", "size": 8}, "cpu", torch.nn.Flatten())
    (row,), _ = encode_video(path, encoder, Timing(rate=1))
    bright = row.reshape(3, 8, 8)[0] > 0.6
    np.testing.assert_array_equal(bright, lit(grey(8, 8), edge, share=1 / 8)[..., 0] == 255)


@pytest.mark.parametrize("name", ["module", pytest.param(DEFAULT_ENCODER, marks=pytest.mark.hub)])
def test_a_video_may_change_its_shape_even_within_a_unit(write_video, tmp_path, name):
    pictures = [lit(grey(72, 128), "left"), lit(grey(128, 72), "bottom")]
    parts = [write_video(tmp_path / f"{n}.ts", [picture] * 10) for n, picture in enumerate(pictures)]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(parts[n].read_bytes() for n in (0, 1, 1, 1)))

    if name != "module":
        pytest.importorskip("transformers")
    module = torch.nn.Flatten() if name == "module" else None
    each, pairs = (load_encoder({"name": name, "frames": n}, "cpu", module, float32=True) for n in (1, 2))
    wide, tall = (encode_video(part, each, Timing(rate=1))[0][0] for part in parts)
    rows, _ = encode_video(joined, pairs, Timing(rate=0.5))
    np.testing.assert_allclose(rows, [(wide + tall) / 2, tall], atol=1e-3)


@pytest.mark.parametrize("shape", [(36, 64), (64, 36)], ids=["wide", "tall"])
def test_an_action_at_any_edge_is_detected_from_raw_video(write_video, tmp_path, shape):
    fps, random = 4, np.random.default_rng(0)

    def film(path):
        """Lights each edge once, in a random order, and returns when."""
        pictures, actions = [grey(*shape)] * 12, []
        for edge in random.permutation(EDGES):
            start = len(pictures) / fps
            pictures += [lit(grey(*shape), edge)] * random.integers(10, 16)
            actions.append((start, len(pictures) / fps, str(edge)))
            pictures += [grey(*shape)] * random.integers(10, 20)
        grain = random.integers(0, 8, np.shape(pictures), np.uint8)
        write_video(path, np.array(pictures) - grain, fps=fps)
        return actions

    labels = ["video,start,end,label"]
    for take in range(6):
        labels += [f"take{take},{a},{b},{edge}" for a, b, edge in film(tmp_path / f"videos/take{take}.mp4")]
    (tmp_path / "labels.csv").write_text("\n".join(labels))
    truths = film(tmp_path / "unseen.mp4")

    module, model = torch.nn.Flatten(), tmp_path / "model.safetensors"
    extract(tmp_path / "videos", tmp_path / "features", encoder={"name": "module", "size": 4}, module=module)
    train(tmp_path / "features", tmp_path / "labels.csv", model, settings={"steps": 200})
    found = detect(model, tmp_path / "unseen.mp4", module=module)

    for start, end, edge in truths:
        of_edge = found.labels == found.classes.index(edge)
        first, last = found.segments[of_edge][found.scores[of_edge].argmax()]
        assert (min(last, end) - max(first, start)) / (max(last, end) - min(first, start)) >= 0.5, edge
