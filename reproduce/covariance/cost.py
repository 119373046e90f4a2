"""CIFAR-10: the penalty's time and memory against the batch size, beside the paper's n x n matrices."""

import itertools
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional as F

from benchmarks.harness import race
from losswright.functional import covariance_loss
from reproduce.common import Run
from reproduce.covariance.classifying import CLASSES, Classifying
from reproduce.covariance.training import head_inputs


@dataclass(frozen=True)
class Size:
    batches: tuple[int, ...]
    seconds: float


SIZES = {
    "quick": Size((16, 256), 0.05),
    "default": Size((16, 64, 256, 1000, 3000), 0.7),
    "full": Size((16, 64, 256, 1000, 3000, 10000), 5.0),
}


def dense(features: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return F.mse_loss(weight.var(correction=0) * features @ features.T, target @ target.T)


FORMS = {"ours": covariance_loss, "dense": dense}


def reproduce(run: Run, size: Size) -> dict[str, object]:
    """Always on the CPU, where the clock needs no synchronising and the profiler sees every allocation."""
    torch.manual_seed(0)
    problem = Classifying(run.data / "images" / "cifar10_subset.npz", None, 16, "cpu")
    model = problem.network()
    features = head_inputs(model, model, problem.train.images)
    targets = F.one_hot(problem.train.labels, CLASSES).float()
    results = {}
    for batch in size.batches:
        rows = torch.arange(batch) % problem.rows
        arguments = features[rows].requires_grad_(), targets[rows], model.head.weight
        calls = {name: partial(gradient, form, *arguments) for name, form in FORMS.items()}
        ours, theirs = calls["ours"](), calls["dense"]()
        results[batch] = {"gradient mismatch": float(f"{(ours - theirs).norm() / theirs.norm():.2g}")}
        for name, seconds in race(calls, size.seconds).items():
            ms = [round(1e3 * time, 4) for time in seconds]
            mb = round(peak_bytes(calls[name]) / 1e6, 3)
            results[batch][name] = {"ms": statistics.median(ms), "ms range": [min(ms), max(ms)], "MB": mb}
    draw(results).savefig(run.out / "cost.png", dpi=80)
    return {"device": "cpu", "setup": asdict(size), "batches": results}


def gradient(form: Callable[..., Tensor], features: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """A forward and a backward pass. Returns the features' gradient."""
    return torch.autograd.grad(form(features, target, weight), (features, weight))[0]


def peak_bytes(call: Callable[[], object]) -> int:
    """The most that the call's own tensors hold at one time."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    changes = sorted(
        (event.start_ns(), event.nbytes())
        for event in profile.kineto_results.events()
        if event.name() == "[memory]"
    )
    return max(itertools.accumulate(change for _, change in changes))


def draw(results: dict) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    labels = {"ms": "forward and backward (ms)", "MB": "peak memory (MB)"}
    for axes, (unit, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        for name in FORMS:
            axes.loglog(list(results), [row[name][unit] for row in results.values()], marker=".", label=name)
        axes.set(xlabel="batch size", ylabel=label)
    axes.legend()
    return figure
