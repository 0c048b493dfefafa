"""The paper's baseline (section 4.2): a linear SVM on mean-pooled windows, with no regression."""

from dataclasses import replace

import numpy as np
import torch
from sklearn.svm import LinearSVC

from cbr_fast import ops
from cbr_fast.data import Results
from cbr_fast.model.network import Network
from cbr_fast.model.windows import sliding_windows
from cbr_fast.training import RECIPES
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.recipes import fit_recipe
from cbr_fast.training.sampling import LabelledSampler

SAMPLES = 10_000


def svm_detections(train, test, seed):
    torch.manual_seed(seed)
    recipe = replace(fit_recipe(RECIPES["paper"], train), batch_size=SAMPLES)
    network = Network(train.width, len(train.classes), recipe, proposals_only=False)
    corpus = Corpus(train, network, 1, None)
    sample = LabelledSampler(corpus, recipe, 1 / (len(train.classes) + 1)).draw()
    units, offsets, windows, videos = corpus.excerpt(sample.windows, sample.videos, torch.zeros(SAMPLES))
    pooled = ops.segment_mean(units.float(), windows, videos=videos, offsets=offsets)
    labels = torch.where(sample.truths >= 0, corpus.labels[sample.truths], -1)
    svm = LinearSVC(dual=False).fit(pooled.numpy(), labels.numpy())

    columns = []
    for index, video in enumerate(test.videos):
        units = network.to_units(torch.tensor(video.features[:]), 1)
        windows, _ = sliding_windows(recipe.windows, [len(units)])
        margins = svm.decision_function(ops.segment_mean(units, windows).numpy())
        margins = margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1)
        scores, best = torch.from_numpy(margins[:, svm.classes_ >= 0]).max(dim=1)
        kept = ops.nms(windows, scores, recipe.nms_threshold, best)
        labels = svm.classes_[svm.classes_ >= 0][best[kept].numpy()]
        columns.append(
            (
                np.full(len(kept), index),
                video.time_base.to_seconds(windows[kept].numpy()),
                scores[kept].numpy(),
                labels,
            )
        )
    names = tuple(video.name for video in test.videos)
    return Results(names, train.classes, *map(np.concatenate, zip(*columns, strict=True)))
