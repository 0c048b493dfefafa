import re

import pytest
from label_samples import actions

from cbr_fast.data import read_annotations, select_subset, text, training_subset
from cbr_fast.errors import InputError


def action(start, end, label, **more):
    return {"segment": [start, end], "label": label, **more}


HEADER = "video,start,end,label\n"
CLEAN = HEADER + "a,1.5,4.0,wave\nb,1234.5,1300,café au lait\n"
EXPECTED = [("a", 1.5, 4.0, "wave"), ("b", 1234.5, 1300.0, "café au lait")]
SAVED_FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1234.5", '"1234,5"').replace("4.0", "4"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced thousands": CLEAN.replace("1234.5", "1\u202f234.5"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "other headings": CLEAN.replace(HEADER, "Video ID,Start (s),End time,CLASS\n"),
    "title and blank rows": "My labels, v2\n\n,,,\n" + CLEAN.replace("wave\n", "wave\n,,,\n\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "two files joined": CLEAN.replace("wave\n", "wave\n" + HEADER),
    "no header": CLEAN.removeprefix(HEADER),
    "title but no header": "Labels\n" + CLEAN.removeprefix(HEADER),
    "clock times": HEADER + "a,0:01.5,00:00:04,wave\nb,00:20:34.50,21:40,café au lait\n",
    "other order": "label,note,end,video,start\nwave,x,4,a,1.5\ncafé au lait,,1300,b,1234.5\n",
    "invisible differences": CLEAN.replace("é au ", "e\u0301\u00a0au  "),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    assert actions(read_annotations(write("a.csv", SAVED_FORMS[form]))) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "a,1,5,4,0,wave\n", "line 2: expected 4 cells"),
        (HEADER + "a,1,4,wave\nb;1;4;wave\n", "line 3: expected 4 cells"),
        ("a,1,4,wave\nb,1,5,4,0,wave\n", "line 2: expected 4 cells"),
        ("b;1;4;wave\na,1,4,wave\n", "line 2: expected 4 cells"),
        (HEADER + 'a,1.5,"1,234",wave\n', "line 2.*'1,234'.*thousands"),
        ("video;start;end;label\na;1,5;1.234;wave\n", "line 2.*'1.234'.*thousands"),
        (HEADER + "a,nan,4,wave\nb,1,inf,wave\nc,1,2,\n", "3 problems.*line 2.*line 3.*line 4"),
        (HEADER + "a,00:00:01:12,4,wave\n", "line 2.*H:MM:SS"),
        (HEADER + 'a,1,4,"wave\nb,1,4,sit\n', "line 2.*quotation"),
        ("video,start,end\na,1,4\n", "no column of labels"),
        ("video,start,end,label,label\na,1,4,x,y\n", "two columns"),
        ("video,start_frame,end_frame,label\na,1,4,x\n", "count frames. Give `fps`"),
        ("a,3,1.5,4\n", "no header"),
        ("yard\toutdoor\t1.5\t4\tbark\n", "no header"),
        ("video,start,end,label,set\na,1,4,x,train\na,5,6,x,test\n", "'set'.*subset 'test' here"),
        ("video,start,end,label,fold1,fold2\na,1,4,x,train,test\n", "'fold1', 'fold2' could be the subset"),
        (CLEAN.encode("cp1252"), "line 3.*UTF-8"),
        ("", "is empty"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_annotations(write("a.csv", content))


def test_semicolons_make_three_decimals_unambiguous(write):
    path = write("a.csv", "video;start;end;label\na;1,500;4,250;wave\n")
    assert actions(read_annotations(path)) == [("a", 1.5, 4.25, "wave")]


def test_optional_columns_and_videos_without_actions(write):
    path = write("a.csv", "video,start,end,label,split,fps,duration\na,1,4,wave,train,25,3\nb,,,,test,,\n")
    videos = read_annotations(path).videos
    assert (videos["a"].subset, videos["a"].fps, videos["a"].duration) == ("train", 25, None)
    assert videos["b"].segments.shape == (0, 2)


def test_epic_kitchens_uses_timestamps_and_verb_classes(write):
    path = write(
        "EPIC_100_train.csv",
        "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,"
        "stop_frame,narration,verb,verb_class,noun,noun_class,all_nouns,all_noun_classes\n"
        """P1_1_0,P1,P1_1,00:00:01.089,00:00:00.25,01:01:03.50,8,202,grab,grab,0,pan,3,"['a', 'b']",[3]\n""",
    )
    assert actions(read_annotations(path)) == [("P1_1", 0.25, 3663.5, "0")]


def test_tvseries(write):
    file = write("tv/GT-train.txt", "24_ep1\tGet in/out of car\t1.5\t4.04\t0\t1\tdark, far\n")
    write("tv/GT-test.txt", "24_ep2\tWave\t2\t3\t0\t1\n")
    assert actions(read_annotations(file)) == [("24_ep1", 1.5, 4.04, "Get in/out of car")]
    assert actions(read_annotations(file.parent, "test")) == [("24_ep2", 2, 3, "Wave")]


def test_json_keeps_reversed_repeated_and_overlong_rows(write):
    rows = [action(4, 3, "b"), action("1", "99", "a"), action(1, 99, "a"), action(5, 6, "Ambiguous")]
    found = read_annotations(write("a.json", {"database": {"x": {"duration": 9, "annotations": rows}}}))
    assert actions(found) == [("x", 4, 3, "b"), ("x", 1, 99, "a"), ("x", 1, 99, "a")]
    assert found.classes == ("a", "b")
    assert found.videos["x"].ambiguous.tolist() == [[5, 6]]


@pytest.mark.parametrize(
    "document",
    [
        {"database": {"x": {"duration": 10, "fps": 25, "annotations": []}}},
        {"database": {"x": {"duration": 10, "frame": 250, "annotations": []}}},
        {"x": {"duration_second": 10, "duration_frame": 250, "feature_frame": 240, "annotations": []}},
    ],
    ids=["ActionFormer", "OpenTAD", "BMN"],
)
def test_json_dialects_give_duration_and_fps(write, document):
    video = read_annotations(write("a.json", document)).videos["x"]
    assert (video.duration, video.fps) == (10, 25)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"x": {"annotations": [action(float("nan"), 1, "a")]}}, "'x', annotation 1: the start"),
        ({"x": {"annotations": [{"segment": [0, 1], "label_id": 1}]}}, "the label"),
        ({"x": {"annotations": [], "duration": -1}}, "positive"),
        ({"x": {"annotations": []}, "y": {"events": [action(0, 1, "a")]}}, "'y'"),
        ({"results": {"x": []}}, "holds no annotations"),
        ('{"x": {"annotations": []}, "x": {"annotations": []}}', "twice"),
        ("[" * 200_000, "nested too deeply"),
        ('{"x": 1,\n}', "line 2"),
    ],
    ids=range(8),
)
def test_bad_json(write, content, message):
    with pytest.raises(InputError, match=message):
        read_annotations(write("a.json", content))


def test_oversized_text_is_refused_unread(write):
    path = write("a.json", "{}")
    with path.open("r+b") as file:
        file.truncate(text.MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="256 MiB"):
        read_annotations(path)


def test_subsets(write):
    database = {
        "x": {"subset": "Validation", "annotations": [action(0, 1, "a", label_id=1)]},
        "y": {"subset": "Test", "annotations": [action(0, 1, "b", label_id=0)]},
    }
    path = write("a.json", {"database": database})
    found = read_annotations(path, "validation")
    assert actions(found) == [("x", 0, 1, "a")]
    assert (found.classes, found.class_ids) == (("b", "a"), {"b": 0, "a": 1})
    with pytest.raises(InputError, match="no subset 'train'; it has 'Test', 'Validation'"):
        read_annotations(path, "train")
    assert actions(read_annotations(write("a.csv", CLEAN), "train")) == EXPECTED


@pytest.mark.parametrize("heading", ["split", "set", "Partition", "fold", "Train/Test"])
def test_held_out_videos_are_found_under_any_heading(write, heading):
    table = write("a.csv", f"video,start,end,label,{heading}\na,1,4,x,train\nb,1,4,x,Test\n")
    document = write(
        "a.json", {name: {heading: part, "annotations": []} for name, part in (("a", "train"), ("b", "test"))}
    )
    for path in (table, document):
        chosen = training_subset(read_annotations(path))
        assert (list(chosen.videos), chosen.other_videos) == (["a"], {"b"})


def test_numbered_folds_are_never_pooled_unasked(write):
    found = read_annotations(write("a.csv", "video,start,end,label,fold\na,1,4,x,1\nb,1,4,x,2\n"))
    with pytest.raises(InputError, match="subsets '1', '2'"):
        training_subset(found)
    assert list(select_subset(found, "2").videos) == ["b"]


def test_attributes_are_the_fields_with_one_value_in_a_video(write):
    table = write("a.csv", "video,start,end,label,Subject,note\na,1,4,x,m1,dark\na,5,6,x,m1,far\n")
    assert read_annotations(table).videos["a"].attributes == {"Subject": "m1"}
    document = write("a.json", {"a": {"subject": 1, "duration": 9, "size": [4, 3], "annotations": []}})
    assert read_annotations(document).videos["a"].attributes == {"subject": "1"}


@pytest.mark.parametrize(
    ("headings", "classes", "note"),
    [
        ("behavior,category", ("groom", "rear"), "'behavior' of .*, not 'category'"),
        ("ethogram,category", ("solitary",), "'category' of .*, not 'ethogram'"),
        ("label,class", ("groom", "rear"), "'label' of .*, not 'class'"),
    ],
)
def test_a_second_column_that_could_be_the_label_is_named(write, caplog, headings, classes, note):
    path = write("a.csv", f"video,start,end,{headings}\na,1,4,rear,solitary\na,5,6,groom,solitary\n")
    assert read_annotations(path).classes == classes
    assert re.search(note, caplog.text)


@pytest.mark.parametrize(
    ("second", "repeats"),
    [
        ("a,10,15,x", True),
        ("a,10.2,14.9,x", True),
        ("a,14,20,x", False),
        ("a,10,15,y", False),
        ("b,10,15,x", False),
    ],
)
def test_truths_that_repeat_are_counted(write, caplog, second, repeats):
    assert len(actions(read_annotations(write("a.csv", f"{HEADER}a,10,15,x\n{second}\n")))) == 2
    assert ("1 of 2 actions repeat" in caplog.text) == repeats


def test_detections_given_as_labels_are_noticed(write, caplog):
    read_annotations(write("a.csv", "video,start,end,label,score\na,1,4,x,0.9\na,6,9,x,0.01\n"))
    assert "has scores" in caplog.text


def test_point_events_are_counted_and_make_no_class(write, caplog):
    found = read_annotations(write("a.csv", HEADER + "a,10,10,nip\na,30,38,groom\nb,1,1,nip\n"))
    assert (actions(found), found.classes) == ([("a", 30, 38, "groom")], ("groom",))
    assert list(found.videos) == ["a", "b"]
    assert "2 point events of 'nip'" in caplog.text


def test_a_name_under_class_beats_a_number_under_label(write):
    rows = [action(1, 4, 3, **{"class": "serve"}), action(9, 12, 0, **{"class": "Ambiguous"})]
    found = read_annotations(write("a.json", {"m": {"annotations": rows}}))
    assert (actions(found), found.class_ids) == ([("m", 1, 4, "serve")], {"serve": 3})
    assert found.videos["m"].ambiguous.tolist() == [[9, 12]]


@pytest.mark.parametrize(
    ("content", "whole_frames", "segment"),
    [
        ("video,type,type_idx,startFrame,endFrame\na,hop,7,50,100\n", False, (2, 4)),
        ("video,start_frame,end_frame,label,fps\na,50,100,hop,50\n", False, (1, 2)),
        (HEADER + "a,50,100,hop\n", True, (2, 4)),
        (HEADER + "a,50,100,hop\n", False, (50, 100)),
        (HEADER + "a,50,100.5,hop\n", True, (50, 100.5)),
        ("video,Start (s),End (s),label\na,50,100,hop\n", True, (50, 100)),
    ],
)
def test_tables_in_frames(write, content, whole_frames, segment):
    found = read_annotations(write("a.csv", content), fps=25, whole_frames=whole_frames)
    assert actions(found) == [("a", *segment, "hop")]


@pytest.mark.parametrize("comment", ['"menu" only, at the edge', '"unclosed'])
def test_a_tvseries_comment_is_free_text(write, comment):
    path = write("GT-test.txt", f"e\tRead\t1.2\t3.4\t0\t0\t{comment}\ne\tRead\t5\t6\t0\t1\n")
    assert actions(read_annotations(path)) == [("e", 1.2, 3.4, "Read"), ("e", 5, 6, "Read")]


PHASES = ["SIL"] * 20 + ["slice"] * 60 + ["spread jam"] * 60


@pytest.mark.parametrize(
    "content",
    [
        "Frame\tPhase\n" + "".join(f"{frame}\t{label}\n" for frame, label in enumerate(PHASES)),
        "".join(f"{frame},{PHASES[frame]}\n" for frame in range(0, 140, 10)),
        "".join(f"{frame} {label}\n" for frame, label in enumerate(PHASES, 1)),
        "1-20 SIL \n21-80 slice \n81-140 spread jam\n",
        "0-19 SIL\n20-79 slice\n80-139 spread jam\n",
    ],
    ids=["numbered", "every tenth", "from 1", "ranges", "ranges from 0"],
)
def test_frames_by_number_or_range(write, content):
    path = write("l/a-phase.txt", content)
    for given in (path, path.parent):
        found = read_annotations(given, fps=10)
        assert actions(found) == [("a", 2, 8, "slice"), ("a", 8, 14, "spread jam")]
        assert found.videos["a"].duration == 14


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 a\n1 a\n9 b\n", ", line 2: .* the steps must be even"),
        ("0.04 a\n0.08 a\n", " holds no annotations.* it begins '0.04 a'"),
        ("a 1\na 2\n", " holds no annotations.* it begins 'a 1'"),
        ("1-20 a\nb\n", ", line 2: expected 'FIRST-LAST label'"),
        ("1 20 a\n21 40 b\n", " has times in whole numbers"),
    ],
)
def test_other_lines_never_become_classes(write, content, message):
    with pytest.raises(InputError, match=rf"a\.txt{message}"):
        read_annotations(write("l/a.txt", content).parent, fps=10)


def test_framewise(write):
    folder = write("set/groundTruth/a.txt", "SIL\nwave\nwave\nsit down\n\n").parent
    write("set/groundTruth/take_test.txt", "0\n0\n1\n")
    write("set/mapping.txt", "0 SIL\n1 wave\n")
    found = read_annotations(folder, fps=2)
    assert actions(found) == [
        ("a", 0.5, 1.5, "wave"),
        ("a", 1.5, 2, "sit down"),
        ("take_test", 1, 1.5, "wave"),
    ]
    assert found.videos["a"].duration == 2
    assert actions(read_annotations(folder / "a.txt", fps=2)) == actions(found)[:2]
    with pytest.raises(InputError, match="`fps`"):
        read_annotations(folder)
    with pytest.raises(InputError, match="line 2 is blank"):
        read_annotations(write("b.txt", "wave\n\nwave\n"), fps=2)


def test_thumos_folders(write):
    root = write("t/val/Diving_val.txt", "v1  1.5 4.0\r\n").parent.parent
    write("t/val/Ambiguous_val.txt", "v2 0 1\n")
    write("t/val/detclasslist.txt", "26 Diving\n7 Pitch\n")
    write("t/val/readme.txt", "Some words\n\nmore")
    write("t/test/Pitch_test.txt", "v3 2 3\n")
    found = read_annotations(root, "val")
    assert actions(found) == [("v1", 1.5, 4, "Diving")]
    assert found.class_ids == {"Diving": 26, "Pitch": 7}
    assert found.videos["v2"].ambiguous.tolist() == [[0, 1]]
    assert actions(read_annotations(root / "test")) == [("v3", 2, 3, "Pitch")]


def test_both_forms_of_thumos14_agree(real_data):
    official = read_annotations(real_data / "thumos14/official", "test")
    converted = read_annotations(real_data / "thumos14/annotations.json", "test")
    assert official.classes == converted.classes
    assert (len(official.videos), len(converted.videos)) == (213, 212)
    assert sorted(actions(official)) == sorted(actions(converted))
