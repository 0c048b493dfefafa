"""The video files that a labelling tool is to open beside the events."""

from collections.abc import Collection, Iterable
from pathlib import Path

from cbr_fast.data import Annotations
from cbr_fast.data.names import pair_videos
from cbr_fast.data.paths import visible_files
from cbr_fast.video import is_video


def find_media(names: Collection[str], places: Iterable[Path]) -> dict[str, Path]:
    """The absolute path of each video that is among ``places`` or under them. Of copies, the .mp4 wins."""
    files = [file for place in places for file in (visible_files(place) if place.is_dir() else [place])]
    found = [file.parent.resolve() / file.name for file in files if is_video(file)]
    found.sort(key=lambda file: file.suffix.lower() == ".mp4")
    videos = {file.with_suffix("").as_posix(): file for file in found}
    pairs = pair_videos(names, Annotations({}, (), other_videos=frozenset(videos)))
    return {name: videos[stem] for name, stem in pairs.items()}
