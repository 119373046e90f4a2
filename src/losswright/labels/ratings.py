"""Numbers from several sources an item: each source has a bias, a scale and a noise, found from their agreement."""

from dataclasses import dataclass

import numpy as np

from losswright.labels.votes import Votes

STEPS = 20
DEGREES = 8.0  # of Student's t for a source's noise, so that one slip of the hand does not move an item
NOISE_PRIOR = 5.0  # labels' worth of belief that a source is as noisy as the average
SCALE_SPREAD = 0.25  # prior standard deviation of a source's scale
CORRELATION = 0.25  # between two sources' errors, as for classes
TINY = 1e-8


@dataclass(frozen=True)
class Posterior:
    """Each item's number is normal with ``mean`` and ``variance``, unless its label is a gross error.

    That has the chance ``gross``, and leaves only what the features say: ``prior`` and ``prior_variance``.
    """

    mean: np.ndarray
    variance: np.ndarray
    prior: np.ndarray
    prior_variance: np.ndarray
    gross: np.ndarray
    bias: np.ndarray  # of each source
    noise: np.ndarray
    rate_range: tuple[float, float] = (1, 1)  # the multiples of the count of errors that also fit


def from_agreement(votes: Votes, predictions: np.ndarray) -> Posterior:
    """Expectation maximisation on standardised answers."""
    answer, item, source = votes.answer, votes.item, votes.source
    labelled, labels = votes.voters > 0, votes.by_source()
    design = np.column_stack([np.ones(votes.n_items), *predictions])
    mean = votes.by_item(answer.clip(-4, 4)) / np.maximum(votes.voters, 1)
    variance, trust = 0.1 / np.maximum(votes.voters, 1), np.ones(len(answer))
    noise, bias_variance = np.full(votes.n_sources, 0.3), 0.1
    for _ in range(STEPS):
        truth, unsure = mean[item], variance[item]
        # Each source's line, by ridge regression on the items' numbers, towards no bias and a scale of 1.
        count = votes.by_source(trust) + noise / bias_variance
        first, second = votes.by_source(trust * truth), votes.by_source(trust * (truth**2 + unsure))
        second += noise / SCALE_SPREAD**2
        total, product = votes.by_source(trust * answer), votes.by_source(trust * answer * truth)
        product += noise / SCALE_SPREAD**2
        determinant = count * second - first**2
        bias, scale = (
            (second * total - first * product) / determinant,
            (count * product - first * total) / determinant,
        )
        voice = labels / (labels + NOISE_PRIOR)
        squares = (answer - bias[source] - scale[source] * truth) ** 2 + scale[source] ** 2 * unsure
        bias_variance = np.average(bias**2 + noise / count, weights=voice) + TINY
        trust = (DEGREES + 1) / (DEGREES + squares / noise[source])
        spread = votes.by_source(trust * squares)
        noise = (spread + NOISE_PRIOR * np.median(spread[labels > 0] / labels[labels > 0])) / (
            labels + NOISE_PRIOR
        ) + TINY
        # Nothing else fixes the units. Careless sources drift towards the middle, so the precise ones set the scale.
        bias -= np.average(bias, weights=labels)
        scale /= np.average(scale, weights=labels * scale**2 / noise)

        prior = design @ np.linalg.lstsq(design[labelled], mean[labelled])[0]
        prior_variance = np.mean(((mean - prior) ** 2 + variance)[labelled]) + TINY
        pull = trust * (scale / noise)[source]
        precision = votes.by_item(pull * scale[source])
        variance = 1 / (precision + 1 / prior_variance)
        mean = (votes.by_item(pull * (answer - bias[source])) + prior / prior_variance) * variance
    variance = 1 / (precision * votes.discount(CORRELATION) + 1 / prior_variance)
    zeros, deviation = np.zeros(votes.n_items), np.sqrt(noise * DEGREES / (DEGREES - 2))
    return Posterior(mean, variance, prior, zeros + prior_variance, zeros, bias, deviation)
