"""The references' linear models, and how the references read n-grams."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse

from losswright.tables.scaler import Scaler

_INPUTS_WORTH_TUNING = 64  # with fewer, a small hold-out's noise costs more than the usual penalty does
_FACTOR, _MOST_STEPS = 4.0, 8
_FOLDS, _TEXT_PENALTY = 4, 2.0


def tuned_linear(classify: bool, train: tuple, holdout: tuple) -> Any:
    """Logistic or ridge regression. Its penalty moves fourfold at a time while the hold-out's loss falls."""
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.metrics import log_loss, mean_squared_error

    def fitted(penalty: float, before: Any) -> Any:
        model = deepcopy(before).set_params(**{"C": 1 / penalty} if classify else {"alpha": penalty})
        return model.fit(*train)

    def loss(model: Any) -> float:
        inputs, y, weights = holdout
        if classify:
            return log_loss(y, model.predict_proba(inputs), sample_weight=weights, labels=model.classes_)
        return mean_squared_error(y, model.predict(inputs), sample_weight=weights)

    best, penalty = fitted(1, LogisticRegression(max_iter=200, warm_start=True) if classify else Ridge()), 1.0
    if train[0].shape[1] < _INPUTS_WORTH_TUNING or not len(holdout[1]):
        return best
    for factor in (1 / _FACTOR, _FACTOR):
        for _ in range(_MOST_STEPS):
            if loss(tried := fitted(penalty * factor, best)) >= loss(best):
                break
            best, penalty = tried, penalty * factor
        if penalty != 1:
            break
    return best


def columns_and_ngrams(scaler: Scaler, features: np.ndarray) -> tuple[np.ndarray, Any]:
    """The scaled features other than n-grams, and the TF-IDF of any text as one sparse matrix."""
    scaled, is_other, texts = scaler.transform(features), np.ones(features.shape[1], dtype=bool), []
    for vocabulary in scaler.vocabularies:
        is_other[vocabulary.span] = False
        places, weights = np.split(scaled[:, vocabulary.span], 2, axis=1)
        held, shape = places.nonzero(), (len(scaled), len(vocabulary.hashes))
        texts.append(sparse.csr_matrix((weights[held], (held[0], places[held].astype(int))), shape))
    return scaled.compress(is_other, axis=1), sparse.hstack(texts, format="csr") if texts else None


def cross_fitted_ridge(
    inputs: Any, outcomes: np.ndarray, fold: np.ndarray, weights: Any = None
) -> np.ndarray:
    """Ridge regression's predictions from sparse inputs, for each row by the other folds alone.

    Rows past the end of ``outcomes`` have no label, and get the mean of all folds' models.
    """
    from sklearn.linear_model import Ridge

    known, folds, scores = (
        inputs[: len(fold)],
        np.unique(fold),
        np.zeros((inputs.shape[0], outcomes.shape[1])),
    )
    for held in (fold == number for number in folds):
        model = Ridge(_TEXT_PENALTY, tol=1e-3)
        model.fit(
            known[~held], outcomes[~held].astype(inputs.dtype), None if weights is None else weights[~held]
        )
        found = model.predict(inputs).reshape(scores.shape)
        scores[: len(fold)][held] = found[: len(fold)][held]
        scores[len(fold) :] += found[len(fold) :] / len(folds)
    return scores


def text_scores(parts: Sequence[Any], y: np.ndarray, weights: Any, classify: bool) -> list[np.ndarray]:
    """What the first part's n-grams and labels predict for each part, since trees cannot use so many inputs.

    No row's own label is among those that predict it, or the trees would trust the text too much.
    """
    outcomes = y[:, None] == np.unique(y) if classify else y[:, None]
    scores = cross_fitted_ridge(
        sparse.vstack(parts, format="csr"), outcomes, np.arange(len(y)) % _FOLDS, weights
    )
    return np.split(scores, np.cumsum([part.shape[0] for part in parts[:-1]]))
