import json
import os
import subprocess
import sys

import numpy as np
import pytest

from cbr_fast import Detector


def test_train_detect_evaluate(cbr, synthetic, model, tmp_path):
    picked = "--annotations", synthetic / "annotations.json", "--subset", "test"
    assert "in 3 videos" in cbr(
        "detect", model, synthetic / "features", *picked, "--out", tmp_path / "found.json"
    )
    assert json.loads(cbr("evaluate", tmp_path / "found.json", *picked, "--json"))["average_mAP"] > 0.85
    cbr("detect", model, synthetic / "features", *picked, "--proposals", "--out", tmp_path / "found.csv")
    assert (
        json.loads(cbr("evaluate", tmp_path / "found.csv", *picked, "--proposals", "--json"))["AR@F=1"] > 0.7
    )


def test_one_short_file_prints_a_few_confident_rows(cbr, synthetic, model, tmp_path):
    np.save(tmp_path / "clip.npy", np.load(synthetic / "features/video_03.npy")[:80])
    truths = json.loads((synthetic / "annotations.json").read_text())["database"]["video_03"]["annotations"]
    rows = [
        line.split(maxsplit=3)
        for line in cbr("detect", model, tmp_path / "clip.npy").splitlines()
        if line.startswith("clip")
    ]
    assert 1 <= len(rows) <= 4
    assert all(0 <= float(start) < float(end) <= 20 for _, start, end, _ in rows)
    assert rows[0][3].startswith(truths[0]["label"])


def test_nothing_found_is_an_empty_list(cbr, model, tmp_path):
    np.save(tmp_path / "still.npy", np.zeros((80, 16)))
    assert "No actions found" in cbr("detect", model, tmp_path / "still.npy")
    cbr("detect", model, tmp_path / "still.npy", "--set", "min_score=0.5", "--out", tmp_path / "found.json")
    assert json.loads((tmp_path / "found.json").read_text())["results"] == {"still": []}


def test_settings_come_from_a_file_and_the_command_line(cbr, data_options, tmp_path):
    (tmp_path / "my.toml").write_text(
        '\ufeffrecipe = "paper"\r\nsteps = 9\r\nhidden = 8\r\n', encoding="utf-8"
    )
    settings = "--config", tmp_path / "my.toml", "--set", "steps=5", "--set", "offsets=frame"
    printed = cbr("train", *data_options, *settings, "--val-subset", "test", "--out", tmp_path / "new/model")
    recipe = Detector.load(tmp_path / "new/model").recipe
    assert recipe.name == "paper"
    assert [recipe.settings[name] for name in ("steps", "hidden", "offsets")] == [5, 8, "frame"]
    assert "validation mAP" in printed and "Training on the subset 'train'" in printed


def test_held_out_videos_are_trained_on_only_on_request(cbr, synthetic, tmp_path):
    renamed = tmp_path / "annotations.json"
    renamed.write_text((synthetic / "annotations.json").read_text().replace('"train"', '"validation"'))
    options = "--features", synthetic / "features", "--annotations", renamed, "--rate", 4, "--set", "steps=1"
    assert "--subset all" in cbr("train", *options, "--out", tmp_path / "model", status=2)
    cbr("train", *options, "--subset", "all", "--out", tmp_path / "model")


def test_a_one_row_csv_is_enough_to_train(cbr, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).standard_normal((60, 4)))
    (tmp_path / "labels.csv").write_text("video,start,end,label\na,1.5,4.0,wave\n")
    for recipe in ("plus", "paper"):
        options = (
            "--annotations",
            tmp_path / "labels.csv",
            "--rate",
            4,
            "--set",
            "steps=3",
            "--recipe",
            recipe,
        )
        cbr("train", "--features", tmp_path / "a.npy", *options, "--out", tmp_path / "model")
        assert Detector.load(tmp_path / "model").classes == ("wave",)


def test_mistakes_exit_with_a_message(cbr, synthetic, data_options, model, tmp_path):
    annotations, features = synthetic / "annotations.json", synthetic / "features"
    np.save(tmp_path / "narrow.npy", np.zeros((80, 5)))
    (tmp_path / "clip.mp4").touch()
    for arguments, message in [
        (["detect", model, tmp_path / "narrow.npy"], "width 16, but these have width 5"),
        (["detect", model, tmp_path / "absent.npy"], "absent.npy"),
        (["detect", model, tmp_path / "clip.mp4"], "did not come from `cbr extract`"),
        (["detect", model, features, "--stride", 4], "frame rate is unknown"),
        (["detect", model, features, "--annotations", annotations, "--out", annotations], "is an input"),
        (["detect", annotations, features], "not a cbr-fast model"),
        (["train", *data_options, "--out", tmp_path], "is a folder"),
        (["train", *data_options, "--out", annotations / "model"], "Cannot write"),
        (["train", *data_options, "--out", tmp_path / "m", "--set", "steps"], "NAME=VALUE"),
        (["train", *data_options, "--out", tmp_path / "m", "--config", annotations], "not valid TOML"),
        (["demo", "--out", synthetic], "would overwrite"),
    ]:
        assert message in cbr(*arguments, status=2)


@pytest.mark.slow
def test_the_demo(cbr, tmp_path):
    printed = cbr("demo", "--out", tmp_path)
    assert "synthetic" in printed
    assert float(next(line for line in printed.splitlines() if line.startswith("mAP")).split()[-1]) > 80
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_info(cbr):
    printed = cbr("info")
    assert "CUDA kernels:" in printed and "SIMD:" in printed and "shared with torch" in printed


@pytest.mark.slow
def test_ranks_share_the_videos_and_write_what_one_process_does(cbr, synthetic, model, tmp_path):
    command = "detect", model, synthetic / "features", "--device", "cpu", "--out"
    cbr(*command, tmp_path / "one.json")
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "cbr_fast.cli"]
    run = subprocess.run(
        [sys.executable, *launcher, *command, tmp_path / "two.json"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.stdout.count("Wrote") == 1, run.stderr
    one, two = (json.loads((tmp_path / name).read_text())["results"] for name in ("one.json", "two.json"))
    assert list(one) == list(two) and len(one) == 12
    for alone, shared in zip(one.values(), two.values(), strict=True):  # a rank packs other videos together
        assert shared == [
            {key: pytest.approx(value, abs=2e-3) for key, value in row.items()} for row in alone
        ]


def test_a_ctrl_c_while_torch_loads_is_quiet(cbr, monkeypatch):
    def interrupted(name):
        raise KeyboardInterrupt

    monkeypatch.setattr("cbr_fast.cli.import_module", interrupted)
    assert cbr("train", status=130) == ""


@pytest.mark.parametrize("setting", ["batch_size=1000000", "stem_width=65536"])
@pytest.mark.slow
def test_running_out_of_memory_takes_one_line(data_options, tmp_path, setting):
    code = """
import resource, sys, torch, cbr_fast.cli.train, torch._dynamo
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
sys.exit(cbr_fast.cli.main())
"""
    command = (
        "train",
        *data_options,
        "--subset",
        "train",
        "--set",
        setting,
        "--device",
        "cpu",
        "--out",
        tmp_path / "m",
    )
    run = subprocess.run([sys.executable, "-c", code, *map(str, command)], capture_output=True, text=True)
    assert run.returncode == 2 and run.stderr.count("\n") == 1 and "not enough memory" in run.stderr
