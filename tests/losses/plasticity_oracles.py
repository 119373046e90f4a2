"""Both rules of Loss Adapted Plasticity in plain Python, one source at a time."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np


def weight_of(depression):
    return 1 - math.tanh(depression) ** 2


@dataclass
class PublishedRule:
    history_length: int
    warmup_iters: int
    discrete_amount: float
    leniency: float = 1.0
    calls: int = 0
    history: dict = field(default_factory=lambda: defaultdict(list))
    counter: dict = field(default_factory=lambda: defaultdict(int))

    def step(self, losses, sources):
        """The rows' weights."""
        for source in set(sources):
            own = [loss for loss, other in zip(losses, sources, strict=True) if other == source]
            self.history[source] = [*self.history[source], np.mean(own)][-self.history_length :]
        full = {
            s: np.array(values) for s, values in self.history.items() if len(values) == self.history_length
        }
        before = {source: weight_of(self.discrete_amount * self.counter[source]) for source in full}
        for source in full.keys() & set(sources) if len(full) > 1 and self.calls >= self.warmup_iters else ():
            values = np.concatenate([full[other] for other in full if other != source])
            weights = np.repeat([before[other] for other in full if other != source], self.history_length)
            mean = np.average(values, weights=weights)
            deviation = np.average((values - mean) ** 2, weights=weights) ** 0.5
            if deviation > 1e-8:
                move = -1 if full[source].mean() < mean + self.leniency * deviation else 1
                self.counter[source] = max(0, self.counter[source] + move)
        self.calls += 1
        return [weight_of(self.discrete_amount * self.counter[source]) for source in sources]


@dataclass
class Row:
    """One label as the safe rule sees it. ``output`` is the logits, or a standardised prediction."""

    source: int
    stratum: int
    surprise: float
    output: np.ndarray | float
    residual: np.ndarray | None = None
    excess: float = 0
    call: int = 0
    visit: int = 0


@dataclass
class SafeRule:
    """Keeps every row, and weighs each by its age whenever it needs a mean."""

    history_length: int
    warmup_iters: int
    discrete_amount: float
    leniency: float = 0.5
    calls: int = 0
    rows: list = field(default_factory=list)
    visits: dict = field(default_factory=lambda: defaultdict(int))
    depression: dict = field(default_factory=lambda: defaultdict(float))

    def weight(self, source):
        return weight_of(self.depression[source])

    def step(self, rows):
        """The rows' weights."""
        decay, present = 1 - 1 / self.history_length, {row.source for row in rows}
        for source in present:
            self.visits[source] += 1
        for row in rows:
            row.surprise, row.call, row.visit = (
                np.clip(row.surprise, -10, 10),
                self.calls,
                self.visits[row.source],
            )
            peers = [old for old in self.rows if old.source != row.source and old.stratum == row.stratum]
            weights = [self.weight(old.source) * decay ** (self.calls - 1 - old.call) for old in peers]
            row.excess = row.surprise - np.average(
                [old.surprise for old in [*peers, row]], weights=[*weights, 1]
            )
        self.rows += rows

        judged = [source for source in present if self.visits[source] >= self.history_length]
        if self.calls >= self.warmup_iters and len(self.visits) > 1:
            for source, blamed in [(source, self.margin(source, decay) > 0) for source in judged]:
                moved = self.depression[source] + (1 if blamed else -1) * self.discrete_amount
                self.depression[source] = np.clip(moved, 0, 4.5)
        self.calls += 1
        return [self.weight(row.source) for row in rows]

    def margin(self, source, decay):
        fresh = np.array([decay ** (self.visits[row.source] - row.visit) for row in self.rows])
        own = fresh * [row.source == source for row in self.rows]
        peers = fresh * [self.weight(row.source) * (row.source != source) for row in self.rows]

        def mean(name, weights):
            return np.average([getattr(row, name) for row in self.rows], axis=0, weights=weights)

        def variance(name, weights):
            return np.average(
                [(getattr(row, name) - mean(name, weights)) ** 2 for row in self.rows], weights=weights
            )

        doubt = (variance("surprise", own) / own.sum()) ** 0.5
        shift = mean("output", own) - mean("output", peers)
        if self.rows[0].residual is None:
            explained = variance("output", peers)
            excuse = (shift / np.clip(explained, 0.01, 1)) ** 2 + abs(variance("output", own) - explained)
            return mean("excess", own) - self.leniency * max(explained / 2, 0.2) - excuse - doubt
        threshold = self.leniency * max(variance("surprise", peers) ** 0.5, 0.2)
        excuse = 2 * max(shift @ mean("residual", own), 0)
        return min(mean("excess", own) - threshold, mean("surprise", own)) - excuse - doubt


def class_rows(logits, labels, sources):
    rows = []
    for scores, label, source in zip(np.array(logits), labels, sources, strict=True):
        probabilities = np.exp(scores) / np.exp(scores).sum()
        surprise = -np.log(probabilities[label]) + probabilities @ np.log(probabilities)
        rows.append(Row(source, label, surprise, scores, probabilities - np.eye(len(scores))[label]))
    return rows


def value_rows(predictions, targets, sources):
    return [
        Row(source, 0, (prediction - target) ** 2 / 2, prediction)
        for prediction, target, source in zip(predictions, targets, sources, strict=True)
    ]
