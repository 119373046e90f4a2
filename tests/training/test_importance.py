import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

import losswright as lw
from losswright.saved.ensemble import Ensemble
from tests import made_up

SMALL = {"epochs": 15, "hidden": (16,), "learning_rates": (0.01,), "networks": 1}


@pytest.mark.parametrize(
    ("kind", "task", "metric", "scoring"),
    [
        (lw.NeuralRegressor, "regression", "rmse", "neg_root_mean_squared_error"),
        (lw.NeuralClassifier, "classification", "balanced-accuracy", "balanced_accuracy"),
    ],
)
def test_it_agrees_with_scikit_learn_on_weighted_rows(kind, task, metric, scoring):
    (X, y), (new, truth) = made_up.rows(task, 300), made_up.rows(task, 600, seed=1)
    model, weights = kind(metric=metric, **SMALL).fit(X, y), np.where(new[:, 2] > 0, 5.0, 1.0)
    expected = permutation_importance(
        model, new, truth, scoring=scoring, sample_weight=weights, n_repeats=10, random_state=0
    ).importances_mean
    found = model.importance(new, truth, weights).sort_values("column")
    np.testing.assert_allclose(found["importance"], expected, atol=0.07 * expected.max())


def test_a_study_names_the_original_columns_and_finds_a_category():
    frame = made_up.table("regression", 300)
    frame["label"] += 150 * (frame["colour"] == "red")
    summary = lw.compare(frame, target="label", losses=["mse"], **made_up.ALONE).summary
    found = pd.DataFrame(summary["importance"]).set_index("column")
    assert list(found.index[:3]) == ["colour", "height", "width"] and len(found) == 5
    assert (found["low"][:3] > 0).all() and found["importance"][3:].abs().max() < 2


def test_what_a_network_only_memorised_has_no_importance():
    random = np.random.default_rng(0)
    options = made_up.ALONE | {"hidden": (64,), "epochs": 30, "patience": 0, "losses": ["ce"]}
    study = lw.compare(random.normal(size=(150, 20)), random.integers(2, size=150), network="mlp", **options)
    found = pd.DataFrame(study.summary["importance"])
    assert abs(found["importance"].mean()) < 0.01 and (found["low"] > 0).sum() <= 3


def test_a_wide_and_long_table_takes_bounded_work_and_keeps_what_matters(monkeypatch):
    X = np.random.default_rng(0).normal(size=(5000, 450))
    y = X[:, 77] + 0.6 * X[:, 400]
    model = lw.NeuralRegressor(**SMALL | {"epochs": 3, "hidden": (4,)}).fit(X[:2000], y[:2000])
    rows, predict = [], Ensemble.predict
    monkeypatch.setattr(Ensemble, "predict", lambda self, x: rows.append(len(x)) or predict(self, x))
    found = model.importance(X[2000:], y[2000:])
    assert list(found["column"][:2]) == ["78", "401"]
    assert (len(found), found["importance"].count()) == (450, 100) and sum(rows) < 60_000
