"""ELAN: reading and writing its documents, and reading its tab-delimited export."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring

from cbr_fast.data.annotations.file import AMBIGUOUS, Entry, LabelFile, media_path
from cbr_fast.data.annotations.table import first_row, implied_header, is_whole, read_rows
from cbr_fast.data.messages import quoted, some_names
from cbr_fast.data.numbers import Numbers, looks_numeric
from cbr_fast.data.results.rows import Row
from cbr_fast.data.tables import FRAME_HEADINGS, Header, heading_key
from cbr_fast.data.text import as_label, as_number
from cbr_fast.errors import InputError

_VIDEO_PROPERTY = "cbr-fast video"
_TYPE = "cbr-fast events"
_TIME_FORMS = "(?:hhmmssms|ssmsec|msec|pal|ntsc)"
_NOT_TIERS = re.compile(f"(?:begintime|endtime|duration){_TIME_FORMS}|participant|filepath")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def read_elan(file: LabelFile) -> Iterator[Entry]:
    """Every annotation of the independent tiers, or of the tier that is named as the column of labels."""
    try:
        document = fromstring(file.text.lstrip())
    except ParseError as error:
        raise InputError(f"{file.path} is not an ELAN document: {error}.") from error
    if document.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{file.path} is not an ELAN document; it holds {quoted(document.tag)}.")
    media = next(document.iter("MEDIA_DESCRIPTOR"), Element(""))
    linked = media_path(unquote(media.get("MEDIA_URL", ""))) if media.get("MEDIA_URL") else file.video
    video: str | PurePath = document.findtext(f"HEADER/PROPERTY[@NAME='{_VIDEO_PROPERTY}']") or linked
    origin = as_number(media.get("TIME_ORIGIN", 0), "time origin", str(file.path))
    yield Entry(str(file.path), video)

    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
    aligned = {each.get("ANNOTATION_ID"): each for each in document.iter("ALIGNABLE_ANNOTATION")}
    for name, tier in _tiers(file, document).items():
        annotations = tier.findall("ANNOTATION/*")
        values = [annotation.findtext("ANNOTATION_VALUE", "").strip() for annotation in annotations]
        labels = _labels(file, name, values, is_class=tier.get("LINGUISTIC_TYPE_REF") != _TYPE)
        for annotation, label in zip(annotations, labels, strict=True):
            where = f"{file.path}, tier {quoted(name)}, annotation {quoted(annotation.get('ANNOTATION_ID'))}"
            timed = aligned.get(annotation.get("ANNOTATION_REF", ""), annotation)
            bounds = (slots.get(timed.get(f"TIME_SLOT_REF{side}")) for side in (1, 2))
            start, end = ((as_number(bound, "time", where) + origin) / 1000 for bound in bounds)
            yield Entry(where, video, (start, end), as_label(label, where))


def _tiers(file: LabelFile, document: Element) -> dict[str, Element]:
    tiers = {tier.get("TIER_ID", ""): tier for tier in document.iter("TIER")}
    if wanted := file.columns.get("label"):
        file.used_columns.add("label")
        if wanted in tiers:
            return {wanted: tiers[wanted]}
        if wanted.lower() != "tier":
            raise InputError(f"{file.path} has no tier {quoted(wanted)}; it has {some_names(tiers)}.")
    chosen = {name: tier for name, tier in tiers.items() if not tier.get("PARENT_REF")}
    if len(tiers) > 1 and any(tier.get("LINGUISTIC_TYPE_REF") != _TYPE for tier in tiers.values()):
        _note_tiers(file, chosen)
    return chosen


def _note_tiers(file: LabelFile, tiers: Collection[str]) -> None:
    if "label" not in file.columns:
        file.note(f"The labels are the values on the tiers {some_names(tiers)}; `columns` picks one tier.")


def _labels(file: LabelFile, tier: str, values: list[str], is_class: bool = True) -> list[str]:
    """A tier without any value is itself the class, unless it is one of ours."""
    if tier and (file.columns.get("label", "").lower() == "tier" or (is_class and not any(values))):
        return [tier] * len(values)
    if not all(values):
        file.note(f"Annotations without a value on the tier {quoted(tier)} count as {AMBIGUOUS}.")
    return [value or AMBIGUOUS for value in values]


def elan_table_header(file: LabelFile, shape: str = "te[in]{2,}[te]") -> Header | None:
    """Without a header, a row is a tier, perhaps a participant, the times in several forms, and a value."""
    for header in file.head:
        if any(re.fullmatch(f"begintime{_TIME_FORMS}", heading_key(cell)) for cell in header[2]):
            return header
    if not (row := first_row(file, shape)):
        return None
    cells, numbers = row[2], Numbers(row[2], row[0])
    places = [place for place, cell in enumerate(cells) if looks_numeric(cell)]
    times = {place: numbers.seconds(cells[place], "time", str(file.path)) for place in places}
    value = min(places[-1] + 1, len(cells) - 1)
    start, begin = places[0], times[places[0]]
    later = (
        place for place in places if round(times[place], 3) not in (round(begin, 3), round(begin * 1000))
    )
    names = {0: "Tier", start: "start", next(later, start + 1): "end", value: "Annotation"}
    return implied_header(row, *(names.get(place, "") for place in range(len(cells))))


def read_elan_table(file: LabelFile) -> Iterator[Entry]:
    """The values are in one column, or in one for each tier."""
    known = {key: FRAME_HEADINGS[key] for key in ("video", "start", "end")}
    table = file.table(
        known | {"label": ["annotation"], "tier": ["tier"]}, elan_table_header(file, "t[te]?[in]{2,}.")
    )
    if table.headings.get("start") == "start" and is_whole(table) and not file.time_unit:
        raise file.unclear_unit()
    tiers = defaultdict(list)
    for index, (where, row) in enumerate(table.rows):
        if "label" not in row:
            for name, cell in table.other_cells(index).items():
                if cell and not _NOT_TIERS.fullmatch(heading_key(name)):
                    tiers[name].append((where, row | {"label": cell}))
        elif row["label"] or "label" not in file.used_columns:  # a named column is one tier among others
            tiers[row.get("tier", "")].append((where, row))
    if len(tiers) > 1:
        _note_tiers(file, tiers)
    for name, rows in tiers.items():
        for (_, row), label in zip(rows, _labels(file, name, [row["label"] for _, row in rows]), strict=True):
            row["label"] = label
    every_row = [row for rows in tiers.values() for row in rows]
    for entry in read_rows(file, replace(table, rows=every_row, others={})):
        yield entry._replace(video=media_path(str(entry.video)))


def elan_document(
    path: Path, video: str, media: Path | None, events: list[Row], classes: list[str]
) -> Element:
    """One video's document, to be saved at ``path``. The events are in order of time."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    document = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media:
        # ELAN's links are plain paths, with no percent escapes.
        relative = Path(os.path.relpath(media, path.parent.resolve())).as_posix()
        link = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL="file:///" + media.as_posix().lstrip("/"))
        link.set("RELATIVE_MEDIA_URL", relative if relative.startswith("../") else f"./{relative}")
        link.set("MIME_TYPE", mimetypes.types_map.get(media.suffix.lower(), "video/*"))
    SubElement(header, "PROPERTY", NAME=_VIDEO_PROPERTY).text = video
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(events))
    order = SubElement(document, "TIME_ORDER")

    lanes: list[list[Element]] = [[]]  # the annotations of a tier may not overlap
    free_from, slots = [0], list[tuple[int, str]]()
    for number, event in enumerate(events, 1):
        start, end = event.ticks(1000)
        if min(free_from) > start:
            lanes.append([])
            free_from.append(0)
        lane = next(lane for lane, free in enumerate(free_from) if free <= start)
        free_from[lane] = end
        bounds = {"TIME_SLOT_REF1": f"ts{2 * number - 1}", "TIME_SLOT_REF2": f"ts{2 * number}"}
        slots += zip((start, end), bounds.values(), strict=True)
        lanes[lane].append(Element("ANNOTATION"))
        annotation = SubElement(lanes[lane][-1], "ALIGNABLE_ANNOTATION", bounds, ANNOTATION_ID=f"a{number}")
        SubElement(annotation, "ANNOTATION_VALUE").text = event.label
    for number, own in enumerate(lanes, 1):
        SubElement(document, "TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=f"events {number}").extend(own)
    for time, slot in sorted(slots):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))

    kind = {"LINGUISTIC_TYPE_ID": _TYPE, "CONTROLLED_VOCABULARY_REF": "classes", "TIME_ALIGNABLE": "true"}
    SubElement(document, "LINGUISTIC_TYPE", kind, GRAPHIC_REFERENCES="false")
    SubElement(document, "LANGUAGE", LANG_ID="und", LANG_LABEL="undetermined (und)")
    vocabulary = SubElement(document, "CONTROLLED_VOCABULARY", CV_ID="classes")
    for number, label in enumerate(classes):
        entry = SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=f"class{number}")
        SubElement(entry, "CVE_VALUE", LANG_REF="und").text = label
    return document
