"""``cbr extract``: videos in, one feature file a video out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from cbr_fast.data import Provenance, open_features, write_features
from cbr_fast.data.features.extracted import CROP, WHOLE, read_provenance
from cbr_fast.data.messages import some_names
from cbr_fast.data.paths import Paths, as_paths
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError
from cbr_fast.video import Encoder, VideoError, encode_video, find_videos, is_video, load_encoder
from cbr_fast.video.encoders import OWN_MODULE
from cbr_fast.video.extra import require
from cbr_fast.video.features import encode_first_unit, unit_clock
from cbr_fast.video.files import SUFFIXES, fingerprint, name_videos
from cbr_fast.video.pretrained import DEFAULT_ENCODER
from cbr_fast.workflows.ranks import is_first_rank, share_among_ranks

logger = logging.getLogger(__name__)

DEFAULT_TIMING = Timing(rate=4.0)


@dataclass(frozen=True)
class Extraction:
    """What became of each video."""

    written: tuple[Path, ...]
    already_done: tuple[Path, ...]
    failed: dict[Path, str]  # with the cause


def extract(
    videos: Paths,
    out: str | Path,
    *,
    encoder: str | dict[str, Any] | None = None,
    module: torch.nn.Module | None = None,
    timing: Timing = DEFAULT_TIMING,
    device: str | torch.device | None = None,
    batch_size: int | None = None,
    float32: bool = False,
    overwrite: bool = False,
) -> Extraction | None:
    """Writes ``out/<video>.safetensors`` for each video, or folder of videos, that is not done yet.

    ``encoder`` is a name or a spec for ``cbr_fast.video.load_encoder``; with ``module`` it may be left out.
    ``float32`` keeps a pretrained network from computing in 16 bits.
    A video that cannot be read is listed in the result, and the others go on. So is one whose feature file
    was made from something else, unless ``overwrite`` is set. Under torchrun, only rank 0 gets a result.

    A folder holds one framing. Unless the spec names one, it is the whole picture, or the central crop where
    ``out`` already holds cropped features of the same encoder and timing.
    """
    require("av")
    unit_clock(timing)
    if batch_size is not None and batch_size < 1:
        raise InputError(f"--batch-size must be at least 1, got {batch_size}.")
    paths = _videos(as_paths(videos))
    targets = {path: Path(out) / f"{name}.safetensors" for name, path in name_videos(paths).items()}
    present = _extracted_files(Path(out))
    _check_same_names(targets, present)
    if encoder is None:
        encoder = DEFAULT_ENCODER if module is None else OWN_MODULE
    spec = {"name": encoder} if isinstance(encoder, str) else encoder
    loaded = load_encoder(spec, device, module, float32=float32)
    if "framing" not in spec:
        loaded = _continuing(loaded, timing, present)
    _check_one_framing(loaded.spec["framing"], present, set(targets.values()) if overwrite else set())
    Path(out).mkdir(parents=True, exist_ok=True)

    def extract_one(path: Path) -> bool | str:
        """Whether the features had to be written, or why they could not be."""
        target = targets[path]
        try:
            if target.exists():
                difference = _difference(target, path, loaded, timing)
                if difference is None:
                    return False
                if not overwrite:
                    raise VideoError(
                        f"{path} was left out: {target} exists and {difference}. "
                        "Give --overwrite to replace it, or another --out."
                    )
            write_features(target, *encode_video(path, loaded, timing, batch_size))
        except VideoError as error:
            logger.warning("%s", error)
            return str(error)
        return True

    def extract_share(share: list[Path]) -> list[bool | str]:
        return list(map(extract_one, tqdm(share, unit=" videos", disable=None if is_first_rank() else True)))

    outcomes = share_among_ranks(extract_share, paths)
    if outcomes is None:
        return None
    by_video = dict(zip(paths, outcomes, strict=True))
    return Extraction(
        written=tuple(path for path in paths if by_video[path] is True),
        already_done=tuple(path for path in paths if by_video[path] is False),
        failed={path: cause for path, cause in by_video.items() if isinstance(cause, str)},
    )


def _videos(inputs: Sequence[str | Path]) -> list[Path]:
    paths = find_videos(inputs)
    for given in inputs:
        if not is_video(given) and not find_videos([given]):
            raise InputError(f"{given} is neither a video nor a folder of videos ({' '.join(SUFFIXES)}).")
    return paths


def _extracted_files(folder: Path) -> dict[Path, Provenance]:
    return {file: made for file in sorted(folder.rglob("*.safetensors")) if (made := read_provenance(file))}


def _check_same_names(targets: dict[Path, Path], present: dict[Path, Provenance]) -> None:
    """Whether names include folders depends on the videos given, and no video may be stored under two."""
    others = present.keys() - targets.values()
    stems = {file.stem for file in others}
    by_source = {(file.stem, present[file].source): file for file in others}
    for path, target in targets.items():
        may_be_stored = path.stem in stems and not target.exists()
        if may_be_stored and (file := by_source.get((path.stem, fingerprint(path)))):
            raise InputError(
                f"{path} was extracted as {file}, but among these videos it would be {target}. "
                "Move that file there, or give another folder for the features."
            )


def _continuing(encoder: Encoder, timing: Timing, present: dict[Path, Provenance]) -> Encoder:
    """The encoder, set to crop if the job was begun that way: a model may rest on those features."""
    cropping = replace(encoder, spec={**encoder.spec, "framing": CROP})
    if not any((made.encoder, made.timing) == (cropping.spec, timing) for made in present.values()):
        return encoder
    if is_first_rank():
        logger.warning(
            "The folder's features see only the central square of each picture, so new ones are cropped too. "
            "To see the whole picture, give another --out, or --framing whole --overwrite, and train again."
        )
    return cropping


def _check_one_framing(framing: str, present: dict[Path, Provenance], replaced: set[Path]) -> None:
    other = CROP if framing == WHOLE else WHOLE
    unlike = {file for file, made in present.items() if made.encoder.get("framing") == other}
    if kept := sorted(unlike - replaced):
        names = some_names([file.stem for file in kept], 3)
        raise InputError(
            f"{kept[0].parent} holds features of --framing {other} ({names}), which cannot be mixed with "
            f"--framing {framing}. Give another --out, or --framing {other} to add to them, "
            f"or all their videos with --framing {framing} --overwrite to replace them."
        )


def _difference(target: Path, video: Path, encoder: Encoder, timing: Timing) -> str | None:
    """Why ``target`` is not what would be written for ``video``, or None if it is."""
    try:
        stored = next(iter(open_features([target]).videos.values()))
    except InputError:
        return "cannot be read as features"
    made = stored.provenance
    if made is None:
        return "was not written by cbr extract"
    if made.encoder != encoder.spec:
        return f"was made by another encoder, {made.encoder}"
    if made.timing != timing:
        return f"was made with other timing, {made.timing.flags()}"
    if made.source != fingerprint(video):
        return "was made from another video of that name, or from this one before it changed"
    if encoder.spec["name"] == OWN_MODULE:  # its spec covers the weights, but not the code of forward()
        old, new = stored.read()[0], encode_first_unit(video, encoder, timing)
        # The margin is for another device or batch size.
        if old.shape != new.shape or np.linalg.norm(old - new) > 0.01 * np.linalg.norm(old):
            return "was made by a module that computes other values"
    return None
