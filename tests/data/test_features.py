import io
import json
import pickle
import pkgutil
import subprocess
import sys
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from torch.utils._pytree import tree_map

from cbr_fast.data import Provenance, Timing, load_dataset, open_features, tables, write_features
from cbr_fast.data.features import binary
from cbr_fast.data.features.reopening import opener_for
from cbr_fast.data.features.sources import Resampled
from cbr_fast.errors import InputError


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for key, values in arrays.items():
            file.create_dataset(key, data=values, **options)


def save_csv(path, values, header="", delimiter=","):
    np.savetxt(path, values, delimiter=delimiter, header=header, comments="")


SAVERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "big_endian.npy": lambda path, x: np.save(path, x.astype(">f4")),
    "spare_axes.npy": lambda path, x: np.save(path, x[:, None, :, None]),
    "a.npz": lambda path, x: np.savez_compressed(path, feats=x, times=x[:, :2], name="a"),
    "unnamed.npz": np.savez,
    "a.pt": lambda path, x: torch.save(torch.tensor(x, requires_grad=True), path),
    "legacy.pt": lambda path, x: torch.save(
        {"x": torch.tensor(x)}, path, _use_new_zipfile_serialization=False
    ),
    "a.safetensors": lambda path, x: safetensors.numpy.save_file({"fps": np.ones(1), "x": x}, path),
    "a.h5": lambda path, x: save_hdf5(path, {"features": x}),
    "compressed.hdf5": lambda path, x: save_hdf5(path, {"features": x}, compression="gzip"),
    "bare.csv": save_csv,
    "spaces.csv": lambda path, x: save_csv(path, x, delimiter=" "),
    "named.csv": lambda path, x: save_csv(path, x, "My features\nf0,f1,f2"),
    "numbered.csv": lambda path, x: save_csv(path, x, "0,1,2"),
    "indexed.csv": lambda path, x: save_csv(path, np.c_[np.arange(len(x)), x], ",0,1,2"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_rows(tmp_path, matrix, name):
    values = matrix(7, 3)
    SAVERS[name](tmp_path / name, values)
    features = open_features([tmp_path])
    source = pickle.loads(pickle.dumps(features.videos[Path(name).stem]))  # as a DataLoader's worker gets it
    assert (source.rows, source.width, features.streams, features.layout) == (7, 3, (), "TD")
    np.testing.assert_array_equal(source.read(), values, strict=True)


def test_csv_with_decimal_commas(write):
    source = open_features([write("a.csv", "\ufefff0;f1;\r\n0,5;1,250;\r\n-2;3e-1;\r\n;;\r\n")]).videos["a"]
    np.testing.assert_allclose(source.read(), [[0.5, 1.25], [-2, 0.3]])


@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
@pytest.mark.parametrize(
    ("stored", "read"),
    [(torch.float16, "f2"), (torch.float64, "f8"), (torch.bfloat16, "f4"), (torch.int8, "f4")],
)
def test_dtypes(tmp_path, suffix, stored, read):
    values = torch.arange(-3, 3).reshape(3, 2)
    save = torch.save if suffix == ".pt" else safetensors.torch.save_file
    save({"features": values.to(stored)}, tmp_path / f"a{suffix}")
    found = open_features([tmp_path]).videos["a"].read()
    np.testing.assert_array_equal(found, values.numpy().astype(read), strict=True)


@pytest.mark.parametrize("layout", ["TD", "DT"])
@pytest.mark.parametrize("name", ["a.npy", "a.safetensors", "a.h5", "compressed.hdf5", "a.pt"])
def test_a_range_reads_only_its_rows(tmp_path, matrix, name, layout):
    values = matrix(30_001, 16)
    values[-1] = np.inf
    SAVERS[name](tmp_path / name, values if layout == "TD" else values.T.copy())
    [source] = open_features([tmp_path], layout=layout).videos.values()
    tracemalloc.start()
    rows = source[100:110]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 10
    rows[0] = 5
    np.testing.assert_array_equal(source[100:110], values[100:110])
    assert source[7:7].shape == (0, 16)
    with pytest.raises(InputError, match="has inf at row 30000"):
        source[-5:]


@pytest.mark.parametrize(("name", "parser"), [("a.npz", "numpy.load"), ("named.csv", "pyarrow.csv.read_csv")])
def test_what_can_only_be_read_whole_is_read_once(tmp_path, matrix, monkeypatch, name, parser):
    values = matrix(50, 3)
    SAVERS[name](tmp_path / name, values)
    monkeypatch.setattr(parser, parse := Mock(wraps=pkgutil.resolve_name(parser)))
    [source] = open_features(tmp_path).videos.values()
    np.testing.assert_array_equal(np.concatenate([source[row : row + 5] for row in range(0, 50, 5)]), values)
    assert parse.call_count == 1


@pytest.mark.parametrize(
    ("name", "save", "module", "opener"),
    [
        ("all.npz", lambda arrays, path: np.savez(path, **arrays), np, "load"),
        ("all.pt", lambda arrays, path: torch.save(tree_map(torch.tensor, arrays), path), torch, "load"),
        ("all.safetensors", safetensors.numpy.save_file, binary, "safe_open"),
    ],
)
def test_a_file_of_many_videos_is_opened_again_only_if_it_changes(
    tmp_path, matrix, monkeypatch, name, save, module, opener
):
    arrays, path = {f"v{number}": matrix(20 + number, 3) for number in range(40)}, tmp_path / name
    save(arrays, path)
    copied = pickle.loads(pickle.dumps(open_features(path).videos))
    monkeypatch.setattr(module, opener, opens := Mock(wraps=getattr(module, opener)))
    for video, source in open_features(path).videos.items():
        np.testing.assert_array_equal(source.read(), arrays[video])
    assert 1 <= opens.call_count <= 3

    np.testing.assert_array_equal(copied["v1"].read(), arrays["v1"])
    save({"v2": -arrays["v2"]}, path)
    np.testing.assert_array_equal(copied["v2"].read(), -arrays["v2"])


def test_no_other_thread_or_process_shares_an_open_file(tmp_path, monkeypatch):
    """They would share its position, and so read each other's arrays."""
    (path := tmp_path / "all.npz").touch()
    reopen = opener_for(lambda _: object(), 100)
    own = reopen(path)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(reopen, path).result() is not own
    assert reopen(path) is own
    monkeypatch.setattr("os.getpid", lambda: -1)
    assert reopen(path) is not own


def test_a_table_of_numbers_is_not_searched_for_a_header_of_labels(tmp_path, matrix, monkeypatch):
    save_csv(tmp_path / "a.csv", matrix(7, 3), "x,y,z")
    monkeypatch.delattr(tables, "first_rows")
    assert open_features(tmp_path).videos["a"].shape == (7, 3)


@pytest.mark.parametrize("ratio", [0.3, 1.25, 2, 7.7, 500, 1e12])
def test_resampling_takes_means_over_time_and_keeps_a_constant(matrix, ratio):
    values = np.c_[matrix(101, 2), np.full(101, 1234.567, np.float32)]
    found, fine, reach = Resampled(values, ratio)[:], values.repeat(40, axis=0), 20 * max(ratio, 1)
    centres = 40 * ratio * (np.arange(len(found)) + 0.5)
    wanted = [fine[max(round(at - reach), 0) : round(at + reach), :2].mean(0) for at in centres]
    np.testing.assert_allclose(found[:, :2], wanted, atol=1e-4)
    assert (found[:, 2] == values[0, 2]).all()


def test_no_file_stays_open(tmp_path, write, matrix):
    resource = pytest.importorskip("resource")
    for number in range(1500):
        write(f"{number}.npy", matrix(5, 2))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        rows = [source[:] for source in open_features(tmp_path).videos.values()]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(rows) == 1500


def test_short_gaps_are_bridged_alike_in_every_range(write, caplog):
    line = np.arange(24, dtype=np.float32).reshape(12, 2)
    holed = line.copy()
    holed[0, 0] = holed[3:5] = holed[6, 1] = holed[10:, 1] = np.nan
    line[0, 0], line[10:, 1] = line[1, 0], line[9, 1]
    source = open_features(write("a.npy", holed)).videos["a"]
    for start, stop in combinations(range(13), 2):
        np.testing.assert_array_equal(source[start:stop], line[start:stop])
    assert caplog.text.count("Bridged the missing values of 6 rows") == 1


@pytest.mark.parametrize("first", [0, 4, 9])
def test_a_long_gap_is_refused_in_every_range(write, matrix, first):
    values = matrix(12, 2)
    values[first : first + 3, 1] = np.nan
    source = open_features(write("a.npy", values)).videos["a"]
    for row in range(first, first + 3):
        with pytest.raises(InputError, match=f"'a' has nan at row {row}, column 1.*interpolate"):
            source[row : row + 1]


def test_files_at_any_depth_are_used_and_the_rest_named(tmp_path, write, matrix, caplog):
    for name in ("a", "day1/b", "day2/cage1/c"):
        write(f"{name}.npy", matrix(9, 2))
    write("day1/d.mat", b"junk")
    (tmp_path / "day1/loop").symlink_to(tmp_path)
    assert list(open_features(tmp_path).videos) == ["a", "b", "c"]
    assert "Passed over 1 file" in caplog.text and "d.mat" in caplog.text
    write("old/a.npy", matrix(9, 2))
    with pytest.raises(InputError, match="'a' has features in both"):
        open_features(tmp_path)


@pytest.mark.parametrize("name", ["i3d_flow/a", "i3d_flow/test/a", "f/a_flow", "f/flow_a"])
def test_a_name_that_says_another_stream_is_refused(write, matrix, name):
    with pytest.raises(InputError, match=r"trained on the streams 'rgb'.*have 'flow'"):
        open_features(write(f"{name}.npy", matrix(9, 2)).parent, width=2, streams=["rgb"])


def test_a_name_that_says_no_stream_gets_a_note(write, matrix, caplog):
    assert open_features(write("i3d_rgb/a.npy", matrix(9, 2))).streams == ("rgb",)
    folder = write("f/a.npy", matrix(9, 2)).parent
    write("f/b_rgb.npy", matrix(9, 2))
    assert list(open_features(folder, width=2, streams=["rgb"]).videos) == ["a", "b"]
    assert "'a' say no stream" in caplog.text
    write("f/c_flow.npy", matrix(9, 2))
    with pytest.raises(InputError, match="'rgb' is missing for 'c'"):
        open_features(folder, width=2, streams=["rgb"])


def test_hdf5_files_keyed_by_video_are_streams(tmp_path, matrix):
    rgb, flow = matrix(9, 2), matrix(9, 3)
    save_hdf5(tmp_path / "flow_val.h5", {"a": flow})
    save_hdf5(tmp_path / "rgb_val.h5", {"a/c3d_features": rgb})
    save_hdf5(tmp_path / "flow_test.h5", {"b": flow[:5]})
    save_hdf5(tmp_path / "rgb_test.h5", {"b": rgb[:5]})
    features = open_features([tmp_path])
    assert (list(features.videos), features.streams) == (["a", "b"], ("rgb", "flow"))
    np.testing.assert_array_equal(features.videos["a"].read(), np.c_[rgb, flow])


def test_streams_are_trimmed_joined_and_kept_in_the_models_order(tmp_path, write, matrix, caplog):
    rgb, flow = matrix(50, 1024), matrix(49, 1024)
    write("clip_rgb.npy", rgb), write("clip_flow.npy", flow), write("clip_fps.npy", np.array(25))
    features = open_features([tmp_path], layout="TD")
    assert (features.streams, features.width) == (("rgb", "flow"), 2048)
    assert "'clip' from 50 to 49 rows" in caplog.text
    np.testing.assert_array_equal(features.videos["clip"].read(), np.c_[rgb[:49], flow])
    swapped = open_features([tmp_path], width=2048, streams=["flow", "rgb"])
    np.testing.assert_array_equal(swapped.videos["clip"].read(), np.c_[flow, rgb[:49]])
    with pytest.raises(InputError, match=r"trained on the streams 'rgb'.*have 'flow'"):
        open_features([tmp_path / "clip_flow.npy"], width=1024, streams=["rgb"])


def test_folders_are_streams_if_they_share_videos(write, matrix):
    first, second = matrix(9, 2), matrix(9, 3)
    one, two = write("tsp/a.npy", first).parent, write("clip/a.npy", second).parent
    streams = open_features([one, two]).streams
    assert streams == ("tsp", "clip")
    np.testing.assert_array_equal(
        open_features([two, one], streams=streams).videos["a"].read(), np.c_[first, second]
    )
    more = open_features([one, write("more/b.npy", first).parent, one / "a.npy"])
    assert (list(more.videos), more.streams) == (["a", "b"], ())


@pytest.mark.parametrize("names", [["river_flow", "sea"], ["tree_pose", "warrior_pose"], ["take_1_2"]])
def test_names_that_only_look_like_streams_or_units(tmp_path, write, matrix, names):
    for name in names:
        write(f"{name}.npy", matrix(9, 2))
    write("labels.csv", "video,start,end,label\n"), write("._sea.npy", b"junk")
    assert list(open_features([tmp_path]).videos) == names


@pytest.mark.parametrize(
    ("key", "sides"), [("resnet", True), ("clip", True), ("r21d", False), ("vggish", False)]
)
def test_the_names_that_video_features_gives(tmp_path, write, matrix, key, sides):
    for name, rows in (("a", 41), ("b_2", 50)):
        write(f"f/{name}_{key}.npy", matrix(rows, 8))
        if sides:
            write(f"f/{name}_fps.npy", np.array(25)), write(f"f/{name}_timestamps_ms.npy", matrix(rows))
    dataset = load_dataset(tmp_path / "f", write("l.csv", "a,1,4,x\nb_2,2,5,x\n"), Timing(rate=5))
    assert ([video.name for video in dataset.videos], dataset.kind.streams) == (["a", "b_2"], (key,))
    assert list(open_features(tmp_path / "f", width=8, streams=[key]).videos) == ["a", "b_2"]
    with pytest.raises(InputError, match="trained on the streams 's3d'"):
        open_features(tmp_path / "f", width=8, streams=["s3d"])


def test_a_name_that_only_looks_like_an_extractors(write, matrix):
    path = write("first_clip.npy", matrix(40, 8))
    assert load_dataset(path, write("l.csv", "first_clip.mp4,1,4,x\n"), Timing(rate=5)).kind.streams == ()
    assert list(open_features(path, width=8, streams=["rgb"]).videos) == ["first_clip"]


def test_an_empty_array_is_named_and_left_out(tmp_path, write, matrix, caplog):
    write("a.npy", matrix(9, 2)), write("tiny.npy", matrix(0))
    save_hdf5(tmp_path / "more.h5", {"b": matrix(9, 2), "short": matrix(0, 2)})
    assert list(open_features(tmp_path).videos) == ["a", "b"]
    assert "'tiny'" in caplog.text and "'short'" in caplog.text
    with pytest.raises(InputError, match="no features"):
        open_features(tmp_path / "tiny.npy")


def test_files_of_other_kinds_are_called_what_they_are(tmp_path, write, matrix):
    save_hdf5(tmp_path / "a.analysis.h5", {"node_names": [b"nose"], "track_occupancy": np.ones((90, 2))})
    write("poses/a.slp", b"x"), write("a.eaf", "<"), write("a.boris", "{}"), write("a.npy", matrix(10, 41, 8))
    kinds = {"a.analysis.h5": "SLEAP", "poses": "SLEAP", "poses/a.slp": "SLEAP", "a.eaf": "ELAN"}
    for name, kind in (kinds | {"a.boris": "BORIS", "a.npy": "crops, average"}).items():
        with pytest.raises(InputError, match=kind):
            open_features(tmp_path / name)


SUBJECTS = ["Subject 1/13", "Subject 1/14", "Subject 2/13"]


@pytest.mark.parametrize("files", [["{}"], ["rgb/{}", "flow/{}"], ["{}_rgb", "{}_flow"]])
@pytest.mark.parametrize("spelling", ["{}", "study/{}.mp4"])
def test_videos_of_one_name_are_told_apart_by_their_folders(tmp_path, write, files, spelling):
    for number, name in enumerate([*SUBJECTS, "Subject 2/15"]):  # which is not Subject 1/15
        for file in files:
            write(f"f/{file.format(name)}.npy", np.full((20, 3), number))
    labels = write(
        "l.csv", "".join(f"{spelling.format(name)},1,2,x\n" for name in [*SUBJECTS, "Subject 1/15"])
    )
    dataset = load_dataset(tmp_path / "f", labels, Timing(rate=2))
    found = {video.name: video.features[:1].tolist() for video in dataset.videos}
    assert found == {spelling.format(name): [[n] * 3 * len(files)] for n, name in enumerate(SUBJECTS)}


def test_the_model_or_the_footage_tells_such_videos_from_streams(tmp_path, write, matrix):
    for name in SUBJECTS:
        write(f"f/{name}.npy", matrix(20, 3))
        write_features(tmp_path / f"e/{name}.safetensors", matrix(20, 3), Provenance(Timing(2), 10, {}, name))
    assert list(open_features(tmp_path / "f", width=3, streams=()).videos) == SUBJECTS
    assert list(open_features(tmp_path / "e").videos) == SUBJECTS


def test_streams_may_have_as_many_rows_as_the_model_is_wide(write, matrix):
    folders = [write(f"{stream}/a.npy", matrix(6, 3)).parent for stream in ("tsp", "vgg")]
    assert open_features(folders, width=6, streams=["tsp", "vgg"]).videos["a"].shape == (6, 6)


def test_a_model_in_the_folder_is_not_a_video(tmp_path, write, matrix):
    write("a.npy", matrix(9, 2))
    safetensors.numpy.save_file(
        {"weight": matrix(5, 2)}, tmp_path / "m.safetensors", {"cbr_fast_model": "{}"}
    )
    assert list(open_features([tmp_path]).videos) == ["a"]


def test_all_faults_of_a_set_are_named_at_once(tmp_path, write, matrix):
    shapes = {"a_rgb": (9, 4), "a_flow": (9, 4), "b_rgb": (9, 4), "c_rgb": (40, 4), "c_flow": (20, 4)}
    for name, shape in (shapes | {"d_rgb": (9, 5), "d_flow": (9, 4), "e_rgb": (2, 3, 4)}).items():
        write(f"{name}.npy", matrix(*shape))
    pattern = r"4 problems.*e_rgb.*\(2, 3, 4\).*'flow' is missing for 'b'.*'d' has 5\+4.*'c' has 20 and 40"
    with pytest.raises(InputError, match=pattern):
        open_features([tmp_path])


def test_one_file_a_unit(tmp_path, write, matrix):
    values = matrix(9, 20)
    for row, vector in enumerate(values):
        write(f"video_1.mp4_{16.0 * row + 1}_{16.0 * row + 17}.npy", vector)
    np.testing.assert_array_equal(open_features([tmp_path]).videos["video_1"].read(), values)
    (tmp_path / "video_1.mp4_33.0_49.0.npy").unlink()
    with pytest.raises(InputError, match="expected one from frame 33"):
        open_features([tmp_path])


@pytest.mark.parametrize("shape", [(0,), (2, 3)])
def test_a_unit_is_a_vector(write, matrix, shape):
    with pytest.raises(InputError, match="named as one unit"):
        open_features([write("a.mp4_1.0_17.0.npy", matrix(*shape))])


def test_the_constant_axis_is_the_width(tmp_path, write, matrix, caplog):
    values = matrix(64, 300)
    write("a.npy", values), write("b.npy", matrix(64, 410))
    features = open_features([tmp_path])
    assert (features.layout, features.width) == ("DT", 64)
    assert "(D, T)" in caplog.text
    np.testing.assert_array_equal(features.videos["a"].read(), values.T)


@pytest.mark.parametrize("shape", [(64, 300), (2048, 100), (64, 64), (10, 30), (400, 192), (300, 50)])
def test_a_layout_that_cannot_be_told(write, matrix, shape):
    path = write("a.npy", matrix(*shape))
    with pytest.raises(InputError, match="`layout"):
        open_features([path])
    assert open_features([path], layout="DT").videos["a"].rows == shape[1]


def test_the_models_width(write, matrix):
    path = write("a.npy", matrix(300, 64))
    assert [open_features([path], width=width).layout for width in (64, 300)] == ["TD", "DT"]
    with pytest.raises(InputError, match=r"width 128.*width 64"):
        open_features([path], width=128)


def test_extracted_features_carry_their_origin(tmp_path, matrix):
    provenance = Provenance(Timing(stride=8, window=16, fps=25), 2.5, {"name": "x", "size": [1, 2]})
    values = matrix(64, 3).astype(np.float16).T
    write_features(tmp_path / "a_flow.safetensors", values, provenance)
    source = open_features([tmp_path]).videos["a_flow"]
    assert source.provenance == provenance
    np.testing.assert_array_equal(source.read(), values, strict=True)
    with pytest.raises(InputError, match="leave out `layout`"):
        open_features([tmp_path], layout="DT")


def test_format_version_1_opens_and_a_newer_one_does_not(write):
    def stored(version):
        record = {"format_version": version, "timing": {"rate": 2}, "duration": 0.5, "encoder": {"name": "x"}}
        tensor = {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]}
        header = json.dumps({"__metadata__": {"cbr_fast.features": json.dumps(record)}, "features": tensor})
        return len(header).to_bytes(8, "little") + header.encode() + np.array([1, 2], "<f4").tobytes()

    source = open_features([write("a.safetensors", stored(1))]).videos["a"]
    assert source.read().tolist() == [[1, 2]]
    assert source.provenance == Provenance(Timing(rate=2), 0.5, {"name": "x", "framing": "crop"})
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        open_features([write("a.safetensors", stored(3))])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pt", "a.pkl", "renamed.npy", "renamed.pt"])
@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_nothing_is_unpickled(tmp_path, name):
    trap = np.array([[Trap(tmp_path / "sprung")]])
    if name == "a.pt":
        torch.save(trap[0, 0], tmp_path / name)
    elif name in SAVERS:
        (np.save if name == "a.npy" else np.savez)(tmp_path / name, trap)
    else:
        (tmp_path / name).write_bytes(pickle.dumps(trap))
    with pytest.raises(InputError, match=name):
        open_features([tmp_path / name])
    assert not (tmp_path / "sprung").exists()


def test_files_that_claim_more_than_they_hold(tmp_path, write):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 512)}
    )
    with pytest.raises(InputError, match="cut short"):
        open_features([write("a.npy", header.getvalue())])
    with zipfile.ZipFile(tmp_path / "lying.npz", "w") as archive:
        archive.writestr("feats.npy", header.getvalue())
    np.savez_compressed(tmp_path / "bomb.npz", np.broadcast_to(np.uint8(0), (2**19 + 1, 512)))
    torch.save(torch.zeros(1, 1).expand(10**9, 512), tmp_path / "a.pt")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (10**9, 512), "f4", chunks=(64, 512))
    for name in ("lying.npz", "bomb.npz", "a.pt", "a.h5"):
        with pytest.raises(InputError, match="100 times its size"):
            open_features([tmp_path / name])


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_hdf5_never_reads_another_file(tmp_path, matrix, kind):
    other = tmp_path / "other.h5"
    save_hdf5(other, {"x": matrix(5, 2)})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if kind == "link":
            file["a"] = h5py.ExternalLink(other, "x")
        elif kind == "storage":
            file.create_dataset("a", (5, 2), "f4", external=[(other, 0, 40)])
        else:
            layout = h5py.VirtualLayout((5, 2), "f4")
            layout[:] = h5py.VirtualSource(other, "x", (5, 2))
            file.create_virtual_dataset("a", layout)
    with pytest.raises(InputError, match="never followed"):
        open_features([tmp_path / "a.h5"])


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, cbr_fast.data; print([m for m in ('torch', 'h5py') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
