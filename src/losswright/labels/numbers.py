"""The audit of numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr

from losswright.labels.findings import TAIL, Findings, expected_count
from losswright.labels.outliers import from_features
from losswright.labels.ratings import TINY, Posterior, from_agreement
from losswright.labels.verified import CORRECTIONS_ONLY, ENOUGH, Verified, are_corrections, count_from_sample
from losswright.labels.votes import Votes

TOLERANCE = 0.5  # a number is wrong if it is this many of the labels' standard deviations from the truth
REPEATED = 0.1  # the share of items with several sources from which their agreement can judge them


def audit_numbers(
    votes: Votes, predictions: Sequence[np.ndarray] = (), verified: Verified | None = None
) -> Findings:
    """Each item's number, from its votes and its features. The arguments are as in ``audit_classes``."""
    verified = verified or Verified.nothing()
    low, high = np.quantile(votes.answer, [0.25, 0.75])
    reach = 5 * (high - low) or np.inf
    clipped = votes.answer.clip(low - reach, high + reach)  # so that one typing error cannot set the units
    centre, unit = clipped.mean(), clipped.std() or 1.0
    given = votes.mean()
    standard = replace(votes, answer=(votes.answer - centre) / unit)
    standardised = (np.reshape(predictions, (-1, votes.n_items)) - centre) / unit
    known, stated = np.full(votes.n_items, np.nan), (given - centre) / unit
    known[verified.item] = (verified.answer - centre) / unit

    if np.mean(votes.voters[votes.voters > 0] > 1) >= REPEATED:
        estimate = from_agreement(standard, standardised)
    elif len(predictions):
        estimate = from_features(standard, standardised)
    else:
        estimate = _as_given(votes, (clipped - centre) / unit)
    doubt = _doubt(estimate, stated)

    checked = verified.only(~np.isnan(given[verified.item]))
    rows, sample = checked.item, checked.sample(doubt)
    wrong = np.abs(known - stated)[rows] > TOLERANCE
    corrections = are_corrections(known[rows] != stated[rows], doubt[rows]) and are_corrections(
        wrong, doubt[rows]
    )
    learn = len(rows) >= ENOUGH and not corrections
    if learn:
        estimate = _recalibrated(estimate, rows, known[rows])
        doubt = _rescaled(_doubt(estimate, stated), rows, wrong)
    prior_doubt = doubt[rows]
    doubt[rows] = wrong

    counted = learn and sample.sum() >= ENOUGH
    if counted:
        count = count_from_sample(doubt, rows, wrong[sample], prior_doubt[sample])
    else:
        # As for classes, the sources may share none of their errors, or twice as much.
        totals = [
            np.nansum(_doubt(replace(estimate, variance=estimate.variance * k), stated)) for k in (0.5, 1.5)
        ]
        totals += [np.nansum(doubt) * factor for factor in estimate.rate_range]
        count = expected_count(doubt, min(totals), max(totals))

    def restored(values: np.ndarray) -> np.ndarray:
        values = centre + unit * values
        # A label that stands is returned as it was written, not as rounding leaves it.
        values = np.where(np.abs(values - given) < 1e-3 * unit, given, values)
        values[verified.item] = verified.answer
        return values

    best = np.where(estimate.gross > 0.5, estimate.prior, estimate.mean)
    ends = np.minimum(_quantile(estimate, TAIL), best), np.maximum(_quantile(estimate, 1 - TAIL), best)
    precision = 1 / (estimate.noise**2 + 0.01)
    return Findings(
        given=given,
        label=restored(best),
        doubt=doubt,
        certainty={"low": restored(ends[0]), "high": restored(ends[1])},
        target=restored(estimate.mean + estimate.gross * (estimate.prior - estimate.mean)),
        wrong=count,
        lower_bound=not counted,
        sources={
            "bias": unit * estimate.bias,
            "noise": unit * estimate.noise,
            "weight": precision / precision.max(),
        },
        tolerance=TOLERANCE * unit,
        notes=(CORRECTIONS_ONLY,) if corrections else (),
    )


def _as_given(votes: Votes, answer: np.ndarray) -> Posterior:
    """With neither features nor agreement to go by, the labels stand."""
    mean, zeros = votes.by_item(answer) / np.maximum(votes.voters, 1), np.zeros(votes.n_items)
    none = np.zeros(votes.n_sources)
    return Posterior(mean, np.where(votes.voters > 0, TINY, 1), zeros, zeros + 1, zeros, none, none)


def _below(estimate: Posterior, value: np.ndarray) -> np.ndarray:
    """The chance that each item's number is below the value."""
    sound = ndtr((value - estimate.mean) / np.sqrt(estimate.variance))
    return sound + estimate.gross * (
        ndtr((value - estimate.prior) / np.sqrt(estimate.prior_variance)) - sound
    )


def _doubt(estimate: Posterior, given: np.ndarray) -> np.ndarray:
    return (_below(estimate, given - TOLERANCE) + (1 - _below(estimate, given + TOLERANCE))).clip(0, 1)


def _quantile(estimate: Posterior, share: float) -> np.ndarray:
    reach = 4 * np.sqrt(np.maximum(estimate.variance, estimate.prior_variance))
    low, high = (
        np.minimum(estimate.mean, estimate.prior) - reach,
        np.maximum(estimate.mean, estimate.prior) + reach,
    )
    for _ in range(30):
        middle = (low + high) / 2
        under = _below(estimate, middle) < share
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return high


def _recalibrated(estimate: Posterior, rows: np.ndarray, truth: np.ndarray) -> Posterior:
    """Corrected for the errors that all sources share, if a line through the verified rows shows any."""
    design = np.column_stack([np.ones_like(estimate.mean), estimate.mean, estimate.prior - estimate.mean])
    error, seen = truth - estimate.mean[rows], design[rows]
    solver = np.linalg.solve(seen.T @ seen + np.eye(3), seen.T)
    left_out = (error - seen @ solver @ error) / (1 - np.einsum("ij,ji->i", seen, solver))
    # Absolute errors, so that a few gross ones do not move every sound label.
    if np.abs(left_out).mean() < np.abs(error).mean():
        estimate, error = replace(estimate, mean=estimate.mean + design @ solver @ error), left_out
    spread = (np.quantile(np.abs(error), 0.8) / 1.2816) ** 2  # the normal's 80% of absolute values
    typical = estimate.variance[rows].mean()
    variance = (
        estimate.variance + spread - typical if spread > typical else estimate.variance * spread / typical
    )
    return replace(estimate, variance=variance + TINY)


def _rescaled(doubt: np.ndarray, rows: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Platt's scaling of the doubts, shrunk towards leaving them as they are."""
    odds = logit(doubt.clip(1e-4, 1 - 1e-4))

    def loss(point: np.ndarray) -> float:
        logits = point[0] + np.exp(point[1]) * odds[rows]
        return np.sum(np.logaddexp(0, logits) - wrong * logits) + point[0] ** 2 / 4 + point[1] ** 2 * 2

    shift, stretch = minimize(loss, [0.0, 0.0]).x
    return expit(shift + np.exp(stretch) * odds)
