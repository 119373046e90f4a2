"""The pattern of mistakes, learnt from verified classes and applied to all other items.

People's mistakes are not random, so a model learns them, and neither votes nor features expose them. A multinomial
regression from both to the verified class does. It is shrunk towards the answer that the votes and features gave.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

FOLDS = 5
TRUST_SPREAD = 0.5  # prior standard deviation of the weight of a piece of evidence
SPREADS = (0.03, 0.1, 0.3)  # those tried for the weights from one class to another
MAX_ROWS = 5000


def learn_mistakes(
    evidence: np.ndarray, log_prior: np.ndarray, tally: np.ndarray, item: np.ndarray, answer: np.ndarray
) -> np.ndarray:
    """Each item's class probabilities, ``(classes, items)``. Those of the verified items are cross-validated."""
    votes = 3 * tally / np.maximum(tally.sum(0), 1)  # on the scale of log-probabilities
    evidence, log_prior = _centred(evidence), _centred(np.broadcast_to(log_prior, evidence.shape))
    terms = np.stack([evidence, log_prior, votes])
    inputs = np.concatenate([votes, log_prior / max(log_prior.std(), 1), np.full((1, tally.shape[1]), 2.0)])
    kept = np.random.default_rng(0).permutation(len(item))[:MAX_ROWS]
    item, answer, fold = item[kept], answer[kept], np.arange(len(kept)) % FOLDS

    def logits(point: np.ndarray, spread: float, rows: np.ndarray | slice) -> np.ndarray:
        trust, crossed = [1, 1, 0] + TRUST_SPREAD * point[:3], spread * point[3:].reshape(len(tally), -1)
        return np.tensordot(trust, terms[:, :, rows], 1) + crossed @ inputs[:, rows]

    def fit(train: np.ndarray, spread: float) -> np.ndarray:
        rows, truth = item[train], np.eye(len(tally))[answer[train]].T

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(logits(point, spread, rows), axis=0)
            slope = np.exp(logs) - truth
            slopes = (
                TRUST_SPREAD * np.tensordot(terms[:, :, rows], slope, 2),
                spread * slope @ inputs[:, rows].T,
            )
            return point @ point / 2 - (logs * truth).sum(), point + np.concatenate(slopes, axis=None)

        start = np.zeros(3 + len(tally) * len(inputs))
        return minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x

    def cross_validate(spread: float) -> np.ndarray:
        logs = np.empty((len(tally), len(item)))
        for each in range(FOLDS):
            held = fold == each
            logs[:, held] = log_softmax(logits(fit(~held, spread), spread, item[held]), axis=0)
        return logs

    tried = {spread: cross_validate(spread) for spread in SPREADS}
    best = max(SPREADS, key=lambda spread: tried[spread][answer, np.arange(len(item))].sum())
    posterior = softmax(logits(fit(fold >= 0, best), best, slice(None)), axis=0)
    posterior[:, item] = np.exp(tried[best])
    return posterior


def _centred(logs: np.ndarray) -> np.ndarray:
    return logs - logs.mean(0)
