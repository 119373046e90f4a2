"""``audit`` on real crowds: the best label, the sources' ranking and the calibration, beside crowd-kit and cleanlab."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks import label_peers as peers
from benchmarks import labelled_sets as sets
from benchmarks.harness import publish
from benchmarks.quality import data_folder

CROWDS = {"music": sets.music, "labelme": sets.labelme, "polarity": sets.polarity}
ENOUGH_LABELS = 20


def classes(name, labelled):
    """One row of results. CROWDLAB gets whichever of its runs scores best on the truth."""
    found, labels = sets.audited(labelled, is_vector=name in ("labelme", "polarity"))
    truth, votes = labelled.truth, labelled.votes
    row = {"set": sets.shown(name)}
    for title, method in {
        "majority": "MajorityVote",
        "Dawid-Skene": "DawidSkene",
        "one-coin Dawid-Skene": "OneCoinDawidSkene",
    }.items():
        row[title] = 100 * np.mean(peers.crowd_kit(votes, method)[truth.index] == truth)
    runs = [] if labelled.features is None else peers.crowdlab(labelled.features, votes)
    row["CROWDLAB"] = max((100 * np.mean(own == truth) for own, _ in runs), default=np.nan)
    right = labels["label"] == truth
    row |= {"audit": 100 * right.mean(), "its mean confidence": 100 * labels["confidence"].mean()}
    gaps = (labels["confidence"] - right).groupby(
        pd.qcut(labels["confidence"].rank(method="first"), 10), observed=True
    )
    row["calibration error"] = 100 * gaps.mean().abs().mean()
    count, wrong = found.summary["wrong_labels"], np.sum(labels["given"] != truth)
    is_whole = len(truth) == found.summary["labelled"]
    row["wrong: counted"] = (
        "{estimate} ({low} to {high})".format(**count) if is_whole else f"{labels['doubt'].sum():.0f}"
    )
    row["wrong: true"] = str(wrong)

    judged = votes[votes["item"].isin(truth.index)]
    own = (
        (judged["label"] == truth[judged["item"]].to_numpy()).groupby(judged["source"]).agg(["mean", "size"])
    )
    accuracy = own["mean"][own["size"] >= ENOUGH_LABELS]
    ours = (
        found.tables["sources"].set_index("source").loc[accuracy.index.astype(str)].set_axis(accuracy.index)
    )
    row["sources: rank correlation"] = f"{spearmanr(ours['accuracy'], accuracy).statistic:.2f}"
    theirs = [spearmanr(quality[accuracy.index], accuracy).statistic for _, quality in runs]
    row["CROWDLAB's"] = f"{max(theirs):.2f}" if runs else ""
    row["sources inside their interval"] = (
        f"{accuracy.between(ours['low'], ours['high']).sum()} of {len(accuracy)}"
    )
    return row


def with_mean(rows):
    table = pd.DataFrame(rows)
    table = pd.concat([table, pd.DataFrame([{"set": "mean", **table.mean(numeric_only=True)}])]).round(1)
    return table.astype(object).fillna("").to_dict("records")


def main():
    data = data_folder(__doc__)
    rows = with_mean([classes(name, load(data)) for name, load in CROWDS.items()])
    rows += with_mean([classes(name, sets.votes_alone(data, name)) for name in sets.VOTES])
    publish("audit_crowds", rows, peers.PACKAGES, "--data FOLDER")


if __name__ == "__main__":
    main()
