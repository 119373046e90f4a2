"""``audit`` with one label an item, beside cleanlab: errors planted in tables, and people's errors."""

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import label_peers as peers
from benchmarks import labelled_sets as sets
from benchmarks.harness import publish
from benchmarks.quality import data_folder


def errors(name, noise, labelled):
    """One row of results. In each column, cleanlab gets whichever of its runs does best on the truth."""
    options = {"task": "ordinal"} if name == "cement_strength" else {}
    found, labels = sets.audited(labelled, is_vector=name not in sets.TABLES, **options)
    given = labelled.votes["label"].to_numpy()
    wrong = given != labelled.truth.to_numpy()
    doubts, flags, counts = zip(*peers.cleanlab_issues(labelled.features, given), strict=True)

    def best(metric, tries):
        return f"{max(metric(wrong, each) for each in tries):.3f}" if wrong.any() else ""

    return {
        "set": sets.shown(name),
        "errors": noise,
        "wrong": wrong.sum(),
        "audit's count": "{estimate} ({low} to {high})".format(**found.summary["wrong_labels"]),
        "cleanlab's count": min(counts, key=lambda count: abs(count - wrong.sum())),
        "average precision": best(average_precision_score, [labels["doubt"]]),
        "cleanlab's": best(average_precision_score, doubts),
        "F1 of the flags": best(f1_score, [labels["flagged"]]),
        "cleanlab's F1": best(f1_score, flags),
        "false flags": np.sum(labels["flagged"] & ~wrong),
        "cleanlab's false flags": min(np.sum(each & ~wrong) for each in flags),
    }


def tables(data, names):
    for name in names:
        has_neighbours = sets.planted(data, name, "none").truth.nunique() > 2
        for noise in ["none", "random"] + ["next"] * has_neighbours:
            yield errors(name, noise, sets.planted(data, name, noise))


def people(name, labelled):
    yield errors(name, "people's", labelled)
    yield errors(name, "none", sets.alone(labelled.truth.to_numpy(), labelled.truth, labelled.features))


def main():
    data = data_folder(__doc__)
    rows = [
        *tables(data, sets.TABLES),
        *people("news", sets.news(data)),
        *people("cifar10n", sets.cifar10n(data)),
    ]
    publish("audit_errors", rows, peers.PACKAGES, "--data FOLDER")


if __name__ == "__main__":
    main()
