"""Numbers with one source an item: only the features can expose an error.

A label is the truth, which scatters about the models' prediction, or else a gross error, which is unrelated to the
item. So that a hard item is not taken for a wrong one, the scatter has heavy tails, may grow with the prediction, and
may leap towards the labels' long tail, as costs do. Gross errors differ from such leaps by going both ways.
"""

import numpy as np
from scipy import stats
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.special import expit

from losswright.labels.findings import Z
from losswright.labels.noise import MAX_ITEMS, RATE_PRIOR
from losswright.labels.ratings import TINY, Posterior
from losswright.labels.votes import Votes

DEGREES = 4.0
SPREAD_PRIOR = 10.0  # labels' worth of belief that a source scatters like the average


def from_features(votes: Votes, predictions: np.ndarray) -> Posterior:
    """``predictions`` is ``(models, items)``, standardised like the answers."""
    answer, source, labels = votes.answer, votes.source, votes.by_source()
    centre = predictions.mean(0)
    place = stats.rankdata(centre) / len(centre) - 0.5
    stray, skew = _density(answer), np.mean(answer.clip(-3, 3) ** 3)
    side = np.sign(skew) * (abs(skew) > 0.4)

    def predict(point: np.ndarray, items: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        return point[3] + point[5:] @ predictions[:, items], np.exp(point[1] + point[2] * place[items])

    def densities(
        point: np.ndarray, rows: np.ndarray | slice, shift: np.ndarray, widen: np.ndarray
    ) -> np.ndarray:
        mean, scale = predict(point, votes.item[rows])
        sound = stats.t.pdf(answer[rows], DEGREES, mean + shift[source[rows]], scale * widen[source[rows]])
        sound += (
            abs(side)
            * expit(point[4])
            * (stats.halfnorm.pdf(side * (answer[rows] - mean), scale=1.5) - sound)
        )
        return np.array([expit(point[0]) * stray[rows], expit(-point[0]) * sound])

    sample = np.random.default_rng(0).permutation(len(answer))[:MAX_ITEMS]
    bias, widen = np.zeros(votes.n_sources), np.ones(votes.n_sources)

    def loss(point: np.ndarray) -> float:
        likelihood = np.log(densities(point, sample, bias, widen).sum(0) + 1e-300).sum()
        return (point[2] ** 2 / 2 - likelihood - RATE_PRIOR @ np.log(expit([point[0], -point[0]]))) / len(
            sample
        )

    typical = np.median(np.abs(answer - centre[votes.item])) + 1e-3
    point = np.array([-3, np.log(typical), 0, 0, -3, *np.full(len(predictions), 1 / len(predictions))])
    bounds = [(-12, 0), (-7, 3), (-5, 5), (None, None), (-12, 0), *[(0, None)] * len(predictions)]
    for _ in range(3 if votes.n_sources > 1 else 1):
        point = minimize(loss, point, bounds=bounds, options={"ftol": 1e-7}).x
        prior, scale = predict(point, slice(None))
        both = densities(point, slice(None), bias, widen)
        gross = both[0] / both.sum(0)
        residual, unit = answer - prior[votes.item], scale[votes.item]
        squares = ((residual - bias[source]) / unit) ** 2
        trust = (1 - gross) * (DEGREES + 1) / (DEGREES + squares / widen[source] ** 2)
        if votes.n_sources > 1:
            bias = _shrunk(votes, residual, trust / (unit * widen[source]) ** 2)
            squares = ((residual - bias[source]) / unit) ** 2
            widen = np.sqrt(
                (votes.by_source(trust * squares) + SPREAD_PRIOR)
                / (votes.by_source(1 - gross) + SPREAD_PRIOR)
            )

    # What the steadier sources scatter by is put down to the features, and only a clear excess to the source.
    base = np.quantile(widen, 0.25, weights=labels, method="inverted_cdf")
    excess = np.maximum(widen**2 / (1 + 4 / np.sqrt(labels + SPREAD_PRIOR)) - base**2, 0) * (
        votes.n_sources > 1
    )
    to_variance = DEGREES / (DEGREES - 2)
    prior_variance, noise = to_variance * (scale * base) ** 2, to_variance * excess[source] * unit**2 + TINY
    variance = 1 / (votes.by_item(1 / noise) + 1 / prior_variance)
    mean = (votes.by_item((answer - bias[source]) / noise) + prior / prior_variance) * variance
    all_gross = np.exp(votes.by_item(np.log(gross + 1e-300))) * (votes.voters > 0)
    slips = noise + gross * residual**2
    # The information in the mixture's share, from the squares of its scores.
    share = expit(point[0])
    error = Z * share * (1 - share) / np.sqrt(np.square(gross - share).sum() + TINY) / share
    rate_range = max(1 - error, 0), 1 + min(error, 10)
    deviation = np.sqrt(votes.by_source(slips) / np.maximum(labels, 1))
    return Posterior(mean, variance, prior, prior_variance, all_gross, bias, deviation, rate_range)


def _shrunk(votes: Votes, residual: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each source's mean residual beside the median source's, shrunk by how much of their spread is chance."""
    total = votes.by_source(precision) + TINY
    means = votes.by_source(precision * residual) / total
    means -= np.quantile(means, 0.5, weights=total, method="inverted_cdf")
    spread = max(np.average(means**2 - 1 / total, weights=total), 0)
    return means * spread / (spread + 1 / total)


def _density(answer: np.ndarray) -> np.ndarray:
    """Of a gross error at each answer: mostly some other item's label, and sometimes anything at all."""
    counts, edges = np.histogram(answer, bins=200, range=(-5, 5))
    smooth = gaussian_filter1d(counts / len(answer) / (edges[1] - edges[0]), 4)
    return 0.9 * np.interp(answer, (edges[1:] + edges[:-1]) / 2, smooth, 0, 0) + 0.1 * stats.cauchy.pdf(
        answer, scale=2
    )
