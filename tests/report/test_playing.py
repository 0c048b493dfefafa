"""Playing segments, from a disk and from servers."""

import shutil

import numpy as np
import pytest
from browsing import serving

NAME = "take #1 (50%)"
FOUND = {NAME: [(20, 20.4, "wave", 0.9), (25, 25.4, "wave", 0.8)], "two": [(3, 3.4, "jump", 0.7)]}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """30 seconds of noise in WebM, which every build of both browsers plays."""
    av, path = pytest.importorskip("av"), tmp_path_factory.mktemp("clip") / "clip.webm"
    with av.open(path, "w") as file:
        stream = file.add_stream("libvpx", rate=10, width=64, height=48)
        for picture in np.random.default_rng(0).integers(0, 255, (300, 48, 64, 3), np.uint8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return path


@pytest.fixture
def report(write_report, clip, tmp_path):
    for name in FOUND:
        shutil.copy(clip, tmp_path / f"{name}.webm")
    return write_report(FOUND, options=["--videos", tmp_path], out="out/report.html")


def expect_rest(page, time):
    state = "(({paused, seeking, currentTime}) => [paused, seeking, currentTime])(arguments[0])"
    player = page.find("#player")
    page.expect(lambda: page.run(state, player), [True, False, pytest.approx(time, abs=0.01)])


def expect_played(page, start, end):
    expect_rest(page, end)
    assert page.get("#player", "played.start(0)") == pytest.approx(start, abs=0.11)  # one frame


def step_through(page):
    page.press("n")
    expect_played(page, 20, 20.4)
    page.gesture(page.point(25.2 / 30), "down", "up")
    expect_rest(page, 25.4)
    assert page.shows("#playhead")
    page.click("#next")
    expect_played(page, 3, 3.4)


def test_each_segment_plays_from_its_start_to_its_end(visit, report):
    step_through(visit(report))


@pytest.mark.parametrize("ranges", [True, False], ids=["ranges", "no ranges"])
def test_so_it_does_from_a_server_which_is_asked_for_nothing_else(visit, report, tmp_path, ranges):
    with serving(tmp_path, ranges) as (address, requested):
        page = visit(f"{address}/out/report.html")
        step_through(page)
        assert not ranges or page.get("#player", "currentSrc").startswith("http")
    assert set(requested) == {"/out/report.html", "/take%20%231%20%2850%25%29.webm", "/two.webm"}


def test_links_and_back_cue_the_video_without_playing(visit, report):
    page = visit(report)
    page.press("n", "n")
    page.driver.back()
    expect_rest(page, 20)
    page = visit(page.run("location.href"))
    expect_rest(page, 20)
    page.press(" ")
    expect_played(page, 20, 20.4)

    page.run("document.querySelector('#player').currentTime = 7.5")  # as the player's own controls do
    page.expect(lambda: page.run("location.hash").endswith("t=7.5"), True)
    expect_rest(visit(page.run("location.href")), 7.5)


def test_a_zoomed_view_follows_the_playhead(visit, report):
    page = visit(f"{report.as_uri()}#zoom=9_10&t=9.7")
    expect_rest(page, 9.7)
    page.press(" ")
    page.expect(lambda: page.text("#range").startswith("0:09.0"), False)


def test_a_file_that_does_not_play_gives_way_to_one_that_does(visit, write_report, clip, tmp_path):
    shutil.copy(clip, tmp_path / "two.webm")
    for name in ("two.mp4", f"{NAME}.mp4"):
        (tmp_path / name).write_text("not a video")
    page = visit(write_report(FOUND, options=["--videos", tmp_path]))
    page.expect(lambda: "cannot play" in page.text("#player-note"), True)
    page.click("#cases > :last-child")
    expect_played(page, 3, 3.4)


def test_files_that_the_reader_opens_go_to_their_videos(visit, write_report, report, tmp_path):
    page = visit(write_report(FOUND | {"two": [(3, 3.4, "jump", 0.7), (40, 41, "jump", 0.7)]}))
    page.find("#video-file").send_keys("\n".join(str(tmp_path / f"{name}.webm") for name in FOUND))
    page.expect(lambda: page.get("#player", "readyState") > 0, True)
    step_through(page)
    page.press("n")
    assert "ends at 0:30.0" in page.text("#player-note")
