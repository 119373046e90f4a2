"""The estimators on public tables, beside boosted trees and the best networks for tables."""

import argparse
import logging
import time
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import losswright
from benchmarks.harness import publish

DEVELOPED_ON = ["adult", "bike_sharing", "german_credit", "insurance", "phoneme"]
UNSEEN = [
    *("credit_default", "diamonds", "spambase", "telco_churn"),
    *("abalone", "california_housing", "concrete", "era", "esl", "fireman", "winequality-red"),
]
CLASSES = {"adult", "german_credit", "phoneme", "credit_default", "spambase", "telco_churn"}
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 4000, 10_000
# These two take minutes a table on the others.
ONLY_ON = {peer: ["concrete", "era", "esl", "winequality-red"] for peer in ("RealMLP", "TabM")}


def split(data, name, seed=0):
    """Training and test features, then labels. Text columns are categories, with one for missing values."""
    (path,) = [*data.glob(f"tables/{name}.csv*"), *data.glob(f"ordinal/{name}.csv*")]
    X = losswright.read_table(path)
    y = X.pop(X.columns[-1])
    y = pd.factorize(y, sort=True)[0] if name in CLASSES else y.to_numpy(float)
    for column in X:
        is_number = X[column].dtype.kind in "iuf"
        X[column] = (
            X[column].astype(float) if is_number else X[column].astype(str).fillna("?").astype("category")
        )
    rows = min(MOST_TRAINING_ROWS, 2 * len(y) // 3)
    return train_test_split(
        X, y, train_size=rows, test_size=min(MOST_TEST_ROWS, len(y) - rows), random_state=seed
    )


def ours(X, classes):
    if classes:
        return losswright.NeuralClassifier(metric="log-loss")
    return losswright.NeuralRegressor()


def catboost(X, classes):
    from catboost import CatBoostClassifier, CatBoostRegressor

    own = {"cat_features": list(X.select_dtypes("category")), "allow_writing_files": False}
    return (CatBoostClassifier if classes else CatBoostRegressor)(thread_count=1, verbose=0, **own)


def from_pytabkit(X, classes, kind, for_classes=None, **options):
    """pytabkit's tuned defaults, stopped early on the metric that is reported."""
    import pytabkit

    logging.disable(logging.INFO)
    if classes:
        options |= {"val_metric_name": "cross_entropy", **(for_classes or {})}
    kind = getattr(pytabkit, f"{kind}_{'Classifier' if classes else 'Regressor'}")
    return kind(device="cpu", n_threads=1, random_state=0, **options)


PEERS = {
    "CatBoost": catboost,
    "LightGBM": partial(from_pytabkit, kind="LGBM_TD", n_cv=5),
    "RealMLP": partial(from_pytabkit, kind="RealMLP_TD", for_classes={"use_ls": False}),
    "TabM": partial(from_pytabkit, kind="TabM_D", num_emb_type="pwl"),
}


def measure(make, name, parts):
    """The test error, and the processor seconds of the fit."""
    X, X_test, y, y_test = parts
    if getattr(make, "func", None) is from_pytabkit:  # its networks take no missing numbers
        X, X_test = (part.fillna(X.median(numeric_only=True)) for part in (X, X_test))
    model = make(X, name in CLASSES)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
        if name in CLASSES:
            return log_loss(y_test, model.predict_proba(X_test)), seconds
        return root_mean_squared_error(y_test, model.predict(X_test)), seconds


def measure_peer(peer, data, name, seed=0):
    if name not in ONLY_ON.get(peer, [name]):
        return np.nan, np.nan
    return measure(PEERS[peer], name, split(data, name, seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/reproductions.md")
    parser.add_argument("--cache", help="a folder that keeps the peers' results from run to run")
    arguments = parser.parse_args()
    of_peer, found = joblib.Memory(arguments.cache, verbose=0).cache(measure_peer), {}
    for name in DEVELOPED_ON + UNSEEN:
        parts = split(arguments.data, name)
        found[name] = {"tabular": measure(ours, name, parts)}
        peers = PEERS if name in UNSEEN else ["CatBoost"]
        found[name] |= {peer: of_peer(peer, arguments.data, name) for peer in peers}
    errors, seconds = (
        pd.DataFrame(
            {name: {model: pair[part] for model, pair in own.items()} for name, own in found.items()}
        ).T
        for part in (0, 1)
    )
    relative, slower = (np.log(table.div(table["CatBoost"], axis=0)) for table in (errors, seconds))
    with_tabm = relative["TabM"].dropna().index
    lines = dict(relative.iterrows()) | {
        "**developed on**": relative.loc[DEVELOPED_ON].mean(),
        "**unseen**": relative.loc[UNSEEN].mean(skipna=False),
        "**unseen, where TabM ran**": relative.loc[with_tabm].mean(),
        "**processor time, unseen**": slower.loc[UNSEEN].mean(skipna=False),
        "**processor time, where TabM ran**": slower.loc[with_tabm].mean(),
    }
    rows = [
        {"error over CatBoost's": name, **np.exp(row).map(lambda x: "" if np.isnan(x) else f"{x:.3f}")}
        | {"CatBoost's error": f"{errors['CatBoost'][name]:.4g}" if name in found else ""}
        | {
            "seconds, tabular and CatBoost": "{tabular:.1f}, {CatBoost:.1f}".format(**seconds.loc[name])
            if name in found
            else ""
        }
        for name, row in lines.items()
    ]
    publish("tables", rows, ["catboost", "lightgbm", "pytabkit"], arguments="--data FOLDER")


if __name__ == "__main__":
    main()
