"""From detections to a labelling tool, and from its corrected file to a fine-tuned model."""

import json
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import numpy as np
import pympi
import pytest
import torch
from label_samples import actions

from cbr_fast import Detector
from cbr_fast.data import Results, read_annotations, read_results, write_results

NAMES = ("Subject 1/13", "Subject 2/13", "été #1 & <50%>.v2", "quiet")
CLASSES = ('=say "a" & <b>', "走る", "unused")
EVENTS = [
    (NAMES[0], 1.0, 9.0, CLASSES[0]),
    (NAMES[0], 2.0, 3.0, CLASSES[1]),
    (NAMES[0], 2.5, 12.0, CLASSES[1]),
    (NAMES[0], 9.0, 9.5, CLASSES[0]),
    (NAMES[1], 0.0, 0.5, CLASSES[1]),
    (NAMES[2], 3600.5, 3601.0, CLASSES[0]),
]


def export(out, media=None, events=EVENTS):
    videos, starts, ends, labels = zip(*reversed(events), strict=True)
    videos, labels = np.array([*map(NAMES.index, videos)]), np.array([*map(CLASSES.index, labels)])
    segments = np.stack([starts, ends], 1)
    write_results(
        out, Results(NAMES, CLASSES, videos, segments, np.full(len(events), 0.9), labels), None, media
    )


@pytest.mark.parametrize(("out", "given"), [("e.eaf", "."), ("e.label-studio.json", "e.label-studio.json")])
def test_overlaps_odd_names_and_videos_without_events_come_back(tmp_path, out, given):
    export(tmp_path / out)
    found = read_annotations(tmp_path / given)
    assert sorted(actions(found)) == sorted(EVENTS)
    assert found.videos.keys() == set(NAMES)


@pytest.mark.parametrize(("out", "end"), [("e.eaf", 0.001), ("e.label-studio.json", 1 / 30)])
def test_an_event_shorter_than_a_tick_keeps_one(tmp_path, out, end):
    export(tmp_path / out, events=[("quiet", -0.1, 0.0001, "unused")])
    assert actions(read_annotations(tmp_path)) == [("quiet", 0, end, "unused")]


def test_another_reader_of_elans_files_finds_the_events(tmp_path):
    export(tmp_path / "e.eaf")
    found = []
    for document in map(pympi.Eaf, tmp_path.iterdir()):
        video = dict(document.get_properties())["cbr-fast video"]
        for tier in document.get_tier_names():
            found += [
                (video, s / 1000, e / 1000, x) for s, e, x in document.get_annotation_data_for_tier(tier)
            ]
    assert sorted(found) == sorted(EVENTS)


def test_elans_tiers_hold_no_overlap_and_its_links_reach_the_video(tmp_path):
    video = tmp_path / "my videos/Subject 1/13.mp4"
    export(tmp_path / "review/e.eaf", {NAMES[0]: video})
    document = ElementTree.parse(tmp_path / "review/e.Subject 1%2F13.eaf")
    slots = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in document.iter("TIME_SLOT")}
    assert list(slots.values()) == sorted(slots.values())
    for tier in document.iter("TIER"):
        times = [
            slots[each.get(f"TIME_SLOT_REF{n}")] for each in tier.iter("ALIGNABLE_ANNOTATION") for n in "12"
        ]
        assert all(earlier <= later for earlier, later in pairwise(times))
    assert len(document.findall("TIER")) == 3
    assert [entry.text for entry in document.iter("CVE_VALUE")] == [*CLASSES, "Ambiguous"]
    assert document.find("HEADER/MEDIA_DESCRIPTOR").attrib == {
        "MEDIA_URL": f"file://{video}",
        "RELATIVE_MEDIA_URL": "../my videos/Subject 1/13.mp4",
        "MIME_TYPE": "video/mp4",
    }


def test_label_studios_tasks_suit_its_configuration_and_reach_the_videos(tmp_path, caplog):
    export(tmp_path / "e.label-studio.json", {name: tmp_path / f"videos/{name}.webm" for name in NAMES[:3]})
    tasks = json.loads((tmp_path / "e.label-studio.json").read_text())
    view = ElementTree.parse(tmp_path / "e.label-studio.xml")
    assert [label.get("value") for label in view.iter("Label")] == [*CLASSES, "Ambiguous"]
    first = tasks[0]["predictions"][0]["result"][0]
    assert first["value"] == {"ranges": [{"start": 31, "end": 270}], "timelinelabels": [CLASSES[0]]}
    assert view.find("Video").get("frameRate") == "30"
    assert first["from_name"] == view.find("TimelineLabels").get("name")
    assert first["to_name"] == view.find("Video").get("name")
    links = [parse_qs(urlsplit(task["data"]["video"]).query)["d"] for task in tasks[:3]]
    assert links == [[f"videos/{name}.webm"] for name in NAMES[:3]]
    assert "No video file is linked for 'quiet'" in caplog.text


def correct_in_elan(out, label):
    """Ends the first event of video_03 half a second later, and gives it the label."""
    path = out.with_name("e.video_03.eaf")
    document = pympi.Eaf(path)
    assert Path(document.get_linked_files()[0]["MEDIA_URL"].removeprefix("file://")).is_file()
    start, end, _ = min(document.get_annotation_data_for_tier("events 1"))
    assert document.remove_annotation("events 1", (start + end) // 2) == 1
    document.add_tier("corrected")
    document.add_annotation("corrected", start, end + 500, label)
    document.to_file(path)
    return path, out.parent


def correct_in_label_studio(out, label):
    """The same. Submitting a task copies its prediction into an annotation, and the export keeps its id."""
    tasks = json.loads(out.read_text())
    for number, task in enumerate(tasks):
        task |= {"annotations": [{"result": task["predictions"][0]["result"]}], "predictions": [number]}
    first = tasks[0]["annotations"][0]["result"][0]["value"]
    first["ranges"][0]["end"] += 15
    first["timelinelabels"] = [label]
    out.write_text(json.dumps(tasks))
    return out, out


@pytest.mark.parametrize(
    ("name", "correct", "tick"),
    [("e.eaf", correct_in_elan, 0.001), ("e.label-studio.json", correct_in_label_studio, 1 / 30)],
)
def test_round_the_loop(tmp_path, cbr, synthetic, model, name, correct, tick):
    features = [synthetic / f"features/video_{number}.npy" for number in ("03", "07")]
    (tmp_path / "videos").mkdir()
    for path in features:
        (tmp_path / "videos" / f"{path.stem}.mp4").touch()
    out, detect = tmp_path / "review" / name, ["detect", model, *features, "--device", "cpu"]
    cbr(*detect, "--out", tmp_path / "events.csv")
    detect += ["--videos", tmp_path / "videos", "--out", out]
    cbr(*detect)

    events = read_results(tmp_path / "events.csv")
    columns = (events.videos, events.segments.tolist(), events.labels)
    expected = sorted(
        [events.video_names[v], *s, events.classes[c]] for v, s, c in zip(*columns, strict=True)
    )
    expected[0][2:] = expected[0][2] + 0.5, "stumble"
    corrected, labels = correct(out, "stumble")
    found = sorted(actions(read_annotations(labels)))
    assert len(found) > 10
    assert [list(row) for row in found] == [pytest.approx(row, abs=tick / 2 + 1e-9) for row in expected]

    work = corrected.read_bytes()
    assert "--overwrite" in cbr(*detect, status=2)
    assert corrected.read_bytes() == work

    tuned = tmp_path / "tuned.safetensors"
    data = ["--features", *features, "--annotations", labels]
    cbr("train", *data, "--init", model, "--out", tuned, "--set", "steps=5", "--device", "cpu")
    before, after = Detector.load(model, "cpu"), Detector.load(tuned, "cpu")
    assert set(after.classes) >= {row[3] for row in expected}
    weights = zip(before.model.parameters(), after.model.parameters(), strict=True)
    assert any(old.shape == new.shape and not torch.equal(old, new) for old, new in weights)

    cbr(*detect, "--overwrite")
    assert "stumble" not in read_annotations(labels).classes


def test_ones_own_labelling_configuration_is_not_replaced(tmp_path, cbr, synthetic, model):
    (tmp_path / "e.label-studio.xml").write_text("<View/>")
    detect = ["detect", model, synthetic / "features/video_03.npy", "--out", tmp_path / "e.label-studio.json"]
    assert "e.label-studio.xml exists" in cbr(*detect, status=2)


def test_annotations_between_the_model_and_the_inputs_do_not_swallow_them(cbr, synthetic, model):
    annotations, features = synthetic / "annotations.json", synthetic / "features/video_03.npy"
    assert "video_03" in cbr("detect", model, "--annotations", annotations, features, "--device", "cpu")
