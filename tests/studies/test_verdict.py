"""The verdict names no winner that is not there, and finds one that is."""

import numpy as np
import pytest
from scipy import stats

import losswright as lw
from losswright.metrics import METRICS
from losswright.recipes import CrossEntropy
from losswright.studies.statistics import PairedScores, corrected_t, holm
from losswright.studies.verdict import decide
from tests import made_up

ACCURACY = METRICS["accuracy"]


def test_the_corrected_t_test_is_nadeau_and_bengios():
    values = np.random.default_rng(0).normal(0.01, 0.03, size=15)
    error = np.sqrt(values.var(ddof=1) * (1 / 15 + 1 / 4))
    estimate = corrected_t(values, 1 / 4)
    assert estimate.p == pytest.approx(stats.t.sf(values.mean() / error, 14))
    assert (estimate.low, estimate.high) == pytest.approx(stats.t.interval(0.95, 14, values.mean(), error))


def test_equal_differences_on_a_few_splits_are_no_proof():
    assert corrected_t(np.array([0.02, 0.02]), 1).p == 0.25
    assert corrected_t(np.zeros(30), 1 / 9).p == 1


def test_holm():
    assert holm([0.04, 0.001, 0.5, 0.02]) == pytest.approx([0.08, 0.004, 0.5, 0.06])


def nearest_mean_scores(seed, signal, features_of):
    """Learners that differ only in which features they see, cross-validated on one new table."""
    random = np.random.default_rng(seed)
    y = np.arange(200) % 2
    X = random.normal(size=(200, 40)) + signal * (y[:, None] - 0.5)
    scores = {name: [] for name in features_of}
    for test in (part for _ in range(3) for part in np.array_split(random.permutation(200), 10)):
        train = np.setdiff1d(np.arange(200), test)
        low, high = (X[train][y[train] == label].mean(0) for label in (0, 1))
        votes = (X[test] - (low + high) / 2) * (high - low)
        for name, columns in features_of.items():
            scores[name].append(np.mean((votes[:, columns].sum(1) > 0) == y[test]))
    return PairedScores({name: np.array(values) for name, values in scores.items()}, 1 / 9, 1)


@pytest.mark.parametrize("signal", [0.5, 0], ids=["real signal", "shuffled labels"])
def test_between_equal_learners_a_winner_is_seldom_named(signal):
    learners = {f"learner{n}": slice(5 * n, 5 * n + 5) for n in range(8)}
    studies = [nearest_mean_scores(seed, signal, learners) for seed in range(1000)]
    assert (
        np.mean([decide(each, list(learners), [], ACCURACY).recommended != "learner0" for each in studies])
        <= 0.07
    )


def test_a_planted_gain_is_found():
    learners = {"base": slice(2), "same": slice(2, 4), "better": slice(4, 40)}
    verdicts = [
        decide(nearest_mean_scores(seed, 0.5, learners), list(learners), [], ACCURACY) for seed in range(20)
    ]
    assert all(
        verdict.recommended == "better" and "Train with better" in verdict.text for verdict in verdicts
    )


def test_lower_is_better_for_errors_and_a_reference_that_wins_opens_the_verdict():
    noise = np.random.default_rng(0).normal(0, 0.01, size=(3, 10))
    evidence = PairedScores({"mse": 2 + noise[0], "huber": 1.5 + noise[1], "linear": 1 + noise[2]}, 1 / 9, -1)
    verdict = decide(evidence, ["mse", "huber"], ["linear"], METRICS["rmse"])
    assert verdict.recommended == "huber" and verdict.text.startswith(
        "Every network here is clearly beaten by a linear"
    )
    assert verdict.results[0]["diff_low"] < verdict.results[0]["diff"] < verdict.results[0]["diff_high"] < 0


@pytest.mark.parametrize("folds", [5, 1], ids=["t-test", "bootstrap"])
def test_a_study_finds_that_huber_resists_planted_outliers(folds):
    X, y = made_up.rows("regression", 600, noise=0.1)
    wild = np.arange(600) % 5 == 0
    settings = made_up.ALONE | {"folds": folds, "metric": "mae"}
    study = lw.compare(X, y + 400 * wild, losses=["huber"], **settings)
    assert study.summary["recommended"] == study.model.loss == "huber"


def test_a_study_of_shuffled_labels_says_that_nothing_was_learned():
    X, y = made_up.rows("classification")
    twin = CrossEntropy(name="twin")
    summary = lw.compare(
        X, np.random.default_rng(0).permutation(y), losses=[twin, "cb1"], **made_up.QUICK
    ).summary
    assert summary["recommended"] == "ce"
    assert "could miss a gain" in summary["verdict"] and "constant guess" in summary["verdict"]
    assert next(result["diff"] for result in summary["results"] if result["loss"] == "twin") == 0
