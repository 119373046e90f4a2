"""Both LAP rules beside the authors' package: one call and its backward pass, with default arguments."""

from itertools import cycle

import loss_adapted_plasticity
import torch
from torch import nn

from benchmarks.harness import duration, publish, race, ratio
from losswright import LAPLoss, LossAdaptedPlasticity

SIZES = [(32, 10), (128, 10), (1024, 100), (4096, 1000)]
CLASSES = 10


def settled(weighting, num_sources):
    """The weighting past its warm-up, with every source's history full: the state that training lives in."""
    for _ in range(50):
        weighting(torch.rand(num_sources), torch.arange(num_sources))
    for _ in range(50):
        weighting(torch.rand(2), torch.arange(2))
    return weighting


def measure(rows, num_sources):
    batches = cycle([torch.randint(num_sources, (rows,)) for _ in range(16)])
    losses = torch.rand(rows, requires_grad=True)
    logits, target = torch.randn(rows, CLASSES, requires_grad=True), torch.randint(CLASSES, (rows,))
    weightings = {
        "package": settled(loss_adapted_plasticity.LossAdaptedPlasticity(), num_sources),
        "ours": settled(LossAdaptedPlasticity(), num_sources),
    }
    each = nn.CrossEntropyLoss(reduction="none")
    safe, package = LAPLoss(each), weightings["package"]
    safe(torch.zeros(num_sources, CLASSES), torch.zeros(num_sources).long(), torch.arange(num_sources))
    steps = {
        name: lambda weighting=weighting: weighting(losses, next(batches)).mean().backward()
        for name, weighting in weightings.items()
    }
    steps["safe"] = lambda: safe(logits, target, next(batches)).backward()
    steps["package on logits"] = lambda: package(each(logits, target), next(batches)).mean().backward()
    times = race(steps, seconds=2)
    return {
        "batch": rows,
        "sources": num_sources,
        "loss_adapted_plasticity": duration(times["package"]),
        "LossAdaptedPlasticity": duration(times["ours"]),
        "speed-up (range)": ratio(times, "package", "ours"),
        f"the package on cross-entropy, {CLASSES} classes": duration(times["package on logits"]),
        "LAPLoss": duration(times["safe"]),
        "its speed-up (range)": ratio(times, "package on logits", "safe"),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    publish("plasticity", [measure(*size) for size in SIZES], ["loss-adapted-plasticity"])
