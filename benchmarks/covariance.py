"""Covariance Loss beside its dense formula: a step on one core, and memory at a million rows."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.harness import duration, publish, race, ratio
from losswright.losses.covariance import CovarianceLoss, covariance_loss

OUTPUTS = 10
SHAPES = {(4096, 128): "40x", (1024, 128): "", (128, 512): "0.9x", (100, 128): "1x", (100, 32): "1x"}
LARGE = (1_000_000, 128)


def dense_loss(features: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return (weight.var(correction=0) * (features @ features.T) - target @ target.T).square().mean()


def batch(rows: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    torch.manual_seed(0)
    features = torch.rand(rows, width, requires_grad=True)
    return features, torch.randn(rows, OUTPUTS), torch.randn(OUTPUTS, width, requires_grad=True)


def step(loss: Callable[..., Tensor], features: Tensor, target: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return torch.autograd.grad(loss(features, target, weight), (features, weight))


def module_steps(features: Tensor, target: Tensor) -> dict[str, Callable[[], object]]:
    """A step through the last layer, with ``CovarianceLoss`` or the dense formula divided as it divides."""
    watched = nn.Linear(features.shape[1], OUTPUTS)
    plain, penalty = deepcopy(watched), CovarianceLoss(watched)

    def dense() -> object:
        loss = (
            plain(features).sum() + dense_loss(features, target, plain.weight) / target.square().sum(1).mean()
        )
        return torch.autograd.grad(loss, (features, plain.weight))

    def ours() -> object:
        return torch.autograd.grad(watched(features).sum() + penalty(target), (features, watched.weight))

    return {"dense": dense, "ours": ours}


def peak_memory() -> float:
    """The peak of a masked step, its input and gradient included, as a multiple of the features' size."""
    torch.set_num_threads(1)
    step(covariance_loss, *batch(4096, 128))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    features, target, weight = batch(*LARGE)
    step(partial(covariance_loss, mask=target[:, 0] > -1), features, target, weight)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return grown * (1 if sys.platform == "darwin" else 1024) / features.nbytes


def main() -> None:
    # A process's peak never falls and a child inherits it, so this comes first, in a process of its own.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        memory = pool.apply(peak_memory)
    rows = []
    for shape, goal in SHAPES.items():
        inputs = batch(*shape)
        functions = {
            "dense": partial(step, dense_loss, *inputs),
            "ours": partial(step, covariance_loss, *inputs),
        }
        for name, contenders in ("covariance_loss", functions), ("CovarianceLoss", module_steps(*inputs[:2])):
            torch.testing.assert_close(contenders["ours"](), contenders["dense"](), rtol=1e-3, atol=1e-3)
            times = race(contenders)
            result = f"{ratio(times, 'dense', 'ours')} as fast"
            rows.append((shape, name, duration(times["dense"]), duration(times["ours"]), result, goal))
    rows.append((LARGE, "covariance_loss", "", "", f"peak memory {memory:.2f}x the features'", "at most 3x"))
    columns = ("rows, features", "interface", "dense formula", "ours", "result", "goal")
    publish("covariance", [dict(zip(columns, row, strict=True)) for row in rows])


if __name__ == "__main__":
    main()
