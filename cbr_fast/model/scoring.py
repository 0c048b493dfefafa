"""The two meanings that a stage's logits can have, each with its targets and its loss."""

import torch
from torch import Tensor
from torch.nn import functional

from cbr_fast import ops
from cbr_fast.model.packing import Truths

BACKGROUND = -1


class SoftmaxScoring:
    """The paper's: a window is background or of one class, and each class has offsets of its own."""

    multiplies_steps = offsets_by_class = True
    initial_bias = None

    def __init__(self, class_count: int) -> None:
        self.class_count, self.logit_count, self.offset_pairs = class_count, class_count + 1, class_count

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=1)[:, 1:]

    def narrow(self, passing: Tensor, logits: Tensor) -> Tensor:
        """Of the (window, class) pairs that pass, those that can be detections."""
        best = logits[:, 1:].argmax(dim=1, keepdim=True)
        return passing & (best == torch.arange(self.class_count, device=best.device))

    def targets(self, windows: Tensor, labels: Tensor, actions: Truths) -> Tensor:
        return labels - BACKGROUND

    def losses(self, logits: Tensor, targets: Tensor, focus: float) -> Tensor:
        return functional.cross_entropy(logits, targets, reduction="none")


class QualityScoring:
    """Each class has a sigmoid that rises with the window's tIoU, so that actions may overlap."""

    multiplies_steps = False  # a quality describes the window as it is, so only the last step's is used
    offsets_by_class = False
    initial_bias = -3.0  # most targets are 0, and starting near them keeps early steps small
    WORTHLESS, PERFECT = 0.3, 0.9  # the target rises from 0 to 1 between these tIoU

    def __init__(self, class_count: int) -> None:
        self.class_count, self.logit_count, self.offset_pairs = class_count, class_count, 1

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def narrow(self, passing: Tensor, logits: Tensor) -> Tensor:
        return passing

    def targets(self, windows: Tensor, labels: Tensor, actions: Truths) -> Tensor:
        overlaps = ops.tiou(windows, actions.segments).float()
        best = overlaps.new_zeros(len(windows), self.class_count)
        best.scatter_reduce_(1, actions.labels.expand_as(overlaps), overlaps, "amax")
        return ((best - self.WORTHLESS) / (self.PERFECT - self.WORTHLESS)).clamp(0, 1)

    def losses(self, logits: Tensor, targets: Tensor, focus: float) -> Tensor:
        """The quality focal loss of Li et al. (2020)."""
        targets = targets.to(logits.dtype)
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        errors = (logits.sigmoid() - targets).abs().clamp(min=1e-12)  # keeps a root's slope finite
        return (losses * errors**focus).sum(dim=1)


Scoring = SoftmaxScoring | QualityScoring
SCORINGS: dict[str, type[Scoring]] = {"softmax": SoftmaxScoring, "quality": QualityScoring}
