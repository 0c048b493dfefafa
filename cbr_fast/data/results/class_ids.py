"""Result files that give numbers for classes."""

import logging
from dataclasses import replace
from pathlib import Path

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results

logger = logging.getLogger(__name__)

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


def numberings(annotations: Annotations, thumos_text: bool) -> dict[str, dict[str, str]]:
    """What a number in a file may mean, as class name -> number, likeliest first."""
    names = {"class names": {label: label for label in annotations.classes if label.isdecimal()}}
    own = {"the annotations' ids": {label: str(number) for label, number in annotations.class_ids.items()}}
    if set(annotations.classes) != THUMOS14_IDS.keys():
        return names | own
    official = {"THUMOS-14's ids": {label: str(number) for label, number in THUMOS14_IDS.items()}}
    return official | own if thumos_text else own | official


def name_classes(results: Results, annotations: Annotations, path: Path, thumos_text: bool) -> Results:
    """Uses a numbering only if it explains every label: one that fits in part is another numbering."""
    readings: dict[tuple[str, ...], str] = {}
    for meaning, numbers in numberings(annotations, thumos_text).items():
        names = {number: label for label, number in numbers.items()}
        if all(label in names for label in results.classes):
            readings.setdefault(tuple(names[label] for label in results.classes), meaning)
    if len(readings) > 1:
        logger.warning(
            "The labels of %s are read as %s, though %s fit too.", path, *list(readings.values())[:2]
        )
    return replace(results, classes=next(iter(readings), results.classes))
