"""Under default settings, the saved model knows every row and the verdict opens with any reason to doubt it."""

import numpy as np
import pandas as pd
import pytest

import losswright as lw
from tests import made_up

QUICK = {**made_up.ALONE, "epochs": 30, "losses": ["ce"], "network": "mlp"}
FOR_NUMBERS = {**QUICK, "losses": ["mse"]}


def test_a_model_that_was_scored_forwards_in_time_knows_the_newest_rows():
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=600)
    offer = (np.arange(600) >= 540) & (random.random(600) < 0.5)
    sales = 100 + 50 * offer + random.normal(size=600)
    table = pd.DataFrame({"day": days, "offer": offer * 1, "sales": sales}).sample(frac=1, random_state=0)
    study = lw.compare(table, target="sales", time="day", **FOR_NUMBERS)
    tomorrow = pd.DataFrame({"day": days[-1] + pd.Timedelta(days=1), "offer": [0, 1]})
    np.testing.assert_allclose(study.model.predict(tomorrow), [100, 150], atol=6)
    # The offer began in the last block, so no network that was scored can have known of it.
    assert study.tables["scores"]["score"].iloc[-1] > 15


def test_a_single_split_still_saves_a_model_of_every_row():
    X, y = made_up.rows("regression", 200)
    options = {**FOR_NUMBERS, "folds": 1}
    study = lw.compare(X, y, **options)
    only_in_test = study.tables["predictions"]["row"].to_numpy() - 1
    X[only_in_test, 3], y[only_in_test] = 9, 2000
    study = lw.compare(X, y, cv=[(np.setdiff1d(np.arange(200), only_in_test), only_in_test)], **FOR_NUMBERS)
    assert study.summary["results"][0]["mean"] > 500
    assert np.median(study.model.predict(X[only_in_test])) > 1500


def test_a_sound_table_raises_no_doubt_and_references_are_paired_and_tested():
    table, new = made_up.table(count=300), made_up.table(count=300, seed=1)
    study = lw.compare(table, target="label", test=new, **QUICK | {"references": True})
    summary, scores = (
        study.summary,
        study.tables["scores"].pivot(index="fold", columns="loss", values="score"),
    )
    assert summary["doubts"] == []
    assert [row["model"] for row in summary["references"]] == ["dummy", "linear", "boosted-trees"]
    for row in summary["references"]:
        assert row["diff"] == pytest.approx((scores[row["model"]] - scores["ce"]).mean())
        assert row["diff_low"] <= row["diff"] <= row["diff_high"]
    dummy, linear, _ = summary["references"]
    assert dummy["test"] == pytest.approx((new["label"] == table["label"].mode()[0]).mean())
    assert linear["test"] > 0.75


def test_a_model_that_is_right_on_every_row_of_a_few_folds_is_better_than_a_constant():
    X = (
        np.repeat([[-3.0, 3], [-3, -3], [3, 3], [3, -3]], 30, axis=0)
        + made_up.rows("regression")[0][:, :2] / 4
    )
    summary = lw.compare(X, (X[:, 0] * X[:, 1] > 0) * 1, **QUICK).summary
    assert summary["results"][0]["mean"] == 1 and summary["doubts"] == []


def snapshots():
    once = made_up.table(count=60).assign(label=np.random.default_rng(0).choice([*"ab"], 60))
    return pd.concat([once.assign(month=month) for month in pd.date_range("2024", periods=5, freq="MS")])


def other_rule():
    table = made_up.table(count=300, seed=1)
    return table.assign(label=table["label"].map({"a": "c", "b": "b", "c": "a"}))


TABLE = made_up.table(count=300)
DOUBTFUL = {
    "of the test rows repeat training rows": lambda: (snapshots(), {"time": "month"}),
    "of the rows of --test repeat training rows": lambda: (TABLE, {"test": TABLE[:100]}),
    "'outcome' gives the target away": lambda: (TABLE.assign(outcome=TABLE["label"] + "!"), {}),
    "not clearly better than a constant": lambda: (TABLE.assign(label=TABLE["label"].to_numpy()[::-1]), {}),
    "on the rows of --test, far from": lambda: (TABLE, {"test": other_rule()}),
}


@pytest.mark.parametrize("doubt", DOUBTFUL)
def test_the_verdict_opens_with_a_reason_to_doubt_it(doubt):
    table, options = DOUBTFUL[doubt]()
    summary = lw.compare(table, target="label", **QUICK, **options).summary
    assert doubt in summary["doubts"][0] and summary["verdict"].startswith(summary["doubts"][0])


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_levels_in_reversed_order_are_predicted_as_well_as_in_rising_order(metric):
    X, y = made_up.rows("ordinal", 300)
    study = lw.compare(X, y, order=[6, 5, 3, 2], metric=metric, **QUICK)
    assert study.summary["results"][0]["mean"] < 0.8
    assert np.abs(study.model.predict(X) - y).mean() < 0.5


def test_correlate_saves_linear_cca_where_that_wins(tmp_path):
    random = np.random.default_rng(0)
    first = random.normal(size=(200, 3))
    second = first @ random.normal(size=(3, 3)) + 0.01 * random.normal(size=(200, 3))
    study = lw.correlate(first, second, folds=3, epochs=3, learning_rates=[0.01], jobs=1, out=tmp_path)
    assert study.summary["recommended"] == "linear-cca"
    model = lw.load_model(tmp_path)
    assert model.score([first, second]) > 2.99
    ends = [model.transform([rows, None])[0] for rows in (first[:5], first[5:10])]
    np.testing.assert_allclose(
        model.transform([(first[:5] + first[5:10]) / 2, None])[0], sum(ends) / 2, atol=1e-5
    )
