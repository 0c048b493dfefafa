"""Draws how a trained model's cascade moves sliding windows onto one action of the subset "test".

docs/cascade.png is from a model that `cbr train --rate 2` fitted to SBHAR:

    python benchmarks/draw_cascade.py MODEL $CBR_DATA/sbhar/features $CBR_DATA/sbhar/annotations.json \\
        exp03_user02 --action 5 --out docs/cascade.png
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import torch

from cbr_fast import Detector, ops
from cbr_fast.data import load_dataset
from cbr_fast.ops.sliding_windows import Span

LEAST_OVERLAP = 0.3  # windows are chosen before they move, so that those which go astray are drawn too
ACTION_COLOUR, WINDOW_COLOUR, OTHER_COLOUR = "#fde3b8", "#2166ac", "#e4e4e4"


@torch.no_grad()
def windows_by_step(detector, video):
    """Every sliding window in seconds, before the cascade and after each of its steps."""
    rows = torch.as_tensor(np.array(video.features[:]))
    units, packing = detector.model.scaling(rows, [len(rows)])
    merge_rows = detector.recipe.architecture.merge_rows
    for steps in range(detector.recipe.decoding.detection_steps + 1):
        model = detector.with_settings(detection_steps=steps).model.eval()
        scored = model.score(units, packing, [Span(len(rows) / merge_rows)], proposals=False)
        yield torch.from_numpy(video.time_base.to_seconds(scored.windows.bounds.numpy() * merge_rows))


def draw_segments(axis, segments, names, action, limits):
    """Labelled bars, of which the one that overlaps the action most is coloured."""
    best = ops.match(action, segments)[1].item()
    for index, ((start, end), name) in enumerate(zip(segments.clamp(*limits).tolist(), names, strict=True)):
        if end > start:
            colour = ACTION_COLOUR if index == best else OTHER_COLOUR
            axis.barh(0, end - start, left=start, color=colour, edgecolor="white")
            axis.text((start + end) / 2, 0, name, ha="center", va="center", fontsize=9)


def draw(detector, video, classes, action_index):
    truths = torch.from_numpy(video.time_base.to_seconds(video.segments))
    action = truths[action_index, None]
    steps = list(windows_by_step(detector, video))
    chosen = ops.tiou(steps[0], action)[:, 0] >= LEAST_OVERLAP
    steps = [windows[chosen] for windows in steps]
    limits = steps[0].min().item() - 1, steps[0].max().item() + 1

    heights = [1, *[3] * len(steps), 1]
    figure, axes = plt.subplots(len(heights), sharex=True, height_ratios=heights, figsize=(8, 6))
    draw_segments(axes[0], truths, [classes[label] for label in video.labels], action, limits)
    titles = ["True actions"]
    for step, (axis, windows) in enumerate(zip(axes[1:-1], steps, strict=True)):
        axis.axvspan(*action[0].tolist(), color=ACTION_COLOUR, linewidth=0)
        axis.hlines(range(len(windows)), *windows.T, color=WINDOW_COLOUR, linewidth=1)
        title = f"After step {step}" if step else f"{len(windows)} sliding windows"
        titles.append(f"{title}\nmedian tIoU {ops.tiou(windows, action).quantile(0.5):.2f}")
    events = detector.detect(video).events()
    scored = zip(events.labels, events.scores, strict=True)
    names = [f"{detector.classes[label]} {score:.2f}" for label, score in scored]
    draw_segments(axes[-1], events.segments, names, action, limits)

    for axis, title in zip(axes, [*titles, "Events"], strict=True):
        axis.set_ylabel(title, rotation=0, ha="right", va="center")
        axis.set(yticks=[], xlim=limits)
        axis.tick_params(bottom=axis is axes[-1])
        axis.spines[:].set_visible(False)
    axes[-1].set_xlabel("seconds")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("model", "features", "annotations", "video"):
        parser.add_argument(name)
    parser.add_argument("--action", type=int, default=0, help="which of the video's actions, from 0")
    parser.add_argument("--out", default="cascade.png")
    arguments = parser.parse_args()
    detector = Detector.load(arguments.model, "cpu")
    dataset = load_dataset(arguments.features, arguments.annotations, detector.timing, subset="test")
    video = next(video for video in dataset.videos if video.name == arguments.video)
    figure = draw(detector, video, dataset.classes, arguments.action)
    figure.savefig(arguments.out, dpi=120, bbox_inches="tight")
