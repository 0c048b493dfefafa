import argparse

from cbr_fast.cli.evaluate import add_scoring_arguments
from cbr_fast.cli.options import add_overwrite_argument, annotations_from
from cbr_fast.workflows.report import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULTS", help="detections, as written by cbr detect")
    add_scoring_arguments(parser, required=False)
    parser.add_argument("--videos", metavar="DIR", help="play each event from the videos in this folder")
    parser.add_argument("--out", metavar="FILE.html", default="report.html", help="(default: %(default)s)")
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    written = report(
        arguments.results,
        arguments.out,
        annotations=annotations_from(arguments),
        subset=arguments.subset,
        videos=arguments.videos,
        protocol=arguments.protocol,
        proposals=arguments.proposals,
        fps=arguments.fps,
        overwrite=arguments.overwrite,
    )
    print(f"Wrote {written.path} (videos: {written.video_count}, detections: {written.detection_count}).")
