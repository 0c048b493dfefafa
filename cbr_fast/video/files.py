"""Finding video files, and telling one from another."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Sequence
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
    """The videos among ``inputs`` and under their folders, each once. Other files are passed over."""
    videos: dict[Path, Path] = {}
    for given in map(Path, inputs):
        if not given.exists():
            raise InputError(f"{given} does not exist.")
        for path in filter(is_video, visible_files(given) if given.is_dir() else [given]):
            videos.setdefault(path.resolve().with_name(path.name), path)
    return list(videos.values())


def name_videos(paths: Sequence[Path]) -> dict[str, Path]:
    """Each video by its name in features, annotations and results: its file's, without the extension.

    If folders share a name, all names include the folders below the common one, as in ``Subject 1/13``.
    """
    names = [path.stem for path in paths]
    if len(set(map(_file_key, names))) < len(names):
        common = os.path.commonpath([path.parent.resolve() for path in paths])
        names = [(path.parent.resolve().relative_to(common) / path.stem).as_posix() for path in paths]
    firsts: dict[str, Path] = {}
    for name, path in zip(names, paths, strict=True):
        if (first := firsts.setdefault(_file_key(name), path)) != path:
            raise InputError(
                f"{first} and {path} would both be the video '{name}' in features, annotations "
                "and results. Rename one of them, or give them in separate runs."
            )
    return dict(zip(names, paths, strict=True))


def _file_key(name: str) -> str:
    """Names that differ only in case or in how accents are stored are one file on macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def fingerprint(path: Path) -> str:
    """The SHA-256 of the file, which survives a copy or a move and changes with any edit."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise VideoError(f"{path} cannot be read: {error.strerror}.") from error
