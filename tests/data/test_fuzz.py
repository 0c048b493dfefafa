"""Damaged files of every format: a reader gives sound values or an InputError, and nothing else."""

import json
import os
import random
import re

import h5py
import numpy as np
import pytest
import torch
from label_samples import SAMPLES

from cbr_fast.data import (
    Provenance,
    Timing,
    align_results,
    load_dataset,
    read_annotations,
    read_results,
    write_features,
)
from cbr_fast.errors import InputError

ROUNDS = int(os.environ.get("CBR_FUZZ_ROUNDS", 150))
HOSTILE = [
    *(
        b"",
        b"0",
        b"-1",
        b"NaN",
        b"1e999",
        b"1e308",
        b"-1e308",
        b"1e-320",
        b"9" * 400,
        b"9" * 5000,
        b"1:2:3",
        b"1,234",
    ),
    *(b"null", b"true", b"[]", b"{}", b"[[1]]", b'""', b'"\\ud800"', b'"', b"\n", b"\r", b"\t", b";", b","),
    *(b"\0", b"\xff" * 8, "²٣".encode(), b"\xef\xbb\xbf"),
]
ACTIONS = [{"segment": [1.5, 4], "label": "wave", "label_id": 0, "score": 0.5}]
VIDEO = {"subset": "train", "duration": 10, "frame": 250, "annotations": ACTIONS}
TABLE = "video,start,end,label,score,fps,video_duration\na,1.5,0:04,wave,0.5,25,10\na,5,6,sit,0.25,25,10\n"
ANNOTATIONS = {
    "a.json": json.dumps({"database": {"a": VIDEO}}),
    "a.csv": TABLE,
    "set/GT-train.txt": "a\twave\t1.5\t4\t0\na\tsit\t5\t6\t1\n",
    "set/Wave_val.txt": "a 1.5 4\na 5 6\n",
    "set/detclasslist.txt": "7 Wave\n9 Sit\n",
    "set/a.txt": "wave\nbackground\n" * 10,
}
RESULTS = {
    "r.json": json.dumps({"results": {"a": ACTIONS}}),
    "r.csv": TABLE,
    "r.txt": 'a 1 4 0 0.5\n"a" 5 6 0 1\n',
}
ROWS = np.arange(60, dtype=np.float32).reshape(20, 3)


def save_hdf5(path):
    with h5py.File(path, "w") as file:
        file["a/features"] = ROWS


FEATURES = {
    "a.npy": lambda path: np.save(path, ROWS),
    "a.mp4_1.0_17.0.npy": lambda path: np.save(path, ROWS[0]),
    "a.npz": lambda path: np.savez_compressed(path, feats=ROWS),
    "a.pt": lambda path: torch.save(torch.from_numpy(ROWS), path),
    "a.safetensors": lambda path: write_features(path, ROWS, Provenance(Timing(rate=2), 10, {"name": "x"})),
    "a.h5": save_hdf5,
    "a.csv": lambda path: np.savetxt(path, ROWS, "%g", ",", header="x,y,z", comments=""),
}


def damage(data, generator):
    for _ in range(generator.randint(1, 2)):
        start = generator.randrange(len(data) + 1)
        match generator.randrange(6):
            case 0:
                data = data[:start] + data[start + generator.choice([1, 8, len(data)]) :]
            case 1 | 2:
                data = data[:start] + generator.randbytes(1) + data[start + 1 :]
            case 3:
                data = data[:start] + generator.choice(HOSTILE) + data[start:]
            case _:
                if tokens := list(re.finditer(rb'"\w+"|\[[^][]*]|[\w.]+', data)):
                    token = generator.choice(tokens)
                    data = data[: token.start()] + generator.choice(HOSTILE) + data[token.end() :]
    return data


def fuzz(path, read):
    """``read`` must take the file as it is, and refuse some of its damaged forms."""
    read()
    original, generator, refused = path.read_bytes(), random.Random(path.name), 0
    for _ in range(ROUNDS):
        path.write_bytes(damage(original, generator))
        try:
            read()
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused


def assert_sound(dataset):
    for video in dataset.videos:
        values, (starts, ends) = video.features[:], video.segments.T
        assert values.shape == (video.features.shape[0], dataset.kind.width)
        assert np.isfinite(values).all()
        assert ((starts >= 0) & (starts < ends) & (ends <= len(values))).all()


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_annotations(write, name):
    path, features = write(name, ANNOTATIONS[name]), write("a.npy", ROWS)
    if "detclasslist" in name:
        write("set/Wave_val.txt", ANNOTATIONS["set/Wave_val.txt"])
    given = path.parent if "/" in name else path
    fuzz(path, lambda: assert_sound(load_dataset([features], given, Timing(rate=2), fps=2)))


@pytest.mark.parametrize("sample", SAMPLES)
def test_annotations_of_every_format(write, sample):
    path = write(*SAMPLES[sample])

    def read():
        for video in read_annotations(path, fps=2).videos.values():
            assert np.isfinite(video.segments).all()

    fuzz(path, read)


@pytest.mark.parametrize("name", RESULTS)
def test_results(write, name):
    path, truth = write(name, RESULTS[name]), read_annotations(write("a.json", ANNOTATIONS["a.json"]))

    def read():
        results = align_results(read_results(path, truth), truth)
        assert np.isfinite(results.segments).all() and np.isfinite(results.scores).all()

    fuzz(path, read)


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_features(tmp_path, write, name):
    path, truth = tmp_path / name, write("truth.csv", "a,0,0.4,wave\n")
    FEATURES[name](path)
    fuzz(path, lambda: assert_sound(load_dataset([path], truth, Timing(rate=2))))
