"""Opens a file again to read one of its arrays. Opening goes through its list of them, which may be long."""

import os
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from cbr_fast.data.features.stored import Unpacked

Opener = Callable[..., Any]  # takes a path; what it returns closes when it is dropped

_FEW_ARRAYS = 16


def opener_for(open_file: Opener, array_count: int) -> Opener:
    """The latest files of many arrays stay open, or reading all of one would take quadratic time."""
    return open_file if array_count <= _FEW_ARRAYS else partial(_reopen, open_file)


def _reopen(open_file: Opener, path: Path, *options: Any) -> Any:
    status = path.stat()
    reader = os.getpid(), threading.get_ident()  # two must not share one position in the file
    return _kept_open(open_file, path, options, (*reader, status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=Unpacked.MIN_ARRAYS)
def _kept_open(open_file: Opener, path: Path, options: tuple[Any, ...], _version: tuple[int, ...]) -> Any:
    return open_file(path, *options)
