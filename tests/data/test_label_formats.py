"""The files of labelling tools and data sets, other tables, and several files at once."""

import json

import pytest
from label_samples import EXPECTED, REGIONS, SAMPLES, actions, eaf, region

from cbr_fast.data import AnnotationFiles, read_annotations, training_subset
from cbr_fast.errors import InputError

HEADER = "video,start,end,label\n"
SAVED = {
    "as it is": lambda text: text,
    "by Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "as UTF-16": lambda text: text.encode("utf-16"),
}


def read(paths, fps=None, subset=None, **how):
    return read_annotations(AnnotationFiles(paths, **how), subset, fps=fps)


def subsets(annotations):
    return {name: video.subset for name, video in annotations.videos.items()}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_format_gives_the_same_actions(write, sample, saved):
    name, text = SAMPLES[sample]
    path = write(f"labels/{name}", SAVED[saved](text))
    assert actions(read(path, 2)) == actions(read(path.parent, 2)) == EXPECTED


@pytest.mark.parametrize("sample", [key for key, (name, _) in SAMPLES.items() if name.endswith(".csv")])
def test_tables_from_a_european_spreadsheet(write, sample):
    name, text = SAMPLES[sample]
    if sample != "Charades":  # its actions are text, which a spreadsheet leaves alone
        text = text.replace(",", ";").replace(".5", ",5").replace(".0", ",0")
    assert actions(read(write(name, "Week 1\n\n" + text), 2)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "how"),
    [
        (
            "what,t0,t1,take\nrear,1.5,4,a\nself groom,3,5,a\n",
            {"columns": "label=what start=t0 end=t1 video=take"},
        ),
        (
            "video,t0,len,label\na,1500,2500,rear\na,3000,2000,self groom\n",
            {"columns": "start=t0 duration=len", "time_unit": "milliseconds"},
        ),
        ("video,start,end,label,noun\na,1.5,4,x,rear\na,3,5,x,self groom\n", {"columns": "label=Noun"}),
        ("a\tlab\t1.5\t4\trear\na\tlab\t3\t5\tself groom\n", {"columns": "video=1 start=3 end=4 label=5"}),
        ("a\tlab\t1.5\t4\trear\na\tlab\t3\t5\tself groom\n", {"format": "dcase"}),
        ("body\t1.5\t4.0\trear\nbody\t3.0\t5.0\tself groom\n", {"format": "elan-table"}),
        (HEADER + "a,3,8,rear\na,6,10,self groom\n", {"time_unit": "frames"}),
        ("3\t8\trear\n6\t10\tself groom\n", {"time_unit": "frames"}),
        ("video,Start (s),End (s),label\na,1.5,4,rear\na,3,5,self groom\n", {"time_unit": "frames"}),
    ],
)
def test_columns_units_and_formats_can_be_named(write, content, how):
    columns = dict(pair.split("=") for pair in how.get("columns", "").split())
    assert actions(read(write("a.txt", content), 2, **how | {"columns": columns})) == EXPECTED


EDGES = "Time,Media file path,Subject,Behavior,Status\n"
RUN_ON = "Observation id,Media file,Behavior,Behavior type,Start (s),Stop (s)\no,a.mp4,x,STATE,1,2\n"
LONG_TRIPLES = {"a": {"duration": 22760, "actions": [[27, 50, 1000]]}}


@pytest.mark.parametrize(
    ("name", "content", "how", "message"),
    [
        ("l.csv", "clip,t0,len,what,note\na,1,4,x,\n", {}, "no header.*`columns`.*ELAN.*BORIS"),
        ("l.txt", "Notes on the second day.\nThe lamp was off.\n", {}, "These are read"),
        ("l.json", [1, 2], {}, "These are read"),
        ("l.mat", b"\xff\xd8\xff\xe0 binary", {}, "These are read"),
        ("l.boris", "{}", {}, "is a BORIS project.*aggregated events"),
        ("l.slp", b"\x89HDF", {}, "is a SLEAP project"),
        ("l.eaf", "<html/>", {}, "not an ELAN document"),
        ("l.eaf", eaf({"body": []}), {"columns": {"label": "paws"}}, "no tier 'paws'; it has 'body'"),
        ("l.csv", HEADER + "a,1,4,x\n", {"columns": {"label": "nuon"}}, "names 'nuon'"),
        ("l.csv", HEADER + "a,1,4,x\n", {"columns": {"strat": "t0"}}, "takes video, start"),
        ("l.csv", HEADER + "a,1,4,x\n", {"format": "boris"}, "lacks the columns"),
        ("l.csv", HEADER + "a,1,4,x\n", {"time_unit": "hours"}, "takes seconds"),
        ("l.csv", "video,t0,t1,what,split\na,1,2,x,test\na,3,4,x,test\n", {}, "no column of starts"),
        ("l.json", LONG_TRIPLES, {}, "whole numbers.*`time_unit`"),
        ("l.csv", EDGES + "1,a.mp4,m1,x,START\n", {}, "line 2: 'x' starts and never stops"),
        ("l.csv", EDGES + "1,a.mp4,m1,x,START\n2,a.mp4,m2,x,STOP\n", {}, "line 3: expected a START"),
        ("l.csv", RUN_ON + "o,b.mp4,x,STATE,200,202\n", {}, "run on across 'a.mp4', 'b.mp4'"),
        ("l.csv", "frame,x,y\n0,0,1\n1,2,1\n", {}, "line 3: expected 0 or 1 under 'x'"),
        ("l.csv", "frame,x,y\n0,0,1\n1,0,1\n2,0,1\n9,0,1\n", {}, "line 5: 9 follows 2"),
        ("l.csv", "frame,x\n0,0\n1.000,1\n2.000,1\n", {}, "line 3: the frame '1.000'.*thousands"),
        ("l.csv", ",x,y\nn,-,-\n0,0,1\n", {}, "no header"),
        ("l.csv", "video,start_ms,end_ms,label\na,1.500,4.000,x\n", {}, "line 2.*'1.500'.*thousands"),
        (
            "l.txt",
            "Selection\tView\tBegin Time (s)\tEnd Time (s)\tCall\tBird\n1\tS\t1\t2\tx\ty\n",
            {},
            "'Call', 'Bird'",
        ),
    ],
    ids=range(23),
)
def test_what_cannot_be_read_is_explained(write, name, content, how, message):
    with pytest.raises(InputError, match=message) as raised:
        read(write(name, content), 2, **how)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("sample", ["DeepEthogram", "ELAN's table", "ELAN's table, no header", "Raven"])
def test_a_separator_at_the_end_of_each_line(write, sample):
    name, text = SAMPLES[sample]
    assert actions(read(write(name, text.replace("\n", "\t\n" if "\t" in text else ",\n")), 2)) == EXPECTED


@pytest.mark.parametrize("heading", ["Selection", "duration_msec"])
def test_one_heading_of_a_tool_does_not_make_a_table_that_tools(write, heading):
    path = write("l.csv", f"video,Begin Time (s),End Time (s),label,{heading}\na,1,4,x,1\nb,2,5,x,1\n")
    assert actions(read(path)) == [("a", 1, 4, "x"), ("b", 2, 5, "x")]


def test_notes_beside_columns_of_0_and_1_are_no_class(write):
    assert actions(read(write("a.csv", "frame,dig,note\n0,0,dark\n1,1,\n"), 1)) == [("a", 1, 2, "dig")]


def test_triples_keep_their_ids_and_may_count_frames(write):
    triples = {"a": {"subset": "testing", "duration": 20.0, "actions": [[10, 1.0, 4.5], [7, 3, 9]]}}
    found = read(write("l.json", triples), subset="testing")
    assert (found.classes, found.class_ids) == (("7", "10"), {"7": 7, "10": 10})
    found = read(write("l.json", LONG_TRIPLES), 25, time_unit="frames")
    assert (actions(found), found.videos["a"].duration) == ([("a", 2, 40, "27")], 910.4)


def test_numbered_classes_of_a_table(write):
    found = read(write("l.csv", "video-name,t-init,t-end,label-idx\na,0.0,1.4,-1\na,2.0,3.0,4\n"))
    assert (actions(found), found.videos["a"].ambiguous.tolist()) == ([("a", 2, 3, "4")], [[0, 1.4]])
    assert read(write("l.csv", "video,type,type_idx,start,end\na,hop,23,1,2\n")).class_ids == {"hop": 23}


def test_boris_times_that_run_across_media_files_are_shared_out(write):
    header = "Observation id,Source,Media duration (s),FPS,Behavior,Behavior type,Time,Media file name\n"
    edges = [("START", 8), ("STOP", 12), ("START", 15), ("STOP", 17)]
    media = "player #1:v/a.mp4;v/b.mp4;v/c.mp4,10.000;20.000;5.000,25.000;25.000;25.000"
    found = read(write("l.csv", header + "".join(f"o,{media},x,{edge},{t},v/a.mp4\n" for edge, t in edges)))
    assert actions(found) == [("a", 8, 10, "x"), ("b", 0, 2, "x"), ("b", 5, 7, "x")]
    assert {name: video.duration for name, video in found.videos.items()} == {"a": 10, "b": 20, "c": 5}


def test_boris_edges_are_paired_by_subject(write):
    rows = "1,a.mp4,m1,x,START\n2,a.mp4,m2,x,START\n3,a.mp4,m2,x,STOP\n9,a.mp4,m1,x,STOP\n"
    assert sorted(actions(read(write("l.csv", EDGES + rows)))) == [("a", 1, 9, "x"), ("a", 2, 3, "x")]


def test_elans_tiers_time_origin_and_empty_values(write):
    tiers = {"body": [(0, 1000, "rear"), (2000, 3000, "")], "speech": [(0, 500, "hello")]}
    path = write("l.eaf", eaf(tiers, '<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.mp4" TIME_ORIGIN="500"/>'))
    found = read(path, columns={"label": "body"})
    assert (actions(found), found.videos["a"].ambiguous.tolist()) == ([("a", 0.5, 1.5, "rear")], [[2.5, 3.5]])
    assert read(path, columns={"label": "tier"}).classes == ("body", "speech")


def test_label_studio_tasks_that_nobody_submitted_are_not_background(write, caplog):
    def task(name, *annotations):
        link = f"/data/local-files/?d=my%20videos/{name}.mp4"
        return {"data": {"video": link}, "annotations": annotations, "predictions": [4]}

    latest, earlier = (
        {"result": own, "updated_at": day} for own, day in ((REGIONS, "2"), (REGIONS[:1], "1"))
    )
    skipped = {"result": [region(1, 2, "x")], "was_cancelled": True}
    tasks = [task("a", latest, earlier), task("empty", {"result": []}), task("new"), task("skipped", skipped)]
    found = read(write("l.json", tasks), 2)
    assert (actions(found), list(found.videos)) == (EXPECTED, ["a", "empty"])
    assert "'new', 'skipped'" in caplog.text


def test_label_studios_own_frame_rate_comes_first_and_boxes_are_no_actions(write):
    box = {"value": {"sequence": [{"frame": 1, "x": 5}], "labels": ["mouse"]}}
    message = {"annotation": {"result": [box, *REGIONS]}, "task": {"data": {"video": "a.mp4"}}}
    with pytest.raises(InputError, match="Give `fps`: the frameRate"):
        read(write("l.json", message))
    message["project"] = {"label_config": '<View><Video name="video" framerate="2.0"/></View>'}
    assert actions(read(write("l.json", message), 30)) == EXPECTED


def test_label_studios_audio_track_counts_seconds(write):
    result = [{"from_name": "l", "value": {"start": s, "end": e, "labels": [x]}} for _, s, e, x in EXPECTED]
    path = write("l.json", [{"data": {"audio": "a.mp4"}, "annotations": [{"result": result}]}])
    assert actions(read(path)) == EXPECTED


def test_two_spellings_of_a_frames_label_do_not_cut_its_action(write):
    path = write("a.txt", "Frame\tPhase\n0\tsaut\u00e9 pan\n1\tsaute\u0301  pan\n")
    assert actions(read(path, 1)) == [("a", 0, 2, "saut\u00e9 pan")]


def test_columns_of_0_and_1_without_a_clock_beside_others_need_their_format(write):
    path = write("l.csv", "video,dig,note\na,0,dark\na,1,\nb,1,\n")
    with pytest.raises(InputError, match="give the `format`"):
        read(path, 1)
    assert actions(read(path, 1, format="frame-table")) == [("a", 1, 2, "dig"), ("b", 0, 1, "dig")]


@pytest.mark.parametrize(
    "text",
    [
        "Cage 4\r\nframe, dig\r\n1, 0\r\n2, 1\r\n3, 1\r\n\r\n",
        "time\tlabel\n0\t\n0.5\tdig\n1.0\tdig",
        "video;frame;label\nb;0;\na;0;\nb;1;\na;1;dig\na;2;dig\n",
    ],
)
def test_plain_frames_are_not_read_a_row_at_a_time(write, monkeypatch, text):
    monkeypatch.delattr("cbr_fast.data.tables._body")
    monkeypatch.delattr("cbr_fast.data.tables.Numbers")
    assert actions(read(write("a.csv", text), 2)) == [("a", 0.5, 1.5, "dig")]


@pytest.mark.parametrize("line", ["", ",", "# a note", "# a note,", "frame,dig"])
def test_a_line_without_a_frame_is_passed_over_and_counted(write, line):
    text = f"frame,dig\n0,0\n1,1\n{line}\n2,1\n"
    assert actions(read(write("a.csv", text), 2)) == [("a", 0.5, 1.5, "dig")]
    with pytest.raises(InputError, match="line 6: 9 follows 2"):
        read(write("a.csv", text + "9,1\n"), 2)


def test_frames_that_nobody_labelled_are_ambiguous(write):
    found = read(write("a.csv", ",background,dig\n0,0,1\n1,-1,-1\n2,-1,-1\n"), 1)
    assert (actions(found), found.videos["a"].ambiguous.tolist()) == ([("a", 0, 1, "dig")], [[1, 3]])


def test_a_folder_of_recordings(write, caplog):
    folder = write("l/Subject 1/13.txt", "1.5\t4\tx\n").parents[1]
    write("l/Subject 2/13.txt", "2.5\t4\tx\n")
    write("l/Subject 2/quiet.txt", "")
    write("l/counts.csv", "video,count\n")
    found = read(folder)
    assert actions(found) == [("Subject 1/13", 1.5, 4, "x"), ("Subject 2/13", 2.5, 4, "x")]
    assert "quiet" in found.videos and "counts.csv" in caplog.text


def test_a_bad_file_among_thumos_notes_is_not_passed_over(write):
    folder = write("t/Diving_val.txt", "my video 1.5 4.0\n").parent
    write("t/a note.txt", "to do\nto do\n")
    assert actions(read(folder)) == [("my video", 1.5, 4, "Diving")]
    write("t/Pitch_val.txt", "v2 1.5\n")
    with pytest.raises(InputError, match=r"Pitch_val\.txt, line 1"):
        read(folder)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("groundTruth", {"a": "train", "b": "train", "c": "test"}),
        (".", {"a": "train", "b": "train", "c": "test"}),
        ("groundTruth splits/test.split2.bundle", {"a": "test", "b": None, "c": None}),
        ("splits/train.split2.bundle splits/test.split2.bundle", {"a": "test", "b": "train", "c": "train"}),
        ("splits/test.split1.bundle", {"c": "test"}),
    ],
)
def test_bundles_give_the_subsets(tmp_path, write, given, expected):
    for name in "abc":
        write(f"groundTruth/{name}.txt", "SIL\ncut\ncut\n")
    for bundle, names in {
        "train.split1": "ab",
        "test.split1": "cz",
        "train.split2": "bc",
        "test.split2": "a",
    }.items():
        write(
            f"splits/{bundle}.bundle", "#bundle\n" + "".join(f"./data/groundTruth/{n}.txt\n" for n in names)
        )
    found = read([tmp_path / path for path in given.split()], 1)
    assert subsets(found) == expected
    assert sorted(actions(found)) == [(name, 1, 3, "cut") for name in expected]


@pytest.mark.parametrize("names", [("v1_train.csv", "v1_test.csv"), ("train/l.csv", "test/l.csv")])
def test_the_names_of_several_files_keep_held_out_videos_out(write, names):
    paths = [write(name, f"{HEADER}{video},1,2,x\n") for name, video in zip(names, "ab", strict=True)]
    assert subsets(read(paths)) == {"a": "train", "b": "test"}
    assert subsets(read(paths[1])) == {"b": None}


def test_a_videos_own_name_is_no_subset(write):
    paths = [write(f"{name}.txt", "1.5\t4\tx\n") for name in ("drop_test_1", "train_ride")]
    assert subsets(read(paths)) == {"drop_test_1": None, "train_ride": None}


def test_a_side_table_gives_subsets_and_fields(write):
    labels = write("l.csv", HEADER + "a,1,2,x\nb,1,2,x\n")
    found = read(
        [labels, write("info.csv", "video,subset,subject\na,training,m1\nb,validation,m2\nz,testing,m3\n")]
    )
    assert subsets(found) == {"a": "training", "b": "validation"}
    assert found.videos["b"].attributes == {"subject": "m2"}


def test_new_labels_join_the_training_subset(write, caplog):
    old = write("old.csv", "video,start,end,label,split\nb,1,2,x,train\nc,1,2,x,test\n")
    found = training_subset(read([old, write(*SAMPLES["ELAN"]), old]))
    assert actions(found) == [("b", 1, 2, "x"), *EXPECTED]
    assert "Several files" not in caplog.text


def test_a_video_in_two_files_is_one_video_and_is_named(write, caplog):
    found = read([write("old.csv", HEADER + "a.mp4,20,22,rear\n"), write(*SAMPLES["ELAN"])])
    assert actions(found) == [("a", 20, 22, "rear"), *EXPECTED]
    assert "Several files label 'a'" in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        "r.csv --annotations one.csv two.csv --columns start=t0 end=t1",
        "r.csv --annotations one.csv --annotations two.csv --columns start=t0,end=t1",
        "--annotations one.csv --annotations two.csv r.csv --columns start=t0 --columns end=t1",
    ],
)
def test_the_command_line(write, cbr, monkeypatch, arguments):
    write("one.csv", "video,t0,t1,label\na.wav,1000,2000,x\n")
    write("two.csv", "video,Start (s),End (s),label\nb,3,4,x\n")
    monkeypatch.chdir(write("r.csv", "video,start,end,label,score\na,1,2,x,0.9\nb,3,4,x,0.8\n").parent)
    scores = json.loads(cbr("evaluate", *arguments.split(), "--time-unit", "milliseconds", "--json"))
    assert (scores["average_mAP"], scores["truths"]) == (1, 2)
    cbr("report", *arguments.split(), "--time-unit", "milliseconds")
    assert "Give --fps" in cbr("evaluate", *arguments.split(), "--time-unit", "frames", status=2)
