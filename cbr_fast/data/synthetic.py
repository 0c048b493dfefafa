"""A made-up data set, for the demo and for tests."""

import json
from pathlib import Path

import numpy as np

from cbr_fast.data.atomic import atomic_path

RATE = 4.0
_CLASSES = ("wave", "jump", "sit down", "pick up")


def write_synthetic(
    folder: Path,
    *,
    videos: int = 40,
    actions_a_video: int = 10,
    classes: tuple[str, ...] = _CLASSES,
    width: int = 32,
    action_rows: float = 24.0,
    background: float = 0.5,
    tracks: int = 1,
    noise: float = 1.0,
    seed: int = 0,
) -> None:
    """Writes ``features/*.npy``, at RATE rows a second, and ``annotations.json`` with subsets train and test.

    An action adds its class's direction to noisy rows, and that direction drifts from its start to its end.

    Args:
        action_rows: the typical length; most are between half of it and twice it.
        background: about what share of each track has no action.
        tracks: independent sequences of actions, each with its own classes, which therefore overlap.
    """
    random = np.random.default_rng(seed)
    directions = random.standard_normal((len(classes), 2, width))
    directions[:, 1] += directions[:, 0]
    directions *= 3 / np.linalg.norm(directions, axis=2, keepdims=True)
    database = {}
    for index in range(videos):
        lengths = action_rows * random.lognormal(0, 0.4, (tracks, actions_a_video))
        gaps = action_rows * background / (1 - background) * random.uniform(0.5, 1.5, lengths.shape)
        ends = (lengths + gaps).cumsum(axis=1)
        centres = np.arange(int(ends.max() + gaps.mean()) + 1) + 0.5
        rows = noise * random.standard_normal((len(centres), width), dtype=np.float32)
        actions = []
        for (track, _), end, length in zip(np.ndindex(ends.shape), ends.flat, lengths.flat, strict=True):
            label = random.choice(range(track, len(classes), tracks))
            inside = (centres > end - length) & (centres < end)
            left = (end - centres[inside, None]) / length
            rows[inside] += left * directions[label, 0] + (1 - left) * directions[label, 1]
            actions.append({"segment": [(end - length) / RATE, end / RATE], "label": classes[label]})
        name = f"video_{index:02}"
        with atomic_path(folder / "features" / f"{name}.npy") as scratch, scratch.open("wb") as file:
            np.save(file, rows)
        subset = "test" if index % 4 == 3 else "train"
        database[name] = {"subset": subset, "duration": len(rows) / RATE, "annotations": actions}
    with atomic_path(folder / "annotations.json") as scratch:
        scratch.write_text(json.dumps({"version": "synthetic", "database": database}))
