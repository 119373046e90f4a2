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
    """One label as the safe rule sees it. ``predicted`` is a probability for each of 16 groups."""

    source: int
    stratum: int
    surprise: float
    loss: float
    predicted: np.ndarray
    chance: float | None = None
    visit: int = 0


@dataclass
class SafeRule:
    """Keeps every row, and weighs each by its age whenever it needs a mean."""

    history_length: int
    warmup_iters: int
    discrete_amount: float
    leniency: float = 0.5
    classes: int = 1
    calls: int = 0
    rows: list = field(default_factory=list)
    visits: dict = field(default_factory=lambda: defaultdict(int))
    direction: dict = field(default_factory=lambda: defaultdict(int))
    depression: dict = field(default_factory=lambda: defaultdict(float))

    def weight(self, source):
        return weight_of(self.depression[source])

    def step(self, rows):
        """The rows' weights."""
        present, labels = {row.source for row in rows}, [row.stratum for row in self.rows]
        for source in present:
            self.visits[source] += 1
        for row in rows:
            entropy, row.surprise = row.loss - row.surprise, np.clip(row.surprise, -10, 10)
            row.loss = np.clip(entropy + row.surprise, 0, 30)
            row.visit = self.visits[row.source]
            if row.chance is None:
                row.chance = -math.log((labels.count(row.stratum) + 1) / (len(labels) + 1))
        self.rows += rows

        due = self.calls >= self.warmup_iters and self.calls % max(self.history_length // 10, 1) == 0
        for source in self.visits if due and len(self.visits) > 1 else ():
            if self.visits[source] >= self.history_length:
                self.direction[source] = 1 if self.evidence(source)["suspicion"] > 0 else -1
        for source in present:
            moved = self.depression[source] + self.direction[source] * self.discrete_amount
            self.depression[source] = np.clip(moved, 0, 4.5)
        self.calls += 1
        return [self.weight(row.source) for row in rows]

    def evidence(self, source):
        decay = 1 - 1 / self.history_length
        fresh = np.array([decay ** (self.visits[row.source] - row.visit) for row in self.rows])
        own = fresh * [row.source == source for row in self.rows]
        peers = fresh * [self.weight(row.source) * (row.source != source) for row in self.rows]
        surprises, groups = np.array([(row.surprise, row.stratum % 16) for row in self.rows]).T

        def mean(name, weights):
            return np.average([getattr(row, name) for row in self.rows], axis=0, weights=weights)

        def excess_of(surprise, group):
            alike = peers * (groups == group)
            return surprise - np.average([*surprises, surprise], weights=[*alike, 1])

        surprise, chance = mean("surprise", own), mean("chance", own)
        excess = np.average(list(map(excess_of, surprises, groups)), weights=own)
        variances = [np.cov(surprises, aweights=weights, ddof=0) for weights in (own, peers)]
        error = (np.mean(variances) / own.sum()) ** 0.5
        threshold = self.leniency * (0.4 * max(0.85 * chance - mean("loss", own), 0) + 0.12 * min(chance, 1))
        overlap = np.sqrt(mean("predicted", own) * mean("predicted", peers)).sum()
        distance = max(2 - 2 * overlap - 1.5 / own.sum(), 0)
        excuse = 12 * distance + 2 * min(distance / 0.04, 1) * max(chance - mean("chance", peers), 0)
        entropies = [mean("loss", weights) - mean("surprise", weights) for weights in (own, peers)]
        if self.classes > 1:
            excuse += 0.5 * min(100 / self.classes, 1) * max(entropies[0] - entropies[1], 0)
        return {
            "suspicion": min(excess - threshold, surprise) - excuse - error,
            "surprise": surprise,
            "excess": excess,
            "threshold": threshold,
            "excuse": excuse,
            "standard_error": error,
        }


def class_rows(logits, labels, sources):
    rows = []
    for scores, label, source in zip(np.array(logits), labels, sources, strict=True):
        probabilities = np.exp(scores) / np.exp(scores).sum()
        loss, entropy = -np.log(probabilities[label]), -probabilities @ np.log(probabilities)
        predicted = np.array([probabilities[group::16].sum() for group in range(16)])
        rows.append(Row(source, label, loss - entropy, loss, predicted))
    return rows


def tag_rows(logits, targets, rates, sources):
    rows = []
    for scores, labels, source in zip(logits, targets, sources, strict=True):
        for tag, (logit, label, rate) in enumerate(zip(scores, map(int, labels), rates, strict=True)):
            (row,) = class_rows([[0, logit]], [label], [source])
            row.stratum, row.predicted = 2 * tag + label, np.roll(row.predicted, 2 * tag)
            row.chance = -math.log(rate if label else 1 - rate)
            rows.append(row)
    return rows


def value_rows(predictions, targets, sources):
    def bin_of(value):
        return np.digitize(value, [-1.5, -1, -0.5, 0, 0.5, 1, 1.5])

    return [
        Row(source, bin_of(y), (f - y) * (3 * f - y) / 4, (f - y) ** 2 / 2, np.eye(16)[bin_of(f)], chance=0.5)
        for f, y, source in zip(predictions, targets, sources, strict=True)
    ]
