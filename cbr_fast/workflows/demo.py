"""The whole road on synthetic data: generate, train, detect, evaluate, report."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch

from cbr_fast.data import Timing
from cbr_fast.data.synthetic import RATE, write_synthetic
from cbr_fast.errors import InputError
from cbr_fast.metrics import DetectionScore
from cbr_fast.workflows.detect import detect
from cbr_fast.workflows.evaluate import evaluate
from cbr_fast.workflows.report import report
from cbr_fast.workflows.train import train

logger = logging.getLogger(__name__)

_MARK = "SYNTHETIC.txt"


@dataclass(frozen=True)
class Demo:
    score: DetectionScore
    model: Path
    report: Path


def demo(out: str | Path = "cbr-demo", device: str | torch.device | None = None) -> Demo:
    """Writes a synthetic data set in the folder ``out``, and trains, detects, scores and reports on it."""
    out = Path(out)
    features, annotations, model = out / "features", out / "annotations.json", out / "model.safetensors"
    results, page = out / "results.json", out / "report.html"
    taken = [path for path in (features, annotations, model, results, page) if path.exists()]
    if taken and not (out / _MARK).exists():
        raise InputError(f"The demo would overwrite {taken[0]}. Give --out a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).write_text("Made by `cbr demo`, which overwrites it. The data is synthetic.\n")

    logger.info("Generating a synthetic data set in %s. Its scores say nothing about real videos.", out)
    write_synthetic(out, noise=1.5)
    train(
        features,
        annotations,
        model,
        Timing(rate=RATE),
        subset="train",
        device=device,
    )
    detect(model, features, results, annotations=annotations, subset="test", device=device)
    score = evaluate(results, annotations, subset="test")
    assert isinstance(score, DetectionScore)
    return Demo(score, model, report(results, page, annotations=annotations, subset="test").path)
