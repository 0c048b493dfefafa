"""Gives NumPy back the aliases that it dropped from 1.24 on, which the toolboxes still use."""

import builtins
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_BUILT_IN_TYPES = ("bool", "int", "float", "complex", "object", "str")
_NEW_NAMES = {
    "float_": "float64",
    "complex_": "complex128",
    "string_": "bytes_",
    "unicode_": "str_",
    "NaN": "nan",
    "Inf": "inf",
    "Infinity": "inf",
    "infty": "inf",
    "PINF": "inf",
    "alltrue": "all",
    "sometrue": "any",
    "product": "prod",
    "cumproduct": "cumprod",
    "round_": "round",
    "row_stack": "vstack",
    "mat": "asmatrix",
    "trapz": "trapezoid",
}


def restore_numpy_aliases() -> None:
    """Acts at once if NumPy is imported, and otherwise when it is.

    Importing it here would be too early for a script that first sets ``OMP_NUM_THREADS``.
    """
    if "numpy" in sys.modules:
        _add_aliases(sys.modules["numpy"])
    elif _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _add_aliases(numpy: ModuleType) -> None:
    names = vars(numpy)  # asking the module for a dropped name would warn
    aliases = {name: getattr(builtins, name) for name in _BUILT_IN_TYPES}
    aliases |= {old: names[new] for old, new in _NEW_NAMES.items() if new in names}
    aliases["NINF"] = -numpy.inf
    for name, value in aliases.items():
        names.setdefault(name, value)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_aliases(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "numpy" else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec
