"""Other detectors' extensions, functions and evaluators, on this package's kernels."""

import importlib
import logging
import os
import sys
from pathlib import Path
from types import ModuleType

from cbr_fast.compat._numpy_aliases import restore_numpy_aliases

__all__ = ["actionformer", "activitynet", "install", "opentad", "tridet"]

logger = logging.getLogger(__name__)

_EXTENSIONS = ("nms_1d_cpu", "Align1D", "boundary_max_pooling_cuda")


def install() -> None:
    """Makes ``nms_1d_cpu``, ``Align1D`` and ``boundary_max_pooling_cuda`` importable, ahead of any build.

    It also restores the aliases that NumPy dropped, such as ``np.float``. Both hold for this process and
    those that it starts. Nothing is written to disk, and neither torch nor NumPy is imported.
    """
    folder = str(Path(__file__).resolve().with_name("extensions"))
    # multiprocessing hands sys.path to its workers; other child processes get only the environment.
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    inherited = os.environ.get("PYTHONPATH")
    others = [entry for entry in inherited.split(os.pathsep) if entry != folder] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([folder, *others])
    restore_numpy_aliases()

    for name in _EXTENSIONS:
        ours = str(Path(folder, f"{name}.py"))
        if name in sys.modules and getattr(sys.modules[name], "__file__", None) != ours:
            del sys.modules[name]
            logger.warning(
                "Code that imported %s before compat.install() keeps the module that it got.", name
            )


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
