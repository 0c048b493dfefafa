import pytest

from cbr_fast.data import read_annotations, text
from cbr_fast.errors import InputError


def actions(annotations):
    return [
        (name, *segment, annotations.classes[label])
        for name, video in annotations.videos.items()
        for segment, label in zip(video.segments.tolist(), video.labels, strict=True)
    ]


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
        ("video,start_frame,end_frame,label\na,1,4,x\n", "times in seconds"),
        ("a,3,1.5,4\n", "no header"),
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


def test_json_keeps_rows_as_they_are(write):
    rows = [action(4, 4, "b"), action("1", "99", "a"), action(1, 99, "a"), action(5, 6, "Ambiguous")]
    found = read_annotations(write("a.json", {"database": {"x": {"duration": 9, "annotations": rows}}}))
    assert actions(found) == [("x", 4, 4, "b"), ("x", 1, 99, "a"), ("x", 1, 99, "a")]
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
        ({"x": {"annotations": []}, "y": {"actions": [action(0, 1, "a")]}}, "'y'"),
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
    with pytest.raises(InputError, match="--fps"):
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
