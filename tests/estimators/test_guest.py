"""The library inside other people's programs: torch's modes, and scikit-learn's tools."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from torch import nn

import losswright as lw
from tests import made_up

SMALL = {"epochs": 20, "hidden": (8,), "learning_rates": [0.03]}
WORDS = ["poor", "fair", "good", "excellent"]


@contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        assert torch.get_default_dtype() == torch.float64
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("backbone", [None, lambda: nn.Sequential(nn.Linear(4, 8), nn.ReLU())])
@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu"), float64]
)
def test_the_callers_torch_mode_changes_nothing(mode, backbone):
    X, y = made_up.rows("classification")

    def results():
        model = lw.NeuralClassifier(backbone=backbone, networks=1, epochs=3).fit(X, y)
        study = lw.compare(X, y, losses=["cb1"], backbone=backbone, **made_up.ALONE | {"epochs": 2})
        return model.predict_proba(X), study.model.predict_proba(X)

    with mode():
        inside = results()
    np.testing.assert_array_equal(inside, results())


def test_random_state_and_n_jobs_mean_what_they_do_in_scikit_learn():
    X, y = made_up.rows("regression")

    def predicted(**options):
        return lw.NeuralRegressor(networks=2, epochs=2, **options).fit(X, y).predict(X).tolist()

    assert predicted(random_state=3) == predicted(seed=3) == predicted(seed=3, n_jobs=-1) != predicted()
    assert predicted(random_state=None) != predicted(random_state=None)
    assert predicted(random_state=np.random.RandomState(1)) == predicted(
        random_state=np.random.RandomState(1)
    )


@pytest.mark.parametrize(
    ("options", "keyword"),
    [({"batch_size": 0}, "batch_size"), ({"loss": "lap"}, "sources"), ({"hidden": [10**11]}, "hidden")],
)
def test_errors_name_keywords_not_flags(options, keyword):
    with pytest.raises(lw.InputError, match=keyword) as caught:
        lw.NeuralClassifier(**options).fit(*made_up.rows("classification"))
    assert "--" not in str(caught.value)


def test_weights_by_position_are_not_taken_for_sources():
    X, y = made_up.rows("classification")
    weights, model = np.resize([1, 5], len(y)), lw.NeuralClassifier(networks=1, epochs=2)
    by_name = model.fit(X, y, sample_weight=weights).predict_proba(X)
    np.testing.assert_array_equal(model.fit(X, y, weights).predict_proba(X), by_name)
    with pytest.raises(lw.InputError, match="needs each label's source"):
        lw.NeuralClassifier(loss="lap").fit(X, y, weights)


def test_a_loaded_model_keeps_its_feature_names(tmp_path):
    table = made_up.table()
    fitted = lw.NeuralClassifier(networks=1, epochs=1).fit(table.drop(columns="label"), table["label"])
    fitted.save(tmp_path / "model")
    assert list(lw.load_model(tmp_path / "model").feature_names_in_) == list(table)[:-1]


def test_an_estimator_joins_spellings_as_compare_does():
    X, y = made_up.rows("regression")
    words = np.where(y > 1000, np.resize(["Yes", "Yes", "yes"], len(y)), "no")
    assert lw.NeuralClassifier(networks=1, epochs=1).fit(X, words).classes_.tolist() == ["Yes", "no"]


def ratings():
    X, y = made_up.rows("ordinal", 200)
    return X, pd.Series(np.array(WORDS)[np.unique(y, return_inverse=True)[1]])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_cross_val_predict_keeps_the_order_of_levels(n_jobs):
    (X, y), folds = ratings(), KFold(2)
    model = lw.NeuralOrdinal(order=WORDS, networks=1, network="mlp", **SMALL)
    with sklearn.utils.parallel.joblib.parallel_config("threading"):
        found = cross_val_predict(model, X, y, cv=folds, method="predict_proba", n_jobs=n_jobs)
    by_hand = [model.fit(X[train], y[train]).predict_proba(X[test]) for train, test in folds.split(X)]
    np.testing.assert_allclose(found, np.vstack(by_hand))


def test_cross_val_predict_refuses_an_order_that_it_hides():
    X, y = ratings()
    ordered = y.astype(pd.CategoricalDtype(WORDS, ordered=True))
    with pytest.raises(lw.InputError, match="Pass order="):
        cross_val_predict(lw.NeuralOrdinal(**SMALL), X, ordered, cv=2, method="predict_proba")


@pytest.mark.parametrize("folds", [2, 5])
def test_a_list_of_views_is_refused_in_a_grid_search_with_the_remedy(folds):
    with pytest.raises(ValueError, match="Join the views into one table"):
        GridSearchCV(lw.DeepCCA(**SMALL), {"n_components": [1]}, cv=folds).fit(list(made_up.views()))


def test_set_output_names_the_embeddings_of_one_table_and_refuses_a_list():
    first, second = made_up.views()
    with pytest.raises(lw.InputError, match="Join the views into one table"):
        lw.DeepCCA(epochs=1).set_output(transform="pandas").fit_transform([first, second])
    table = pd.DataFrame(np.hstack([first, second]), columns=["a1", "a2", "a3", "b1", "b2"])
    model = lw.DeepCCA(views=["a*", "b*"], n_components=1, epochs=1).set_output(transform="pandas")
    assert list(model.fit_transform(table)) == list(model.get_feature_names_out())
    assert GridSearchCV(model, {"n_components": [1, 2]}, cv=2).fit(table).best_params_
