import os
from functools import partial
from pathlib import Path

import models
import numpy as np
import pytest
import torch
import workloads

from cbr_fast.data import read_annotations, read_results
from cbr_fast.metrics import mean_average_precision


def test_mean_average_precision(race, actionformer, monkeypatch):
    if "CBR_DATA" not in os.environ:
        pytest.skip("CBR_DATA does not name the folder of real data")
    folder = Path(os.environ["CBR_DATA"]) / "thumos14"
    truth = read_annotations(folder / "annotations.json", "test")
    results = read_results(folder / "cbr_detections/CBR_THUMOS-14_IoU0.5.txt", truth)
    thresholds = [0.3, 0.4, 0.5, 0.6, 0.7]
    columns = {
        "video-id": [results.video_names[video] for video in results.videos],
        "t-start": results.segments[:, 0],
        "t-end": results.segments[:, 1],
        "label": np.array([truth.class_ids[name] for name in results.classes])[results.labels],
        "score": results.scores,
    }
    evaluator = actionformer.utils.ANETdetection(
        str(folder / "annotations.json"), "test", np.array(thresholds), num_workers=torch.get_num_threads()
    )
    # The evaluator uses an alias that NumPy dropped. Forked workers inherit it.
    monkeypatch.setattr(np, "float", float, raising=False)
    monkeypatch.setattr("joblib.parallel.DEFAULT_BACKEND", "multiprocessing")
    ours, peer = (
        partial(mean_average_precision, results, truth, thresholds),
        partial(evaluator.evaluate, columns, False),
    )
    assert ours().average == pytest.approx(peer()[1], abs=5e-4)  # they order tied scores differently
    race("mAP of 12,653 detections, 5 thresholds", ours, {"ActionFormer's evaluator": peer}, 100)


@torch.no_grad()
def test_detect(race, actionformer):
    """Two different models, so there is no answer to compare; both have random weights."""
    config = actionformer.core.load_config(Path(os.environ["CBR_ACTIONFORMER"]) / "configs/thumos_i3d.yaml")
    model = actionformer.modeling.make_meta_arch(config["model_name"], **config["model"]).eval()
    features = workloads.features(2304, 2048)
    video = {
        "video_id": "",
        "feats": features.T.contiguous(),
        "fps": 30,
        "duration": 308,
        "feat_stride": 4,
        "feat_num_frames": 16,
    }
    ours = partial(models.default_detector(2048).detect, features)
    race(
        "`detect`, 2,304 x 2,048, 20 classes",
        ours,
        {"ActionFormer's THUMOS-14 model": partial(model, [video])},
        35,
    )
