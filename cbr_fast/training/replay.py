"""A training step as a CUDA graph. Its hundreds of small kernels take far longer to start than to run."""

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

_ONE_RUN_AT_A_TIME = threading.Lock()  # runs share the streams, and the GPU's random generator


class Replay:
    """Each call does ``learn(prepare())``, but prepares for the next call while it learns.

    Both functions run in Python during the first call only. So they must keep their shapes, never wait for
    the device, and take whatever changes from tensors on it.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, prepare: Callable[[], Any], learn: Callable[[Any], Tensor]) -> Tensor:
        if torch.is_anomaly_enabled() or os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") != "0":
            return learn(prepare())  # nothing can be recorded in these two modes of debugging
        with _ONE_RUN_AT_A_TIME, torch.cuda.device(self.device):
            if self.graph is None:
                return self._record(prepare, learn)
            self.graph.replay()
            return self.result.clone()

    def _record(self, prepare: Callable[[], Any], learn: Callable[[Any], Tensor]) -> Tensor:
        self.prepared = tree_map(torch.clone, prepare())
        main, side = _streams(self.device)

        def both() -> Tensor:
            side.wait_stream(main)
            with torch.cuda.stream(side):
                coming = prepare()
            result = learn(self.prepared)
            main.wait_stream(side)
            torch._foreach_copy_(tree_leaves(self.prepared), tree_leaves(coming))
            return result

        # Recording runs nothing. This first, plain run also lets cuBLAS set itself up.
        main.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(main):
            first = both()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=main, capture_error_mode="thread_local"):
            self.result = both()
        self.graph = graph
        return first


@cache
def _streams(device: torch.device) -> tuple[torch.cuda.Stream, torch.cuda.Stream]:
    """Shared by all runs, since cuBLAS keeps memory for each stream that it has met."""
    return torch.cuda.Stream(device), torch.cuda.Stream(device)
