"""Joins the content and the static assets into one file."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

# They share one scope, and each may use those before it as it loads.
_SCRIPTS = (
    *("dom", "format", "content", "state", "address", "cases", "tally", "choices"),
    *("lists", "tables", "totals", "controls", "videos", "caselist", "details", "player", "sources"),
    *("zoom", "lanes", "timeline", "pointer", "classes", "confusion", "curves", "keys", "main"),
)
_SIGNATURE = re.compile(rb"script-src 'sha256-[^>]*>\s*<title>Detection report</title>")


def render_page(content: dict[str, Any]) -> str:
    """Users' text enters only as JSON, and the page's policy lets no script run but its own."""
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    encoded = json.dumps(content, separators=(",", ":"), allow_nan=False, default=_packed)
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        content=encoded.replace("<", "\\u003c"),
    )


def is_report(path: Path) -> bool:
    """Whether the file begins as the pages of ``render_page`` do."""
    with path.open("rb") as file:
        return _SIGNATURE.search(file.read(1024)) is not None


def _packed(column: np.ndarray) -> dict[str, str]:
    """The bytes of the smallest typed array that holds the values. These are far quicker than digits."""
    with np.errstate(invalid="ignore"):
        casts = (column.astype(dtype) for dtype in ("<u1", "<u2", "<i4", "<f8"))
        packed = next(cast for cast in casts if np.array_equal(cast, column))
    return {"type": packed.dtype.name, "base64": base64.b64encode(packed.tobytes()).decode()}


def _asset(name: str) -> str:
    return (files("cbr_fast.report") / "assets" / name).read_text(encoding="utf-8")
