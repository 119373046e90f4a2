"""What 200 verified labels bring, on news items that people labelled: better flags, a count, and a better model."""

import numpy as np
from sklearn.metrics import f1_score

import losswright
from benchmarks import labelled_sets as sets
from benchmarks.harness import publish
from benchmarks.quality import data_folder

SEEDS = range(2)


def rounds(news, seeds=SEEDS):
    x, given, truth = sets.as_vectors(news.features), news.votes["label"].to_numpy(), news.truth.to_numpy()
    test, test_truth = sets.as_vectors(news.test[0]), news.test[1].to_numpy()

    def row(title, model, found=None):
        cells = {"labels": title, "test accuracy": f"{100 * np.mean(model.predict(test) == test_truth):.1f}"}
        if found is None:
            return cells | dict.fromkeys(
                ["F1 of the flags", "wrong: counted", "best label", "its mean confidence"], ""
            )
        labels = found.tables["labels"]
        return cells | {
            "F1 of the flags": f"{f1_score(given != truth, labels['flagged']):.3f}",
            "wrong: counted": "{estimate} ({low} to {high})".format(**found.summary["wrong_labels"]),
            "best label": f"{100 * np.mean(labels['label'] == truth):.1f}",
            "its mean confidence": f"{100 * labels['confidence'].mean():.1f}",
        }

    yield row(f"as given: {np.sum(given != truth):,} wrong", losswright.NeuralClassifier().fit(x, given))
    for seed in seeds:
        found = losswright.audit(x, given, task="classification", jobs=1, seed=seed)
        yield row(f"audited, seed {seed}", found.model, found)
        review = found.tables["review"]
        review["verified"] = truth[review["item"] - 1]
        found = losswright.audit(x, given, task="classification", jobs=1, seed=seed, verified=review)
        yield row(f"review.csv verified, seed {seed}", found.model, found)
    yield row("all true", losswright.NeuralClassifier().fit(x, truth))


if __name__ == "__main__":
    publish("audit_review", list(rounds(sets.news(data_folder(__doc__)))), arguments="--data FOLDER")
