"""From the models' scores and forecasts to what the statistics need."""

import numpy as np
import pandas as pd
import torch

from losswright.errors import InputError
from losswright.estimators.fitting import Fitted
from losswright.metrics import Scored
from losswright.study.plan import Plan
from losswright.study.pooling import out_of_fold
from losswright.study.statistics import Evidence

_RESAMPLES = 2000
_NUMBERS_AT_ONCE = 2**22


def gather_evidence(
    plan: Plan, fitted: dict[str, list[Fitted]], tables: dict[str, pd.DataFrame]
) -> tuple[Evidence, list[str]]:
    """Paired scores, and notes. A split that gives any model no score counts for none."""
    metric = plan.setup.readout.metric
    scores = np.array([table[metric.name] for table in tables.values()])
    usable = np.flatnonzero(np.isfinite(scores).all(0))
    notes = []
    if lost := scores.shape[1] - len(usable):
        notes.append(
            f"{lost} of {scores.shape[1]} splits have no {metric.name}: their test rows are too alike."
        )
    if len(usable) > 1:
        splits = [plan.splits.splits[number] for number in usable]
        ratio = np.mean([len(test) / (len(train) + len(holdout)) for train, holdout, test in splits])
        return Evidence(
            dict(zip(fitted, scores[:, usable], strict=True)), float(ratio), metric.sign, metric.bounds
        ), notes
    if not len(usable):
        raise InputError(f"The test folds are too small or too alike for {metric.name}. Use fewer --folds.")
    notes.append(
        "With one split, intervals come from resampling its test rows, and ignore the training's luck."
    )
    return _bootstrap(plan, fitted, usable[0]), notes


def _bootstrap(plan: Plan, fitted: dict[str, list[Fitted]], number: int) -> Evidence:
    """Every model's score on the same resamples of the test rows. Related rows are drawn together."""
    sample, readout, test = plan.sample, plan.setup.readout, plan.splits.splits[number].test
    units = np.unique(test if plan.dealer.units is None else plan.dealer.units[test], return_inverse=True)[1]
    if (count := units.max() + 1) < 2:
        raise InputError("One split with one test row or group says nothing about chance. Use more --folds.")
    truth = readout.labels(torch.from_numpy(sample.y[test])[None])
    predictions = {name: out_of_fold(plan, own, [number]) for name, own in fitted.items()}
    scores = {name: [np.array([own[number].scores[readout.metric.name]])] for name, own in fitted.items()}

    random = np.random.default_rng([plan.options.seed, 2])
    size = max(1, min(_RESAMPLES, _NUMBERS_AT_ONCE // (len(test) * max(1, len(readout.levels)))))
    for _ in range(0, _RESAMPLES, size):
        draws = random.multinomial(count, np.full(count, 1 / count), size)
        weights = torch.from_numpy(draws[:, units] * sample.scored[test]).double()
        for name, (forecast, guess, _) in predictions.items():
            scored = Scored(truth, guess, forecast, weights).under_each_weighting()
            scores[name].append(readout.metric.score(scored).numpy())
    table = np.array([np.concatenate(parts) for parts in scores.values()])
    return Evidence(
        dict(zip(fitted, table[:, np.isfinite(table).all(0)], strict=True)),
        None,
        readout.metric.sign,
        readout.metric.bounds,
    )
