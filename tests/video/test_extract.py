import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from cbr_fast.cli import main
from cbr_fast.data import open_features
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError
from cbr_fast.video import encode_video, find_videos, load_encoder
from cbr_fast.workflows import detect, extract, train


@pytest.fixture
def videos(write_video, tmp_path):
    return [
        write_video(tmp_path / "videos" / f"{name}.mp4", [40 * n] * 10 * n) for n, name in enumerate("abc", 1)
    ]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "features"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.safetensors")}


@pytest.mark.hub
def test_the_command_stores_what_encode_video_gives_and_names_a_broken_file(videos, out, capsys):
    pytest.importorskip("transformers")
    videos[1].write_bytes(videos[1].read_bytes()[:500])
    assert main(["extract", str(videos[0].parent), "--out", str(out), "--rate", "1"]) == 2
    printed = capsys.readouterr()
    assert "2 written, 0 already done, 1 failed" in printed.out
    assert f"{videos[1]} cannot be read as a video" in printed.err

    stored = open_features([out]).videos
    assert sorted(stored) == ["a", "c"]
    made = stored["c"].provenance
    values, provenance = encode_video(videos[2], load_encoder(made.encoder), made.timing)
    assert values.shape == (3, 768) and provenance == made and made.duration == pytest.approx(3)
    np.testing.assert_array_equal(stored["c"].read(), values)


def test_a_second_run_does_only_what_is_missing(videos, out, mean_colour):
    assert extract(videos[0], out, module=mean_colour).written == (videos[0],)
    moved = videos[0].parent.with_name("moved")
    shutil.copytree(videos[0].parent, moved, copy_function=shutil.copy)
    result = extract(moved, out, module=mean_colour)
    assert result.already_done == (moved / "a.mp4",)
    assert result.written == (moved / "b.mp4", moved / "c.mp4")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("timing", "other timing, --rate 4"),
        ("encoder", "another encoder"),
        ("video", "before it changed"),
        ("forward", "computes other values"),
        ("damage", "cannot be read as features"),
        ("foreign", "not written by cbr extract"),
    ],
)
def test_other_features_are_neither_taken_for_done_nor_replaced(videos, out, write_video, change, cause):
    from safetensors.numpy import save_file

    def pool(size):
        return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(size), torch.nn.Flatten())

    video, target, options = videos[0], out / "a.safetensors", {"module": pool(1)}
    extract(video, out, **options)
    {
        "timing": lambda: options.update(timing=Timing(rate=2)),
        "encoder": lambda: options.update(encoder={"name": "module", "frames": 2}),
        "video": lambda: write_video(video, [40] * 9 + [41]),
        "forward": lambda: options.update(module=pool(2)),
        "damage": lambda: target.write_bytes(target.read_bytes()[:-8]),
        "foreign": lambda: save_file({"features": np.ones((4, 3), np.float32)}, target),
    }[change]()
    before = contents(out)
    assert cause in extract(video, out, **options).failed[video]
    assert contents(out) == before
    assert extract(video, out, overwrite=True, **options).written == (video,)
    assert extract(video, out, overwrite=True, **options).already_done == (video,)


def test_overwriting_with_a_broken_video_keeps_the_old_features(videos, out, mean_colour):
    extract(videos[0], out, module=mean_colour)
    before = contents(out)
    videos[0].write_bytes(b"")
    assert list(extract(videos[0], out, module=mean_colour, overwrite=True).failed) == [videos[0]]
    assert contents(out) == before


@pytest.mark.parametrize("twin", ["a.mkv", "A.mov"])
def test_two_videos_of_one_name_stop_the_job_before_it_starts(videos, out, write_video, mean_colour, twin):
    twin = write_video(videos[0].parent / twin, [0])
    with pytest.raises(InputError, match="Rename one") as error:
        extract(videos[0].parent, out, module=mean_colour)
    assert str(twin) in str(error.value) and str(videos[0]) in str(error.value)
    assert not out.exists()


def test_videos_of_one_name_in_two_folders_are_named_by_folder(write_video, tmp_path, out, mean_colour):
    folder, labels = tmp_path / "videos", tmp_path / "labels.csv"
    write_video(folder / "Subject 1" / "13.mp4", [0] * 20 + [200] * 20 + [0] * 40)
    write_video(folder / "Subject 2" / "13.mp4", [0] * 50 + [200] * 20 + [0] * 10)
    labels.write_text("video,start,end,label\nSubject 1/13,2,4,flash\nSubject 2/13,5,7,flash\n")
    extract(folder, out, module=mean_colour)
    train(out, labels, tmp_path / "model.safetensors", settings={"steps": 100})
    for inputs in (out, folder):
        detect(tmp_path / "model.safetensors", inputs, out=tmp_path / "found.json", module=mean_colour)
        found = json.loads((tmp_path / "found.json").read_text())["results"]
        assert {name: own[0]["segment"] for name, own in found.items()} == {
            "Subject 1/13": pytest.approx([2, 4], abs=0.5),
            "Subject 2/13": pytest.approx([5, 7], abs=0.5),
        }


def test_a_video_is_not_stored_under_a_second_name(write_video, tmp_path, out, mean_colour):
    folder = tmp_path / "videos"
    write_video(folder / "day1" / "a.mp4", [0] * 10)
    extract(folder, out, module=mean_colour)
    before = contents(out)
    write_video(folder / "day2" / "a.mp4", [90] * 10)
    with pytest.raises(InputError, match=r"was extracted as .*a\.safetensors, but .*day1"):
        extract(folder, out, module=mean_colour)
    assert contents(out) == before and not (out / "day2").exists()


def test_finding_videos(tmp_path):
    for name in ["b.MOV", "a.1.mp4", "a.2.mp4", "._b.MOV", "labels.csv", "x.mp4/c.webm", ".trash/b.mp4"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_videos([tmp_path / "b.MOV", tmp_path, tmp_path / "labels.csv"])
    assert [path.name for path in found] == ["b.MOV", "a.1.mp4", "a.2.mp4", "c.webm"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mp4"], "missing.mp4 does not exist"),
        (["videos", "notes.txt"], "notes.txt is neither a video"),
        (["videos", "--stride", "8"], "--fps"),
        (["videos", "--rate", "0"], "rate must be a positive"),
        (["videos", "--batch-size", "0"], "--batch-size"),
        (["videos", "--frames", "0"], "frames must be"),
        (["videos", "--device", "gpu"], "device must be"),
    ],
)
def test_mistakes_are_named(videos, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert main(["extract", *arguments, "--out", "features"]) == 2
    assert message in capsys.readouterr().err


KILLED_JOB = """
import sys, torch
from cbr_fast.workflows.extract import extract
extract(sys.argv[1], sys.argv[2], encoder={"name": "module", "size": 96}, module=torch.nn.Flatten())
"""


@pytest.mark.slow
def test_killed_at_random_moments_it_leaves_whole_files_and_resumes(write_video, noise, tmp_path, out):
    folder, random = tmp_path / "videos", np.random.default_rng(0)
    for number in range(24):
        write_video(folder / f"{number}.mp4", noise[number:])
    options = {"encoder": {"name": "module", "size": 96}, "module": torch.nn.Flatten()}  # much to write
    extract(folder, tmp_path / "unbroken", **options)
    expected = contents(tmp_path / "unbroken")

    out.mkdir()
    for _ in range(3):
        entries = len(list(out.iterdir()))
        with subprocess.Popen([sys.executable, "-c", KILLED_JOB, folder, out]) as job:
            while job.poll() is None and len(list(out.iterdir())) == entries:
                time.sleep(0.0005)
            time.sleep(random.exponential(0.005))  # around the time of a write
            job.kill()
        assert contents(out).items() <= expected.items()
    done = len(contents(out))
    assert done < len(expected)
    assert len(extract(folder, out, **options).already_done) == done
    assert contents(out) == expected
    assert len(open_features([out]).videos) == len(expected)


RANKS_JOB = """
import os, sys, torch
from cbr_fast.errors import InputError
from cbr_fast.workflows.extract import extract
from cbr_fast.workflows.ranks import is_first_rank, share_among_ranks

rank = int(os.environ["RANK"])
assert is_first_rank() == (rank == 0)
for items, ranks in [("abcde", [0, 1, 0, 1, 0]), ("a", [0]), ("", [])]:
    results = share_among_ranks(lambda share: [(item, rank) for item in share], items)
    assert results == (None if rank else list(zip(items, ranks)))

def fail_on_rank_one(share):
    if rank == 1:
        raise InputError("b is bad")
    return share

for work, items, message in [(fail_on_rank_one, "ab", "b is bad"), (list, "a" * rank, "same files")]:
    try:
        share_among_ranks(work, items)
        sys.exit("no error was raised")
    except InputError as error:
        assert message in str(error)

result = extract(sys.argv[1], sys.argv[2], encoder={"name": "module", "size": 4}, module=torch.nn.Flatten())
if result:
    print([path.name for path in result.written], [path.name for path in result.failed])
"""


@pytest.mark.slow
def test_two_ranks_share_the_work_and_write_what_one_process_does(videos, tmp_path, out):
    folder = videos[0].parent
    (folder / "d.mp4").touch()
    (tmp_path / "job.py").write_text(RANKS_JOB)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    run = subprocess.run(
        [*torchrun, *loopback, tmp_path / "job.py", folder, out],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (run.returncode, run.stdout) == (0, "['a.mp4', 'b.mp4', 'c.mp4'] ['d.mp4']\n"), run.stderr
    extract(folder, tmp_path / "alone", encoder={"name": "module", "size": 4}, module=torch.nn.Flatten())
    assert contents(out) == contents(tmp_path / "alone")
