import argparse

from cbr_fast.cli.evaluate import add_scoring_arguments, scoring_options
from cbr_fast.workflows.report import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scoring_arguments(parser, required=False)
    parser.add_argument("--videos", metavar="DIR", help="play these videos beside their timelines")
    parser.add_argument("--out", metavar="FILE.html", default="report.html", help="(default: %(default)s)")


def run(arguments: argparse.Namespace) -> None:
    written = report(**scoring_options(arguments), out=arguments.out, videos=arguments.videos)
    print(f"Wrote {written.path} (videos: {written.video_count}, detections: {written.detection_count}).")
