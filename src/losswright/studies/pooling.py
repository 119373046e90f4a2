"""Scores of splits whose mean is right even where a fold is too thin to be scored alone.

A fold that lacks the rare class has a flattering macro F1, and one of three rows has a meaningless R². There
a repeat's rows are scored together, and each fold gets its jackknife pseudo-value: the pooled score, plus
what that fold does to it, scaled up to a fold's worth. For a plain mean over rows this is the fold's own score.
"""

from itertools import groupby

import numpy as np
import pandas as pd
import torch

from losswright.metrics import Metric, Scored
from losswright.training.fit import Fits
from losswright.training.trials import out_of_fold

_ROWS_TO_SCORE_ALONE = 30
_NUMBERS_AT_ONCE = 2**22


def split_scores(fits: Fits) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """For each model, every metric on each split; and a note if the study's own metric was pooled."""
    dataset, splits, target = fits.plan.dataset, fits.plan.splits, fits.plan.dataset.target
    tables = {name: pd.DataFrame([one.scores for one in own]) for name, own in fits.fitted.items()}
    scored = [split.test[dataset.is_trusted[split.test]] for split in splits.splits[: fits.count]]
    labels = [[part.y for part in target.each(dataset.y[rows])] for rows in (np.concatenate(scored), *scored)]
    classes, fewest = (
        [sum(len(np.unique(y)) for y in own) for own in labels],
        min(len(y) for own in labels[1:] for y in own),
    )
    lacking = {"classes": min(classes) < max(classes), "rows": fewest < _ROWS_TO_SCORE_ALONE}
    metrics = [metric for metric in target.metrics if lacking.get(metric.needs)]
    repeats = [list(same) for _, same in groupby(range(fits.count), splits.repeats.__getitem__)]
    repeats = [numbers for numbers in repeats if len(numbers) > 1 and metrics]
    for numbers in repeats:
        for name, table in tables.items():
            table.loc[numbers, [metric.name for metric in metrics]] = _pseudo_values(
                fits, name, numbers, metrics
            )
    note = f"Folds are too small or lack a class, so {target.metric.name} is taken over each repeat's rows together."
    return tables, [note] if repeats and target.metric in metrics else []


def _pseudo_values(fits: Fits, name: str, numbers: list[int], metrics: list[Metric]) -> np.ndarray:
    dataset, folds = fits.plan.dataset, len(numbers)
    tests = [fits.plan.splits.splits[number].test for number in numbers]
    rows, fold = np.concatenate(tests), np.repeat(np.arange(folds), list(map(len, tests)))
    prediction, scores = out_of_fold([fits.fitted[name][number] for number in numbers]), []
    # All rows first, then all but each fold's.
    for left_out in torch.arange(-1, folds).split(max(1, _NUMBERS_AT_ONCE // len(rows))):
        weights = (fold != left_out.numpy()[:, None]) * dataset.scoring_weights[rows]
        scored = Scored.under_each(weights, dataset.truth(rows), prediction)
        scores.append(torch.stack([metric.score(scored) for metric in metrics], 1))
    whole, without = torch.cat(scores).split([1, folds])
    return (whole + (folds - 1) * (without.nanmean(0) - without)).numpy()
