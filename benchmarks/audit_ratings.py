"""``audit`` on a real crowd's ratings of film reviews, beside their mean. Neither peer aggregates numbers."""

import numpy as np

from benchmarks import labelled_sets as sets
from benchmarks.harness import publish
from benchmarks.quality import data_folder


def ratings(labelled):
    rows = []
    for title, features in {"votes alone": None, "with features": labelled.features}.items():
        own = sets.Labelled(labelled.votes, labelled.truth, features)
        found, labels = sets.audited(own, is_vector=features is not None, task="regression")
        mean, ours = (np.sqrt(np.mean((labels[name] - own.truth) ** 2)) for name in ("given", "label"))
        count = "{estimate} ({low} to {high})".format(**found.summary["wrong_labels"])
        rows.append(
            {
                "moviereviews": title,
                "RMSE of the mean rating": f"{mean:.4f}",
                "RMSE of audit": f"{ours:.4f}",
                "reduction": f"{1 - ours / mean:.1%}",
                "truth inside the 90% interval": f"{own.truth.between(labels['low'], labels['high']).mean():.1%}",
                "wrong: counted": count,
                "wrong: true": np.sum(abs(labels["given"] - own.truth) > found.summary["tolerance"]),
            }
        )
    return rows


if __name__ == "__main__":
    publish("audit_ratings", ratings(sets.moviereviews(data_folder(__doc__))), arguments="--data FOLDER")
