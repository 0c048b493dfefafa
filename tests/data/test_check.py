import pytest

from cbr_fast.cli import main
from cbr_fast.cli.table import format_table
from cbr_fast.data import Timing
from cbr_fast.workflows.check import ClassSummary, Spread, check


@pytest.fixture
def files(write, matrix):
    features = write("features/a.npy", matrix(20, 4)).parent
    write("features/b.npy", matrix(60, 4))
    return features, write("a.csv", "video,start,end,label\na,0,4,wave\na,1,2,sit\na,3,6,wave\nb,1,5,wave\n")


def run(features, annotations, *options):
    return main(["check", "--features", str(features), "--annotations", str(annotations), *options])


def test_summary(files):
    summary = check(*files, Timing(rate=2))
    assert (summary.actions, summary.total_seconds, summary.background) == (4, 40, 0.75)
    assert (summary.video_rows, summary.action_rows) == (Spread(20, 40, 60), Spread(2, 7, 8))
    assert summary.classes["wave"] == ClassSummary(actions=3, videos=2, seconds=Spread(3, 4, 4), coverage=1)


def test_coverage_shows_actions_too_short_for_any_window(files, write, capsys):
    annotations = write(
        "b.csv", "video,start,end,label\nb,0,4,wave\nb,8,12,wave\nb,16,20,wave\nb,25,25.01,blink\n"
    )
    assert run(files[0], annotations, "--rate", "2") == 0
    assert "covers: 75.0% at tIoU 0.3, 75.0% at tIoU 0.5" in capsys.readouterr().out


def test_command(files, capsys):
    assert run(*files, "--rate", "2") == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "2 videos, 0.7 minutes; 4 actions of 2 classes; 75% background"
    assert ["wave", "3", "2", "3.0", "4.0", "4.0", "100%"] in [line.split() for line in lines]


def test_framewise_labels_have_a_rate_of_their_own(files, write, capsys):
    labels = write("labels/a.txt", "background\n" * 60 + "wave\n" * 40).parent
    assert run(files[0], labels, "--rate", "2", "--fps", "10") == 0
    assert "60% background" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --rate"),
        (["--window", "16"], "--window goes with --stride"),
        (["--rate", "2", "--stride", "4"], "either a rate"),
        (["--rate", "2", "--fps", "nan"], "--fps must be"),
    ],
)
def test_mistakes_exit_with_a_message(files, capsys, options, message):
    assert run(*files, *options) == 2
    assert message in capsys.readouterr().err


def test_tables_align_and_neutralise_control_characters():
    assert format_table(["label", "n"], [["\x1b[2Ja\n", 5], ["走る", "12.5"]]).splitlines() == [
        "label          n",
        "\\x1b[2Ja\\n     5",
        "走る        12.5",
    ]
