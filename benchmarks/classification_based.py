"""Each classification-based Module, forward and backward, beside torch's cross-entropy."""

from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.harness import duration, publish, race, ratio
from losswright import CB1Loss, CB2Loss, CB3Loss

SAMPLES = 50_000
SHAPES = ((32, 10), (256, 10), (4096, 10), (256, 100), (256, 1000))


def compare(rows: int, classes: int) -> dict[str, object]:
    logits, target = torch.randn(rows, classes, requires_grad=True), torch.randint(classes, (rows,))

    def step(criterion: nn.Module, *index: Tensor) -> None:
        torch.autograd.grad(criterion(logits, target, *index), logits)

    ours = {
        "CB1Loss": partial(step, CB1Loss()),
        "CB2Loss": partial(step, CB2Loss(total_steps=100)),
        "CB3Loss": partial(step, CB3Loss(SAMPLES, classes), torch.randperm(SAMPLES)[:rows]),
    }
    times = race({"torch": partial(step, nn.CrossEntropyLoss()), **ours}, seconds=0.7)
    row: dict[str, object] = {"rows x classes": f"{rows} x {classes}"}
    row["CrossEntropyLoss"] = duration(times["torch"])
    for name in ours:
        row[f"{name}: time, and its multiple (range)"] = (
            f"{duration(times[name])}, {ratio(times, name, 'torch')}"
        )
    return row


if __name__ == "__main__":
    torch.manual_seed(0)
    publish("classification_based", [compare(*shape) for shape in SHAPES])
