"""``cbr extract``."""

import argparse

from cbr_fast.cli.options import add_device_argument
from cbr_fast.data.features.extracted import FRAMINGS
from cbr_fast.data.timebase import Timing
from cbr_fast.errors import InputError
from cbr_fast.video.pretrained import DEFAULT_ENCODER, PRETRAINED
from cbr_fast.workflows.extract import DEFAULT_TIMING, extract


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", metavar="VIDEO", help="video files, or folders to search")
    add("--out", required=True, metavar="DIR", help="folder for the features, one file a video")
    add("--encoder", choices=PRETRAINED, default=DEFAULT_ENCODER, help="default: %(default)s")
    add("--frames", type=int, help="frames of each unit that a per-frame encoder averages (default: 1)")
    add(
        "--framing",
        choices=FRAMINGS,
        help="the whole picture, or the central crop that features and models of format 1 have "
        "(default: whole, except to continue a folder of cropped features)",
    )
    add("--rate", type=float, help=f"rows a second (default: {DEFAULT_TIMING.rate:g})")
    add("--stride", type=float, help="instead of --rate: frames between rows, counted at --fps")
    add("--window", type=float, help="frames that a row covers (default: the stride)")
    add("--fps", type=float, help="the frame rate at which --stride and --window count, whatever the video's")
    add_device_argument(parser)
    add("--batch-size", type=int, help="frames encoded at once (default: a few on the CPU, 64 on a GPU)")
    add("--float32", action="store_true", help="never compute in 16 bits, even where that is faster")
    add("--overwrite", action="store_true", help="replace features made with other settings or footage")


def run(arguments: argparse.Namespace) -> None:
    timing = (arguments.rate, arguments.stride, arguments.window, arguments.fps)
    spec = {"name": arguments.encoder, "frames": arguments.frames, "framing": arguments.framing}
    result = extract(
        arguments.videos,
        arguments.out,
        encoder={setting: value for setting, value in spec.items() if value is not None},
        timing=DEFAULT_TIMING if set(timing) == {None} else Timing(*timing),
        device=arguments.device,
        batch_size=arguments.batch_size,
        float32=arguments.float32,
        overwrite=arguments.overwrite,
    )
    if result is None:
        return
    print(
        f"{arguments.out}: {len(result.written)} written, {len(result.already_done)} already done, "
        f"{len(result.failed)} failed"
    )
    if result.failed:
        raise InputError(f"These videos were not extracted: {', '.join(map(str, result.failed))}.")
