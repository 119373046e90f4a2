"""The pure functions compile, vectorise and never read a value on the host."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_map

from tests.losses.contract.case import for_each_case
from tests.losses.contract.runs import (
    assert_close,
    assert_same,
    batches,
    in_float64,
    on_device,
    run_function,
    run_module,
    run_oracle,
    with_state,
)

each_function = for_each_case(lambda case: case.function)


@pytest.fixture
def no_vmap_fallback():
    """An operation without a batching rule would otherwise run as a slow loop."""
    torch._C._functorch._set_vmap_fallback_enabled(False)
    yield
    torch._C._functorch._set_vmap_fallback_enabled(True)


def stack(trees):
    return tree_map(lambda *tensors: torch.stack(tensors), *trees)


def run_stacked(case, members):
    """Each member's results from ``make_fx(vmap(grad))``, traced once on the first step."""

    def loss_of(leaves, state, batch):
        return with_state(case, case.function)(state, {**batch, **leaves})

    def step(state, batch):
        leaves = {name: batch[name] for name in case.gradients}
        gradients, (loss, state) = torch.func.grad_and_value(loss_of, has_aux=True)(leaves, state, batch)
        return {"loss": loss, **gradients}, state

    steps = [stack([{**batch, **case.constants} for batch in each]) for each in zip(*members, strict=True)]
    state, results = stack([in_float64(case.initial_state()) for _ in members]), []
    traced = make_fx(lambda inputs: torch.vmap(step)(*inputs))(tree_map(torch.clone, [state, steps[0]]))
    for batch in steps:
        result, state = traced([state, batch])
        results.append(result)
    return [tree_map(lambda tensor, member=member: tensor[member], results) for member in range(len(members))]


@each_function
def test_compiles_as_one_graph(case):
    torch.compiler.reset()
    data = batches(case)
    compiled = run_function(case, data, wrap=lambda f: torch.compile(f, fullgraph=True, backend="aot_eager"))
    assert_close(compiled, run_oracle(case, data))


@each_function
@pytest.mark.usefixtures("no_vmap_fallback")
def test_stacked_members_match_the_oracle_beside_one_that_diverged(case):
    *healthy, diverged = (batches(case, seed=seed) for seed in range(3))
    for batch in diverged:
        batch[case.gradients[0]].fill_(torch.nan)
    *results, spoilt = run_stacked(case, [*healthy, diverged])
    assert_close(results, [run_oracle(case, data) for data in healthy])
    assert not spoilt[0]["loss"].isfinite()


@for_each_case(lambda case: case.function and case.stateful)
def test_function_leaves_the_state_it_was_given(case):
    state = case.initial_state()
    case.function(state, **batches(case)[0], **case.constants)
    assert_same(state, case.initial_state())


@each_function
def test_function_runs_on_tensors_without_values(case):
    assert run_function(case, batches(case, torch.float32), "meta")[-1]["loss"].is_meta


@for_each_case(lambda case: not case.module_reads_values)
def test_module_runs_on_tensors_without_values(case):
    data = on_device(batches(case, torch.float32), "meta")
    assert run_module(case, case.module().to("meta"), data)[-1]["loss"].is_meta


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@for_each_case()
def test_cuda_agrees_with_the_oracle(case):
    data = batches(case, torch.float32)
    expected = run_oracle(case, data)
    assert_close(run_module(case, case.module().cuda(), on_device(data, "cuda")), expected, torch.float32)
    if case.function:
        assert_close(run_function(case, data, "cuda"), expected, torch.float32)
