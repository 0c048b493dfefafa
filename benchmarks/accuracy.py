"""Reruns the paper's experiments on any data set.

Prints Markdown tables of percentages, each the mean and standard deviation over seeds.
"""

import argparse
import hashlib
from pathlib import Path

from pages import markdown_table, spread

from cbr_fast import Detector
from cbr_fast.cli.options import add_dataset_arguments, add_device_argument, timing_from
from cbr_fast.data import load_dataset
from cbr_fast.detection.device import detector_device
from cbr_fast.metrics import PROTOCOLS, average_recall, mean_average_precision
from cbr_fast.model import RECIPES
from cbr_fast.model.settings import Decoding
from cbr_fast.training import fit, named_recipe
from cbr_fast.training.start import task_of


class Bench:
    def __init__(self, arguments):
        self.arguments = arguments
        given = arguments.features, arguments.annotations, timing_from(arguments)
        self.train, self.test = (
            load_dataset(*given, subset=subset, layout=arguments.layout, fps=arguments.fps)
            for subset in (arguments.subset, arguments.test_subset)
        )
        self.detectors = {}
        self.recipes = [arguments.paper] if arguments.paper_only else [arguments.paper, "plus"]

    def detector(self, name, seed, settings):
        recipe = named_recipe(name, settings)
        arguments, device = self.arguments, detector_device(self.arguments.device)
        data = arguments.proposals, arguments.features, arguments.annotations, arguments.subset
        key = repr((recipe.fit(task_of(self.train)), seed, data))
        path = arguments.models and arguments.models / hashlib.sha256(key.encode()).hexdigest()[:16]
        if key not in self.detectors and path and path.exists():
            self.detectors[key] = Detector.load(path, device)
        elif key not in self.detectors:
            options = {"proposals": arguments.proposals, "seed": seed, "device": device, "out": path}
            self.detectors[key] = fit(self.train, recipe, **options)
        return self.detectors[key]

    def results(self, name, proposals=False, **settings):
        """One set of results for each seed."""
        late = {key: settings.pop(key) for key in Decoding.__struct_fields__ if key in settings}
        detectors = [
            self.detector(name, seed, settings).with_settings(**late) for seed in range(self.arguments.seeds)
        ]
        return [detector.detect_dataset(self.test, proposals=proposals) for detector in detectors]

    def precision(self, all_results):
        """Cells for each threshold, and for their average."""
        options = self.test.annotations, self.arguments.tiou, self.arguments.protocol
        scores = [mean_average_precision(results, *options) for results in all_results]
        by_seed = ([*score.by_threshold.values(), score.average] for score in scores)
        return list(map(spread, zip(*by_seed, strict=True)))

    def recall(self, name, **settings):
        all_results = self.results(name, proposals=True, **settings)
        return spread([average_recall(results, self.test.annotations)["AR@F=1"] for results in all_results])

    def headline(self, name, **settings):
        if self.arguments.proposals:
            return self.recall(name, **settings)
        return self.precision(self.results(name, **settings))[-1]


def methods(bench, paper):
    """Tables 4, 5 and 7."""
    if bench.arguments.proposals:
        return ["Method", "AR@F=1"], [[f"`{name}`", bench.recall(name)] for name in bench.recipes]
    from svm import svm_detections

    svm = [svm_detections(bench.train, bench.test, seed) for seed in range(bench.arguments.seeds)]
    rows = [[f"`{name}`", *bench.precision(bench.results(name))] for name in bench.recipes]
    header = ["mAP at tIoU", *(f"{threshold:g}" for threshold in bench.arguments.tiou), "Average"]
    return header, [["Linear SVM", *bench.precision(svm)], *rows]


def offsets(bench, paper):
    """Table 1: one step in each stage."""
    codings = ["none", "parameterized", "frame", "unit"]
    steps = {"proposal_steps": 1} | ({} if bench.arguments.proposals else {"detection_steps": 1})
    return ["Offsets", *codings], [
        [bench.arguments.figure, *(bench.headline(paper, offsets=coding, **steps) for coding in codings)]
    ]


def steps(bench, paper):
    """Tables 2, 3 and 6."""
    counts, figure = range(5), bench.arguments.figure
    rows = [[f"`{paper}`, proposal steps: AR@F=1", *(bench.recall(paper, proposal_steps=k) for k in counts)]]
    for name in bench.recipes[1:] if bench.arguments.proposals else bench.recipes:
        rows.append(
            [
                f"`{name}`, detection steps: {figure}",
                *(bench.headline(name, detection_steps=k) for k in counts),
            ]
        )
    return ["Steps", *map(str, counts)], rows


EXPERIMENTS = {experiment.__name__: experiment for experiment in (methods, offsets, steps)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_dataset_arguments(parser)
    add_device_argument(parser)
    add = parser.add_argument
    add("--test-subset", required=True, help="the subset to score; --subset is the one to train on")
    add("--experiments", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    add("--paper", choices=[name for name in RECIPES if name != "plus"], default="paper")
    add("--paper-only", action="store_true", help="leave out the rows of `plus`")
    add("--proposals", action="store_true", help="for class-blind features: report recall only")
    add("--seeds", type=int, default=3)
    add("--tiou", type=float, nargs="+", default=[0.3, 0.4, 0.5, 0.6, 0.7])
    add("--protocol", choices=PROTOCOLS, default="activitynet")
    add(
        "--models",
        type=Path,
        help="a folder in which to keep models for the next run; empty it if the data or code changes",
    )
    arguments = parser.parse_args()
    if arguments.subset is None:
        parser.error("--subset must name the subset to train on")
    arguments.figure = "AR@F=1" if arguments.proposals else "average mAP"
    if arguments.models:
        arguments.models.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments)
    for name in arguments.experiments:
        print(markdown_table(*EXPERIMENTS[name](bench, arguments.paper)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
