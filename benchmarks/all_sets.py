"""Trains one recipe on every real data set, and prints the accuracy table of docs/accuracy.md.

CBR_DATA names the folder of data. Settings are chosen with --held-out, which never reads a test subset.
"""

import argparse
import logging
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import torch
from pages import markdown_table, spread

from cbr_fast.cli.settings import add_training_arguments, recipe_and_settings
from cbr_fast.data import Timing, load_dataset
from cbr_fast.metrics import average_recall, event_scores, mean_average_precision
from cbr_fast.model import DEFAULT_RECIPE
from cbr_fast.training import fit, named_recipe
from cbr_fast.workflows import extract
from cbr_fast.workflows.crossval import split


class Source(NamedTuple):
    title: str
    features: str
    annotations: str
    timing: Timing | None  # None for raw video
    group: str | None = None
    training: str = "train"
    proposals: bool = False


def salads(fold):
    folder = f"50salads/fold{fold}"
    return Source(
        f"50 Salads, fold {fold}", f"{folder}/features", f"{folder}/annotations.json", Timing(rate=3)
    )


SOURCES = {
    "salads1": salads(1),
    "salads2": salads(2),
    "sbhar": Source("SBHAR", "sbhar/features", "sbhar/annotations.json", Timing(rate=2), "subject"),
    "rats": Source("Rats", "rats/features", "rats/annotations.json", Timing(rate=10)),
    "aggression": Source("Rats, aggression alone", "rats/features", "rats/aggression.json", Timing(rate=10)),
    "thumos": Source(
        "THUMOS-14 proposals (AR@F=1)",
        "thumos14/actionness",
        "thumos14/annotations.json",
        Timing(stride=5),
        training="validation",
        proposals=True,
    ),
    "falls": Source("Falls, from raw video", "falls/videos", "falls/labels.csv", None),
}
HELD_OUT_PARTS = 3


def run(name, seed, arguments):
    """The figures of one model, as fractions, and the seconds that its training took on one thread."""
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    source, data = SOURCES[name], Path(os.environ["CBR_DATA"])
    features = data / source.features if source.timing else arguments.extracted
    training = load_dataset(features, data / source.annotations, source.timing, subset=source.training)
    if arguments.held_out:
        held_out = split(training, HELD_OUT_PARTS, source.group, seed=0)[seed % HELD_OUT_PARTS]
        rest = training.annotations.videos.keys() - held_out
        training, scored = training.select(rest), training.select(held_out)
    else:
        scored = load_dataset(features, data / source.annotations, source.timing, subset="test")

    recipe, settings = recipe_and_settings(arguments)
    asked, began = named_recipe(recipe or DEFAULT_RECIPE, settings), time.monotonic()
    detector = fit(training, asked, proposals=source.proposals, seed=seed, device=arguments.device)
    seconds = time.monotonic() - began
    results = detector.detect_dataset(scored, proposals=source.proposals)
    if source.proposals:
        return average_recall(results, scored.annotations)["AR@F=1"], None, seconds
    events = event_scores(results, scored.annotations)
    return mean_average_precision(results, scored.annotations).average, events, seconds


def row(name, runs):
    headlines, events, seconds = zip(*runs, strict=True)
    counts = ["", ""]
    if events[0] is not None:
        ratios = [f"{each.count_error:+.0%}" for each in events]
        counts = [spread([each.f1 for each in events]), ", ".join(ratios)]
    return [SOURCES[name].title, spread(headlines), *counts, f"{statistics.fmean(seconds):.0f} s"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_training_arguments(parser)
    add = parser.add_argument
    add("--sets", nargs="+", choices=SOURCES, default=list(SOURCES))
    add("--seeds", type=int, default=3, help="how many, counting from --seed")
    add("--held-out", action="store_true", help="score a third of the training subset, another for each seed")
    add("--jobs", type=int, default=os.cpu_count(), help="models to train at once")
    add("--extracted", type=Path, default=Path("build/falls"), help="where to keep the features of raw video")
    arguments = parser.parse_args()
    if "CBR_DATA" not in os.environ:
        parser.error("CBR_DATA must name the folder of real data")
    if "falls" in arguments.sets:
        videos = Path(os.environ["CBR_DATA"]) / SOURCES["falls"].features
        extract(videos, arguments.extracted, device=arguments.device)

    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        started = {
            name: [pool.submit(run, name, seed, arguments) for seed in seeds] for name in arguments.sets
        }
        runs = {name: [job.result() for job in jobs] for name, jobs in started.items()}
    header = ["Set", "Average mAP", "Event F1", "Count error by seed", "Training"]
    print(markdown_table(header, [row(name, own) for name, own in runs.items()]))
    print(f"\nMean over the sets: {100 * statistics.fmean(r[0] for own in runs.values() for r in own):.1f}")


if __name__ == "__main__":
    main()
