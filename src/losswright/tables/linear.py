"""A quick linear model, which shows the searches for leaks what the features explain anyway."""

import numpy as np

from losswright.tables.resemblance import Rows
from losswright.tables.scaler import Scaler

_FITTED_ROWS, _MOST_INPUTS = 4_000, 200


def strongest_inputs(rows: Rows, sample: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """The standardised inputs that say most on the target, strongest first. `left_out` has positions."""
    fitted = sample[:_FITTED_ROWS]
    features, outcomes = rows.features[fitted], rows.outcomes[fitted]
    scaler = Scaler.fit(features)
    strength = np.square(scaler.transform(features).T @ (outcomes - outcomes.mean(0))).sum(1)
    strongest = np.argsort(-strength, kind="stable")
    kept = strongest[~np.isin(strongest, left_out)][: min(_MOST_INPUTS, len(sample) // 5)]
    inputs = Scaler(scaler.center[kept], scaler.scale[kept]).transform(rows.features[np.ix_(sample, kept)])
    return inputs.clip(-3, 3).astype(np.float64)


def residuals(inputs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """What a ridge regression leaves unexplained."""
    inputs, outcomes = inputs - inputs.mean(0), outcomes - outcomes.mean(0)
    weights = np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ outcomes)
    return outcomes - inputs @ weights


def separates_classes(inputs: np.ndarray, indicators: np.ndarray) -> bool:
    """Whether a linear model makes at most a twentieth of the mistakes of a constant guess."""
    guesses = (indicators - residuals(inputs, indicators)).argmax(1)
    error_rate = 1 - indicators[np.arange(len(guesses)), guesses].mean()
    return bool(error_rate <= (1 - indicators.mean(0).max()) / 20)
