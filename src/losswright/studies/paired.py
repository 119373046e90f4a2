"""From the models' scores and predictions to what the statistics need."""

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.metrics import bootstrap
from losswright.studies.statistics import PairedScores
from losswright.training.fit import Fits
from losswright.training.trials import out_of_fold


def paired_scores(fits: Fits, tables: dict[str, pd.DataFrame]) -> tuple[PairedScores, list[str]]:
    """The scores, and notes. A split that gives any model no score counts for none."""
    metric, notes = fits.plan.dataset.target.metric, []
    scores = np.array([table[metric.name] for table in tables.values()])
    usable = np.flatnonzero(np.isfinite(scores).all(0))
    if not len(usable):
        raise InputError(f"The test folds are too small or too alike for {metric.name}. Use fewer --folds.")
    if lost := scores.shape[1] - len(usable):
        notes.append(
            f"{lost} of {scores.shape[1]} splits have no {metric.name}: their test rows are too alike."
        )
    splits = [fits.plan.splits.splits[number] for number in usable]
    if len(splits) > 1:
        ratio = float(np.mean([len(test) / (len(train) + len(holdout)) for train, holdout, test in splits]))
        return PairedScores(
            dict(zip(tables, scores[:, usable], strict=True)), ratio, metric.sign, metric.bounds
        ), notes

    notes.append(
        "With one split, intervals come from resampling its test rows, and ignore the training's luck."
    )
    dataset, test, groups = fits.plan.dataset, splits[0].test, fits.plan.splits.splitter.groups
    groups = np.unique(test if groups is None else groups[test], return_inverse=True)[1]
    if not groups.any():
        raise InputError("One split with one test row or group says nothing about chance. Use more --folds.")
    predictions = [out_of_fold([own[usable[0]]]) for own in fits.fitted.values()]
    resampled = bootstrap(
        metric,
        dataset.truth(test),
        predictions,
        groups,
        dataset.scoring_weights[test],
        fits.plan.options.seed,
    )
    scores = np.hstack([scores[:, usable], resampled])
    return PairedScores(dict(zip(tables, scores, strict=True)), None, metric.sign, metric.bounds), notes
