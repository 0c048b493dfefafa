"""Annotations that a program holds in memory, as arrays, tensors or lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cbr_fast.data.annotations.builder import build, note_repeats
from cbr_fast.data.annotations.file import Entry
from cbr_fast.data.messages import Problems, quoted
from cbr_fast.data.records import Annotations
from cbr_fast.data.text import as_label, as_name, as_segment
from cbr_fast.errors import InputError


def read_targets(targets: Mapping[str, Mapping[str, Any]], classes: Sequence[str] | None) -> Annotations:
    if not isinstance(targets, Mapping):
        raise InputError('targets must map each video\'s name to {"segments": ..., "labels": ...}.')
    names = None if classes is None else [as_label(name, "classes") for name in _plain(classes)]
    if names and len(set(names)) < len(names):
        raise InputError(f"classes must differ from each other, got {quoted(names)}.")
    entries = [Entry("classes", None, None, name, number) for number, name in enumerate(names or ())]
    problems = Problems()
    for name, target in targets.items():
        with problems.gather():
            entries += _read_target(as_name(name, "video", "targets"), target, names)
    annotations = replace(build(entries, problems), class_ids={})
    note_repeats(annotations)
    return annotations


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _read_target(name: str, target: Any, classes: list[str] | None) -> Iterator[Entry]:
    where = f"Video {quoted(name)}"
    fields = target if isinstance(target, Mapping) else {}
    segments, labels = _plain(fields.get("segments")), _plain(fields.get("labels"))
    if not isinstance(segments, list) or not isinstance(labels, list) or len(segments) != len(labels):
        raise InputError(
            f'{where}: expected "segments" of the shape (N, 2) and N "labels", '
            f"got {quoted(segments)} and {quoted(labels)}."
        )
    yield Entry(where, name)
    for number, (segment, label) in enumerate(zip(segments, labels, strict=True)):
        here = f"{where}, segment {number}"
        if classes and type(label) is int and 0 <= label < len(classes):
            label = classes[label]
        if not isinstance(label, str) or (classes is not None and as_label(label, here) not in classes):
            known = "which were not given" if classes is None else quoted(classes)
            raise InputError(
                f"{here}: {quoted(label)} is neither a name nor an index among classes, {known}."
            )
        yield Entry(here, name, as_segment({"segment": segment}, here), as_label(label, here))
