"""Rows' weights in training, in the choice of epoch, in calibration and in the scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

import losswright as lw
from losswright.options import CompareOptions, RunOptions
from losswright.studies.compare import plan_for
from losswright.tables import prepare
from losswright.training.fit import fit
from tests import made_up

SMALL = {"epochs": 25, "hidden": (8,), "learning_rates": (0.01,), "networks": 2}


def coin(count=1400, share=0.5):
    """Labels that the features say nothing about, so the best prediction is their weighted mean."""
    random = np.random.default_rng(0)
    return random.normal(size=(count, 1)), (random.random(count) < share).astype(int)


def test_a_regression_learns_the_weighted_mean():
    X, y = coin()
    weights = 1 + 3 * y
    predicted = lw.NeuralRegressor(**SMALL).fit(X, y, weights).predict(X)
    assert predicted.mean() == pytest.approx(np.average(y, weights=weights), abs=0.04)


@pytest.mark.parametrize("kind", [lw.NeuralClassifier, lw.NeuralOrdinal])
def test_probabilities_are_calibrated_to_the_weighted_rows(kind):
    X, y = coin()
    model = kind(class_weight={1: 4}, **SMALL).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(np.average(y, weights=1 + 3 * y), abs=0.03)


def test_the_epoch_is_chosen_by_the_weighted_hold_out():
    X, y = coin(300)
    weights = 1.0 + 9 * y
    dataset = prepare(X, target=y, task="regression", weight=weights)
    plan = plan_for(dataset, CompareOptions(**made_up.ALONE, losses=["mse"]))
    with plan.workers(RunOptions(jobs=1)) as workers:
        fits = fit(plan, workers)
    for one, (_, rows, _) in zip(fits.fitted["mse"], plan.splits.splits, strict=True):
        predicted = fits.ensemble("mse", [one]).predict(dataset.features[rows]).labels.values[0]
        expected = metrics.root_mean_squared_error(y[rows], predicted, sample_weight=weights[rows])
        assert one.curve[one.epoch - 1] == pytest.approx(expected, rel=1e-4)


def test_weights_count_only_in_proportion_and_zero_leaves_a_row_out():
    X, y = made_up.rows("regression")
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    quick, kept = SMALL | {"epochs": 3}, weights > 0
    with_zeros = lw.NeuralRegressor(**quick).fit(X, y, weights * 2.0**900)
    without = lw.NeuralRegressor(**quick).fit(X[kept], y[kept], weights[kept])
    np.testing.assert_array_equal(with_zeros.predict(X), without.predict(X))


def test_balanced_classes_are_not_corrected_twice_by_a_balanced_metric():
    random = np.random.default_rng(0)
    y = (random.random(1500) < 0.1).astype(int)
    X = random.normal(2 * y)[:, None]
    model = lw.NeuralClassifier(class_weight="balanced", metric="balanced-accuracy", **SMALL).fit(X, y)
    assert model.predict([[0.5], [1.5]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("given", "oracle"),
    [("balanced", "balanced"), ({"a": 3}, {"a": 3}), ("b = 2, a=0.5", {"a": 0.5, "b": 2})],
)
def test_class_weights_are_those_of_scikit_learn(given, oracle):
    X, y = made_up.rows("classification")
    expected = compute_sample_weight(oracle, y)
    np.testing.assert_allclose(prepare(X, target=y, class_weight=given).weights, expected / expected.mean())


def test_scores_references_and_the_test_table_are_weighted():
    random = np.random.default_rng(1)
    frame, test = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(y=y, w=random.exponential(size=len(y)) * np.where(y > 980, 5, 1))
        for X, y in (made_up.rows("regression", 150), made_up.rows("regression", seed=1))
    )
    options = made_up.QUICK | {"losses": ["mse"]}
    study = lw.compare(frame, target="y", weight="w", test=test, **options)
    assert "w" not in study.summary["features"]["numeric"]
    assert study.summary["results"][0]["test"] == pytest.approx(
        metrics.root_mean_squared_error(test.y, study.model.predict(test), sample_weight=test.w)
    )
    splits = plan_for(prepare(frame, target="y", weight="w"), CompareOptions(**options)).splits.splits
    X, y, w = frame.filter(like="x").to_numpy(), frame.y.to_numpy(), frame.w.to_numpy()
    scores = study.scores.set_index(["loss", "fold"])["score"]
    for fold, (train, _, rows) in enumerate(splits, 1):
        scaled = StandardScaler().fit(X[train]).transform(X)
        expected = {
            "mse": study.predictions["prediction"][rows],
            "dummy": np.full(len(rows), np.average(y[train], weights=w[train])),
            "linear": Ridge().fit(scaled[train], y[train], w[train] / w[train].mean()).predict(scaled[rows]),
        }
        for name, predicted in expected.items():
            score = metrics.root_mean_squared_error(y[rows], predicted, sample_weight=w[rows])
            assert scores[name, fold] == pytest.approx(score, rel=1e-4)


def test_boosted_trees_learn_from_the_weights():
    X, y = coin(300)
    study = lw.compare(X, y, class_weight={1: 9}, losses=["ce"], **made_up.QUICK)
    scores = {each["model"]: each["mean"] for each in study.summary["references"]}
    assert scores["boosted-trees"] == pytest.approx(np.average(y, weights=1 + 8 * y), abs=0.03)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (-1, "negative in 1 row, first in row 8"),
        (np.nan, "missing"),
        (None, "missing"),
        (np.inf, "infinite"),
        ("heavy", "heavy"),
    ],
)
def test_a_bad_weight_is_refused(weight, message):
    X, y = made_up.rows("classification")
    weights = [1] * 7 + [weight] + [2] * (len(y) - 8)
    with pytest.raises(lw.InputError, match=message):
        lw.NeuralClassifier().fit(X, y, sample_weight=weights)


@pytest.mark.parametrize("given", [{"a": -1}, {"a": np.nan}, {"A!": 2}, "even", "a=much", [1, 2, 3]])
def test_a_bad_class_weight_is_refused(given):
    with pytest.raises(lw.InputError, match="class_weight"):
        lw.NeuralClassifier(class_weight=given).fit(*made_up.rows("classification"))
