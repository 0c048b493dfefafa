import json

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
