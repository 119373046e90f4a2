import numpy as np
import pytest
import torch

from losswright import CovarianceLoss
from losswright.functional import covariance_loss
from losswright.models import STGCN, GraphWaveNet
from tests.models import oracles

SENSORS = 5
both_networks = pytest.mark.parametrize("network", [STGCN, GraphWaveNet])


@pytest.fixture(autouse=True)
def seeded_float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def roads():
    """A directed graph with some links missing."""
    return torch.rand(SENSORS, SENSORS) * (torch.rand(SENSORS, SENSORS) < 0.7) + torch.eye(SENSORS)


def history_for(model, batch=3):
    return torch.randn(batch, 12, model.sensors, model.in_channels)


def scramble(model):
    """Move the weights and statistics off their starting 0 and 1, which would hide a missing term."""
    state = model.state_dict()
    for name in [*dict(model.named_parameters()), *(name for name in state if "running" in name)]:
        state[name] += 0.4 * torch.rand_like(state[name]) - 0.2
    return {name: value.numpy().copy() for name, value in state.items()}


@pytest.mark.parametrize(("in_channels", "width"), [(1, 4), (3, 3), (7, 3)])
def test_stgcn_follows_its_equations(in_channels, width):
    adjacency = roads()
    model = STGCN(adjacency, in_channels, width=width)
    weights, history = scramble(model), history_for(model)
    undirected = (adjacency + adjacency.T).numpy() / 2
    expected = [oracles.stgcn(window, undirected, weights) for window in history.numpy()]
    np.testing.assert_allclose(model(history).detach(), expected, rtol=1e-10)


def test_stgcn_feeds_its_forecasts_back():
    adjacency = roads()
    adjacency = adjacency + adjacency.T
    model = STGCN(adjacency, width=4)
    weights, history = scramble(model), history_for(model, batch=1)
    steps = list(history[0].numpy())
    for _ in range(4):
        steps.append(oracles.stgcn(steps[-12:], adjacency.numpy(), weights))
    np.testing.assert_allclose(model.forecast(history, 4)[0].detach(), np.hstack(steps[12:]), rtol=1e-10)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("in_channels", "horizons"), [(2, 12), (1, 3)])
def test_graph_wavenet_follows_its_equations(in_channels, horizons, training):
    adjacency = roads()
    model = GraphWaveNet(adjacency, in_channels, horizons=horizons, width=4, dropout=0).train(training)
    weights, history = scramble(model), history_for(model, batch=1 if training else 3)
    expected = [
        oracles.graph_wavenet(w, adjacency.numpy(), weights, training=training) for w in history.numpy()
    ]
    np.testing.assert_allclose(model(history).detach(), expected, rtol=1e-10)


def test_dropout_acts_in_training_only():
    model = GraphWaveNet(roads(), width=4)
    history = history_for(model)
    assert not torch.equal(model(history), model(history))
    model.eval()
    assert torch.equal(model(history), model(history))


def test_defaults_have_the_published_widths():
    assert STGCN(roads()).head.weight.shape == (1, 128)
    assert GraphWaveNet(roads()).head.weight.shape == (12, 512)


@both_networks
def test_every_parameter_gets_a_gradient(network):
    """DistributedDataParallel refuses a network with an unused parameter."""
    model = network(roads(), width=4)
    model(history_for(model)).square().sum().backward()
    assert [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []


@both_networks
def test_covariance_loss_sees_one_row_for_each_window_and_sensor(network):
    model = network(roads(), width=4)
    penalty, seen = CovarianceLoss(model.head, strength=1.0), []
    model.head.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    target = torch.randn_like(model(history_for(model)))
    rows = seen[0].reshape(3 * SENSORS, -1), target.reshape(3 * SENSORS, -1)
    expected = covariance_loss(*rows, model.head.weight) / target.square().sum(-1).mean()
    torch.testing.assert_close(penalty(target), expected)


@both_networks
@pytest.mark.parametrize(
    "adjacency",
    [np.zeros((3, 3)), np.eye(3), [[1]], [[0, 1, 0], [0, 0, 0], [0, 0, 0]]],
    ids=["no links", "loops only", "one sensor", "a dead end and an island"],
)
def test_sensors_without_links_give_finite_forecasts(network, adjacency):
    model = network(adjacency, width=4)
    assert model(history_for(model)).isfinite().all()


def test_a_sensor_without_links_has_no_say_in_the_laplacian():
    """Whether it has a loop is a convention of the data set, and must not matter."""
    linked = torch.tensor([[1.0, 0.5], [0.5, 1.0]])
    bare, looped = (STGCN(torch.block_diag(linked, torch.tensor([[loop]])), width=2) for loop in (0.0, 0.3))
    torch.testing.assert_close(bare.chebyshev, looped.chebyshev)


@both_networks
def test_a_saved_state_brings_its_graph(network):
    saved, loaded = network(roads(), width=4).eval(), network(torch.eye(SENSORS), width=4).eval()
    loaded.load_state_dict(saved.state_dict())
    history = history_for(saved)
    assert torch.equal(loaded(history), saved(history))


@both_networks
def test_tensors_arrays_and_lists_build_the_same_network(network):
    adjacency = roads()
    states = []
    for given in (adjacency, adjacency.to_sparse(), adjacency.numpy(), adjacency.tolist()):
        torch.manual_seed(1)
        states.append(network(given, width=2).state_dict())
    for state in states[1:]:
        torch.testing.assert_close(state, states[0])


@both_networks
def test_float32_and_autocast_stay_close_to_float64(network):
    model = network(roads(), width=8).eval()
    history = history_for(model)
    exact = model(history).float()
    torch.testing.assert_close(model.float()(history.float()), exact)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(model(history.float()).float(), exact, atol=0.02, rtol=0)


@both_networks
@pytest.mark.parametrize(
    ("adjacency", "message"),
    [
        (torch.ones(2, 3), "square"),
        (torch.ones(3), "square"),
        (torch.ones(0, 0), "square"),
        ([[1, -1], [0, 1]], "got -1"),
        ([[0, float("inf")], [1, 0]], "got inf"),
        ([[0, float("nan")], [1, 0]], "got nan"),
    ],
)
def test_a_bad_adjacency_is_refused(network, adjacency, message):
    with pytest.raises(ValueError, match=message):
        network(adjacency)


@both_networks
@pytest.mark.parametrize("shape", [(2, 13, 5, 1), (2, 12, 4, 1), (2, 12, 5, 2), (2, 12, 5), (2, 1, 5, 12)])
def test_a_history_of_another_shape_is_refused(network, shape):
    with pytest.raises(ValueError, match=r"history must have shape \(batch, 12, 5, 1\)"):
        network(roads(), in_channels=1, width=2)(torch.zeros(shape))


@both_networks
def test_a_width_of_zero_is_refused(network):
    with pytest.raises(ValueError, match="width must be at least 1"):
        network(roads(), width=0)


def test_feeding_back_needs_one_channel():
    model = STGCN(roads(), in_channels=2, width=2)
    with pytest.raises(ValueError, match="in_channels=1"):
        model.forecast(history_for(model))
