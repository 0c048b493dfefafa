"""Joins the content and the static assets into one file."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

_SCRIPTS = ("dom.js", "tally.js", "timeline.js", "player.js", "videos.js", "classes.js", "main.js")
_SIGNATURE = re.compile(rb"script-src 'sha256-[^>]*>\s*<title>Detection report</title>")


def render_page(content: dict[str, Any]) -> str:
    """Users' text enters only as JSON, and the page's policy lets no script run but its own."""
    script = "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )


def is_report(path: Path) -> bool:
    """Whether the file begins as the pages of ``render_page`` do."""
    with path.open("rb") as file:
        return _SIGNATURE.search(file.read(1024)) is not None


def _asset(name: str) -> str:
    return (files("cbr_fast.report") / "assets" / name).read_text(encoding="utf-8")
