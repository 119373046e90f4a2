"""Each item's label as its features alone predict it, by models that did not train on the item.

These models are smooth, so they learn little of the noise, and cheap enough to fit on ten folds several times over.
Each takes standardised features, targets ``(rows, outputs)`` and each row's fold. Rows past the targets' end have no
label. It returns scores for every row.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from losswright.running.jobs import Job, Outcome
from losswright.tables.dataset import Dataset
from losswright.tables.scaler import Scaler
from losswright.training.linear_models import columns_and_ngrams, cross_fitted_ridge

FOLDS = 10
_MOST_TRAINING_ROWS = 20_000
_LANDMARKS = 1000
_RIDGES = np.logspace(-2, 4, 13)  # times the features' mean sum of squares
_TREES, _FOLDS_A_TREE = 150, 7
_WIDEST_FOR_TREES = 200


def prediction_jobs(
    dataset: Dataset, targets: np.ndarray, fold: np.ndarray, more: np.ndarray, key: str
) -> list[Job]:
    """One job a model. Its result predicts the data set's rows, and then the features in ``more``."""
    width = sum(column.width for column, _ in dataset.inputs.blocks if column.holds != "ngrams")
    suits: dict[Callable[..., np.ndarray], bool] = {
        linear: width > 0,
        kernel: width > 0,
        forest: 0 < width <= _WIDEST_FOR_TREES,
        cross_fitted_ridge: width < dataset.features.shape[1],
    }
    models = {model.__name__: model for model in suits if suits[model]}
    seconds = 3e-4 * min(len(fold), _MOST_TRAINING_ROWS)
    return [
        Job(f"{key}-{name}", name, partial(_predict, model, targets, fold, more), 0, seconds, required=True)
        for name, model in models.items()
    ]


def _predict(
    model: Callable[..., np.ndarray],
    targets: np.ndarray,
    fold: np.ndarray,
    more: np.ndarray,
    dataset: Dataset,
    deadline: float,
) -> Outcome:
    of_networks, target = dataset.inputs.scaler(dataset.features, np.arange(len(fold))), dataset.target
    assert of_networks is not None
    # Unlike a network, these models give each entry of a vector its own scale.
    scaler = replace(Scaler.fit(dataset.features), vocabularies=of_networks.vocabularies)
    columns, ngrams = columns_and_ngrams(scaler, np.concatenate([dataset.features, more]))
    features = ngrams if model is cross_fitted_ridge else columns
    with threadpool_limits(1):
        if not target.labels:
            found = _in_own_units(model, features, targets, fold)
        elif target.has_distances and model in (linear, cross_fitted_ridge):
            # A line cannot single out a level between two others, but it can predict the level's number.
            amounts = _in_own_units(model, features, targets @ np.array(target.values), fold)
            found = _calibrated(target.scores_from_amounts(amounts).T, targets)
        else:
            scores = model(features, targets, fold)
            found = _calibrated(np.log(scores + 0.02) if model is forest else scores, targets)
    return Outcome([{"predictions": torch.from_numpy(found)}])


def _in_own_units(
    model: Callable[..., np.ndarray], features: np.ndarray, amounts: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    low, high = np.quantile(amounts, [0.05, 0.95])
    reach = 2 * (high - low) or np.inf
    amounts = amounts.clip(low - reach, high + reach)  # or one typing error would bend every prediction
    centre, unit = amounts.mean(), amounts.std() or 1.0
    return centre + unit * model(features, ((amounts - centre) / unit)[:, None], fold)[:, 0]


def _calibrated(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Probabilities, at the temperature that suits the targets."""

    def loss(log_scale: float) -> float:
        return -(targets * log_softmax(scores[: len(targets)] * np.exp(log_scale), axis=1)).sum()

    return softmax(scores * np.exp(minimize_scalar(loss, bounds=(-5, 5), options={"xatol": 0.01}).x), axis=1)


def linear(features: np.ndarray, targets: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Ridge regression. Wide features are first projected on the span of a sample of the rows."""
    if features.shape[1] <= _LANDMARKS:
        return _ridge(features, lambda rows: rows, targets, fold)
    landmarks = features[_sample(len(targets), 2 * _LANDMARKS)]
    basis = landmarks.T @ _whitening(landmarks @ landmarks.T)
    return _ridge(features, lambda rows: rows @ basis, targets, fold)


def kernel(features: np.ndarray, targets: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Ridge regression with a Gaussian kernel, in Nyström's approximation."""
    landmarks = features[_sample(len(targets), _LANDMARKS)]
    norms = np.square(landmarks).sum(1)

    def distances(rows: np.ndarray) -> np.ndarray:
        return (np.square(rows).sum(1)[:, None] + norms - 2 * rows @ landmarks.T).clip(0)

    between = distances(landmarks)
    width = max(np.median(between), between.mean() / 2) or 1.0
    basis = _whitening(np.exp(-between / width))
    return _ridge(features, lambda rows: np.exp(-distances(rows) / width) @ basis, targets, fold)


def forest(features: np.ndarray, targets: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """A random forest whose trees each leave out whole folds, so that related rows are out of the bag together."""
    from sklearn.tree import DecisionTreeRegressor

    random, folds = np.random.default_rng(0), fold.max() + 1
    taken = max(1, folds * _FOLDS_A_TREE // FOLDS)
    total, trees = np.zeros((len(features), targets.shape[1])), np.zeros((len(features), 1))
    for seed in range(_TREES):
        unseen = np.ones(len(features), bool)
        unseen[: len(fold)] = random.permutation(folds)[fold] >= taken
        rows = random.permutation(np.flatnonzero(~unseen))[:_MOST_TRAINING_ROWS]
        share = 0.4 if features.shape[1] < 50 else 0.2
        tree = DecisionTreeRegressor(min_samples_leaf=3, max_features=share, random_state=seed)
        total[unseen] += (
            tree.fit(features[rows], targets[rows]).predict(features[unseen]).reshape(unseen.sum(), -1)
        )
        trees[unseen] += 1
    return total / trees


def _ridge(
    features: np.ndarray, expand: Callable[[np.ndarray], np.ndarray], targets: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """Each fold's model comes from the sums over all rows less that fold's. The folds choose one ridge together."""
    rows = _sample(len(targets), _MOST_TRAINING_ROWS)
    x, y = expand(features[rows]), targets[rows].astype(np.float32)
    centre = x.mean(0)
    x = x - centre
    gram, moments = (x.T @ x).astype(np.float64), x.T @ y
    ridges = _RIDGES * (gram.diagonal().mean() or 1)
    paths, errors = [], np.zeros(len(ridges))
    for each in range(fold.max() + 1):
        own = fold[rows] == each
        own_x, own_y, count = x[own], y[own], np.count_nonzero(~own)
        mean_x, mean_y = -own_x.sum(0) / count, y[~own].mean(0)
        spectrum, basis = np.linalg.eigh(gram - own_x.T @ own_x - count * np.outer(mean_x, mean_x))
        turned = basis.T @ (moments - own_x.T @ own_y - count * np.outer(mean_x, mean_y))
        slopes = basis @ (turned / (spectrum.clip(0) + ridges[:, None])[:, :, None])
        errors += np.square((own_x - mean_x) @ slopes + mean_y - own_y).sum((1, 2))
        paths.append((slopes, centre + mean_x, mean_y))
    scores = np.empty((len(features), y.shape[1]))
    everyone = np.concatenate([fold, np.zeros(len(features) - len(fold), int)])
    for each, (slopes, mean_x, mean_y) in enumerate(paths):
        own = np.flatnonzero(everyone == each)
        for part in np.array_split(own, 1 + len(own) // _MOST_TRAINING_ROWS):
            scores[part] = (expand(features[part]) - mean_x) @ slopes[errors.argmin()] + mean_y
    return scores


def _whitening(gram: np.ndarray) -> np.ndarray:
    spectrum, basis = np.linalg.eigh(gram.astype(np.float64))
    kept = spectrum > 1e-5 * gram.diagonal().mean()
    return (basis[:, kept] / np.sqrt(spectrum[kept])).astype(np.float32)


def _sample(rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:most]
