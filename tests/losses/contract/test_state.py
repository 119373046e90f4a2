"""State moves only while training, and survives saving and copying."""

import io
import pickle
from copy import deepcopy

import pytest
import torch

from tests.losses.contract.case import for_each_case
from tests.losses.contract.runs import assert_same, batches, run_module, state_of


def trained(case):
    module = case.module()
    run_module(case, module, batches(case, torch.float32, seed=1))
    return module


def through_state_dict(case, module):
    file, fresh = io.BytesIO(), case.module()
    torch.save(module.state_dict(), file)
    file.seek(0)
    fresh.load_state_dict(torch.load(file, weights_only=True))
    return fresh


@for_each_case()
def test_training_changes_later_losses_only_if_there_is_state(case):
    batch = batches(case, torch.float32)[-1]
    assert torch.equal(case.call(trained(case), batch), case.call(case.module(), batch)) != case.stateful


@for_each_case()
@pytest.mark.parametrize(
    "duplicate",
    [
        through_state_dict,
        lambda case, module: deepcopy(module),
        lambda case, module: pickle.loads(pickle.dumps(module)),
    ],
    ids=["state_dict", "deepcopy", "pickle"],
)
def test_a_duplicate_resumes_exactly(case, duplicate):
    original, data = trained(case), batches(case, torch.float32)
    copy = duplicate(case, original)
    assert_same(run_module(case, copy, data), run_module(case, original, data))
    assert_same(state_of(copy), state_of(original))


@for_each_case(lambda case: case.stateful)
@pytest.mark.parametrize(
    ("training", "mode"),
    [(False, torch.enable_grad), (True, torch.no_grad), (True, torch.inference_mode)],
    ids=["eval", "no_grad", "inference_mode"],
)
def test_validation_leaves_no_trace(case, training, mode):
    module, undisturbed = trained(case).train(training), trained(case)
    with mode():
        assert all(case.call(module, batch).isfinite() for batch in batches(case, torch.float32, seed=2))
    assert_same(state_of(module), state_of(undisturbed))
    data = batches(case, torch.float32)
    assert_same(run_module(case, module.train(), data), run_module(case, undisturbed, data))


@for_each_case(lambda case: case.stateful)
def test_state_is_written_into_its_buffers_without_a_graph(case):
    module = trained(case)
    buffers = dict(module.named_buffers())
    run_module(case, module, batches(case, torch.float32))
    assert buffers
    assert all(now is buffers[name] and not now.requires_grad for name, now in module.named_buffers())


@for_each_case(lambda case: case.stateful)
def test_one_overflow_does_not_poison_the_state(case):
    module, data = trained(case), batches(case, torch.float32)
    spoilt = deepcopy(data[0])
    spoilt[case.gradients[0]][0] = torch.inf
    case.call(module, spoilt)
    assert not any(buffer.isnan().any() for buffer in module.buffers())
    assert all(result["loss"].isfinite() for result in run_module(case, module, data))
