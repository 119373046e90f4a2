"""Models that are no networks, on the same rows: does a network earn its keep at all?"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from losswright.errors import InputError
from losswright.estimators.fitting import Fitted, Trial, score_tests
from losswright.estimators.partition import Split
from losswright.estimators.readout import SHARES, Readout
from losswright.estimators.setup import Sample, Setup
from losswright.tables import Scaler

REFERENCES = ("dummy", "linear", "boosted-trees")
_MOST_INPUTS_TIMES_CLASSES = 20_000


def fit_reference(
    sample: Sample, setup: Setup, name: str, trials: Sequence[Trial], deadline: float
) -> list[Fitted]:
    """Like the networks, a reference learns from the training rows and is calibrated on the hold-out.

    scikit-learn cannot be stopped midway, so a reference that has begun outlasts the ``deadline``.
    """
    readout, fitted = setup.readout, []
    features = sample.features.reshape(len(sample.y), -1)
    trees_a_round = len(readout.levels) if readout.task == "classification" else 1
    if name == "boosted-trees" and features.shape[1] * trees_a_round > _MOST_INPUTS_TIMES_CLASSES:
        raise InputError(
            "With this many inputs and classes, trees would take far longer than all the networks."
        )
    # Threads are limited only in the libraries that are already loaded.
    import sklearn.ensemble  # noqa: F401

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        for trial in trials:
            train, holdout, test = trial.split
            y = readout.tamed(sample.y, train)
            state = readout.start_alone(y[train])
            if name == "dummy":
                forecast = _constant(readout, y[train], state).expand(1, -1, len(test))
            else:
                scores = _scores(name, features, y, readout, trial.split, setup.options.seed)
                on_holdout, on_test = scores.split([len(holdout), len(test)], dim=2)
                truth = readout.labels(torch.from_numpy(y[holdout])[None])
                readout.calibrate(on_holdout, truth, torch.ones(1, len(holdout)), state, rounds=16)
                forecast = readout.forecast(on_test, state)
            (test_scores,) = score_tests(sample, readout, forecast, state, [test])
            fitted.append(Fitted(test_scores, forecast[0].clone()))
    return fitted


def _constant(readout: Readout, y: np.ndarray, state: dict[str, Tensor]) -> Tensor:
    if readout.levels:
        return state[SHARES].unsqueeze(2)
    return torch.tensor(np.median(y) if readout.metric.decoder == "median" else y.mean()).view(1, 1, 1)


def _scores(
    name: str, features: np.ndarray, y: np.ndarray, readout: Readout, split: Split, seed: int
) -> Tensor:
    """Uncalibrated forecasts of the hold-out, then the test rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.linear_model import LogisticRegression, Ridge

    train, holdout, test = split
    classify = readout.task == "classification"
    levels = np.array(readout.levels)
    target = levels[y] if readout.task == "ordinal" else y
    offset = 0 if classify else target[train].mean()  # scikit-learn would round large targets to float32
    target, inputs = target - offset, Scaler.fit(features[train]).transform(features)
    model: Any
    if name == "linear":
        model = (LogisticRegression(max_iter=200) if classify else Ridge()).fit(inputs[train], target[train])
    else:
        kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
        leaf = min(20, max(2, len(train) // 10))
        model = kind(max_iter=300, min_samples_leaf=leaf, early_stopping=True, random_state=seed)
        known = holdout[np.isin(y[holdout], y[train])] if classify else holdout
        model.fit(inputs[train], target[train], X_val=inputs[known], y_val=target[known])
    asked = inputs[np.concatenate([holdout, test])]
    if classify:
        probabilities = np.zeros((len(levels), len(asked)))
        probabilities[model.classes_] = model.predict_proba(asked).T
        return torch.from_numpy(np.log(probabilities + 1e-9)).float()[None]
    values = model.predict(asked).astype(np.float64)[None] + offset
    if readout.task == "regression":
        return torch.from_numpy(values)[None]
    return torch.from_numpy(-(((levels[:, None] - values) / levels.std()) ** 2)).float()[None]
