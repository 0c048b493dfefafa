"""Temporal action detection by Cascaded Boundary Regression.

The names below load on first use, so that `import cbr_fast.ops` brings in nothing else.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbr_fast.data import Timing
    from cbr_fast.detection import Detections, Detector
    from cbr_fast.errors import InputError
    from cbr_fast.model import CBR

__version__ = "0.2.0.dev0"
__all__ = ["CBR", "Detections", "Detector", "InputError", "Timing"]

_HOMES = {
    "CBR": "model",
    "Detections": "detection",
    "Detector": "detection",
    "InputError": "errors",
    "Timing": "data",
}


def __getattr__(name: str) -> Any:
    if name in ("compat", "metrics", "ops"):
        return import_module(f"cbr_fast.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'cbr_fast' has no attribute {name!r}")
    return getattr(import_module(f"cbr_fast.{_HOMES[name]}"), name)
