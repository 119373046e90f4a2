import json

import numpy as np
import pytest
import torch
from torch import nn

from reproduce.covariance import cifar10, cost, mnist, traffic
from reproduce.covariance.__main__ import main
from reproduce.covariance.classifying import Classifying, Labelled
from reproduce.covariance.forecasting import AllAtOnce, Roads, StepByStep
from reproduce.covariance.training import Schedule, Setting, head_inputs, train, tune

SLOPE = 0.1


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Six sensors in a chain whose speeds rise by SLOPE a step, and ten noisy patterns as images."""
    folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    (folder / "traffic").mkdir()
    (folder / "images").mkdir()
    np.savez(
        folder / "traffic" / "metr_la_week.npz",
        speed=30 + SLOPE * np.arange(160)[:, None] + np.arange(6),
        adjacency=np.eye(6) + np.eye(6, k=1) + np.eye(6, k=-1),
    )
    for name, shape in {"mnist": (8, 8), "cifar10_subset": (8, 8, 3)}.items():
        labels = np.arange(270) % 10
        pixels = random.integers(0, 200, (10, *shape))[labels] + random.integers(0, 50, (270, *shape))
        x, y = np.split(pixels.astype(np.uint8), [210]), np.split(labels, [210])
        np.savez(folder / "images" / f"{name}.npz", x_train=x[0], y_train=y[0], x_test=x[1], y_test=y[1])
    return folder


@pytest.fixture
def roads(data):
    return Roads(data / "traffic" / "metr_la_week.npz", 4, "cpu")


@pytest.fixture
def run_part(data, tmp_path, monkeypatch):
    def run(part, size):
        name = part.__name__.rpartition(".")[2]
        monkeypatch.setitem(part.SIZES, "quick", size)
        main(["--data", str(data), "--out", str(tmp_path), "--quick", "--part", name])
        assert [folder.name for folder in tmp_path.iterdir()] == [name]
        figures = {file.stem for file in (tmp_path / name).glob("*.png")}
        return json.loads((tmp_path / name / "results.json").read_text()), figures

    return run


def test_traffic(run_part):
    schedule = Schedule(epochs=1, batch=32, rate=3e-3, candidates=1, seeds=1)
    results, figures = run_part(traffic, traffic.Size(5, 2, schedule, schedule))
    assert figures == {"noise", "day-stgcn", "day-graph-wavenet"}
    for horizon, steps in {"15 min": 3, "30 min": 6, "60 min": 12}.items():
        assert results["last value"][f"MAE {horizon}"] == pytest.approx(SLOPE * steps, abs=1e-3)
    assert results["last value"]["MAE with 5 noisy"] > 2 * results["last value"]["MAE with 1 noisy"]
    for network in ("STGCN", "Graph WaveNet"):
        plain, regularised = (results[network][loss]["test"] for loss in ("plain", "covariance"))
        assert plain["MAE with 0 noisy"]["mean"] == pytest.approx(plain["MAE 15 min"]["mean"])
        gap = results[network]["covariance"]["minus plain"]["MAE 15 min"]["mean"]
        assert gap != 0
        assert gap == pytest.approx(regularised["MAE 15 min"]["mean"] - plain["MAE 15 min"]["mean"], abs=2e-3)


def test_mnist(run_part):
    results, figures = run_part(mnist, mnist.Size(None, 8, Schedule(6, 20, 1e-2, candidates=1, seeds=2)))
    assert figures == {"gram", "ambiguous"}
    plain, regularised = results["plain"], results["covariance"]
    assert min(plain["accuracy"]["mean"], regularised["accuracy"]["mean"]) > 90
    assert regularised["cosine between classes"]["mean"] < plain["cosine between classes"]["mean"]


def test_cifar10(run_part):
    size = cifar10.Size(8, (20, 45), 20, Schedule(5, 20, 1e-2, candidates=1, seeds=1))
    results, figures = run_part(cifar10, size)
    assert figures == {"accuracy"}
    for loss in ("plain", "covariance"):
        assert list(results[loss]["accuracy"]) == ["20", "45"]
        assert min(score["mean"] for score in results[loss]["accuracy"].values()) > 80


def test_cost(run_part):
    results, figures = run_part(cost, cost.Size((1000,), seconds=0.01))
    assert figures == {"cost"}
    row = results["batches"]["1000"]
    assert row["gradient mismatch"] < 1e-4
    one_matrix = 1000 * 1000 * 4 / 1e6
    assert row["ours"]["MB"] < one_matrix < row["dense"]["MB"]


def test_peak_memory_counts_what_is_held_at_once():
    assert cost.peak_bytes(lambda: [torch.empty(250).shape for _ in range(3)]) == 1000
    assert cost.peak_bytes(lambda: [torch.empty(250) for _ in range(3)]) == 3000


def test_futures_follow_their_histories_and_no_target_is_in_two_parts(roads):
    parts = roads.train, roads.validation, roads.test
    for part in parts:
        last = roads.to_mph(part.history[:, -1, :, :1])
        torch.testing.assert_close(part.future, last + SLOPE * torch.arange(1, 13))
    ranges = [(part.future[:, 0].min().item(), part.future[:, 0].max().item()) for part in parts]
    assert ranges[1][0] - ranges[0][1] == pytest.approx(SLOPE, abs=1e-4)
    assert ranges[2][0] - ranges[1][1] == pytest.approx(SLOPE, abs=1e-4)


def test_noise_reaches_the_speeds_of_just_so_many_sensors(roads):
    changed = traffic.with_noise(roads.test, 3) != roads.test.history
    assert (changed[..., 0].sum(-1) == 3).all()
    assert not changed[..., 1].any()


@pytest.mark.parametrize("kind", [StepByStep, AllAtOnce])
def test_weighted_basis_functions_add_up_to_the_forecast(roads, kind):
    problem, history = kind(roads, 2), roads.test.history
    model = problem.network().eval()
    basis = head_inputs(model, lambda chunk: problem.forecast(model, chunk, 3), history)
    bias = model.sensor_bias[:, 0] if kind is StepByStep else model.head.bias[2]
    total = roads.to_mph(basis @ problem.head_weights(model, 3) + bias)
    torch.testing.assert_close(total, problem.predict(model, history, 3)[..., -1])


def test_validation_rows_choose_the_setting_and_the_epoch(data):
    problem = Classifying(data / "images" / "mnist.npz", None, 4, "cpu")
    del problem.test
    schedule = Schedule(3, 20, 1e-2, candidates=2, seeds=2)
    runs, record = tune(problem, [Setting(1e-9), Setting(1e-2)], schedule)
    assert [trained.setting.rate for trained in runs] == [record["setting"]["rate"]] * 2 == [1e-2] * 2

    errors, states = iter([2.0, 1.0, 3.0]), []
    problem.validation_error = lambda model: states.append(model.head.weight.clone()) or next(errors)
    assert torch.equal(train(problem, Setting(1e-2), schedule, 7).model.head.weight, states[1])


def test_only_doubted_digits_count_as_changed():
    """Each image holds the first network's probabilities, and the second network always answers 1."""
    chances = torch.tensor([[0.6, 0.4], [0.6, 0.4], [0.4, 0.6], [0.9, 0.1]])
    part = Labelled(chances.log(), torch.tensor([1, 0, 1, 1]))
    found = mnist.changes(nn.Identity(), lambda images: torch.tensor([0, 1]).expand_as(images), part)
    assert {name: rows.nonzero().flatten().tolist() for name, rows in found.items()} == {
        "ambiguous": [0, 1, 2],
        "put right": [0],
        "put wrong": [1],
    }
