import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from losswright import NeuralClassifier, load_model
from losswright.networks import Ends
from losswright.tables.scaler import Scaler
from tests import made_up


def embeddings(count, width=96, seed=0):
    """Correlated entries, a weak class signal, and one ordinary column that says more than all of them."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=count)
    factors = random.normal(size=(count, 24)) + 0.35 * random.normal(size=(3, 24))[y]
    vectors = factors @ random.normal(size=(24, width)) + random.normal(size=(count, width))
    return pd.DataFrame({"size": y + 0.7 * random.normal(size=count), "embedding": list(vectors)}), y


@pytest.mark.parametrize(
    ("features", "is_chosen"),
    [
        (lambda frame: frame, True),
        (lambda frame: np.tile(np.stack(frame["embedding"]), 3), True),
        (lambda frame: np.stack(frame["embedding"])[:, :40], False),
        (lambda frame: frame.assign(embedding=[vector[:8] for vector in frame["embedding"]]), False),
    ],
)
def test_it_is_the_default_where_the_features_are_mainly_vectors(features, is_chosen):
    frame, y = embeddings(60)
    assert (made_up.plan(features(frame), y).options.network == "vectors") == is_chosen


def test_the_backward_pass_is_that_of_autograd():
    plan = made_up.plan(*embeddings(60), hidden=(6, 5), activation="silu")
    network, x = plan.network(plan.recipes[0]), torch.randn(2, 7, 97)
    weights = {name: weight.requires_grad_() for name, weight in network.initial([1, 2])[0].items()}
    ends, backward = network.forward(weights, x, training=True)
    incoming = [torch.randn_like(end) for end in ends]
    expected = torch.autograd.grad(ends, list(weights.values()), incoming)
    found = {name: torch.empty_like(weight) for name, weight in weights.items()}
    with torch.no_grad():
        backward(Ends(*incoming), found)
    torch.testing.assert_close(tuple(found.values()), expected)


def test_the_defaults_match_tuned_logistic_regression_and_are_saved(tmp_path):
    frame, y = embeddings(3600)
    matrix = np.column_stack([40 * frame["size"], np.stack(frame["embedding"])]) / 5
    linear = GridSearchCV(LogisticRegression(max_iter=500), {"C": [0.001, 0.01, 0.1]}, cv=3)
    linear.fit(matrix[:600], y[:600])
    model = NeuralClassifier(networks=2).fit(frame[:600], y[:600])
    assert model.score(frame[600:], y[600:]) > linear.score(matrix[600:], y[600:]) - 0.01

    model.save(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.predict_proba(frame[:9]), model.predict_proba(frame[:9]))


def test_a_vectors_entries_share_a_scale_unless_their_units_differ():
    scaler = Scaler(np.zeros(7), np.array([9.0, 1.0, 2.0, 3.0, 0.0, 1000.0, 0.01]))
    assert scaler.sharing_scale(slice(1, 7)).scale.tolist() == [9, 2, 2, 2, 0, 250, 0.04]
