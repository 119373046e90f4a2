"""The losses keep the rules of Apple's MPS and of NCCL, checked on a stand-in for the device.

MPS has no float64, and cannot convert to it while copying to the CPU. NCCL takes tensors on the GPU alone.
The meta device plays the GPU, so these tests see types and devices, not values.
"""

import pytest
import torch
import torch.distributed as dist
from torch.utils._pytree import tree_leaves

from losswright import CovarianceLoss, HLGaussLoss, LabelDiversityLoss
from losswright.losses import _conventions
from losswright.losses._torch_private import TorchDispatchMode
from losswright.losses.dcca import fit_cca
from tests.losses.contract.case import for_each_case
from tests.losses.contract.runs import batches, on_device, run_module


class LikeMPS(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation.overloadpacket is torch.ops.aten.to:  # inference mode leaves it whole
            with self:
                return operation.decompose(*args, **kwargs)
        if operation is torch.ops.aten._to_copy.default and args[0].is_meta:
            assert kwargs.get("dtype") != torch.float64, "a conversion to float64 that starts on the device"
            if kwargs.get("device") == torch.device("cpu"):
                return torch.ones(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        result = operation(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        assert not any(each.is_meta and each.dtype == torch.float64 for each in tensors), (
            f"float64: {operation}"
        )
        return result


@pytest.fixture
def mps(monkeypatch):
    monkeypatch.setattr(_conventions, "_WITHOUT_FLOAT64", ("meta",))
    return LikeMPS()


@for_each_case(lambda case: not case.module_reads_values)
def test_a_training_step_needs_no_float64_on_the_device(case, mps):
    data, module = on_device(batches(case, torch.float32), "meta"), case.module()
    with mps:
        results = run_module(case, module.to("meta"), data)
    assert all(tensor.is_meta for tensor in results[-1].values())


@pytest.mark.parametrize("kind", [LabelDiversityLoss, HLGaussLoss])
def test_a_loss_left_on_the_cpu_decodes_logits_on_the_device(kind, mps):
    loss = kind.for_classes([1, 2, 3])
    logits = torch.zeros(4, loss.out_features, device="meta")
    with mps:
        results = [loss.predict(logits, decoder) for decoder in ("mean", "median", "mode")]
        results.append(loss.predict_proba(logits, [1, 3]))
    assert all(result.is_meta for result in results)


def test_held_out_correlations_have_a_gradient_on_the_device(mps):
    projection = fit_cca(*torch.randn(2, 20, 3)).to("meta")
    views = torch.zeros(2, 20, 3, device="meta", requires_grad=True)
    with mps:
        projection.correlations(*views).sum().backward()
    assert views.grad.is_meta


@pytest.mark.parametrize("masked", [False, True])
def test_a_target_left_on_the_cpu_is_reduced_on_the_features_device(monkeypatch, masked):
    reduced = []
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "get_world_size", lambda: 2)
    monkeypatch.setattr(dist, "all_reduce", lambda tensor: reduced.append(tensor.device.type))
    layer = torch.nn.Linear(4, 2, device="meta")
    penalty = CovarianceLoss(layer, center=True)
    layer(torch.zeros(6, 4, device="meta"))
    penalty(torch.randn(6, 2), torch.arange(6) > 1 if masked else None).backward()
    assert reduced == ["meta", "meta"]
