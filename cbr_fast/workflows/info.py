"""What was built and what it runs on, or what a model holds."""

import json
import platform
from pathlib import Path

import torch

from cbr_fast import __version__
from cbr_fast.ops import _native
from cbr_fast.ops._probe import gpu_fault


def info(model: str | Path | None = None) -> dict[str, str]:
    """Lines of text by their headings: about the installation, or about ``model`` if one is given."""
    return _installation() if model is None else _model(Path(model))


def _installation() -> dict[str, str]:
    gpus = []
    for index in range(torch.cuda.device_count()):
        fault = gpu_fault(torch.device("cuda", index))
        gpus.append(fault or torch.cuda.get_device_name(index))
    threads = f"{torch.get_num_threads()}, shared with torch"
    return {
        "cbr-fast": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "torch": torch.__version__,
        "CUDA kernels": _native._C.CUDA_BUILD or "not built; reinstall with nvcc on the PATH to get them",
        "GPUs": ", ".join(gpus) or "none that torch can use",
        "SIMD": _native._C.SIMD,
        "threads": threads if _native.PARALLEL_FOR_ADDRESS else "1, since this torch does not share its pool",
    }


def _model(path: Path) -> dict[str, str]:
    from cbr_fast.detection import Detector  # describing the installation needs only torch
    from cbr_fast.detection.events import UNFITTED

    detector = Detector.load(path, "cpu")
    unfitted = f"not fitted, so {UNFITTED.threshold:g} is used; training again fits one"
    described = {
        "classes": ", ".join(detector.classes),
        "timing": detector.timing.flags(),
        "features": f"{detector.width} wide",
        "streams": ", ".join(detector.streams),
        "columns": ", ".join(detector.columns),
        "encoder": json.dumps(detector.encoder) if detector.encoder else "none, so it takes features only",
        "threshold": detector.event_rule.describe() if detector.event_rule else unfitted,
        "recipe": detector.recipe.name,
    }
    settings = {name: json.dumps(value) for name, value in detector.recipe.settings.items()}
    return {heading: text for heading, text in described.items() if text} | settings
