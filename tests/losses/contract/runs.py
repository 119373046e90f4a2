"""Runs a case's Module, function or oracle over batches, and compares what comes out."""

from copy import deepcopy

import torch
from torch.utils._pytree import tree_flatten, tree_map_only
from torch.utils.checkpoint import checkpoint

# Relative to the largest entry. A half-precision gradient is rounded to its input's type.
TOLERANCE = {torch.float64: 1e-8, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1e-2}


def batches(case, dtype=torch.float64, seed=0):
    """Enough batches to move the state. What takes no gradient stays in float32 or better."""
    generator = torch.Generator().manual_seed(seed)
    wide = torch.promote_types(dtype, torch.float32)
    return [
        {
            name: tensor.to(dtype if name in case.gradients else wide)
            if tensor.is_floating_point()
            else tensor
            for name, tensor in case.batch(case.rows, generator).items()
        }
        for _ in range(case.steps)
    ]


def some_rows(case, batch, rows):
    return {name: tensor if name in case.shared else tensor[rows] for name, tensor in batch.items()}


def on_device(tree, device):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), tree)


def in_float64(tree):
    return tree_map_only(torch.Tensor, lambda t: t.double() if t.is_floating_point() else t, tree)


def differentiate(case, loss_of, batch):
    """The loss and its gradients."""
    leaves = {name: batch[name].detach().clone().requires_grad_() for name in case.gradients}
    loss = loss_of({**batch, **leaves})
    gradients = torch.autograd.grad(loss.sum(), list(leaves.values()))
    return {"loss": loss.detach(), **dict(zip(leaves, gradients, strict=True))}


def run_module(case, module, batches):
    return [differentiate(case, lambda batch: case.call(module, batch), batch) for batch in batches]


def checkpointed(function, reentrant):
    """A reentrant checkpoint sees only the tensors that are arguments or results in their own right."""

    def run(batch):
        def flat(*tensors):
            result = function(dict(zip(batch, tensors, strict=True)))
            return tuple(result.values()) if isinstance(result, dict) else result

        result = checkpoint(flat, *batch.values(), use_reentrant=reentrant)
        return dict(zip(batch, result, strict=True)) if isinstance(result, tuple) else result

    return run


def with_state(case, function):
    """A function or an oracle as ``(state, batch) -> (loss, state)``, whether it has state or not."""
    if case.stateful:
        return lambda state, batch: function(state, **batch)
    return lambda state, batch: (function(**batch), state)


def run_steps(case, step, state, batches):
    def loss_of(batch):
        nonlocal state
        loss, state = step(state, batch)
        return loss

    return [differentiate(case, loss_of, batch) for batch in batches]


def run_function(case, batches, device="cpu", wrap=lambda step: step):
    batches = [on_device({**batch, **case.constants}, device) for batch in batches]
    state = on_device(case.initial_state(), device)
    if batches[0][case.gradients[0]].dtype == torch.float64:
        state = in_float64(state)
    return run_steps(case, wrap(with_state(case, case.function)), state, batches)


def run_oracle(case, batches, reduction="mean"):
    def step(state, batch):
        loss, state = with_state(case, case.oracle)(state, batch)
        if "reduction" in case.options and reduction != "none":
            loss = loss.sum() / (terms(case, batch).sum() if reduction == "mean" else 1)
        return loss, state

    return run_steps(case, step, None, in_float64(batches))


def terms(case, batch):
    """What each row adds to the divisor of a mean."""
    return case.terms(batch) if case.terms else torch.ones(len(batch["target"]))


def state_of(module):
    return deepcopy(dict(module.state_dict()))


def assert_close(actual, expected, dtype=torch.float64):
    """Tensors agree within the type's tolerance, and anything else exactly."""
    (actual, structure), (expected, expected_structure) = tree_flatten(actual), tree_flatten(expected)
    assert structure == expected_structure
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, torch.Tensor):
            got, wanted = got.cpu().double(), wanted.cpu().double()
            scale = wanted.nan_to_num(0, 0, 0).abs().max().item() if wanted.numel() else 0
            torch.testing.assert_close(got, wanted, rtol=0, atol=TOLERANCE[dtype] * scale + 1e-12)
        else:
            assert got == wanted


def assert_same(actual, expected):
    """Equal to the last bit, and of the same types."""
    (actual, structure), (expected, expected_structure) = tree_flatten(actual), tree_flatten(expected)
    assert structure == expected_structure
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, torch.Tensor):
            torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)
        else:
            assert got == wanted
