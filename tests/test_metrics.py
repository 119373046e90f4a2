from itertools import combinations

import numpy as np
import pytest
import torch
from sklearn import metrics as oracle

from losswright.errors import InputError
from losswright.metrics import (
    METRICS,
    Labels,
    Scored,
    classifier_output_difference,
    prediction_gap,
    retrieval_recall,
    total_correlation,
)
from losswright.tables.targets import Classes, Levels, Number

ORACLES = {
    "accuracy": lambda y, guess, p: oracle.accuracy_score(y, guess),
    "balanced-accuracy": lambda y, guess, p: oracle.recall_score(
        y, guess, labels=np.unique(y), average="macro"
    ),
    "macro-f1": lambda y, guess, p: oracle.f1_score(y, guess, average="macro"),
    "roc-auc": lambda y, guess, p: np.mean([oracle.roc_auc_score(y == k, p[:, k]) for k in np.unique(y)]),
    "log-loss": lambda y, guess, p: oracle.log_loss(y, p, labels=range(4)),
    "quadratic-kappa": lambda y, guess, p: oracle.cohen_kappa_score(
        y, guess, labels=range(4), weights="quadratic"
    ),
    "mae": lambda y, guess, p: oracle.mean_absolute_error(y, guess),
    "rmse": lambda y, guess, p: oracle.root_mean_squared_error(y, guess),
    "r2": lambda y, guess, p: oracle.r2_score(y, guess),
}


@pytest.mark.parametrize("name", sorted({*Classes.metric_names, *Levels.metric_names}))
def test_a_stacks_scores_are_scikit_learns_with_ties_weights_and_absent_classes(name):
    random = np.random.default_rng(0)
    y = np.stack([random.integers(classes, size=40) for classes in (2, 3, 4, 4)])
    counts = random.integers(1, 4, size=(4, 4, 40))
    probabilities, weights = counts / counts.sum(1, keepdims=True), random.integers(3, size=(4, 40))
    guess = probabilities.argmax(1)
    labels = (Labels(torch.tensor(part), torch.tensor(part).double()) for part in (y, guess))
    scores = METRICS[name].score(Scored(*labels, torch.tensor(probabilities), torch.tensor(weights).double()))
    for n, score in enumerate(scores):
        rows = np.repeat(np.arange(40), weights[n])
        assert score == pytest.approx(ORACLES[name](y[n, rows], guess[n, rows], probabilities[n].T[rows]))


def test_rows_of_one_class_have_no_roc_auc():
    zeros = Labels(torch.zeros(1, 3).long(), torch.zeros(1, 3))
    assert METRICS["roc-auc"].score(Scored(zeros, zeros, torch.rand(1, 2, 3), torch.ones(1, 3))).isnan()


def test_metric_names():
    assert Classes("y").with_metric("Balanced_Accuracy").metric.name == "balanced-accuracy"
    with pytest.raises(InputError, match="mae, rmse, r2"):
        Number("y").with_metric("accuracy")


@pytest.mark.parametrize("seed", range(5))
def test_differences_between_runs_are_the_mean_over_all_pairs(seed):
    runs = np.random.default_rng(seed).integers(3, size=(2 + seed, 30))
    pairs = list(combinations(runs, 2))
    assert classifier_output_difference(runs) == pytest.approx(np.mean([a != b for a, b in pairs]))
    assert prediction_gap(*runs) == pytest.approx(np.mean([abs(a - b) for a, b in pairs]))


def test_one_run_has_no_difference():
    with pytest.raises(ValueError, match="two or more runs"):
        classifier_output_difference([1, 2, 3])


def test_total_correlation_and_recall():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 3))
    assert total_correlation(a, b) == pytest.approx(
        sum(np.corrcoef(a[:, k], b[:, k])[0, 1] for k in range(3))
    )
    assert retrieval_recall(a, 2 * a) == 1
    assert retrieval_recall(np.ones((50, 3)), np.ones((50, 3)), top=5) == pytest.approx(5 / 50)
