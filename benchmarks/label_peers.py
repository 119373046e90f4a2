"""cleanlab and crowd-kit, each run in several ways, so that a benchmark can take the best."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

PACKAGES = ("cleanlab", "crowd-kit")


def crowd_kit(votes, method="DawidSkene"):
    """Each item's label by one of crowd-kit's aggregators, with its defaults."""
    from crowdkit import aggregation

    with warnings.catch_warnings(action="ignore"):
        return getattr(aggregation, method)().fit_predict(
            votes.rename(columns={"item": "task", "source": "worker"})
        )


def probabilities(features, labels):
    """Out-of-fold probabilities by each kind of model. Cross-validation picks a kind's penalty."""
    x = pd.get_dummies(features, dtype=float)
    x = StandardScaler().fit_transform(x.fillna(x.mean())).astype(np.float32)
    kernel = Nystroem(gamma=0.5 / x.shape[1], n_components=min(len(x), 500), random_state=0).fit_transform(x)
    kinds = {
        "linear": [(x, LogisticRegression(C=c / x.shape[1])) for c in (0.1, 1, 10, 100)],
        "kernel": [(kernel, LogisticRegression(C=c)) for c in (1, 10, 100)],
    }
    if x.shape[1] <= 200:
        kinds["forest"] = [(x, RandomForestClassifier(min_samples_leaf=3, random_state=0))]
        kinds["boosting"] = [(x, HistGradientBoostingClassifier(early_stopping=True, random_state=0))]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return {
            kind: min(
                (
                    cross_val_predict(model, inputs, labels, cv=folds, method="predict_proba")
                    for inputs, model in tries
                ),
                key=lambda found: log_loss(labels, found),
            ).astype(float)
            for kind, tries in kinds.items()
        }


def cleanlab_issues(features, labels):
    """For each model and score: how much cleanlab doubts each label, its flags, and its count of wrong labels."""
    from cleanlab import count, filter, rank

    return [
        (
            -rank.get_label_quality_scores(labels, found, method=score),
            filter.find_label_issues(labels, found, n_jobs=1),
            count.num_label_issues(labels, found),
        )
        for found in probabilities(features, labels).values()
        for score in ("self_confidence", "normalized_margin")
    ]


def crowdlab(features, votes):
    """CROWDLAB's labels and annotator quality, for each model trained on the majority or on Dawid-Skene."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    codes, classes = pd.factorize(votes["label"], sort=True)
    votes = votes.assign(label=codes)
    wide = votes.pivot_table("label", "item", "source", "first")
    runs = []
    for method in ("MajorityVote", "DawidSkene"):
        for found in probabilities(features, crowd_kit(votes, method).sort_index().to_numpy(int)).values():
            with warnings.catch_warnings(action="ignore"):
                result = get_label_quality_multiannotator(wide, found, verbose=False)
            labels = classes[result["label_quality"]["consensus_label"].to_numpy(int)]
            runs.append((np.asarray(labels), result["annotator_stats"]["annotator_quality"]))
    return runs
