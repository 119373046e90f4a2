"""Scores on a separate test table, which chooses nothing."""

from typing import NamedTuple

import numpy as np
import torch

from losswright.metrics import Labels, Prediction, Scored, bootstrap
from losswright.tables.dataset import FinalTest
from losswright.training.fit import Fits

_RESAMPLES = 200


class Tested(NamedTuple):
    score: float
    error: float  # its standard error, from resampling the test rows
    scored: Scored


def score_on(test: FinalTest, fits: Fits, name: str) -> Tested:
    """How the model that would be saved does: a loss's kept networks, or a reference's fits, averaged."""
    target, kept = fits.plan.dataset.target, fits.fitted[name][: fits.kept]
    if kept[0].on_test_set is None:
        predictions, labels, *_ = fits.ensemble(name, kept).predict(test.features)
    else:
        predictions = target.average(torch.stack([one.on_test_set for one in kept]))  # type: ignore[misc]
        labels = target.decide(predictions, {key: tensor[None] for key, tensor in kept[0].state.items()})
    # Classes that training lacked count as one more, which is never predicted.
    prediction = Prediction(torch.nn.functional.pad(predictions, (0, 0, 0, 1)), labels)
    classes, values = (torch.tensor(part).movedim(0, -1)[None] for part in (test.y, test.values))
    truth, rows = Labels(classes.where(~(classes < 0), target.outputs), values), len(test.y)
    weights = np.ones(rows) if test.weights is None else test.weights
    scored = Scored.under_each(weights[None], truth, prediction)
    resampled = bootstrap(target.metric, truth, [prediction], np.arange(rows), weights, 0, _RESAMPLES)
    return Tested(
        float(target.metric.score(scored)), float(resampled.std()) if resampled.size else np.inf, scored
    )
