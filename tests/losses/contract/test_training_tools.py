"""Every loss is right under activation checkpointing, weight averaging and export, and on padded batches."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from torch import nn
from torch.optim import swa_utils

from tests.losses.contract.case import for_each_case
from tests.losses.contract.runs import (
    assert_close,
    assert_same,
    batches,
    checkpointed,
    run_module,
    some_rows,
    state_of,
)

each_case = for_each_case()


class Model(nn.Module):
    """A network of one weight, which holds its loss."""

    def __init__(self, case):
        super().__init__()
        self.case, self.loss = case, case.module().double()
        self.gain = nn.Parameter(torch.ones((), dtype=torch.float64))

    def network(self, batch):
        return {**batch, **{name: self.gain * batch[name] for name in self.case.gradients}}

    def forward(self, batch):
        return self.case.call(self.loss, self.network(batch))


def train(case, loss_of, calls_a_step):
    """Each call's loss and gradients. The loss is squared, so that its recomputed value counts too."""
    data = [batch for seed in range(calls_a_step) for batch in batches(case, seed=seed)]
    results = []
    for start in range(0, len(data), calls_a_step):
        step = data[start : start + calls_a_step]
        leaves = [batch[name].requires_grad_() for batch in step for name in case.gradients]
        losses = [loss_of(batch) for batch in step]
        sum(losses).backward()
        results.append([[loss.detach() for loss in losses], [leaf.grad for leaf in leaves]])
    return results


def squared(model, batch):
    return model(batch).square()


@each_case
@pytest.mark.parametrize("calls_a_step", [1, 3])
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_loss_inside_a_checkpoint_is_right_or_refuses(case, reentrant, calls_a_step):
    model, plain = Model(case), Model(case)
    loss_of = checkpointed(partial(squared, model), reentrant)
    if reentrant and case.stateful:
        with pytest.raises(RuntimeError, match="use_reentrant=False"):
            train(case, loss_of, calls_a_step)
    else:
        expected = train(case, partial(squared, plain), calls_a_step)
        assert_close(train(case, loss_of, calls_a_step), expected)
    assert_same(state_of(model), state_of(plain))


@each_case
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_loss_outside_a_checkpoint_is_right(case, reentrant):
    model, plain = Model(case), Model(case)

    def loss_of(batch):
        outputs = checkpointed(model.network, reentrant)({name: batch[name] for name in case.gradients})
        return case.call(model.loss, batch | outputs)

    assert_close(train(case, loss_of, 2), train(case, plain, 2))
    assert_same(state_of(model), state_of(plain))


@for_each_case(lambda case: case.stateful and not case.module_reads_values)
def test_compiled_state_moves_once_and_refuses_to_be_recomputed(case):
    torch.compiler.reset()
    compiled = partial(torch.compile, backend="aot_eager")
    assert_close(train(case, compiled(Model(case)), 1), train(case, Model(case), 1))
    with pytest.raises(RuntimeError, match="outside the checkpoint"):
        train(case, checkpointed(compiled(Model(case)), False), 1)

    model, plain = Model(case), Model(case)
    loss_of = compiled(checkpointed(model, False))
    if case.state_grows:  # the compiler leaves a checkpoint alone if the state changes size in it
        for _ in range(2):
            assert_close(train(case, loss_of, 1), train(case, plain, 1))
        assert_close(state_of(model), state_of(plain))
    else:
        with pytest.raises(RuntimeError, match="outside the checkpoint"):
            train(case, loss_of, 1)


AVERAGES = {
    "swa": {},
    "swa-foreach": {"multi_avg_fn": swa_utils.get_swa_multi_avg_fn()},  # the default on a GPU
    "ema": {"avg_fn": swa_utils.get_ema_avg_fn(0.9)},
    "ema-foreach": {"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.9)},
}


@each_case
@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("average", AVERAGES)
def test_a_model_that_holds_the_loss_can_be_averaged(case, average, use_buffers):
    model, plain, data = Model(case), Model(case), batches(case)
    if (average, use_buffers) == ("swa-foreach", True) and case.name.startswith("cb2"):
        pytest.xfail("This average of torch's refuses any integer buffer, as it does BatchNorm's count.")
    averaged = swa_utils.AveragedModel(model, use_buffers=use_buffers, **AVERAGES[average])
    for batch in 3 * data:
        assert_same(model(batch), plain(batch))
        averaged.update_parameters(model)
    assert_same(state_of(model), state_of(plain))

    restored = Model(case)
    restored.load_state_dict(averaged.module.state_dict())
    loss = averaged.eval()(data[0])
    assert loss.isfinite()
    assert_close(restored.eval()(data[0]), loss)
    if not (use_buffers and case.stateful):  # where the state is an average too
        assert_close(dict(averaged.module.named_buffers()), dict(model.named_buffers()))
        if not case.state_grows:
            assert_close(state_of(averaged.module), state_of(model))
        if not (case.state_grows and case.module_reads_values):  # even its sources come with the data
            assert_close(loss, model.eval()(data[0]))


class Deployed(Model):
    def forward(self, batch):
        return self.network(batch)


@each_case
@pytest.mark.parametrize("kind", [Deployed, Model], ids=["network", "network and loss"])
def test_export_gives_the_same_values_and_leaves_no_trace(case, kind):
    model, (*_, batch), other = kind(case), batches(case), batches(case, seed=1)[0]
    run_module(case, model.loss, batches(case))
    undisturbed = deepcopy(model)
    if kind is Deployed or not case.module_reads_values:
        exported = torch.export.export(model.eval(), (batch,)).module()
        assert_close(exported(other), model(other))
    data = batches(case, seed=2)
    assert_same(run_module(case, model.loss.train(), data), run_module(case, undisturbed.loss, data))
    assert_same(state_of(model), state_of(undisturbed))


def padded(case, batch, kept):
    if case.padded:
        return case.padded(batch, kept)
    if "ignore_index" in case.options:
        return {**batch, "target": batch["target"].masked_fill(~kept, -100)}
    return {**batch, "mask": kept & batch.get("mask", True)}


@each_case
def test_padding_changes_no_loss_gradient_or_state(case):
    options = {"ignore_index": -100} if "ignore_index" in case.options else {}
    module, plain = case.module(**options).double(), case.module().double()
    data, kept = batches(case), torch.arange(case.rows) % 5 > 0
    expected = run_module(case, plain, [some_rows(case, batch, kept) for batch in data])
    for batch in data:
        for name in set(case.gradients) - set(case.shared):
            batch[name][~kept] *= 1000
    results = run_module(case, module, [padded(case, batch, kept) for batch in data])
    for result, wanted in zip(results, expected, strict=True):
        assert_close(result.pop("loss"), wanted.pop("loss"))
        assert_close(some_rows(case, result, kept), wanted)
        assert not any(result[name][~kept].any() for name in result if name not in case.shared)
    assert_close(state_of(module), state_of(plain))
