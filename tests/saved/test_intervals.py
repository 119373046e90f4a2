import numpy as np
import pandas as pd
import pytest
from sklearn.tree import ExtraTreeRegressor

import losswright as lw
from losswright.tables.targets import intervals as module
from losswright.tables.targets.intervals import Forest, fit_intervals, intervals
from tests import made_up

SMALL = {"epochs": 15, "hidden": (16,), "learning_rates": (0.01,)}


def noisy(count, seed):
    """The second column moves no mean, but makes the noise five times as great."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 3))
    return X, 3 * X[:, 0] + np.where(X[:, 1] > 0, 1, 0.2) * random.normal(size=count)


def covered(table, y):
    return ((table["low"] <= y) & (y <= table["high"])).to_numpy()


def fitted_to(errors, weights=None):
    count = len(errors)
    weights = np.ones(count) if weights is None else weights
    fitted = fit_intervals(np.zeros((count, 1)), np.arange(count), np.zeros(count), errors, weights, 0)
    return intervals(fitted, np.zeros((1, 1)), np.zeros(1))[0]


def test_nine_in_ten_are_covered_where_the_noise_is_small_and_where_it_is_great(tmp_path):
    model, (X, y) = lw.NeuralRegressor(**SMALL).fit(*noisy(1500, 0)), noisy(4000, 1)
    table, is_noisy = model.predict_table(X), X[:, 1] > 0
    hits, width = covered(table, y), table["high"] - table["low"]
    assert 0.88 < hits.mean() < 0.94 and min(hits[is_noisy].mean(), hits[~is_noisy].mean()) > 0.83
    assert width[is_noisy].mean() > 2 * width[~is_noisy].mean()
    assert covered(table, table["prediction"]).all()
    pd.testing.assert_frame_equal(model.predict_table(X[:1]), table[:1], rtol=1e-9)
    model.save(tmp_path / "m")
    pd.testing.assert_frame_equal(lw.load_model(tmp_path / "m").predict_table(X), table, check_exact=True)


def test_the_forest_predicts_as_scikit_learns_trees_do():
    X, y = noisy(500, 0)
    X, samples = X.astype(np.float32), [np.arange(400), np.arange(100, 130)]
    settings = {"max_depth": module._DEPTH, "min_samples_leaf": module._ROWS_A_LEAF}
    trees = [
        ExtraTreeRegressor(random_state=7 + n, **settings).fit(X[s], y[s]) for n, s in enumerate(samples)
    ]
    expected = np.column_stack([tree.predict(X) for tree in trees])
    np.testing.assert_array_equal(Forest.grown(X, y, samples, 7).predict(X), expected)


@pytest.mark.parametrize("count", [12, 50])
def test_few_rows_do_not_lower_the_coverage(count):
    random = np.random.default_rng(0)
    ends = np.array([fitted_to(random.uniform(-1, 1, count)) for _ in range(30)]).clip(-1, 1)
    assert 0.89 < (ends[:, 1] - ends[:, 0]).mean() / 2 < 0.98


def test_skewed_errors_give_a_lopsided_interval_and_weights_move_it():
    errors = np.random.default_rng(0).exponential(size=20_000) - 1
    np.testing.assert_allclose(fitted_to(errors), -np.log([0.95, 0.05]) - 1, rtol=0.05)
    tilted = fitted_to(errors, np.exp(-errors))  # an exponential of twice the rate
    np.testing.assert_allclose(tilted, -np.log([0.95, 0.05]) / 2 - 1, rtol=0.08)


def test_what_was_never_negative_does_not_reach_below_zero():
    X, y = noisy(400, 0)
    table = lw.NeuralRegressor(networks=2, **SMALL).fit(X, y.clip(0)).predict_table(X)
    assert (table["low"] >= table["prediction"].clip(upper=0)).all() and (table["low"] == 0).any()


def test_perfect_and_absurd_errors_leave_the_interval_finite():
    assert fitted_to(np.zeros(100)).tolist() == [0, 0]
    assert fitted_to(np.r_[np.linspace(-1, 1, 199), 1e30]) == pytest.approx([-0.9, 0.9], abs=0.25)


def test_under_time_the_errors_are_those_on_later_rows():
    """A random walk is easy to fill in and hard to continue."""
    random, day = np.random.default_rng(0), np.arange(400)
    frame = pd.DataFrame(
        {"day": day, "x": random.normal(size=400), "y": random.normal(size=400).cumsum() + day}
    )
    options = made_up.ALONE | {"epochs": 20, "losses": ["mse"]}
    study = lw.compare(frame, target="y", time="day", keep="day", **options)
    errors = study.predictions["label"] - study.predictions["prediction"]
    table = study.model.predict_table(frame[200:])
    assert (table["high"] - table["low"]).mean() > errors.abs().mean()
