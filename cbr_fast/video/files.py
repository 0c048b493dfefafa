"""Finding video files, and telling one from another."""

import hashlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from cbr_fast.data.paths import visible_files
from cbr_fast.errors import InputError

# FFmpeg's readers of self-contained files. Playlists, which name other files and addresses, are left out.
CONTAINERS = {
    "mov": (".mp4", ".m4v", ".mov", ".3gp"),
    "matroska": (".mkv", ".webm"),
    "avi": (".avi",),
    "mpegts": (".ts", ".mts", ".m2ts"),
    "mpeg": (".mpg", ".mpeg", ".vob"),
    "flv": (".flv",),
    "asf": (".wmv", ".asf"),
    "ogg": (".ogv",),
    "mxf": (".mxf",),
}
SUFFIXES = tuple(suffix for suffixes in CONTAINERS.values() for suffix in suffixes)


class VideoError(InputError):
    """One video cannot be used, which is no reason to give up on the others."""


def is_video(path: str | Path) -> bool:
    """Whether the extension is a video's. The file is not opened."""
    return Path(path).suffix.lower() in SUFFIXES and not Path(path).is_dir()


def find_videos(inputs: Iterable[str | Path]) -> list[Path]:
    """The videos among ``inputs`` and under the folders among them, each once. Other files are passed over.

    A video goes by its file name without the extension, so two files that share one are an error.
    """
    videos: dict[str, Path] = {}
    for given in map(Path, inputs):
        if not given.exists():
            raise InputError(f"{given} does not exist.")
        for path in filter(is_video, visible_files(given) if given.is_dir() else [given]):
            # Names that differ only in case or in how accents are stored are one file on macOS.
            first = videos.setdefault(unicodedata.normalize("NFC", path.stem).casefold(), path)
            if first.resolve() != path.resolve():
                raise InputError(
                    f"{first} and {path} would both be the video '{path.stem}' in features, annotations "
                    "and results. Rename one of them, or give them in separate runs with separate --out."
                )
    return list(videos.values())


def fingerprint(path: Path) -> str:
    """The SHA-256 of the file, which survives a copy or a move and changes with any edit."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise VideoError(f"{path} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
