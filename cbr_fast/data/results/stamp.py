"""Tells a file that cbr-fast wrote from a look-alike, or from one that someone has corrected since.

Tables and subtitles have no room for a signature, so it is in the microseconds of the time of modification,
which any save sets anew. Where the file system keeps no such detail, no file passes for ours.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path


def stamp(path: Path, kind: str) -> None:
    with suppress(OSError):
        status = path.stat()
        microseconds = status.st_mtime_ns // 1000
        microseconds -= (microseconds - _signature(status, kind)) % 10**6
        os.utime(path, ns=(status.st_atime_ns, microseconds * 1000))


def is_stamped(path: Path, kind: str) -> bool:
    status = path.stat()
    return status.st_mtime_ns // 1000 % 10**6 == _signature(status, kind)


def _signature(status: os.stat_result, kind: str) -> int:
    return zlib.crc32(f"{kind} {status.st_size}".encode()) % (10**6 - 1) + 1  # never a whole second
