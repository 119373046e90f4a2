import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from losswright import DeepCCA, InputError, NeuralClassifier, NeuralOrdinal, NeuralRegressor
from tests import made_up

SMALL = {"epochs": 10, "hidden": (16,), "learning_rates": (0.03,)}


def cannot_apply(estimator):
    repeats = {"check_sample_weight_equivalence_on_dense_data": "repeated rows change the random batches"}
    if isinstance(estimator, NeuralOrdinal):
        return repeats | {
            "check_classifiers_classes": "words have no order unless `order` gives one",
            "check_classifiers_train": "the median level need not be the most probable one",
        }
    return repeats


@parametrize_with_checks(
    [kind(networks=2, **SMALL) for kind in (NeuralClassifier, NeuralRegressor, NeuralOrdinal)]
    + [DeepCCA(**SMALL)],
    expected_failed_checks=cannot_apply,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "task", "least"),
    [
        (NeuralClassifier, "classification", 0.7),
        (NeuralOrdinal, "ordinal", -0.5),
        (NeuralRegressor, "regression", 0.8),
    ],
)
def test_frames_with_text_and_gaps_in_a_grid_search(kind, task, least):
    frame, unseen = made_up.table(task, 200), made_up.table(task, seed=1)
    search = GridSearchCV(kind(networks=2, **SMALL), {"loss": [kind().loss, "covariance"]}, cv=2)
    search.fit(frame.drop(columns="label"), frame["label"])
    assert search.score(unseen[unseen.columns[::-1]], unseen["label"]) > least


def test_ordinal_levels_come_back_as_written_and_words_need_an_order():
    X, y = made_up.rows("ordinal")
    assert set(NeuralOrdinal(**SMALL).fit(X, y).predict(X)) == {2, 3, 5, 6}
    words = pd.Series(y).map({2: "poor", 3: "fair", 5: "good", 6: "best"})
    with pytest.raises(InputError, match="order"):
        NeuralOrdinal(**SMALL).fit(X, words)
    order = ["poor", "fair", "good", "best"]
    model = make_pipeline(StandardScaler(), NeuralOrdinal(order=order, **SMALL)).fit(X, words)
    assert list(model.classes_) == sorted(order)
    assert log_loss(words, model.predict_proba(X)) < 1
    assert model.predict([[-3, 0, 0, 0], [3, 0, 0, 0]]).tolist() == ["poor", "best"]


def test_lap_finds_the_bad_source_and_predicts_without_sources():
    X, y = made_up.rows("classification", 600, noise=0.1)
    sources = np.array(["ann", "bo", "cy", "di", "ed"] * 120)
    y = np.where(sources == "cy", np.random.default_rng(0).permutation(y), y)
    model = NeuralClassifier(loss="lap", networks=2, learning_rates=[0.01], epochs=25).fit(
        X, y, sources=sources
    )
    weights = model.diagnostics_["sources"].set_index("source")["weight"]
    assert weights["cy"] < 0.1 and weights.drop("cy").min() > 0.9
    assert model.score(*made_up.rows("classification", seed=1, noise=0.1)) > 0.85
    with pytest.raises(InputError, match="sources"):
        NeuralClassifier(loss="lap").fit(X, y)


def test_one_absurd_target_does_not_wreck_a_regression():
    X, y = made_up.rows("regression", 200)
    y[::100] = 1e30, -1e12
    assert NeuralRegressor(**SMALL).fit(X, y).score(*made_up.rows("regression", seed=1)) > 0.6


def test_deep_cca_takes_its_views_in_three_ways_and_finds_what_linear_cca_cannot():
    (first, second), unseen = made_up.views(), made_up.views(seed=1)
    settings = {"n_components": 1, "learning_rates": [0.01], "epochs": 100}
    pair = DeepCCA(**settings).fit(first, second)
    assert pair.score(*unseen) > 0.9
    listed = DeepCCA(**settings).fit([first, second]).transform([None, unseen[1]])
    np.testing.assert_allclose(listed[1], pair.transform(*unseen)[1])
    joined = DeepCCA(views=[slice(3), [3, 4]], **settings).fit(np.hstack([first, second]))
    np.testing.assert_allclose(joined.transform(np.hstack(unseen)), np.hstack(pair.transform(*unseen)))
    pipeline = make_pipeline(DeepCCA(**settings), Ridge()).fit(first, second[:, 0])
    assert pipeline.score(unseen[0], unseen[1][:, 0]) > 0.8


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_a_missing_label_is_no_class(gap):
    with pytest.raises(InputError, match="missing label"):
        NeuralClassifier().fit(np.eye(6), ["a", "b", gap] * 2)
