"""Models with seeded random weights, at the sizes that the benchmarks name."""

import torch
from workloads import PAPER_WINDOWS, features

from cbr_fast import CBR, Detector, Timing
from cbr_fast.model.cascade import cascade
from cbr_fast.model.settings import Architecture
from cbr_fast.model.stage import Stage
from cbr_fast.ops.sliding_windows import Span, sliding_windows

THUMOS_TIMING = Timing(stride=4, window=16, fps=30)
THUMOS_ACTION_SECONDS = (0.4, 20.0)  # the range that the default recipe fits its windows to on THUMOS-14


def proposal_job(lengths, device="cpu"):
    """The paper's proposal stage with random weights that move windows by a unit or two, and its input."""
    torch.manual_seed(0)
    stage = Stage(4096, 1, Architecture(merge_rows=1, frames_per_unit=16, stem_width=0)).requires_grad_(False)
    stage.head.weight *= 10
    windows = sliding_windows(PAPER_WINDOWS, list(map(Span, lengths)), device=device)
    starts = torch.tensor([0, *lengths]).cumsum(0).to(device)
    return stage.to(device), features(sum(lengths), 4096, device), starts, windows


def proposal_cascade(*job):
    """Each window's bounds and score after three steps."""
    scored = cascade(*job, steps=3, round_between_steps=True)
    return scored.windows.bounds, scored.scores


def default_detector(width, device="cpu", classes=20):
    """The default recipe as it would be fitted to THUMOS-14. The weights are random, except that the scores
    are shifted until 5% of all (window, class) pairs pass min_score, more than a trained model lets by."""
    torch.manual_seed(0)
    lengths = [seconds / THUMOS_TIMING.time_base().step for seconds in THUMOS_ACTION_SECONDS]
    model, rows = (
        CBR(width, classes, lengths, merge_rows=1).requires_grad_(False).eval(),
        features(1000, width),
    )
    model.fit_scaling([rows])
    head = model.classifier.stage.head
    head.weight[:classes] *= 20
    for _ in range(3):  # the units' scores take part too, so one shift does not quite do it
        scores = model.score(*model.scaling(rows, [1000]), [Span(1000)], proposals=False).scores
        wanted = torch.tensor(model.recipe.decoding.min_score)
        head.bias[:classes] += wanted.logit() - scores.quantile(0.95, dim=0).logit()
    return Detector(model.to(device), tuple(map(str, range(classes))), THUMOS_TIMING)
