"""Writing events for a labelling tool."""

import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, indent, tostring

from cbr_fast.data.annotations.elan import elan_document
from cbr_fast.data.annotations.file import AMBIGUOUS
from cbr_fast.data.annotations.label_studio import label_studio_configuration, label_studio_task
from cbr_fast.data.messages import some_names
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import split_by_video, to_rows
from cbr_fast.data.results.streams import create_text

logger = logging.getLogger(__name__)

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def is_for_tool(path: str | Path) -> bool:
    """Whether the name is that of a file for ELAN or for Label Studio."""
    return Path(path).name.lower().endswith((".eaf", "label-studio.json"))


def write_for_tool(files: Sequence[Path], results: Results, media: Mapping[str, Path]) -> None:
    """``files`` are an .eaf for each video, or Label Studio's tasks and configuration."""
    events = {name: sorted(to_rows(video)) for name, video in split_by_video(results)}
    classes = list(dict.fromkeys([*results.classes, AMBIGUOUS]))
    media = {name: Path(path).absolute() for name, path in media.items()}
    if unlinked := [name for name in events if name not in media]:
        logger.warning(
            "No video file is linked for %s; `videos` names their folder.", some_names(unlinked, 3)
        )
    if files[0].suffix.lower() == ".eaf":
        for path, name in zip(files, events, strict=False):
            _write_xml(path, elan_document(path, name, media.get(name), events[name], classes))
        if len(files) > 1:
            logger.info("ELAN holds one video a file: wrote %d, such as %s.", len(files), files[0])
        return
    folder = Path(os.path.commonpath([path.parent for path in media.values()] or [Path("videos")])).absolute()
    links = {name: media.get(name, folder / f"{name}.mp4").relative_to(folder.parent) for name in events}
    tasks = [label_studio_task(name, links[name].as_posix(), events[name]) for name in events]
    with create_text(files[0]) as file:
        print(json.dumps(tasks, indent=1), file=file)
    _write_xml(files[1], label_studio_configuration(classes))
    logger.info(
        "Label Studio needs the labelling configuration %s, the document root %s, and the local storage %s.",
        *(files[1], folder.parent, folder),
    )


def _write_xml(path: Path, root: Element) -> None:
    indent(root)
    declaration = '<?xml version="1.0" encoding="UTF-8"?>\n' if path.suffix.lower() == ".eaf" else ""
    with create_text(path) as file:
        print(declaration + _NOT_IN_XML.sub("\ufffd", tostring(root, "unicode")), file=file)
