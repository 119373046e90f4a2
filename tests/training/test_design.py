"""A new architecture and a new loss need nothing from inside the package."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import losswright as lw
from losswright.networks import MLP, Dense, Ends, Layer, Sequential
from losswright.recipes import Loss
from tests import made_up

SMALL = {"epochs": 30, "patience": 0, "hidden": (8,), "learning_rates": [0.03], "networks": 2}


@dataclass(frozen=True)
class Squares(Layer):
    """Each input, and its squared distance from a learnt centre."""

    parameters = ("centre",)

    def width(self, inputs):
        return 2 * inputs

    def initial(self, inputs, start):
        return {"centre": 0.1 * start.uniform(inputs, 1)}

    def forward(self, weights, x, training):
        return torch.cat([x, (x - weights["centre"]) ** 2], dim=1)

    def source(self, inputs):
        return f"Squares({inputs})"


class Quadratic(Sequential):
    @classmethod
    def layers_for(cls, options, inputs):
        return [Squares()]


class LearntNoise(lw.Recipe):
    """The Gaussian likelihood, with the noise as a parameter."""

    name, tasks = "learnt-noise", ("regression",)

    def start(self, problem, target):
        return {"log_noise": nn.Parameter(torch.zeros(()))}

    def loss(self, batch, state):
        errors = (batch.outputs[:, 0] - batch.target) / state["log_noise"].exp()
        return Loss(errors**2 / 2, penalty=state["log_noise"])


def bowl(count=400, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 2))
    return X, (X[:, 0] - 1) ** 2 + 0.5 * random.normal(size=count)


def state_after(recipe):
    X, y = made_up.rows("classification")
    return lw.NeuralClassifier(loss=recipe, network="mlp", **SMALL).fit(X, y).model_.ensemble


def test_a_toy_architecture_and_a_toy_loss_are_compared_saved_and_loaded(tmp_path):
    (X, y), (new, truth) = bowl(), bowl(seed=1)
    options = {**made_up.ALONE, "epochs": 40}
    study = lw.compare(X, y, network=Quadratic, losses=[LearntNoise()], out=tmp_path, **options)
    assert {row["loss"] for row in study.summary["results"] if row["mean"] < 0.6} == {"mse", "learnt-noise"}
    assert "Squares(" in study.summary["snippet"]
    predicted = lw.load_model(tmp_path).predict(new)
    np.testing.assert_array_equal(predicted, study.model.predict(new))
    assert np.std(predicted - truth) < 0.6


def test_a_recipes_parameter_trains():
    X, y = bowl()
    model = lw.NeuralRegressor(network=Quadratic, loss=LearntNoise(), **SMALL).fit(X, y)
    noise = model.model_.ensemble.state["log_noise"].exp() * y.std()
    np.testing.assert_allclose(noise, 0.5, atol=0.12)


def test_a_loss_for_each_row_trains_as_its_mean_does():
    class Rows(lw.Recipe):
        name, tasks = "rows", ("classification",)

        def loss(self, batch, state):
            return batch.baseline_loss()

    class Mean(Rows):
        def loss(self, batch, state):
            return nn.functional.cross_entropy(batch.outputs, batch.target)

    torch.testing.assert_close(state_after(Rows()).weights, state_after(Mean()).weights, atol=1e-4, rtol=0)


def test_a_counter_in_the_state_moves_and_random_numbers_are_drawn_at_each_step():
    class Draws(lw.Recipe):
        name, tasks = "draws", ("classification",)

        def start(self, problem, target):
            return {name: torch.zeros(()) for name in ("steps", "sum", "squares")}

        def loss(self, batch, state):
            draw = torch.rand(())
            state["steps"] = state["steps"] + 1
            state["sum"] += draw
            state["squares"] += draw**2
            return batch.baseline_loss()

    X, y = made_up.rows("classification", 400)
    model = lw.NeuralClassifier(loss=Draws(), network="mlp", **SMALL | {"epochs": 1, "batch_size": 2})
    state = model.fit(X, y).model_.ensemble.state
    assert (state["steps"] > 150).all()
    variance = state["squares"] / state["steps"] - (state["sum"] / state["steps"]) ** 2
    np.testing.assert_allclose(variance, 1 / 12, atol=0.02)


def counting_on_itself(self, batch, state):
    self.steps = getattr(self, "steps", 0) + 1
    return batch.baseline_loss() * (self.steps > 100)


def counting_in_an_iterator(self, batch, state, steps=itertools.count(1)):  # noqa: B008
    return batch.baseline_loss() * next(steps)


def drawing_in_python(self, batch, state):
    return batch.baseline_loss() * (random.random() > 1e-9)


def adding_a_key(self, batch, state):
    state["seen"] = torch.ones(())
    return batch.baseline_loss()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (counting_on_itself, "Keep counters in the state"),
        (counting_in_an_iterator, "Keep counters in the state"),
        (drawing_in_python, "draw random numbers with torch"),
        (adding_a_key, r"state\['seen'\]\. Return every entry from start"),
        (lambda self, batch, state: batch.outputs, "one loss a row"),
    ],
)
def test_what_a_replay_would_freeze_or_lose_is_refused(loss, message):
    with pytest.raises(lw.InputError, match=message):
        state_after(type("Own", (lw.Recipe,), {"name": "own", "tasks": ("classification",), "loss": loss})())


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_the_mlps_written_backward_pass_is_autograds(activation):
    shape, generator = (5, (Dense(7, activation), Dense(6, activation)), 3), torch.Generator().manual_seed(0)
    weights, inputs = MLP(*shape).initial([1, 2])[0], torch.randn(2, 9, 5, generator=generator)
    incoming = Ends(*(torch.randn(2, *size, generator=generator) for size in [(9, 3), (9, 6), (3, 6)]))
    found = []
    for network in MLP(*shape), Sequential(*shape):
        ends, backward = network.forward(weights, inputs, training=True)
        backward(incoming, gradients := {name: torch.zeros_like(weight) for name, weight in weights.items()})
        found.append((ends, gradients))
    torch.testing.assert_close(*found)
