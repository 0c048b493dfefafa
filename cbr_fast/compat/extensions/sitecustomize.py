"""Python runs this when a child process starts. Nothing else of ours reaches joblib's workers."""

import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _run_the_hidden_sitecustomize() -> None:
    """The user or the distribution may have a module of this name, further along the path."""
    folders = [Path(entry).resolve() for entry in sys.path]
    further = sys.path[folders.index(Path(__file__).resolve().parent) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", further)
    if spec and spec.loader:
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


with suppress(ImportError):  # the child may be another environment's Python
    from cbr_fast.compat._numpy_aliases import restore_numpy_aliases

    restore_numpy_aliases()
_run_the_hidden_sitecustomize()
