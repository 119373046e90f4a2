import json

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from losswright.errors import InputError
from losswright.tables import Target, fit_target


@pytest.mark.parametrize(
    ("load", "task"),
    [
        (datasets.load_digits, "classification"),
        (datasets.load_wine, "classification"),
        (datasets.load_iris, "classification"),
        (datasets.load_breast_cancer, "classification"),
        (datasets.load_diabetes, "regression"),
    ],
)
def test_guess_on_real_tables(load, task):
    X, y = load(return_X_y=True)
    assert fit_target(y, X).task == task


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("levels", [5, 9, 25])
def test_ratings_are_ordinal_until_their_codes_are_shuffled(levels, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500, 8))
    score = X[:, :3].sum(1) + random.normal(size=1500)
    y = pd.qcut(score, levels, labels=False)
    assert fit_target(y + 3, X).task == "ordinal"
    scrambled = y * (7 if levels == 25 else 2) % levels
    assert fit_target(scrambled, X).task == "classification"


def test_many_levels():
    X, y = datasets.make_blobs(3000, 10, centers=100, random_state=0)
    assert fit_target(y, X).task == fit_target(y, None).task == "classification"
    ages = np.random.default_rng(0).integers(18, 80, 3000)
    assert fit_target(ages, X).task == fit_target(ages, None).task == "regression"


def test_half_stars_are_ordinal():
    target = fit_target([0.5, 1, 4.5, 5] * 9)
    assert (target.task, target.values) == ("ordinal", (0.5, 1, 4.5, 5))


@pytest.mark.parametrize("labels", [[10, -3, 7], ["b", "a", "ä"], [True, False], [1.5, 0.25], ["02", "01"]])
def test_labels_come_back_as_written(labels):
    target = fit_target(labels, task="classification")
    target = Target.from_dict(json.loads(json.dumps(target.to_dict())))
    assert target.labels == tuple(sorted(labels))
    assert repr(target.decode(target.encode(labels)).tolist()) == repr(labels)


def test_ordinal_values_keep_their_gaps():
    for labels in ([10, 2, 5], ["10", "2", "5"]):
        target = fit_target(labels, task="ordinal")
        assert (target.values, target.encode([10.0, 2.0]).tolist()) == ((2, 5, 10), [2, 0])


def test_words_are_ordered_only_by_request():
    labels = ["high", "low", "mid"]
    assert fit_target(labels).task == "classification"
    with pytest.raises(InputError, match="--order"):
        fit_target(labels, task="ordinal")
    ordered = pd.Series(pd.Categorical(labels, ["low", "mid", "high"], ordered=True))
    for target in (fit_target(labels, order="Low, mid,high"), fit_target(ordered)):
        assert (target.task, target.labels, target.values) == ("ordinal", ("low", "mid", "high"), (0, 1, 2))
    assert fit_target([1, 3], order="3,2,1").labels == (3, 2, 1)


def test_stray_spellings_join_the_usual_one():
    labels = ["yes"] * 20 + ["no"] * 20 + ["Yes", "yes ", "NO"]
    target = fit_target(labels)
    assert (target.labels, target.encode(labels)[-3:].tolist()) == (("no", "yes"), [1, 1, 0])
    for stray in ("'Yes' as 'yes'", "'NO' as 'no'", "'yes '"):
        assert stray in " ".join(target.notes)


@pytest.mark.parametrize(
    "classes", [["A", "a"], ["A", "a", "b"], ["AA", "Aa", "aa"], ["AABB", "AaBb", "aabb"]]
)
def test_classes_that_differ_by_case_stay_apart(classes):
    target = fit_target(classes * 9)
    assert target.encode(classes).tolist() == list(range(len(classes)))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "b"], {"task": "ranking"}, "--task takes"),
        (["a", "b"], {"task": "regression"}, "'a' is not a number"),
        (["a", "b"], {"order": ["a"]}, "--order lacks 'b'"),
        (["a", "b"], {"order": ["a", "b", "a"]}, "twice"),
        ([1, 2], {"order": [1, 2], "task": "regression"}, "Drop one"),
        ([1.0, np.nan], {}, "NaN"),
        (np.ones((3, 2)), {}, "one value a row"),
        (pd.date_range("2020", periods=3), {}, "dates"),
        (np.arange(2000), {"task": "classification"}, "2,000 classes, and the limit is 1,000"),
    ],
)
def test_refusals(labels, options, message):
    with pytest.raises(InputError, match=message):
        fit_target(labels, **options)


def test_an_unknown_label_is_named():
    with pytest.raises(InputError, match="'c'"):
        fit_target(["a", "b"]).encode(["a", "c"])
