import copy

import numpy as np
import pytest
import torch
from torch import nn

from losswright import NeuralClassifier
from losswright.networks.pretrained import pretrained_parameters


def fresh():
    return nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())


def rows(count):
    X = np.random.default_rng(0).normal(size=(count, 16)).astype(np.float32)
    return X, (X[:, 0] * X[:, 1] > 0).astype(np.int64)


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    module, (X, y) = nn.Sequential(fresh(), nn.Linear(32, 2)), map(torch.from_numpy, rows(1000))
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(150):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(X), y).backward()
        optimizer.step()
    return module[0]


def seeded(make, seed):
    torch.manual_seed(seed)
    return make()


@pytest.mark.parametrize(
    "start", [nn.init.normal_, nn.init.orthogonal_, nn.init.xavier_uniform_, nn.init.eye_]
)
def test_random_weights_are_not_pretrained_even_under_a_fixed_seed(start):
    for seed in range(20):
        module = seeded(fresh, seed)
        start(module[0].weight), start(module[3].weight)
        assert not pretrained_parameters(module, copy.deepcopy(module))


def test_only_learnt_weights_that_train_are_pretrained(trained):
    def make():
        module = nn.Sequential(copy.deepcopy(trained), nn.Linear(32, 32), nn.LayerNorm(32))
        module[0][0].requires_grad_(False)
        return module

    assert pretrained_parameters(seeded(make, 0), seeded(make, 1)) == {
        "0.1.weight",
        "0.1.bias",
        "0.3.weight",
        "0.3.bias",
    }


def test_a_pretrained_backbone_keeps_what_it_knew_while_the_last_layer_learns(trained):
    X, y = rows(1600)
    model = NeuralClassifier(backbone=lambda: copy.deepcopy(trained), networks=1).fit(
        X[1000:1300], y[1000:1300]
    )
    moved = (model.model_.ensemble.weights["body.0.weight"][0] - trained[0].weight).abs().max()
    assert 0 < moved < 0.01
    assert model.score(X[1300:], y[1300:]) > 0.85


def test_a_fresh_backbone_trains_as_under_the_usual_rates():
    X, y = rows(100)
    default, usual = (
        NeuralClassifier(backbone=fresh, networks=1, epochs=3, **own).fit(X, y).predict_proba(X)
        for own in ({}, {"learning_rates": (0.003, 0.01, 0.03), "schedule": "constant"})
    )
    np.testing.assert_array_equal(default, usual)
