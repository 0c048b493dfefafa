"""Joins the content and the static assets into one file."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

_SCRIPTS = ("dom.js", "tally.js", "timeline.js", "player.js", "videos.js", "classes.js", "main.js")


def render_page(content: dict[str, Any]) -> str:
    """Users' text enters only as JSON, and the page's policy lets no script run but its own."""
    script = "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (files("cbr_fast.report") / "assets" / name).read_text(encoding="utf-8")
