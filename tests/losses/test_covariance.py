"""What is particular to Covariance Loss. The contract suite checks what all losses share."""

import copy
import io
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from losswright.losses.covariance import CovarianceLoss, covariance_loss
from tests.losses.moment_oracles import covariance_oracle

both_forms = pytest.mark.parametrize("rows", [20, 700], ids=["pairs", "moments"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def inputs(rows, width=6, outputs=3, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype) for shape in [(rows, width), (rows, outputs), (outputs, width)]]


def with_gradients(loss, features, target, weight, **options):
    leaves = features.clone().requires_grad_(), weight.clone().requires_grad_()
    value = loss(leaves[0], target, leaves[1], **options)
    return value.double(), *torch.autograd.grad(value, leaves)


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))


@pytest.mark.parametrize(("center", "total"), [(False, 1167.4375), (True, 343.9375)])
def test_worked_example(center, total):
    features, target = torch.tensor([[1.0, 0], [0, 2], [1, 1]]), torch.tensor([[1.0], [2], [6]])
    loss = covariance_loss(features, target, torch.tensor([[1.0, -2]]), center=center)
    assert loss.item() == pytest.approx(total / 9)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.integers(2, 1100),
    width=st.sampled_from([2, 7, 130]),
    outputs=st.integers(1, 4),
    center=st.booleans(),
    normalize=st.booleans(),
)
def test_any_shape_matches_the_dense_formula(rows, width, outputs, center, normalize):
    data = inputs(rows, width, outputs)
    options = {"center": center, "normalize": normalize, "mask": torch.arange(rows) % 5 < 4}
    assert_close(
        with_gradients(covariance_loss, *data, **options), with_gradients(covariance_oracle, *data, **options)
    )


@both_forms
def test_second_derivatives_match(rows):
    features, target, weight = inputs(rows)
    directions = torch.randn_like(features), torch.randn_like(weight)
    ours, expected = (
        torch.autograd.functional.vhp(
            lambda f, w, loss=loss: loss(f, target, w), (features, weight), directions
        )
        for loss in (covariance_loss, covariance_oracle)
    )
    assert_close(ours, expected)


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 0])
def test_float32_stays_exact_near_the_optimum(noise):
    _, target, weight = inputs(1000, 16, dtype=torch.float32)
    rotation = torch.linalg.qr(torch.randn(16, 3)).Q.T
    features = target @ rotation / weight.std(correction=0) + noise * torch.randn(1000, 16)
    loss = covariance_loss(features, target, weight)
    assert loss >= 0
    assert loss.item() == pytest.approx(covariance_oracle(features, target, weight).item(), 1e-4, 1e-14)


def test_a_large_batch_makes_nothing_larger_than_its_features():
    sizes = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **kwargs or {})
            sizes.append(result.nbytes if isinstance(result, torch.Tensor) else 0)
            return result

    data = inputs(20_000, 32, dtype=torch.float32)
    with Recorder():
        with_gradients(covariance_loss, *data, center=True, mask=data[1][:, 0] > -1)
    assert max(sizes) == data[0].nbytes


@both_forms
def test_masked_rows_may_hold_anything(rows):
    features, target, weight = inputs(rows)
    mask = torch.arange(rows) % 4 > 0
    expected = with_gradients(covariance_oracle, features, target, weight, mask=mask, center=True)
    features[~mask], target[~mask] = torch.inf, torch.nan
    assert_close(with_gradients(covariance_loss, features, target, weight, mask=mask, center=True), expected)


@pytest.mark.parametrize("rows", [0, 20, 700])
def test_no_rows_give_zero(rows):
    mask = torch.zeros(rows, dtype=torch.bool) if rows else None
    results = with_gradients(covariance_loss, *inputs(rows), mask=mask, center=True, normalize=True)
    assert not any(result.any() for result in results)


@both_forms
def test_a_constant_target_is_not_divided_by_its_rounding_error(rows):
    features, target, weight = inputs(rows)
    loss = covariance_loss(features, target.fill_(0.1), weight, center=True, normalize=True)
    assert_close(loss, covariance_oracle(features, 0 * target, weight))


@both_forms
@pytest.mark.parametrize("scale", [1e-4, 1e6])
def test_normalised_penalty_scales_as_a_squared_error(rows, scale):
    features, target, weight = inputs(rows, dtype=torch.float32)
    loss = partial(covariance_loss, features, normalize=True)
    assert_close(loss(scale * target, scale * weight) / scale**2, loss(target, weight), rtol=1e-4, atol=0)


def test_target_gets_no_gradient():
    features, target, weight = (tensor.requires_grad_() for tensor in inputs(10))
    covariance_loss(features, target, weight).backward()
    assert target.grad is None


@pytest.mark.parametrize(
    ("message", "shapes"),
    [
        ("features must be", [(6,), (6,), (3, 6)]),
        (r"weight must have shape \(outputs, 6\)", [(10, 6), (10,), (6, 3)]),
        ("columns last", [(10, 7, 6), (10, 3, 7), (3, 6)]),
        ("target must have shape", [(10, 7, 6), (7, 10), (3, 6)]),
    ],
)
def test_wrong_shapes_are_named(message, shapes):
    with pytest.raises(ValueError, match=message):
        covariance_loss(*map(torch.randn, shapes))


def test_leading_axes_are_rows():
    layer, features, target = nn.Linear(6, 3), torch.randn(4, 5, 6), torch.randn(4, 5, 3)
    penalty = CovarianceLoss(layer, strength=0.5)
    layer(input=features)
    expected = covariance_oracle(features.flatten(0, 1), target.flatten(0, 1), layer.weight, normalize=True)
    assert_close(penalty(target), 0.5 * expected.float())


@pytest.mark.parametrize("target", [torch.ones(4, 5, 3).cumsum(1), torch.arange(20).view(4, 5, 1) % 3])
def test_a_convolutions_channels_are_the_features(target):
    layer, maps = nn.Conv2d(6, 3, 1), torch.randn(4, 6, 5, 1)
    penalty = CovarianceLoss(layer)
    layer(maps)
    rows = maps.permute(0, 2, 3, 1).reshape(20, 6)
    expected = covariance_oracle(rows, target.flatten(0, 1).squeeze(1), layer.weight, normalize=True)
    assert_close(penalty(target), expected.float())


@pytest.mark.parametrize(
    "layer", [network(), nn.Conv1d(4, 4, 3), nn.Conv2d(4, 4, 1, stride=2), nn.Conv2d(4, 4, 1, groups=2)]
)
def test_other_layers_are_refused(layer):
    with pytest.raises(ValueError, match="layer must be a Linear"):
        CovarianceLoss(layer)


@pytest.mark.parametrize("strength", [-1, torch.nan])
def test_bad_strength_is_refused(strength):
    with pytest.raises(ValueError, match="strength"):
        CovarianceLoss(nn.Linear(2, 2), strength)


def test_each_forward_pass_serves_one_call():
    model, labels = network(), torch.arange(6) % 3
    penalty = CovarianceLoss(model[-1])
    with pytest.raises(ValueError, match="Run the model"):
        penalty(labels)
    model(torch.randn(6, 4))
    penalty(labels)
    with pytest.raises(ValueError, match="Run the model"):
        penalty(labels)


def test_the_loss_owns_nothing_and_can_be_removed():
    model = network()
    penalty = CovarianceLoss(model[-1])
    assert not penalty.state_dict()
    penalty.remove()
    model(torch.randn(6, 4))
    assert not model[-1]._forward_hooks
    with pytest.raises(ValueError, match="remove"):
        penalty(torch.arange(6) % 3)


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded])
def test_a_copy_made_in_mid_step_does_not_feed_the_loss(duplicate):
    model, rows, labels = network(), torch.randn(6, 4), torch.arange(6) % 3
    penalty = CovarianceLoss(model[-1])
    outputs = model(rows)
    twin = duplicate(model)
    assert_close(twin(rows), outputs)
    twin(10 * rows)
    assert_close(penalty(labels), covariance_oracle(model[:-1](rows), labels, model[-1].weight).float())


def test_a_compiled_model_is_watched():
    model, labels = network(), torch.arange(6) % 3
    penalty, compiled = CovarianceLoss(model[-1]), torch.compile(model, fullgraph=True, backend="aot_eager")
    for rows in torch.randn(2, 6, 4):
        compiled(rows)
        losses = penalty(labels), covariance_oracle(model[:-1](rows), labels, model[-1].weight)
        assert_close(*(torch.autograd.grad(loss, model[0].weight) for loss in losses))


def gradients_of(loss, model):
    model.zero_grad()
    loss.backward()
    return [parameter.grad for parameter in model.parameters()]


@pytest.mark.parametrize(("reentrant", "inside"), [(False, 3), (False, 2), (True, 2)])
def test_a_checkpointed_network_gets_the_penaltys_gradient(reentrant, inside):
    model, rows, labels = network(), torch.randn(6, 4, requires_grad=True), torch.arange(6) % 3
    penalty = CovarianceLoss(model[-1])
    expected = gradients_of(model(rows).sum() + penalty(labels), model)
    outputs = model[inside:](checkpoint(model[:inside], rows, use_reentrant=reentrant))
    assert_close(gradients_of(outputs.sum() + penalty(labels), model), expected)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_layer_inside_a_reentrant_checkpoint_gives_the_value_and_refuses_the_gradient(frozen):
    model, rows, labels = network(), torch.randn(6, 4, requires_grad=True), torch.arange(6) % 3
    penalty = CovarianceLoss(model[-1].requires_grad_(not frozen))
    outputs, value = checkpoint(model, rows, use_reentrant=True), penalty(labels)
    assert_close(value, covariance_oracle(model[:-1](rows), labels, model[-1].weight).float())
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        (outputs.sum() + value).backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_around_the_loss_alone_is_refused(reentrant):
    model, labels = network(), torch.arange(6) % 3
    penalty, outputs = CovarianceLoss(model[-1]), model(torch.randn(6, 4))
    loss = checkpoint(lambda outputs: outputs.sum() + penalty(labels), outputs, use_reentrant=reentrant)
    with pytest.raises(ValueError, match="outside the checkpoint"):
        loss.backward()


def recompute(model):
    """Starts a checkpointed pass, and gives what sets off its recomputation."""
    return checkpoint(lambda rows: model(rows).sin(), torch.randn(6, 4), use_reentrant=False).sum().backward


@pytest.mark.parametrize(
    "prepare",
    [
        recompute,
        lambda model: partial(torch.export.export, model, (torch.randn(6, 4),)),
        lambda model: partial(torch.export.export, model, (torch.randn(6, 4),), strict=True),
    ],
    ids=["recomputation", "export", "strict export"],
)
def test_a_pass_that_is_not_the_users_neither_replaces_nor_supplies_features(prepare):
    model, rows, labels = network(), torch.randn(6, 4), torch.arange(6) % 3
    penalty, interrupt = CovarianceLoss(model[-1]), prepare(model)
    model(rows)
    interrupt()
    value = penalty(labels)
    assert type(value) is torch.Tensor
    assert_close(value, covariance_oracle(model[:-1](rows), labels, model[-1].weight).float())
    with pytest.raises(ValueError, match="Run the model"):
        penalty(labels)


def test_training_turns_the_features_of_different_classes_apart():
    labels = torch.arange(90) % 3
    rows, model = torch.eye(4)[labels] + 0.1 * torch.randn(90, 4), network()
    penalty, optimiser = CovarianceLoss(model[-1]), torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(200):
        optimiser.zero_grad()
        (nn.functional.cross_entropy(model(rows), labels) + penalty(labels)).backward()
        optimiser.step()
    units = nn.functional.normalize(model[:-1](rows))
    cosines, same = units @ units.T, labels[:, None] == labels
    assert cosines[~same].mean() < 0.1 < 0.9 < cosines[same].mean()
