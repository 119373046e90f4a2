from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold

from losswright.errors import InputError
from losswright.studies.robustness import robustness_jobs
from tests import made_up

plan_of = partial(made_up.plan, task="classification")


def assert_apart(plan, units):
    for split in plan.splits.splits:
        train, holdout, test = (set(units[rows]) for rows in split)
        assert train and holdout and test
        assert not (train & holdout or train & test or holdout & test)


@pytest.mark.parametrize("seed", range(5))
def test_each_repeat_tests_every_row_once_and_spreads_every_class(seed):
    X, y = made_up.rows("classification", 53 + seed, seed)
    y[:3] = "r", "r", "s"
    plan = plan_of(X, y, folds=5, repeats=2, seed=seed)
    assert_apart(plan, np.arange(len(y)))
    assert plan.splits.repeats == [0] * 5 + [1] * 5
    for repeat in plan.splits.splits[:5], plan.splits.splits[5:]:
        assert sorted(np.concatenate([split.test for split in repeat])) == list(range(len(y)))
        for label in set(y):
            assert np.ptp([(y[split.test] == label).sum() for split in repeat]) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_groups_and_copies_stay_on_one_side_of_every_split(seed):
    X, y = made_up.rows("classification", 200, seed)
    X[180:], groups = X[:20], np.random.default_rng(seed).integers(80, size=200)
    plan = plan_of(X, y, group=groups, folds=4, seed=seed)
    assert_apart(plan, groups)
    assert_apart(plan, X[:, 0])
    assert any("stay on one side" in note for note in plan.notes)


def test_one_huge_group_is_never_the_holdout():
    groups = np.maximum(np.arange(200) // 10, 14)
    splits = plan_of(*made_up.rows("classification", 200), group=groups).splits.splits
    assert len(splits) == 6 and all(len(split.holdout) == 10 for split in splits)


def test_robustness_runs_never_leave_out_one_huge_group():
    groups = np.maximum(np.arange(200) // 10, 14) - 14
    plan = plan_of(*made_up.rows("classification", 200), group=groups, losses=["ce"])
    trials = [
        trial
        for job in robustness_jobs(made_up.fits(plan), plan.recipes[0])
        for trial in job.run.keywords["trials"]
    ]
    whole = {split.test[0]: split.train for split in plan.splits.splits}
    sampled = [t.split for t in trials if len(t.split.train) < len(whole[t.split.test[0]])]
    with_huge = [split for split in sampled if 0 not in groups[split.test]]
    assert len(with_huge) >= 10 and all((groups[split.train] == 0).sum() == 150 for split in with_huge)


def test_repeats_on_a_small_grid_are_natural():
    X = np.random.default_rng(0).integers(4, size=(200, 3))
    plan = plan_of(X, X[:, 0] > 1)
    assert plan.splits.splitter.groups is None and any("small grid" in note for note in plan.notes)


def test_with_times_everything_is_trained_before_it_is_judged_or_tested():
    time = np.random.default_rng(0).integers(40, size=120)
    splits = plan_of(*made_up.rows("classification"), time=time).splits.splits
    assert len(splits) == 5
    for train, holdout, test in splits:
        assert time[train].max() < time[holdout].min() and time[holdout].max() < time[test].min()


def test_the_users_splitter_is_followed_and_its_leaks_are_named():
    X, y = made_up.rows("classification")
    cv = RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
    splits = plan_of(X, y, cv=cv).splits
    assert [split.test.tolist() for split in splits.splits] == [test.tolist() for _, test in cv.split(X)]
    assert splits.repeats == [0, 0, 0, 1, 1, 1]
    with pytest.raises(InputError, match="both sides"):
        plan_of(X, y, cv=cv, group=np.arange(120) // 4)
    assert any("flatters" in note for note in plan_of(np.vstack([X, X]), np.tile(y, 2), cv=KFold(3)).notes)


def test_trusted_rows_alone_choose_the_epoch():
    sources = np.array(["gold", "crowd"] * 200)
    plan = plan_of(*made_up.rows("classification", 400), source=sources, trusted=["gold"])
    assert all(set(sources[split.holdout]) == {"gold"} for split in plan.splits.splits)
    with pytest.raises(InputError, match="crowd, gold"):
        plan_of(*made_up.rows("classification", 400), source=sources, trusted=["silver"])


def test_splits_made_beforehand_count_the_unlabelled_rows_too():
    X, y = made_up.rows("classification")
    y = np.where(np.arange(120) < 10, None, y)
    for cv in [(np.arange(60), np.arange(60, 120))], PredefinedSplit([-1] * 60 + [0] * 60):
        plan = plan_of(X, y, cv=cv)
        assert plan.dataset.rows[plan.splits.splits[0].test].tolist() == list(range(60, 120))
    with pytest.raises(InputError, match="cv must be"):
        plan_of(X, y, cv=0)


def test_rows_that_recur_over_time_all_train():
    X, y = made_up.rows("classification", 30)
    split = plan_of(np.tile(X, (10, 1)), np.tile(y, 10), time=np.arange(300) // 30).splits.splits[0]
    assert len(split.train) + len(split.holdout) == 150
