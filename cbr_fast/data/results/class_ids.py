"""Result files that give numbers for classes."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from cbr_fast.data.names import pair_videos
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import split_by_video

logger = logging.getLogger(__name__)

Numbering = dict[str, str]  # class name -> number

# The challenge numbers its classes as UCF101 does, whatever label_id a toolbox later gave them.
THUMOS14_IDS = {
    "BaseballPitch": 7,
    "BasketballDunk": 9,
    "Billiards": 12,
    "CleanAndJerk": 21,
    "CliffDiving": 22,
    "CricketBowling": 23,
    "CricketShot": 24,
    "Diving": 26,
    "FrisbeeCatch": 31,
    "GolfSwing": 33,
    "HammerThrow": 36,
    "HighJump": 40,
    "JavelinThrow": 45,
    "LongJump": 51,
    "PoleVault": 68,
    "Shotput": 79,
    "SoccerPenalty": 85,
    "TennisSwing": 92,
    "ThrowDiscus": 93,
    "VolleyballSpiking": 97,
}


def numberings(annotations: Annotations, thumos_text: bool) -> dict[str, Numbering]:
    """What a number in a file may mean, likeliest first."""
    names = {"class names": {label: label for label in annotations.classes if label.isdecimal()}}
    ids = {label: str(number) for label, number in annotations.class_ids.items()}
    own = {"the annotations' ids (label_id)": ids}
    if set(annotations.classes) != THUMOS14_IDS.keys():
        return names | own
    official = {"THUMOS-14's ids": {label: str(number) for label, number in THUMOS14_IDS.items()}}
    return official | own if thumos_text else own | official


def name_classes(results: Results, annotations: Annotations, path: Path, thumos_text: bool) -> Results:
    """Uses a numbering only if it explains every label: one that fits in part is another numbering.

    The likeliest declared numbering is used, unless another gives most true actions their own class.
    """
    declared = numberings(annotations, thumos_text)
    plain = _readings(results.classes, declared)
    readings = _readings(results.classes, declared | _renumberings(declared, annotations.classes))
    if len(readings) == len(plain) <= 1:
        return replace(results, classes=next(iter(plain), results.classes))

    evidence = _labels_on_truths(results, annotations)
    agreement = {
        names: sum(count for (label, truth), count in evidence.items() if names[label] == truth)
        for names in readings
    }
    best, likeliest = max(readings, key=agreement.__getitem__), next(iter(plain), None)
    is_confirmed = 2 * agreement[best] > evidence.total()
    chosen = best if is_confirmed else likeliest
    if chosen is None:
        return results
    reading = f"The labels of {path} are read as {readings.pop(chosen)}"
    if not is_confirmed:
        other = next(iter(readings.values()))
        logger.warning("%s, though %s fit too. To be sure, give the classes' names.", reading, other)
    elif chosen != likeliest:
        share = f"{agreement[best]} of the {evidence.total()}"
        logger.warning("%s, as that gives the right class to %s true actions detected.", reading, share)
    return replace(results, classes=chosen)


def _renumberings(declared: dict[str, Numbering], classes: tuple[str, ...]) -> dict[str, Numbering]:
    """What other tools make of the classes: ids that are off by one, or places in the list."""
    shifted = {
        f"{meaning} {word} 1": {label: str(int(number) + shift) for label, number in numbers.items()}
        for meaning, numbers in declared.items()
        for word, shift in (("plus", 1), ("minus", -1))
    }
    places = {
        f"places in the list of classes, counted from {first}": {
            label: str(place) for place, label in enumerate(classes, first)
        }
        for first in (0, 1)
    }
    return shifted | places


def _readings(labels: tuple[str, ...], candidates: dict[str, Numbering]) -> dict[tuple[str, ...], str]:
    """The names of ``labels`` under each numbering that has them all, and the first meaning to give them."""
    readings: dict[tuple[str, ...], str] = {}
    for meaning, numbers in candidates.items():
        names = {number: label for label, number in numbers.items()}
        if all(label in names for label in labels):
            readings.setdefault(tuple(names[label] for label in labels), meaning)
    return readings


def _labels_on_truths(results: Results, annotations: Annotations) -> Counter[tuple[int, str]]:
    """For each true action, the label of the best detection with tIoU 0.5 or more, beside the true class."""
    pairs, evidence = pair_videos(results.video_names, annotations), Counter[tuple[int, str]]()
    for name, found in split_by_video(results):
        if pairs.get(name) not in annotations.videos:
            continue
        truths = annotations.videos[pairs[name]]
        for segment, truth in zip(truths.segments, truths.labels, strict=True):
            earlier, later = np.minimum(found.segments, segment), np.maximum(found.segments, segment)
            close = np.flatnonzero(2 * (earlier[:, 1] - later[:, 0]) >= later[:, 1] - earlier[:, 0])
            if len(close):
                evidence[found.labels[close[found.scores[close].argmax()]], annotations.classes[truth]] += 1
    return evidence
