"""The paper's baseline (section 4.2): a linear SVM on mean-pooled windows, with no regression."""

import numpy as np
import torch
from sklearn.svm import LinearSVC

from cbr_fast import ops
from cbr_fast.data import Results
from cbr_fast.ops.sliding_windows import Span, sliding_windows
from cbr_fast.training import named_recipe
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.start import new_model

SAMPLES = 10_000


def svm_detections(train, test, seed):
    torch.manual_seed(seed)
    model = new_model(train, named_recipe("paper", {"batch_size": SAMPLES}), proposals=False)
    corpus, decoding = Corpus(train, model.scaling, None), model.recipe.decoding
    sample = model.classifier.labelled_sampler(corpus.packing, corpus.truths, model.recipe).draw()
    starts = corpus.packing.starts
    pooled = ops.segment_mean(corpus.units.float(), sample.bounds, videos=sample.videos, offsets=starts)
    svm = LinearSVC(dual=False).fit(pooled.numpy(), sample.labels.numpy())

    columns = []
    for index, video in enumerate(test.videos):
        units, _ = model.scaling(torch.tensor(video.features[:]), video.features.shape[:1])
        windows = sliding_windows(decoding.windows, [Span(len(units))]).bounds
        margins = svm.decision_function(ops.segment_mean(units, windows).numpy())
        margins = margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1)
        scores, best = torch.from_numpy(margins[:, svm.classes_ >= 0]).max(dim=1)
        kept = ops.nms(windows, scores, decoding.nms_threshold, best)
        labels = svm.classes_[svm.classes_ >= 0][best[kept].numpy()]
        seconds = video.time_base.to_seconds(windows[kept].numpy())
        columns.append((np.full(len(kept), index), seconds, scores[kept].numpy(), labels))
    names = tuple(video.name for video in test.videos)
    return Results(names, train.classes, *map(np.concatenate, zip(*columns, strict=True)))
