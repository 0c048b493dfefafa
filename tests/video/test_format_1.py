"""Release 0.1.0 made format_1/ from a synthetic 16:9 clip, with the encoder below and the default timing."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from cbr_fast import Detector, InputError
from cbr_fast.cli import main
from cbr_fast.data import open_features
from cbr_fast.data.features.extracted import read_provenance
from cbr_fast.workflows.detect import detect
from cbr_fast.workflows.extract import extract
from cbr_fast.workflows.train import train

pytest.importorskip("av")

STORED = Path(__file__).with_name("format_1")
CLIP, FEATURES, MODEL = STORED / "clip.mp4", STORED / "features", STORED / "model.safetensors"
MODULE = torch.nn.Flatten()
DEVICE = "cpu"  # as when they were made: a GPU rounds otherwise


def run(videos, out, overwrite=False, **settings):
    spec = {"name": "module", "size": 3, **settings}
    return extract(videos, out, encoder=spec, module=MODULE, overwrite=overwrite, device=DEVICE)


def rows(folder, name="clip"):
    return load_file(folder / f"{name}.safetensors")["features"]


def framings(folder):
    return {file.stem: read_provenance(file).encoder["framing"] for file in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FEATURES, tmp_path / "features")


@pytest.fixture
def new_video(tmp_path):
    return shutil.copy(CLIP, tmp_path / "new.mp4")


def test_an_old_model_encodes_a_video_as_it_always_did():
    assert Detector.load(MODEL).kind.encoder == read_provenance(FEATURES / "clip.safetensors").encoder
    from_video, from_features = (
        detect(MODEL, given, module=MODULE, device=DEVICE) for given in (CLIP, FEATURES)
    )
    assert len(from_video.scores) > 0
    np.testing.assert_array_equal(from_video.segments, from_features.segments)
    np.testing.assert_array_equal(from_video.scores, from_features.scores)


def test_more_features_of_the_old_kind_can_be_asked_for(tmp_path):
    run(CLIP, tmp_path, framing="crop")
    np.testing.assert_array_equal(rows(tmp_path), rows(FEATURES))
    assert read_provenance(tmp_path / "clip.safetensors") == read_provenance(FEATURES / "clip.safetensors")


def test_whole_pictures_reach_neither_an_old_model_nor_an_old_training_set(folder, new_video, tmp_path):
    run(new_video, tmp_path / "whole")
    with pytest.raises(InputError, match="--framing"):
        detect(MODEL, tmp_path / "whole")

    shutil.copy(tmp_path / "whole/new.safetensors", folder)
    (tmp_path / "labels.csv").write_text("video,start,end,label\nclip,2,4,flash\nnew,2,4,flash\n")
    with pytest.raises(InputError, match="--framing"):
        train(folder, tmp_path / "labels.csv", tmp_path / "model.safetensors")


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_same_command_continues_an_old_folder(folder, new_video, caplog, overwrite):
    result = run([CLIP, new_video], folder, overwrite)
    assert (result.already_done, result.written) == ((CLIP,), (new_video,))
    assert (folder / "clip.safetensors").read_bytes() == (FEATURES / "clip.safetensors").read_bytes()
    np.testing.assert_array_equal(rows(folder, "new"), rows(FEATURES))
    assert "--framing whole --overwrite" in caplog.text


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("settings", [{"framing": "whole"}, {"size": 4}])
def test_whole_pictures_are_not_added_to_an_old_folder(folder, new_video, overwrite, settings):
    with pytest.raises(InputError, match=r"\('clip'\).*another --out, or --framing crop"):
        run(new_video, folder, overwrite, **settings)
    assert framings(folder) == {"clip": "crop"}


def test_crops_are_not_added_to_a_new_folder(new_video, tmp_path):
    run(CLIP, tmp_path / "whole")
    with pytest.raises(InputError, match="another --out, or --framing whole"):
        run(new_video, tmp_path / "whole", framing="crop")


@pytest.mark.parametrize("settings", [{"framing": "whole"}, {"size": 4}])
def test_an_old_folder_is_replaced_only_on_request(folder, new_video, settings):
    with pytest.raises(InputError, match="--framing whole --overwrite"):
        run([CLIP, new_video], folder, **settings)
    run([CLIP, new_video], folder, overwrite=True, **settings)
    assert framings(folder) == {"clip": "whole", "new": "whole"}


@pytest.mark.parametrize(("options", "framing"), [([], "whole"), (["--framing", "crop"], "crop")])
@pytest.mark.hub
def test_the_command_records_the_framing(tmp_path, options, framing):
    pytest.importorskip("transformers")
    assert main(["extract", str(CLIP), "--out", str(tmp_path), "--rate", "0.1", *options]) == 0
    assert framings(tmp_path) == {"clip": framing}


@pytest.mark.parametrize(
    "damage",
    [
        {"format_version": "1"},
        {"format_version": 0},
        {"duration": -1},
        {"duration": float("nan")},
        {"timing": {"rate": 0}},
        {"timing": {"rate": "4"}},
        {"encoder": None},
        {"source": 7},
    ],
    ids=str,
)
def test_damaged_metadata_is_named(tmp_path, damage):
    record = {"format_version": 1, "timing": {"rate": 4}, "duration": 12, "encoder": {"name": "x"}, **damage}
    metadata = {"cbr_fast.features": json.dumps(record)}
    save_file({"features": rows(FEATURES)}, tmp_path / "a.safetensors", metadata)
    with pytest.raises(InputError, match=r"a\.safetensors is damaged"):
        open_features([tmp_path])
