"""One function for each command: the Python API for whole jobs.

They load on first use, so that scoring a file does not import torch.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbr_fast.workflows.check import check
    from cbr_fast.workflows.crossval import crossval
    from cbr_fast.workflows.demo import demo
    from cbr_fast.workflows.detect import detect
    from cbr_fast.workflows.evaluate import evaluate
    from cbr_fast.workflows.extract import extract
    from cbr_fast.workflows.info import info
    from cbr_fast.workflows.report import report
    from cbr_fast.workflows.train import train

__all__ = ["check", "crossval", "demo", "detect", "evaluate", "extract", "info", "report", "train"]


class _Package(ModuleType):
    """Each function lives in a module of its own name, which Python would put in its place when imported."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in __all__ and isinstance(value, ModuleType):
            value = getattr(value, name)
            setattr(value, name, value)  # so that `workflows.train.train` is the function too
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{self.__name__}.{name}"), name)


sys.modules[__name__].__class__ = _Package
