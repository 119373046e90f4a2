"""Scores of splits whose mean is right even where a fold is too thin to be scored alone.

A fold that lacks the rare class has a flattering macro F1, and one of three rows has a meaningless R². There
a repeat's rows are scored together, and each fold gets its jackknife pseudo-value: the pooled score, plus
what that fold does to it, scaled up to a fold's worth. For a plain mean over rows this is the fold's own score.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd
import torch

from losswright.estimators.ensemble import Prediction
from losswright.estimators.fitting import Fitted
from losswright.metrics import Labels, Metric, Scored, metrics_for
from losswright.study.plan import Plan

_ROWS_TO_SCORE_ALONE = 30
_NUMBERS_AT_ONCE = 2**22


def split_scores(plan: Plan, fitted: dict[str, list[Fitted]]) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """For each model, every metric on each split; and a note if the study's own metric was pooled."""
    tables = {name: pd.DataFrame([one.scores for one in own]) for name, own in fitted.items()}
    count, readout, y = len(next(iter(fitted.values()))), plan.setup.readout, plan.sample.y
    believed = [split.test[plan.sample.scored[split.test]] for split in plan.splits.splits[:count]]
    is_thin = min(map(len, believed)) < _ROWS_TO_SCORE_ALONE
    present = [
        len(np.unique(y[rows])) if readout.levels else 0 for rows in (np.concatenate(believed), *believed)
    ]
    needs = {"classes": min(present) < max(present), "rows": is_thin}
    metrics = [metric for metric in metrics_for(readout.task).values() if needs.get(metric.needs)]
    repeats = [list(same) for _, same in groupby(range(count), plan.splits.repeats.__getitem__)]
    repeats = [numbers for numbers in repeats if len(numbers) > 1 and metrics]
    for numbers in repeats:
        for name, own in fitted.items():
            pooled = _pseudo_values(plan, numbers, own, metrics)
            tables[name].loc[numbers, [metric.name for metric in metrics]] = pooled
    note = f"Folds are too small or lack a class, so {readout.metric.name} is taken over each repeat's rows together."
    return tables, [note] if repeats and readout.metric in metrics else []


def out_of_fold(plan: Plan, fitted: list[Fitted], numbers: Sequence[int]) -> Prediction:
    """One model's predictions for the test rows of those splits, each decoded by its own training part."""
    readout, splits = plan.setup.readout, plan.splits.splits
    forecasts = [fitted[number].forecast[None].double() for number in numbers]
    states = [readout.start_alone(plan.sample.y[splits[n].train]) if readout.levels else {} for n in numbers]
    decoded = map(readout.decode, forecasts, states)
    labels = Labels(*(torch.cat(parts, 1) for parts in zip(*decoded, strict=True)))
    return Prediction(torch.cat(forecasts, 2), labels, None)


def _pseudo_values(plan: Plan, numbers: list[int], fitted: list[Fitted], metrics: list[Metric]) -> np.ndarray:
    sample, readout, folds = plan.sample, plan.setup.readout, len(numbers)
    splits = [plan.splits.splits[number] for number in numbers]
    rows = np.concatenate([split.test for split in splits])
    fold = np.repeat(np.arange(folds), [len(split.test) for split in splits])
    truth = readout.labels(torch.from_numpy(sample.y[rows])[None])
    forecast, guess, _ = out_of_fold(plan, fitted, numbers)
    scores = []
    # All rows first, then all but each fold's.
    for left_out in torch.arange(-1, folds).split(max(1, _NUMBERS_AT_ONCE // len(rows))):
        weights = torch.from_numpy((fold != left_out.numpy()[:, None]) & sample.scored[rows]).double()
        scored = Scored(truth, guess, forecast, weights).under_each_weighting()
        scores.append(torch.stack([metric.score(scored) for metric in metrics], 1))
    whole, without = torch.cat(scores).split([1, folds])
    return (whole + (folds - 1) * (without.nanmean(0) - without)).numpy()
