import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

from losswright.labels import Verified, Votes, audit_classes, choose_for_review
from losswright.labels.confusion import ACCURACY_PRIOR, ROW_PRIOR, Confusions, error_pattern
from losswright.labels.noise import UNEVEN, NoiseModel
from tests.labels.crowds import alone, crowd, forecasts

ACCURACIES = [0.95, 0.9, 0.8, 0.7, 0.5, 0.35, 0.35]


def test_it_beats_the_plurality_and_its_intervals_hold_the_truth():
    votes, truth = crowd(ACCURACIES, items=1500, each=4)
    found = audit_classes(votes, 3)
    assert np.mean(found.label == truth) > np.mean(found.given == truth) + 0.05
    assert found.wrong.low < np.sum(found.given != truth) < found.wrong.high
    assert found.sources["accuracy"] == pytest.approx(ACCURACIES, abs=0.1)
    assert found.sources["weight"][0] == 1 and found.sources["weight"][-1] < 0.1


def test_a_source_that_swaps_two_classes_still_informs():
    votes, truth = crowd([0.7, 0.7, 0.7, 1.0], each=4)
    answer = np.where(votes.source == 3, np.array([1, 0, 2])[votes.answer], votes.answer)
    assert np.mean(audit_classes(Votes.of(votes.item, votes.source, answer), 3).label == truth) > 0.95


def test_a_vote_is_judged_by_the_other_items_alone():
    votes, _ = crowd([0.9, 0.7, 0.6], items=12, each=2)
    posterior = np.random.default_rng(0).dirichlet(np.ones(3), 12).T
    shared = 0.7 * np.eye(3) + 0.3 * error_pattern(3, ordered=True)
    mean = (posterior[votes.answer, votes.item].sum() + 1) / (24 + 2)
    expected = np.zeros((3, 12))
    for item, source, answer in zip(votes.item, votes.source, votes.answer, strict=True):
        others = (votes.source == source) & (votes.item != item)
        counts = posterior[:, votes.item[others]] @ np.eye(3)[votes.answer[others]]
        accuracy = (counts.trace() + ACCURACY_PRIOR * mean) / (others.sum() + ACCURACY_PRIOR)
        prior = shared * np.where(np.eye(3), accuracy / (1 - accuracy) / (mean / (1 - mean)), 1)
        counts += ROW_PRIOR * prior / prior.sum(1, keepdims=True)
        expected[:, item] += np.log(counts[:, answer] / counts.sum(1))
    assert Confusions(votes, 3, False, shared).log_likelihood(posterior, leave_out=True) == pytest.approx(
        expected
    )


def test_neither_the_order_of_the_rows_nor_a_repeated_vote_changes_anything():
    votes, _ = crowd(ACCURACIES, each=2)
    rows = np.random.default_rng(0).permutation(np.r_[: len(votes.item), :50, :50])
    first, second = (
        audit_classes(v, 3)
        for v in (votes, Votes.of(votes.item[rows], votes.source[rows], votes.answer[rows]))
    )
    assert np.array_equal(first.given, second.given) and np.array_equal(first.label, second.label)
    assert first.doubt == pytest.approx(second.doubt)


def test_a_lone_label_a_lone_class_and_an_item_with_no_vote():
    votes, truth = crowd(ACCURACIES)
    item, source, answer = np.r_[votes.item, 600, 0], np.r_[votes.source, 7, 8], np.r_[votes.answer, 1, 3]
    found = audit_classes(Votes.of(item, source, answer, n_items=602), 4)
    assert found.sources["accuracy"][7] < 0.8 and found.sources["high"][7] - found.sources["low"][7] > 0.4
    assert found.label[0] == truth[0]
    assert found.given[601] == -1 and np.isnan(found.doubt[601]) and not found.flagged[601]


def test_the_noise_models_gradient():
    votes, truth = crowd(ACCURACIES, items=60)
    scores = np.log([forecasts(truth, 3, 1.5, seed).T for seed in (1, 2)])
    model = NoiseModel(scores, votes.tally(3), error_pattern(3, ordered=True), UNEVEN)
    point = np.random.default_rng(0).normal(size=18) / 2
    assert model._loss(point)[1] == pytest.approx(
        approx_fprime(point, lambda at: model._loss(at)[0]), abs=1e-3
    )


@pytest.mark.parametrize(("rate", "shifts"), [(0.0, (1,)), (0.2, (1, 2, 3))])
def test_planted_errors_are_counted_from_a_model_that_learnt_them(rate, shifts):
    random = np.random.default_rng(0)
    truth, wrong = random.integers(4, size=2000), random.random(2000) < rate
    clean = forecasts(truth, 4, 2.5)
    learnt = (1 - rate) * clean + rate * np.mean([np.roll(clean, shift, 1) for shift in shifts], 0)
    learnt = softmax(np.log(learnt) + random.normal(0, 0.3, learnt.shape), axis=1)  # no model is exact
    labels = (truth + wrong * random.choice(shifts, 2000)) % 4
    found = audit_classes(alone(labels), 4, [learnt])
    assert found.wrong.estimate == pytest.approx(wrong.sum(), rel=0.25, abs=10)
    assert found.lower_bound and np.sum(found.flagged & ~wrong) <= 5 + 0.25 * found.flagged.sum()


def test_features_that_say_nothing_flag_nothing():
    labels = np.random.default_rng(0).integers(3, size=500)
    assert not audit_classes(alone(labels), 3, [forecasts(np.roll(labels, 1), 3, 0.2)]).flagged.any()


@pytest.fixture(scope="module")
def biased():
    """Labellers lean towards class 0 on ambiguous items, and the model has learnt to do so too."""
    random = np.random.default_rng(0)
    truth = random.integers(3, size=3000)
    leaning = forecasts(truth, 3, 3.0) ** 0.6 * [12, 1, 1]
    leaning /= leaning.sum(1, keepdims=True)
    return (leaning.cumsum(1) < random.random((3000, 1))).sum(1), leaning, truth


def test_a_review_exposes_mistakes_that_the_model_shares(biased):
    labels, leaning, truth = biased
    before = audit_classes(alone(labels), 3, [leaning], legible=True)
    rows, random = choose_for_review(before.doubt, np.array([]), seed=0)
    after = audit_classes(alone(labels), 3, [leaning], Verified(rows, truth[rows], random), legible=True)
    wrong = np.sum(labels != truth)
    assert (
        before.wrong.estimate < wrong / 2
        and after.wrong.low < wrong < after.wrong.high
        and not after.lower_bound
    )
    assert np.mean(after.label == truth) > np.mean(before.label == truth) + 0.05
    assert np.array_equal(after.label[rows], truth[rows]) and (after.certainty["confidence"][rows] == 1).all()
    assert not np.isin(choose_for_review(after.doubt, rows, seed=0)[0], rows).any()


def test_rows_picked_for_doubt_give_no_count(biased):
    labels, leaning, truth = biased
    rows = np.argsort(-audit_classes(alone(labels), 3, [leaning]).doubt)[:600:4]
    assert audit_classes(alone(labels), 3, [leaning], Verified(rows, truth[rows])).lower_bound


def test_corrections_alone_do_not_condemn_every_label(biased):
    labels, leaning, truth = biased
    rows = np.flatnonzero(labels != truth)[:60]
    found = audit_classes(alone(labels), 3, [leaning], Verified(rows, truth[rows]))
    assert found.notes and 60 <= found.flagged.sum() < 120
