import json
import subprocess
import sys
from pathlib import Path

import pytest

from cbr_fast.report.links import video_links

FOUND = {"clip": [(0, 1, "wave", 0.9)]}


def test_out_must_be_a_page_so_no_input_is_overwritten(write_report, capsys):
    results = write_report(FOUND, out="results.json", status=2)
    assert "clip" in json.loads(results.read_text())["results"]
    assert ".html" in capsys.readouterr().err


def test_a_subset_needs_annotations(write_report, capsys):
    assert not write_report(FOUND, options=["--subset", "test"], status=2).exists()
    assert "--annotations" in capsys.readouterr().err


def test_a_folder_with_none_of_the_videos_is_an_error(write_report, tmp_path, capsys):
    write_report(FOUND, options=["--videos", tmp_path], status=2)
    assert "clip.mp4" in capsys.readouterr().err


def test_links_are_relative_and_missing_videos_are_named(write_report, tmp_path, capsys):
    (tmp_path / "v_clip.mp4").touch()
    page = write_report(
        FOUND | {"lost": []}, options=["--videos", tmp_path], out="out/report.html"
    ).read_text("utf-8")
    assert '"../v_clip.mp4"' in page
    assert tmp_path.name not in page
    assert "lost" in capsys.readouterr().err


def test_only_an_earlier_report_is_replaced_unasked(write_report, tmp_path, capsys):
    own = tmp_path / "report.html"
    own.write_text("<!doctype html><title>Detection report</title>")
    assert write_report(FOUND, status=2).stat().st_size < 100
    assert "--overwrite" in capsys.readouterr().err
    write_report(FOUND, options=["--overwrite"])
    assert "other" in write_report({"other": []}).read_text("utf-8")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["clip.avi", "clip.mp4", "clip.npy"], {"clip": ["clip.mp4"]}),
        (["clip.mkv", "clip.webm", "clip.MP4"], {"clip": ["clip.MP4", "clip.webm", "clip.mkv"]}),
        (["clip.avi", "converted/clip.mp4"], {"clip": ["converted/clip.mp4"]}),
        (["camera/clip.mov", "web/clip.mp4"], {"clip": ["web/clip.mp4"]}),
        (["clip.mp4", "backup/clip.mp4"], {"clip": ["clip.mp4"]}),
        (["clip.mp4", "a/intro.mp4", "b/intro.mp4"], {"clip": ["clip.mp4"]}),
        (["a/13.mp4", "b/13.mp4"], {"a/13": ["a/13.mp4"], "b/13": ["b/13.mp4"]}),
        (["a/13.mp4", "b/13.mp4"], {"a/13.mp4": ["a/13.mp4"], "b/13.avi": ["b/13.mp4"]}),
        (["a/13.mp4"], {"a/13": ["a/13.mp4"], "b/13": None}),
    ],
)
def test_each_video_gets_the_files_that_a_browser_plays(files, expected, caplog):
    links = video_links(list(expected), map(Path, files), Path("report.html"))
    assert {name: links.get(name) for name in expected} == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("files", "note"), [(["a/clip.mp4", "b/c/clip.mp4"], "could both be 'clip'"), (["clip.avi"], "Convert")]
)
def test_a_doubtful_or_unplayable_file_is_named_and_not_linked(write_report, tmp_path, capsys, files, note):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert "clip." not in write_report(FOUND, options=["--videos", tmp_path]).read_text("utf-8")
    assert note in capsys.readouterr().err


def test_a_report_with_videos_does_not_wait_for_torch(write_report, tmp_path):
    write_report(FOUND)
    (tmp_path / "clip.mp4").touch()
    call = "report('results.json', 'report.html', videos='.')"
    program = f"import sys; from cbr_fast.workflows import report; {call}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
