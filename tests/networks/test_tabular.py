"""The network for tables: against the plain PyTorch that the report prints, and on what it is for."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import losswright as lw
from losswright.engine.batches import Batches
from losswright.networks import Dropout
from losswright.studies.snippet import snippet
from losswright.training.trials import Fitted
from tests import made_up


def shops(rows, count, seed=0):
    """Each of many shops adds its own amount to the target."""
    random = np.random.default_rng(seed)
    shop, X = random.integers(count, size=rows), pd.DataFrame({"size": random.normal(size=rows)})
    X["shop"] = pd.Categorical([f"s{number}" for number in shop])
    X["rooms"] = random.integers(4, size=rows)
    return X, X["size"].to_numpy() + random.normal(size=count)[shop] + 0.3 * random.normal(size=rows)


def trained(plan):
    return [Fitted(**result) for job in plan.jobs() for result in job.run(plan.dataset).results]


def load(model, weights):
    """A stack's first member into the script's modules, whose layers lie in the same order."""
    for name, parameter in model.named_parameters():
        first, *path, last = name.replace(".layers", "").split(".")
        if first != "0" or not path:  # the script counts an activation as a layer
            first = sorted({key.split(".")[0] for key in weights})[
                [str(n) for n, layer in enumerate(model) if list(layer.parameters())].index(first)
            ]
        weight = weights[".".join([first, *path, last])][0]
        parameter.data = (weight.T if weight.ndim == 2 else weight).reshape(parameter.shape).clone()


class SharedDraws(torch.nn.Dropout):
    def forward(self, x):
        return Dropout(self.p).forward({}, x.T[None], self.training)[0].T


@pytest.mark.parametrize("network", ["tabular", "mlp"])
def test_the_reports_lines_train_the_very_network(network, monkeypatch):
    X, y = shops(700, 150)
    rates = {"learning_rates": [0.01], "batch_size": 60, "epochs": 3, "hidden": (8, 6)}
    plan = made_up.plan(X, y, cv=[(np.arange(560), np.arange(560, 700))], network=network, **rates)
    plan = replace(plan, recipes=plan.recipes[:1], references=())
    (fitted,), (trial,), features = trained(plan), plan.trials(range(1)), plan.dataset.features
    train, _, test = trial.split
    assert len(train) == 480 and fitted.epoch == 3

    scaled = torch.from_numpy(plan.dataset.inputs.scaler(features, train).transform(features))
    mean, std = y[train].mean(), y[train].std()
    batches = Batches([np.arange(480)], [trial.order_seed], 8, 60, torch.device("cpu"))
    start = plan.network(plan.recipes[0]).initial([trial.weights_seed], lambda member: scaled[train])[0]
    script = snippet(plan, plan.recipes[0], fitted.setting, fitted.epoch)
    # Only the data and the random numbers are put in.
    script = script.replace("\nx, y = ", "\nx, y = data  # ")
    script = script.replace("\noptimizer = ", "\nload(model, start)\noptimizer = ")
    script = script.replace("\nfor epoch", "\ntorch.manual_seed(0)\nfor epoch")
    script = script.replace("in torch.randperm(len(x)).split(60)", "in batches.next_epoch()[:, 0]")
    monkeypatch.setattr(torch.nn, "Dropout", SharedDraws)
    data = scaled[train], torch.from_numpy((y[train] - mean) / std).float()
    exec(script, names := {"data": data, "load": load, "start": start, "batches": batches})
    rebuilt = names["model"](scaled[test])[:, 0].detach().double() * std + mean
    torch.testing.assert_close(rebuilt, fitted.predictions[0].double(), atol=2e-3, rtol=0)


def test_categories_beyond_the_hundred_commonest_are_learnt_and_saved(tmp_path):
    X, y = shops(5000, 600)
    model = lw.NeuralRegressor(networks=1, epochs=12, hidden=(16,)).fit(X[:4000], y[:4000])
    # Knowing only 100 shops would leave an error above 0.9.
    assert np.std(model.predict(X[4000:]) - y[4000:]) < 0.6
    model.save(tmp_path / "model.safetensors")
    rows = X[4000:4005].assign(shop=["s1", "s599", "new", "newer", None])
    np.testing.assert_array_equal(
        lw.load_model(tmp_path / "model.safetensors").predict(rows), model.predict(rows)
    )
    features = model.encode(rows)
    exported = torch.export.export(model.to_torch(), (features,)).module()
    np.testing.assert_allclose(exported(features).flatten(), model.predict(rows), atol=1e-5)


def test_networks_that_are_only_averaged_share_their_epoch_and_rate():
    X, y = made_up.rows("classification", noise=1)
    choices = {
        network: lw.NeuralClassifier(network=network, epochs=12, learning_rates=[0.01, 0.02])
        .fit(X, y)
        .settings_
        for network in ("tabular", "mlp")
    }
    assert len({str(choice) for choice in choices["tabular"]}) == 1 < len({str(c) for c in choices["mlp"]})


def test_in_cross_validation_a_folds_test_labels_choose_nothing():
    X, y = made_up.rows("classification", noise=1)
    plan = made_up.plan(X, y, folds=4, repeats=1, epochs=12, losses=["ce"], references=False)
    changed, test = plan.dataset.y.copy(), plan.splits.splits[0].test
    changed[test] = (changed[test] + 1) % 3
    before, after = trained(plan), trained(replace(plan, dataset=replace(plan.dataset, y=changed)))
    assert plan.options.network == "tabular" and not torch.equal(before[1].predictions, after[1].predictions)
    assert torch.equal(before[0].predictions, after[0].predictions)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"colour": [*"abc"] * 20}),
        pd.DataFrame({"flag": [0, 1, 2] * 20, "constant": 1.0, "wild": [1e300, *range(59)]}),
        np.random.default_rng(0).normal(size=(60, 150)) + np.arange(60)[:, None] % 3 * 2,
    ],
    ids=["categories alone", "few values", "too wide to embed"],
)
def test_it_learns_from_any_mix_of_columns(X):
    y = np.arange(60) % 3
    assert lw.NeuralClassifier(networks=2).fit(X, y).score(X, y) > 0.95
