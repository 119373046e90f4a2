"""How often whole studies name a winner that is not there, and how often they find one that is."""

from dataclasses import replace

import numpy as np
from sklearn.datasets import make_classification

import losswright
from benchmarks.harness import publish
from losswright.recipes import CrossEntropy

STUDIES = 100
SETTINGS = {"hidden": (16,), "epochs": 10, "learning_rates": [0.01], "references": False, "jobs": 1}


class Twin(CrossEntropy):
    """As good as cross-entropy and no better: it only starts from other output weights."""

    shift = 1

    def width(self, problem):
        return len(problem.levels) + self.shift

    def loss(self, batch, state):
        return super().loss(replace(batch, outputs=self.logits(batch.outputs, state)), state)

    def logits(self, outputs, state):
        return outputs[:, self.shift :]


def equal_learners(X, y, random):
    return losswright.compare(X, y, losses=[Twin(name=f"ce{n}", shift=n) for n in (1, 2, 3)], **SETTINGS)


def shuffled_labels(X, y, random):
    return losswright.compare(X, random.permutation(y), **SETTINGS)


def planted_gain(X, y, random):
    """A fifth of the targets are far too high, which Huber's loss resists."""
    wild = 8 * (random.random(len(X)) < 0.2)
    return losswright.compare(X, X[:, 0] + wild, losses=["huber"], metric="mae", **SETTINGS)


def main():
    rows = []
    for study in equal_learners, shuffled_labels, planted_gain:
        named = 0
        for seed in range(STUDIES):
            X, y = make_classification(200, 8, n_informative=4, flip_y=0.1, random_state=seed)
            summary = study(X, y, np.random.default_rng(seed)).summary
            named += summary["recommended"] != summary["baseline"]
        rows.append(
            {
                "200 rows, default splits": study.__name__.replace("_", " "),
                "winner named": f"{named} of {STUDIES}",
            }
        )
    publish("verdicts", rows)


if __name__ == "__main__":
    main()
