"""Torch still has each private name that the package uses, and it still does what the package needs."""

import gc
import weakref
from functools import reduce
from importlib import import_module

import pytest
import torch
from torch.utils.checkpoint import checkpoint

NAMES = [
    "_assert_async",
    "_foreach_copy_",
    "_fused_adamw_",
    "_C._are_functorch_transforms_active",
    "_C._current_graph_task_id",
    "_C._autograd._top_saved_tensors_default_hooks",
    "compiler._is_exporting_flag",
    "utils._pytree.tree_map_only",
    "utils._python_dispatch.TorchDispatchMode._should_skip_dynamo",
    "ops.aten._log_softmax_backward_data.default._schema",
    "ops.aten._softmax_backward_data",
]


@pytest.fixture
def private():
    """Imported late, so that a missing name fails its own test below, and not the file's collection."""
    return import_module("losswright.losses._torch_private")


@pytest.mark.parametrize("name", NAMES)
def test_torch_has_the_name(name):
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), torch)
    assert found is not None, (
        f"torch {torch.__version__} has no torch.{name}: replace it in losses/_torch_private.py."
    )


def test_assert_async_fails_with_its_message(private):
    private.assert_async(torch.tensor(True), "unseen")
    with pytest.raises(RuntimeError, match="the message"):
        private.assert_async(torch.tensor(False), "the message")


def test_foreach_copy_writes_in_place(private):
    targets = [torch.zeros(2), torch.zeros(1, dtype=torch.long)]
    private.foreach_copy(targets, [torch.ones(2), torch.tensor([3])])
    assert [target.tolist() for target in targets] == [[1, 1], [3]]


def test_fused_adamw_takes_adamws_step(private):
    weight, gradient = torch.tensor([1.0, -2.0]), torch.tensor([0.5, 3.0])
    expected = weight.clone().requires_grad_()
    expected.grad = gradient
    torch.optim.AdamW([expected], lr=0.1, weight_decay=0.2).step()
    options = {"lr": 0.1, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.2, "eps": 1e-8}
    moments, steps = ([torch.zeros(2)], [torch.zeros(2)], []), [torch.tensor(1.0)]
    private.fused_adamw([weight], [gradient], *moments, steps, amsgrad=False, maximize=False, **options)
    torch.testing.assert_close(weight, expected.detach())


def test_a_dispatch_mode_sees_each_operation(private):
    seen, tensor = [], torch.ones(2)

    class Watching(private.EagerDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            seen.append(operation)
            return operation(*args, **kwargs or {})

    with Watching():
        tensor.sin()
    assert seen == [torch.ops.aten.sin.default]
    assert private.is_mutating(torch.ops.aten.sin_.default) and not private.is_mutating(seen[0])


def test_func_transforms_are_noticed(private):
    assert not private.in_func_transform()
    assert torch.vmap(lambda row: row * private.in_func_transform())(torch.ones(1)) == 1


def test_export_is_told_from_compile(private):
    class Probe(torch.nn.Module):
        def forward(self, tensor):
            return private.tree_map_only(
                torch.Tensor, lambda each: each + private.in_export(), [tensor, "a"]
            )[0]

    zero = torch.zeros(())
    assert Probe()(zero) == torch.compile(Probe(), fullgraph=True, backend="eager")(zero) == 0
    assert torch.export.export(Probe(), (zero,)).module()(zero) == 1


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_and_its_recomputation_are_noticed(private, reentrant):
    seen = []

    def function(tensor):
        seen.append((private.in_backward(), private.checkpoint_region() is not None))
        return tensor.sin()

    checkpoint(function, torch.ones((), requires_grad=True), use_reentrant=reentrant).backward()
    assert seen == [(False, not reentrant), (True, not reentrant)]
    with torch.autograd.graph.save_on_cpu():
        assert private.checkpoint_region() is None


def test_a_region_lives_until_its_backward_pass_is_over(private):
    regions = []

    def function(tensor):
        regions.append(weakref.ref(private.checkpoint_region()))
        return tensor.sin()

    loss = checkpoint(function, torch.ones((), requires_grad=True), use_reentrant=False)
    loss.backward(retain_graph=True)
    gc.collect()
    assert regions[0]() is not None
    loss.backward()
    assert regions[0]() is None
