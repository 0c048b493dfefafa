"""Files that are either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path to write to, which takes the place of ``path`` once the block succeeds."""
    # No reader takes this suffix, so what a killed process leaves never passes for a result.
    scratch = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:  # it names no file, or the scratch file
        named = type(error)(f"Cannot write {path}: {error.strerror or error}.")
        named.errno = error.errno
        raise named from error
    finally:
        with suppress(OSError):
            scratch.unlink()
