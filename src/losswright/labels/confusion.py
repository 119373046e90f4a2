"""A confusion matrix for each source, by expectation maximisation (Dawid and Skene, 1979).

Two things make it safe for sources with few labels. A source's matrix is shrunk towards that of all sources, made
sharper or flatter to match the source's own accuracy. And a vote is judged by a matrix estimated without its item,
so that it cannot vouch for itself.

Classes are on axis 0 throughout: sums over a few classes are then sums of long rows.
"""

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, softmax

from losswright.labels.findings import TAIL
from losswright.labels.votes import Votes

ROW_PRIOR = 4.0  # labels' worth of belief that a row of a source's matrix is like everyone's
ACCURACY_PRIOR = 4.0  # labels' worth of belief that a source is as accurate as the average
MAX_STEPS = 15
TOLERANCE = 1e-3  # of the mean change in an item's probabilities
LEFT_OUT_STEPS = 2


def error_pattern(n_classes: int, ordered: bool) -> np.ndarray:
    """Where errors go before any data is seen, ``(true, answer)``: anywhere, or mostly to nearby levels."""
    distance = np.abs(np.subtract.outer(np.arange(n_classes), np.arange(n_classes)))
    pattern = np.where(distance == 0, 0, distance.clip(1) ** (-2.0 if ordered else 0.0))
    return pattern / pattern.sum(1, keepdims=True)


class Confusions:
    """The sources' matrices, held as counts for the (source, answer) pairs that occur.

    Args:
        shared: the matrix of all sources, ``(true, answer)``, if it is known. Otherwise it is learnt too.
    """

    def __init__(self, votes: Votes, n_classes: int, ordered: bool, shared: np.ndarray | None) -> None:
        self.votes, self.shared = votes, shared
        cell = votes.source * n_classes + votes.answer
        used = np.bincount(cell) > 0
        self.pair = (np.cumsum(used) - 1)[cell]
        self.source, self.answer = np.divmod(np.flatnonzero(used), n_classes)
        starts = np.concatenate([[0], np.bincount(votes.item, minlength=votes.n_items).cumsum()])
        self.cast = sparse.csr_array((votes.weight, self.pair, starts), (votes.n_items, len(self.source)))
        self.labels = votes.by_source()
        self.smoothing = np.eye(n_classes) + error_pattern(n_classes, ordered)

    def fit(
        self, posterior: np.ndarray, log_prior: np.ndarray | None, known: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of each item's votes under each class, and the log-prior, from a first guess.

        Args:
            log_prior: of each item's class, from its features. Otherwise the classes' shares are learnt.
            known: each item's verified class, or -1.
        """
        rows, labelled = np.flatnonzero(known >= 0), np.minimum(self.votes.voters, 1)
        # Leaving items out costs ten times as much a step, so it only finishes the work.
        plain, left_out = MAX_STEPS, LEFT_OUT_STEPS
        while left_out:
            posterior[:, rows] = np.arange(len(posterior))[:, None] == known[rows]
            evidence = self.log_likelihood(posterior, leave_out=not plain)
            sizes = posterior @ labelled + 1
            prior = np.log(sizes / sizes.sum())[:, None] if log_prior is None else log_prior
            before, posterior = posterior, softmax(evidence + prior, axis=0)
            if plain:
                plain = 0 if np.abs(posterior - before).sum() < TOLERANCE * len(known) else plain - 1
            else:
                left_out -= 1
        return evidence, prior

    def log_likelihood(self, posterior: np.ndarray, leave_out: bool) -> np.ndarray:
        votes, n_classes = self.votes, len(posterior)
        counts = np.array([self.cast.T @ row for row in posterior])
        shared = self.shared
        if shared is None:
            shared = np.array([np.bincount(self.answer, row, n_classes) for row in counts]) + self.smoothing
            shared /= shared.sum(1, keepdims=True)
        right = np.bincount(self.source, counts[self.answer, np.arange(len(self.answer))], votes.n_sources)
        mean = (right.sum() + 1) / (self.labels.sum() + 2)

        # The same formula serves each pair once, or each vote with its own item taken off the counts.
        pair = self.pair if leave_out else slice(None)
        source, answer = self.source[pair], self.answer[pair]
        right, labels = right[source], self.labels[source]
        if leave_out:
            right, labels = right - votes.weight * posterior[answer, votes.item], labels - votes.weight
        accuracy = (right + ACCURACY_PRIOR * mean) / (labels + ACCURACY_PRIOR)
        skill = accuracy / (1 - accuracy) * (1 - mean) / mean - 1  # its odds ratio to the average, less 1

        evidence = np.empty_like(posterior)
        for true, row in enumerate(counts):
            seen, total = row[pair], np.bincount(self.source, row)[source]
            if leave_out:
                own = votes.weight * posterior[true][votes.item]
                seen, total = np.maximum(seen - own, 0), total - own
            expected = (
                shared[true][answer] * (1 + skill * (answer == true)) / (1 + skill * shared[true, true])
            )
            logs = np.log((seen + ROW_PRIOR * expected) / (total + ROW_PRIOR))
            evidence[true] = votes.by_item(logs) if leave_out else self.cast @ logs
        return evidence


def source_accuracy(votes: Votes, posterior: np.ndarray) -> dict[str, np.ndarray]:
    """Each source's accuracy with its interval, and its weight: what its vote is worth beside the best source's."""
    right, labels = posterior[votes.answer, votes.item], votes.by_source()
    mean = (votes.weight @ right + 1) / (labels.sum() + 2)
    accuracy = (votes.by_source(right) + ACCURACY_PRIOR * mean) / (labels + ACCURACY_PRIOR)
    # A label whose item's class is uncertain tells less than a whole trial does (Louis, 1982).
    missing = votes.by_source(right * (1 - right)) / (accuracy * (1 - accuracy))
    trials = np.maximum(labels - missing, 0) + ACCURACY_PRIOR
    low, high = betaincinv(trials * accuracy + 0.5, trials * (1 - accuracy) + 0.5, [[TAIL], [1 - TAIL]])
    log_odds = np.log(accuracy / (1 - accuracy) * (len(posterior) - 1)).clip(1e-9)
    return {
        "accuracy": accuracy,
        "low": np.minimum(low, accuracy),
        "high": np.maximum(high, accuracy),
        "weight": log_odds / log_odds.max(),
    }
