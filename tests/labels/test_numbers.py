import numpy as np
import pytest

from losswright.labels import Verified, Votes, audit_numbers
from tests.labels.crowds import alone

BIAS, NOISE = np.array([-4, 0, 0, 4, 0.0]), np.array([1, 1, 3, 3, 8.0])


def rmse(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def ratings(each, shared=0.0, items=1000):
    random = np.random.default_rng(0)
    truth = random.normal(50, 10, items)
    source, item = random.random((items, 5)).argsort(1)[:, :each].ravel(), np.repeat(np.arange(items), each)
    answer = truth[item] + shared + BIAS[source] + NOISE[source] * random.normal(size=len(item))
    return Votes.of(item, source, answer), truth, truth + random.normal(0, 2, items)


def test_agreement_gives_each_sources_bias_and_noise():
    votes, truth, _ = ratings(each=3)
    found = audit_numbers(votes)
    assert rmse(found.label, truth) < 0.5 * rmse(found.given, truth)
    assert found.sources["bias"] == pytest.approx(BIAS, abs=0.7)
    assert found.sources["noise"] == pytest.approx(NOISE, rel=0.25)
    assert 0.85 < np.mean((found.certainty["low"] < truth) & (truth < found.certainty["high"])) < 0.96
    assert found.wrong.low < np.sum(abs(found.given - truth) > found.tolerance) < found.wrong.high


def test_features_judge_sources_that_never_meet():
    votes, truth, forecast = ratings(each=1)
    found = audit_numbers(votes, [forecast])
    assert found.sources["bias"] == pytest.approx(BIAS, abs=1) and found.sources["noise"].argmax() == 4
    assert rmse(found.label, truth) < 0.6 * rmse(found.given, truth)


def test_verified_numbers_remove_a_bias_that_all_share():
    votes, truth, _ = ratings(each=3, shared=6)
    rows = np.arange(60)
    found = audit_numbers(votes, verified=Verified(rows, truth[rows]))
    assert rmse(found.label, truth) < 2 and np.array_equal(found.label[rows], truth[rows])
    assert found.wrong.low < np.sum(abs(found.given - truth) > found.tolerance) < found.wrong.high


def test_gross_errors_are_mended_and_other_labels_stand_as_written():
    _, truth, forecast = ratings(each=1)
    labels = truth.copy()
    labels[:3], labels[3:50] = 1000 * truth[:3], truth[3:50] + 25 * (-1) ** np.arange(47)
    found = audit_numbers(alone(labels), [forecast])
    assert found.flagged[:3].all() and found.flagged[:50].mean() > 0.8 and found.flagged[50:].sum() < 5
    assert np.array_equal(found.label[~found.flagged], labels[~found.flagged])
    assert not audit_numbers(alone(truth), [forecast]).flagged.any()
